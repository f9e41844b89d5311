package verify

import (
	"cmp"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// Summary counts pages. A page falls short if it does so on any screen.
type Summary struct {
	Pages   int `json:"pages"`
	Passed  int `json:"passed"`
	Short   int `json:"short"`
	Skipped int `json:"skipped"`
	// Missing counts distinct resources.
	Missing int `json:"missing"`
}

// pageResults are one page's, worst first.
type pageResults []Result

// byPage keeps the order in which results first name each page.
func byPage(results []Result) (pages []pageResults) {
	at := map[string]int{}
	for _, r := range results {
		name := r.Visit + r.Recorded.String() + r.URL
		if _, met := at[name]; !met {
			at[name], pages = len(pages), append(pages, nil)
		}
		pages[at[name]] = append(pages[at[name]], r)
	}
	return pages
}

func (p pageResults) First() Result { return p[0] }

func (p pageResults) IsShort() bool {
	return slices.ContainsFunc(p, func(r Result) bool { return !r.Passed })
}

// ByScreen returns the results in an order that is the same for every page.
func (p pageResults) ByScreen() []Result {
	return slices.SortedFunc(slices.Values(p), func(a, b Result) int { return cmp.Compare(a.Device(), b.Device()) })
}

func (p pageResults) Remarks() (remarks []string) {
	for _, r := range p {
		remarks = append(remarks, r.Remarks()...)
	}
	slices.Sort(remarks)
	return slices.Compact(remarks)
}

// A fault is the problems that some devices share.
type fault struct {
	Devices  string
	Problems []Problem
}

// Faults lists each problem once, under all the devices that have it, with its greatest weight.
func (p pageResults) Faults() (faults []fault) {
	var problems []Problem
	devices := map[string][]string{}
	for _, r := range p.ByScreen() {
		for _, problem := range r.Problems() {
			name := problem.String()
			if at := slices.IndexFunc(problems, func(other Problem) bool { return other.String() == name }); at < 0 {
				problems = append(problems, problem)
			} else {
				problems[at].Weight = max(problems[at].Weight, problem.Weight)
			}
			devices[name] = slices.Compact(append(devices[name], r.Device()))
		}
	}
	for _, problem := range problems {
		names := strings.Join(devices[problem.String()], " and ")
		at := slices.IndexFunc(faults, func(f fault) bool { return f.Devices == names })
		if at < 0 {
			at, faults = len(faults), append(faults, fault{Devices: names})
		}
		faults[at].Problems = append(faults[at].Problems, problem)
	}
	return faults
}

// Summarize counts results.
func Summarize(results []Result) (s Summary) {
	missing := map[string]bool{}
	for _, page := range byPage(results) {
		switch s.Pages++; {
		case page.IsShort():
			s.Short++
		case page.First().Skipped != "":
			s.Skipped++
		default:
			s.Passed++
		}
		for _, r := range page {
			for _, m := range r.Completeness.Missing {
				missing[m.String()] = true
			}
		}
	}
	s.Missing = len(missing)
	return s
}

// Report is what an HTML report says.
type Report struct {
	Collection, Version string
	Time                time.Time
	// Results are sorted, worst first.
	Results []Result
	// Patched is how many captures were added before these results.
	Patched int
}

//go:embed report.html
var reportMarkup string

// WriteHTML writes one page that needs no other file, and runs no script.
func (r Report) WriteHTML(w io.Writer) error {
	page, err := template.New("").Funcs(template.FuncMap{
		"percent":  Percent,
		"number":   func(n int) string { return humanize.Comma(int64(n)) },
		"date":     func(t time.Time) string { return t.UTC().Format("2 January 2006, 15:04 UTC") },
		"clipped":  clipped,
		"capital":  Capital,
		"pictures": func(r Result) pictures { return r.pictures },
		"jpeg": func(data []byte) template.URL {
			return template.URL("data:image/jpeg;base64," + base64.StdEncoding.EncodeToString(data))
		},
	}).Parse(reportMarkup)
	if err != nil {
		return err
	}
	var short, sound, skipped []pageResults
	for _, p := range byPage(r.Results) {
		switch {
		case p.IsShort():
			short = append(short, p)
		case p.First().Skipped != "":
			skipped = append(skipped, p)
		default:
			sound = append(sound, p)
		}
	}
	var devices []string
	for _, result := range r.Results {
		devices = append(devices, result.Device())
	}
	slices.Sort(devices)
	return page.Execute(w, map[string]any{
		"Report": r, "Summary": Summarize(r.Results), "Short": short, "Sound": sound, "Skipped": skipped, "Devices": strings.Join(slices.Compact(devices), ", "),
	})
}

// Device names the browser and screen.
func (r Result) Device() string { return Capital(r.Browser) + " " + string(r.Screen) }

// Cells returns the four measures as a table shows them, with a dash for one that does not apply.
func (r Result) Cells() (cells struct{ Complete, Visual, Damage, Steps string }) {
	cells.Complete, cells.Visual, cells.Damage, cells.Steps = Percent(r.Completeness.Score), "-", Percent(r.Damage), "-"
	if r.Skipped != "" {
		cells.Complete, cells.Damage = "-", "-"
	}
	if r.Visual != nil {
		cells.Visual = Percent(r.Visual.Match)
	}
	if tried := r.Interaction.Worked + r.Interaction.Failed; tried > 0 {
		cells.Steps = fmt.Sprintf("%d/%d", r.Interaction.Worked, tried)
	}
	return cells
}

// Capital returns a text with its first letter in upper case.
func Capital(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// clipped keeps a tracker's endless query from filling the page.
func clipped(text string) string {
	const most = 200
	if letters := []rune(text); len(letters) > most {
		return string(letters[:most]) + "…"
	}
	return text
}
