package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/reprise-archive/reprise/cmd/internal/junit"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/fetchset"
	"github.com/reprise-archive/reprise/warcstore"
	"github.com/reprise-archive/reprise/warcstore/storage"
	"github.com/spf13/cobra"
)

// maxListedDifferences bounds the lines that are printed for one page.
const maxListedDifferences = 50

type diff struct {
	terminal        *terminal
	ignore, failOn  []string
	asJSON, asJUnit bool
}

func diffCommand(t *terminal) *cobra.Command {
	d := &diff{terminal: t}
	command := &cobra.Command{
		Use:   "diff A B",
		Short: "Compare the fetch sets of two runs or collections",
		Long: `Compares two of collection and fetch log, visit by visit, and prints each request on
which they differ. It exits with status 1 if any does, or if either has no requests.
The kinds of difference are ` + kindNames(fetchset.Kinds) + `.`,
		Example: `  reprise replay fixtures --fetch-log run.jsonl
  reprise diff fixtures run.jsonl
  reprise diff fixtures run.jsonl --fail-on missed,inexact --ignore '/metrics/*' --junit`,
		Args: takes(0, "A", "B"),
		RunE: running(d.run),
	}
	flags := command.Flags()
	flags.StringArrayVar(&d.ignore, "ignore", nil, "leave out the URLs that match `PATTERN`")
	flags.StringSliceVar(&d.failOn, "fail-on", nil, "fail only on these `OUTCOMES`, which may include filtered (default every difference)")
	addFormatFlags(command, &d.asJSON, &d.asJUnit)
	return command
}

func addFormatFlags(command *cobra.Command, asJSON, asJUnit *bool) {
	command.Flags().BoolVar(asJSON, "json", false, "print JSON")
	command.Flags().BoolVar(asJUnit, "junit", false, "print JUnit XML")
	command.MarkFlagsMutuallyExclusive("json", "junit")
}

func kindNames(kinds []proxy.Outcome) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(kinds), "[]"), " ", ", ")
}

func (d *diff) failingKinds() ([]proxy.Outcome, error) {
	if d.failOn == nil {
		return fetchset.Kinds, nil
	}
	known := append(slices.Clone(fetchset.Kinds), proxy.Filtered)
	var kinds []proxy.Outcome
	for _, name := range d.failOn {
		kinds = append(kinds, proxy.Outcome(strings.ToLower(strings.TrimSpace(name))))
		if !slices.Contains(known, kinds[len(kinds)-1]) {
			return nil, usageProblem(fmt.Errorf("%q is not an outcome to fail on", name), "choose among "+kindNames(known))
		}
	}
	if len(kinds) == 0 {
		return nil, usageProblem(errors.New("--fail-on names no outcome"), "choose among "+kindNames(known))
	}
	return kinds, nil
}

// readRun reads a collection, an archive file or a fetch log, for the length of work.
func readRun(t *terminal, path string, work func(*fetchset.Run) error) error {
	info, err := os.Stat(path)
	if err != nil && !storage.IsURL(path) {
		return failed(err, "name a collection, or a file that --fetch-log wrote")
	}
	if err != nil || info.IsDir() || warcstore.HasArchiveName(path) {
		return readCollection(t, path, t.warn, func(c *warcstore.Collection) error { return work(fetchset.OfCollection(c)) })
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	run, err := fetchset.ReadLog(file)
	if err != nil {
		return failed(fmt.Errorf("%s is not a whole fetch log: %w", path, err), "write one with --fetch-log, and let that run stop before comparing")
	}
	return work(run)
}

func (d *diff) run(_ context.Context, args []string) error {
	ignore, patternErr := parsePatterns("--ignore", d.ignore)
	failing, kindErr := d.failingKinds()
	if err := cmp.Or(patternErr, kindErr); err != nil {
		return err
	}
	return readRun(d.terminal, args[0], func(a *fetchset.Run) error {
		return readRun(d.terminal, args[1], func(b *fetchset.Run) error {
			for i, run := range []*fetchset.Run{a, b} {
				if run.IsEmpty(ignore.Match) {
					return d.failEmpty(args[i])
				}
			}
			comparisons := fetchset.Compare(a, b, fetchset.Options{Ignore: ignore.Match, Always: d.askedFor(failing)})
			return d.report(comparisons, failing)
		})
	})
}

// askedFor returns the outcomes that the user has named, and that are to count even where both sides have them.
func (d *diff) askedFor(failing []proxy.Outcome) []proxy.Outcome {
	if d.failOn == nil {
		return nil
	}
	return failing
}

func (d *diff) failEmpty(path string) error {
	err := fmt.Errorf("%s has no requests to compare", path)
	if d.asJUnit {
		_ = junit.Write(d.terminal.out, "reprise diff", []junit.Case{{Class: "fetch set", Name: path, Failures: []string{err.Error()}}}) // it has failed anyway
	}
	return failed(err, "check that the client used the proxy, and that --ignore leaves something")
}

func comparisonName(c fetchset.Comparison) string {
	name := cmp.Or(c.Page, "outside any recorded visit")
	if c.User != "" {
		name += " (" + c.User + ")"
	}
	return name
}

func (d *diff) report(comparisons []fetchset.Comparison, failing []proxy.Outcome) (err error) {
	var cases []junit.Case
	requests, failures, kinds := 0, 0, map[proxy.Outcome]int{}
	for _, c := range comparisons {
		one := junit.Case{Class: "fetch set", Name: comparisonName(c)}
		for _, difference := range c.Differences {
			if kinds[difference.Kind]++; slices.Contains(failing, difference.Kind) {
				one.Failures = append(one.Failures, difference.String())
			}
		}
		for _, n := range c.Outcomes {
			requests += n
		}
		cases, failures = append(cases, one), failures+len(one.Failures)
	}
	switch {
	case d.asJUnit:
		err = junit.Write(d.terminal.out, "reprise diff", cases)
	case d.asJSON:
		err = d.terminal.printJSON(map[string]any{"passed": failures == 0, "requests": requests, "differences": kinds, "visits": comparisons})
	default:
		d.print(comparisons, requests, kinds)
	}
	switch {
	case err != nil || failures == 0:
		return err
	case mayBeMixed(comparisons):
		return failed(nil, "if browsers ran in parallel, give each a proxy user name, and add --ask-names so that they send it")
	}
	return errFound
}

// mayBeMixed reports whether readers with no name opened one page more than once, and differ.
func mayBeMixed(comparisons []fetchset.Comparison) bool {
	opened := map[string]bool{}
	return slices.ContainsFunc(comparisons, func(c fetchset.Comparison) bool {
		again := opened[c.Page]
		opened[c.Page] = true
		return again && c.User == "" && len(c.Differences) > 0
	})
}

func (d *diff) print(comparisons []fetchset.Comparison, requests int, kinds map[proxy.Outcome]int) {
	t := d.terminal
	for _, c := range comparisons {
		if len(c.Differences) == 0 {
			continue
		}
		t.print("%s", comparisonName(c))
		for _, difference := range c.Differences[:min(len(c.Differences), maxListedDifferences)] {
			t.print("  %-8s  %s\n            %s", difference.Kind, difference.Request, difference.Why)
		}
		if more := len(c.Differences) - maxListedDifferences; more > 0 {
			t.print("  and %d more, which --json lists", more)
		}
		t.print("")
	}
	var parts []string
	for _, kind := range append(slices.Clone(fetchset.Kinds), proxy.Filtered) {
		if kinds[kind] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", kinds[kind], kind))
		}
	}
	t.print("Compared %s in %s: %s.", count(requests, "request"), count(len(comparisons), "fetch set"), cmp.Or(strings.Join(parts, ", "), "no differences"))
}
