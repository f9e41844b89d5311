package cli

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"github.com/reprise-archive/reprise/cmd/internal/junit"
	"github.com/reprise-archive/reprise/cmd/internal/verify"
	"github.com/reprise-archive/reprise/proxy"
)

// maxListedPasses keeps the pages that fall short in view.
const maxListedPasses = 20

func (v *verifying) report(report verify.Report, collection string) (err error) {
	t, summary := v.terminal, verify.Summarize(report.Results)
	passed := summary.Short == 0 && summary.Passed > 0
	switch {
	case v.asJSON:
		err = t.printJSON(map[string]any{"passed": passed, "summary": summary, "patched": report.Patched, "results": report.Results})
	case v.asJUnit:
		err = junit.Write(t.out, "reprise verify", junitCases(report.Results))
	default:
		v.printTable(report.Results)
		t.print("\nVerified %s: %d passed, %d fell short, %d not replayed.", count(summary.Pages, "page"), summary.Passed, summary.Short, summary.Skipped)
	}
	if v.reportPath != "" {
		if err = cmp.Or(err, writeWhole(v.reportPath, func(file *os.File) error { return report.WriteHTML(file) })); err == nil {
			t.say("Wrote the report to %s.", v.reportPath)
		}
	}
	switch {
	case err != nil || passed:
		return err
	case summary.Short == 0:
		return failed(errors.New("none of the pages could be replayed"), "")
	case !v.patch && !isFile(collection) && slices.ContainsFunc(report.Results, verify.Result.IsPatchable):
		return failed(nil, "to fetch what is missing while the site is still there, run: reprise verify --patch "+shellWord(collection))
	}
	return errFound
}

func junitCases(results []verify.Result) (cases []junit.Case) {
	for _, r := range results {
		one := junit.Case{Class: r.Device(), Name: r.URL + " " + r.Recorded.Format(dateLayout), Skipped: r.Skipped}
		for _, problem := range r.Problems() {
			one.Failures = append(one.Failures, problem.String())
		}
		cases = append(cases, one)
	}
	return cases
}

func (v *verifying) printTable(results []verify.Result) {
	const columns = "%-6s  %8s  %6s  %6s  %7s  %-16s  %s"
	t, passes := v.terminal, 0
	t.print(columns, "RESULT", "COMPLETE", "VISUAL", "DAMAGE", "STEPS", "ON", "PAGE")
	for _, r := range results {
		verdict := "SHORT"
		if r.Skipped != "" {
			verdict = "skip"
		} else if r.Passed {
			if verdict, passes = "ok", passes+1; passes > maxListedPasses && !v.all {
				continue
			}
		}
		cells := r.Cells()
		t.print(columns, verdict, cells.Complete, cells.Visual, cells.Damage, cells.Steps, r.Device(), r.URL)
		for _, problem := range r.Problems() {
			t.print("        %-7s  %s", problem.Kind, problem.What)
			if problem.Why != "" && problem.Why != proxy.NoCapture {
				t.print("                 %s", problem.Why)
			}
		}
		for _, remark := range r.Remarks() {
			t.print("        %-7s  %s", "note", remark)
		}
	}
	if passes > maxListedPasses && !v.all {
		t.print("and %d more that pass, which --all lists", passes-maxListedPasses)
	}
}
