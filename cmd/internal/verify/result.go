package verify

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/fetchset"
)

// Result is how one page fared on one screen. Its text comes from pages, with secrets redacted.
type Result struct {
	URL      string    `json:"url"`
	Title    string    `json:"title,omitempty"`
	Recorded time.Time `json:"recorded"`
	Visit    string    `json:"visit,omitempty"`
	Browser  string    `json:"browser"`
	Screen   Screen    `json:"screen"`

	Passed bool `json:"passed"`
	// Skipped says why the page was not replayed, and Failure why its replay broke off.
	Skipped string `json:"skipped,omitempty"`
	Failure string `json:"failure,omitempty"`

	Completeness Completeness `json:"completeness"`
	// Visual is nil if the recording has no screenshot for this screen.
	Visual *Visual `json:"visual,omitempty"`
	// Damage runs from 0, for nothing missing, to 1.
	Damage      float64     `json:"damage"`
	Interaction Interaction `json:"interaction"`

	pictures pictures
}

// Completeness says whether the page got all that it asked for.
type Completeness struct {
	// Score is the share of the page's distinct requests that it got.
	Score    float64               `json:"score"`
	Outcomes map[proxy.Outcome]int `json:"outcomes"`
	// Missing has what the collection lacks, and what the browser blocked, the weightiest first.
	Missing []Missing `json:"missing,omitempty"`
	// Differences has the rest of the fetch-set comparison. None of it makes a page fall short.
	Differences []fetchset.Difference `json:"differences,omitempty"`
	// Errors are the script errors that the recording did not have.
	Errors []inject.Incident `json:"errors,omitempty"`
	// Uncompared says that the recording has no journal, so that it may have had the same errors and blocks.
	Uncompared bool `json:"uncompared,omitempty"`
}

// Missing is a resource that the page did not get.
type Missing struct {
	fetchset.Request
	// Weight is its part in the damage.
	Weight float64 `json:"weight"`
}

// Blocked is the outcome of a request that the browser refused, or whose answer it refused.
const Blocked proxy.Outcome = "blocked"

// Visual compares the replay's first screen with the recording's.
type Visual struct {
	// Match is the share of the screen's content that is the same.
	Match float64 `json:"match"`
	// Short says that it makes the page fall short. Excuse says why a low match would not.
	Short  bool   `json:"short"`
	Excuse string `json:"excuse,omitempty"`
}

// Interaction says how the page took the curator's steps.
type Interaction struct {
	Worked int `json:"worked"`
	Failed int `json:"failed"`
	// Untried counts the steps from the first text that was typed and not recorded.
	Untried       int `json:"untried"`
	FailedFetches int `json:"failedFetches"`
	// LeadsOutside is a page that the last step leads to, and that the collection does not have.
	LeadsOutside string        `json:"leadsOutside,omitempty"`
	Steps        []StepOutcome `json:"steps,omitempty"`
}

// StepOutcome is one step that was tried.
type StepOutcome struct {
	Step string `json:"step"`
	// Failure is empty if it worked.
	Failure string `json:"failure,omitempty"`
}

// Percent writes a share so that only a perfect one is 100% and only nothing is 0%.
func Percent(share float64) string {
	switch {
	case share > 0 && share < 0.001:
		return "<0.1%"
	case share > 0 && share < 0.01 || share > 0.99 && share < 1:
		return fmt.Sprintf("%.1f%%", math.Floor(1000*share)/10)
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

// A Problem is one reason why a page falls short.
type Problem struct {
	Kind, What, Why string
	// Weight is that of a missing resource.
	Weight float64
}

func (p Problem) String() string {
	if p.Why == "" {
		return p.Kind + ": " + p.What
	}
	return p.Kind + ": " + p.What + " (" + p.Why + ")"
}

// Problems is empty for a page that passes.
func (r Result) Problems() (problems []Problem) {
	if r.Failure != "" {
		problems = append(problems, Problem{Kind: "failed", What: r.Failure})
	}
	for _, m := range r.Completeness.Missing {
		if m.Outcome != Blocked || !r.Completeness.Uncompared {
			problems = append(problems, Problem{string(m.Outcome), m.String(), m.Detail, m.Weight})
		}
	}
	if r.Visual != nil && r.Visual.Short {
		problems = append(problems, Problem{Kind: "looks", What: "only " + Percent(r.Visual.Match) + " of the first screen is as it was recorded"})
	}
	for _, step := range r.Interaction.Steps {
		if step.Failure != "" {
			problems = append(problems, Problem{Kind: "step", What: step.Step, Why: step.Failure})
		}
	}
	if !r.Completeness.Uncompared {
		problems = append(problems, r.scriptErrors()...)
	}
	return problems
}

// scriptErrors describes each of [Completeness.Errors].
func (r Result) scriptErrors() (errs []Problem) {
	for _, e := range r.Completeness.Errors {
		where := ""
		if e.URL != "" {
			where = fmt.Sprintf("%s, line %d", e.URL, e.Line)
		}
		errs = append(errs, Problem{Kind: "error", What: e.Message, Why: where})
	}
	return errs
}

// Remarks says what a reader of the result should know, though it does not make the page fall short.
func (r Result) Remarks() (remarks []string) {
	if r.Skipped != "" {
		remarks = append(remarks, "not replayed: "+r.Skipped)
	}
	if r.Visual != nil && r.Visual.Excuse != "" && r.Visual.Match < DefaultMinVisual {
		remarks = append(remarks, "its looks are not judged, as "+r.Visual.Excuse)
	}
	if url := r.Interaction.LeadsOutside; url != "" {
		remarks = append(remarks, "its last step leads out of the collection, to "+url)
	}
	if r.Interaction.Untried > 0 {
		remarks = append(remarks, "some steps were not tried, as they follow text that was not recorded, or the page had gone")
	}
	if c := r.Completeness; c.Uncompared && (len(c.Errors) > 0 || slices.ContainsFunc(c.Missing, func(m Missing) bool { return m.Outcome == Blocked })) {
		remarks = append(remarks, "it has script errors or blocked requests, but nothing tells whether the original had them too")
	}
	return remarks
}

// IsPatchable reports whether the web might have something that the page lacks.
func (r Result) IsPatchable() bool {
	return slices.ContainsFunc(r.Completeness.Missing, func(m Missing) bool { return m.Outcome == proxy.Missed && m.Method == http.MethodGet })
}

func (r Result) severity() float64 {
	if r.Skipped != "" {
		return -1
	}
	severity := r.Damage + 0.01*float64(min(len(r.Completeness.Errors), 5))
	if r.Visual != nil && r.Visual.Excuse == "" {
		severity = max(severity, 1-r.Visual.Match)
	}
	if failed := r.Interaction.Failed; failed > 0 {
		severity += 0.25 * float64(failed) / float64(failed+r.Interaction.Worked)
	}
	if r.Failure != "" {
		severity++
	}
	if !r.Passed {
		severity += 10
	}
	return severity
}
