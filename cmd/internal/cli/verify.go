package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/cmd/internal/verify"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/match"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/warcstore"
	"github.com/spf13/cobra"
)

type verifying struct {
	reaching
	driving
	terminal *terminal
	options  verify.Options

	browsers, screens, visits, ignore []string
	reportPath                        string
	minVisual                         float64
	patch, all, asJSON, asJUnit       bool

	// urls are the readings of the pages that the user has named.
	urls     []string
	programs []browser.Program
}

func verifyCommand(t *terminal) *cobra.Command {
	v := &verifying{terminal: t}
	command := &cobra.Command{
		Use:   "verify COLLECTION [URL...]",
		Short: "Replay every page in a browser, and compare it with its recording",
		Long: `Replays each page, or those named, with no network, as a desktop and as a phone. It
measures completeness, visual correspondence and damage, and does the curator's
clicks and scrolls again. It lists the worst first, and exits with status 1 if a
page falls short.`,
		Example: `  reprise verify news
  reprise verify news --report news.html --browser chromium,firefox
  reprise verify news example.com/story --patch
  reprise verify site.wacz --screen desktop --junit > results.xml`,
		Args:              takes(math.MaxInt, "COLLECTION"),
		ValidArgsFunction: completeCollection,
		RunE:              running(v.run),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&v.visits, "visit", nil, "only the visit `ID`")
	flags.StringSliceVar(&v.browsers, "browser", []string{""}, "use each `NAME`: "+strings.Join(browser.Names(), ", ")+" or a program's path")
	flags.Lookup("browser").DefValue = "[]"
	flags.StringSliceVar(&v.screens, "screen", []string{string(verify.Desktop), string(verify.Phone)}, "replay on each `SCREEN`")
	flags.StringArrayVar(&v.ignore, "ignore", nil, "do not count the URLs that match `PATTERN`")
	flags.Float64Var(&v.minVisual, "min-visual", 100*verify.DefaultMinVisual, "require `PERCENT` of the first screen to look the same")
	v.addDrivingFlags(command)
	flags.BoolVarP(&v.all, "all", "a", false, "list every page that passes, and not only the first few")
	addFormatFlags(command, &v.asJSON, &v.asJUnit)
	flags.StringVar(&v.reportPath, "report", "", "also write a report with pictures to `FILE.html`")
	flags.BoolVar(&v.patch, "patch", false, "fetch what is missing from the live web, by GET only, and verify again")
	v.addWebFlags(command)
	return command
}

func (v *verifying) readFlags(typed []string) (err error) {
	v.options = verify.Options{Workers: v.workers, Timeout: time.Duration(v.timeout), MinVisual: v.minVisual / 100, Pictures: v.reportPath != ""}
	if v.options.Ignore, err = parsePatterns("--ignore", v.ignore); err != nil {
		return err
	}
	for _, text := range typed {
		urls, err := parseURL(text)
		if err != nil {
			return err
		}
		v.urls = append(v.urls, urls...)
	}
	for i, screen := range v.screens {
		if v.screens[i] = strings.ToLower(screen); v.screens[i] != string(verify.Desktop) && v.screens[i] != string(verify.Phone) {
			return usageProblem(fmt.Errorf("%q is not a screen", screen), "choose desktop, phone or both")
		}
	}
	switch extension := strings.ToLower(filepath.Ext(v.reportPath)); {
	case len(v.screens) == 0 || len(v.browsers) == 0:
		return usageProblem(errors.New("--screen and --browser must name at least one"), "")
	case v.minVisual < 0 || v.minVisual > 100 || v.minVisual > 0 && v.minVisual <= 1:
		return usageProblem(errors.New("--min-visual is a percentage, such as 95"), "")
	case v.reportPath != "" && extension != ".html" && extension != ".htm":
		return usageProblem(fmt.Errorf("%q is not a name for an HTML report", v.reportPath), "end it with .html")
	case v.reportPath != "": // before the work, and not after it
		if _, err := os.Stat(filepath.Dir(v.reportPath)); err != nil {
			return failed(err, "check the report's folder")
		}
	}
	if err := cmp.Or(v.checkDrivingFlags(), v.needsPatch(v.patch)); err != nil {
		return err
	}
	for _, name := range v.browsers {
		program, err := browser.Find(name)
		if err != nil {
			return err
		}
		v.programs = append(v.programs, program)
	}
	return nil
}

func (v *verifying) chosenPages(collection *warcstore.Collection) (pages []stored.Page) {
	isNamed := func(c *warcstore.Capture) bool {
		return c != nil && slices.ContainsFunc(v.urls, func(url string) bool {
			url, _, _ = strings.Cut(url, "#")
			return match.URLKey(url) == match.URLKey(c.URL)
		})
	}
	for page := range stored.Pages(collection, nil) {
		if len(v.urls)+len(v.visits) == 0 || isNamed(page.Capture) || isNamed(page.Opening) || slices.ContainsFunc(v.visits, page.Visit.IsNamed) || slices.Contains(v.visits, page.ShortPageID()) {
			pages = append(pages, page)
		}
	}
	return pages
}

func (v *verifying) run(ctx context.Context, args []string) (err error) {
	t, collection := v.terminal, args[0]
	if err := v.readFlags(args[1:]); err != nil {
		return err
	}
	if err := checkChangeable(collection); v.patch && err != nil {
		return err
	}
	options := proxy.ReplayOptions{Options: proxy.Options{Collection: collection, OnProblem: t.warn, OnIndexing: t.progress("Indexing")}}
	var web *proxy.RecordOptions
	if v.patch {
		web = new(proxy.RecordOptions)
		if *web, err = v.recordOptions(t, options.Options, v.urls); err != nil {
			return err
		}
	}
	replayer, err := proxy.Start(proxy.ReplayMode, options, web)
	if err != nil {
		return collectionProblem(err, collection)
	}
	defer func() { err = cmp.Or(replayer.Close(), err) }()
	pages := v.chosenPages(replayer.Collection())
	if len(pages) == 0 {
		return failed(errors.New("there is no such page to verify"), "to list the pages, run: reprise ls "+shellWord(collection))
	}
	var jobs []verify.Job
	for _, program := range v.programs {
		driver, err := drive(ctx, program, replayer)
		if err != nil {
			return err
		}
		defer driver.Close()
		for _, page := range pages {
			for _, screen := range v.screens {
				jobs = append(jobs, verify.Job{Page: page, Screen: verify.Screen(screen), Driver: driver})
			}
		}
	}
	t.say("Verifying %s.", count(len(pages), "page"))
	report := verify.Report{Collection: filepath.Base(collection), Version: version(), Time: time.Now()}
	report.Results, report.Patched, err = v.verify(ctx, replayer, jobs)
	if ctx.Err() != nil {
		return failed(errors.New("the verification was stopped"), "")
	} else if err != nil {
		return err
	}
	verify.WorstFirst(report.Results)
	return v.report(report, collection)
}

// verify returns how many captures it patched in, too.
func (v *verifying) verify(ctx context.Context, through *proxy.Proxy, jobs []verify.Job) ([]verify.Result, int, error) {
	t, work, due := v.terminal, "Verifying", time.Now().Add(10*time.Second)
	defer t.setStatus("")
	v.options.OnResult = func(done, total int, _ verify.Result) {
		bar := progressBar(work, done, total, "replay")
		if t.setStatus(bar); !t.live && time.Now().After(due) {
			due = time.Now().Add(10 * time.Second)
			t.say("%s", bar)
		}
	}
	watch := through.Collection().Watch()
	results, err := verify.Run(ctx, through, jobs, v.options)
	err = cmp.Or(err, watch.Err())
	var patching verify.Patching
	if work = "Patching"; err == nil && v.patch {
		patching, err = verify.Patch(ctx, through, jobs, results, v.options)
		for _, fetch := range patching.Failures {
			t.say("cannot patch %s: %s", fetch.URL, fetch.Detail)
		}
		if slices.ContainsFunc(patching.Failures, func(fetch proxy.Fetch) bool { return fetch.Status == http.StatusForbidden }) {
			t.say("hint: to patch from a private address, add --allow-private")
		}
		t.say("Patched in %s.", count(patching.Added, "capture"))
	}
	if err == nil && !through.Collection().IsFile() {
		_ = verify.Remember(through.Collection(), jobs, results) // only the console would miss them
	}
	return results, patching.Added, err
}
