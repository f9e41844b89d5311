package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/assess"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/spf13/cobra"
)

type assessing struct {
	reaching
	driving
	terminal    *terminal
	browserName string
	asJSON      bool
}

func assessCommand(t *terminal) *cobra.Command {
	a := &assessing{terminal: t}
	command := &cobra.Command{
		Use:   "assess URL",
		Short: "Rate how well a live page will archive",
		Long: `Loads the page in Chromium and rates it on the four CLEAR+ facets: accessibility,
standards compliance, cohesion and metadata. It also lists the sources of variation
that the page draws on, and the scripts that a recording would drop. It keeps nothing.`,
		Example: `  reprise assess example.com
  reprise assess example.com/story --json`,
		Args: takes(0, "URL"),
		RunE: running(a.run),
	}
	command.Flags().SortFlags = false
	command.Flags().BoolVar(&a.asJSON, "json", false, "print JSON")
	command.Flags().StringVar(&a.browserName, "browser", "", "use `NAME`: chrome, chromium, edge or a program's path")
	a.addTimeoutFlag(command)
	a.addWebFlags(command)
	return command
}

func (a *assessing) run(ctx context.Context, args []string) error {
	t := a.terminal
	urls, err := parseURL(args[0])
	if err = cmp.Or(err, a.checkDrivingFlags()); err != nil {
		return err
	}
	program, err := findChromium(a.browserName)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "reprise-assess-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	options, err := a.recordOptions(t, proxy.Options{Collection: scratch, OnProblem: t.warn}, urls[:1])
	if err != nil {
		return err
	}
	options.NoBackground = true
	recorder, err := proxy.Record(options)
	if err != nil {
		return err
	}
	defer recorder.Close()
	driver, err := drive(ctx, program, recorder)
	if err != nil {
		return err
	}
	defer driver.Close()
	t.setStatus("Loading " + urls[0])
	assessment, err := assess.Run(ctx, recorder, driver, urls[0], time.Duration(a.timeout))
	if t.setStatus(""); err != nil {
		return failed(fmt.Errorf("cannot assess %s: %w", recorder.Redactor().Rule.URL(urls[0]), err), "check that the address opens a page in your browser")
	}
	if a.asJSON {
		return t.printJSON(assessment)
	}
	a.print(assessment)
	return nil
}

func (a *assessing) print(assessment assess.Assessment) {
	t := a.terminal
	percent := func(score float64) int { return int(100*score + 0.5) }
	t.print("%s\nArchivability: %d%%", assessment.URL, percent(assessment.Score))
	for _, facet := range assessment.Facets {
		t.print("\n%s: %d%%", strings.ToUpper(facet.Name[:1])+facet.Name[1:], percent(facet.Score))
		for _, finding := range facet.Findings {
			t.print("  %4d%%  %-20s  %s", percent(finding.Score), finding.Check, finding.Detail)
		}
	}
	t.print("\nSources of variation: %d", len(assessment.Variation))
	for _, variation := range assessment.Variation {
		treatment := map[bool]string{true: "pinned", false: "NOT pinned"}[variation.Pinned]
		t.print("  %-10s  %s", treatment, strings.TrimSuffix(variation.Source+": "+variation.Detail, ": "))
	}
	t.print("\nFiltered scripts: %d", len(assessment.Filtered))
	for _, filtered := range assessment.Filtered {
		t.print("  %s  by %s", filtered.URL, filtered.Rule)
	}
}
