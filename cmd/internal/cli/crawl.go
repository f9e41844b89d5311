package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/crawl"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/spf13/cobra"
)

type crawling struct {
	reaching
	driving
	terminal *terminal
	options  crawl.Options

	seedFiles, sitemaps    []string
	stepsFile, browserName string
	delay                  duration
	asJSON                 bool

	tally    tally
	mu       sync.Mutex
	began    time.Time
	outcomes map[crawl.Outcome]int
	list     *listing
}

func crawlCommand(t *terminal) *cobra.Command {
	c := &crawling{terminal: t, delay: duration(250 * time.Millisecond), outcomes: map[crawl.Outcome]int{}}
	command := &cobra.Command{
		Use:   "crawl COLLECTION [URL...]",
		Short: "Record pages with a headless browser, following their links",
		Long: `Loads each seed in Chromium through the recorder, scrolls it, stores its screenshot
and text, and follows the links that stay in the seed's host and folder. It honours
robots.txt. After Ctrl-C or a crash, the same command goes on where it stopped.

A PATTERN is part of a URL, with * for anything, or a regular expression.`,
		Example: `  reprise crawl docs example.com/manual/
  reprise crawl news example.com --depth 1 --exclude '/tag/*' --steps consent.txt
  reprise crawl news --seeds urls.txt --depth 0
  reprise crawl news --sitemap example.com/sitemap.xml --limit 500
  reprise crawl s3://archive/news --seeds urls.txt --shard 2/8`,
		Args:              takes(math.MaxInt, "COLLECTION"),
		ValidArgsFunction: completeCollection,
		RunE:              running(c.run),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&c.seedFiles, "seeds", nil, "also begin at the URLs in `FILE`, one on each line; - is stdin")
	flags.StringArrayVar(&c.sitemaps, "sitemap", nil, "also begin at the pages of the sitemap at `URL`, or in a file")
	flags.Var((*shard)(&c.options.Shard), "shard", "take only share `I/N` of the seeds, from 1/N to N/N, by host")
	flags.StringArrayVar(&c.options.Include, "include", nil, "follow the links that match `PATTERN`, in place of the seed's folder")
	flags.StringArrayVar(&c.options.Exclude, "exclude", nil, "follow no link that matches `PATTERN`")
	flags.IntVar(&c.options.Depth, "depth", crawl.NoLimit, "go at most `N` links from a seed; -1 is no limit")
	flags.IntVar(&c.options.Limit, "limit", 0, "stop after `N` pages")
	flags.Var(&c.delay, "delay", "leave `TIME` between two pages of one host")
	c.addDrivingFlags(command)
	flags.StringVar(&c.stepsFile, "steps", "", "do the clicks, hovers, typing and waits in `FILE` on each page")
	flags.BoolVar(&c.options.IgnoreRobots, "ignore-robots", false, "do not honour robots.txt")
	flags.BoolVar(&c.options.Restart, "restart", false, "begin again, and do not resume")
	flags.StringVar(&c.browserName, "browser", "", "use `NAME`: chrome, chromium, edge or a program's path")
	flags.BoolVar(&c.asJSON, "json", false, "print a JSON array of the pages")
	c.addWebFlags(command)
	c.addSecretFlags(command)
	c.addFileFlags(command)
	return command
}

// readTyped reads a file that a flag names.
func readTyped[T any](path, hint string, read func(string, io.Reader) ([]T, error)) ([]T, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, failed(err, "check the path")
		}
		defer file.Close()
	}
	items, err := read(path, file)
	if err != nil {
		return nil, failed(err, hint)
	}
	return items, nil
}

var sitemapName = regexp.MustCompile(`(?i)sitemap[^/]*\.xml(\.gz)?$`)

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// readPlan returns the URLs that the user has named.
func (c *crawling) readPlan(typed []string) (named []string, err error) {
	plan := &c.options.Plan
	for i, text := range append(typed, c.sitemaps...) {
		isSitemap := i >= len(typed) || sitemapName.MatchString(text)
		if isFile(text) && isSitemap {
			plan.Sitemaps = append(plan.Sitemaps, text)
			continue
		} else if isFile(text) {
			c.seedFiles = append(c.seedFiles, text)
			continue
		}
		urls, err := parseURL(text)
		if err != nil {
			return nil, err
		}
		if named = append(named, urls[0]); isSitemap {
			plan.Sitemaps = append(plan.Sitemaps, urls[0])
		} else {
			plan.Seeds = append(plan.Seeds, urls[0])
		}
	}
	for _, path := range c.seedFiles {
		seeds, err := readTyped(path, "put one URL on each line, and # before anything else", crawl.ReadSeeds)
		if err != nil {
			return nil, err
		}
		plan.Seeds, named = append(plan.Seeds, seeds...), append(named, seeds...)
	}
	if c.stepsFile != "" {
		if plan.Steps, err = readTyped(c.stepsFile, `a step looks like: click "Load more"`, crawl.ReadSteps); err != nil {
			return nil, err
		}
	}
	_, includeErr := parsePatterns("--include", plan.Include)
	_, excludeErr := parsePatterns("--exclude", plan.Exclude)
	switch {
	case len(plan.Seeds)+len(plan.Sitemaps) == 0:
		return nil, usageProblem(crawl.ErrNoSeeds, "name a URL, a file of them with --seeds, or a --sitemap")
	case plan.Depth < crawl.NoLimit || c.options.Limit < 0:
		return nil, usageProblem(errors.New("--depth and --limit cannot be negative"), "")
	}
	return named, cmp.Or(includeErr, excludeErr, c.checkDrivingFlags())
}

func (c *crawling) run(ctx context.Context, args []string) error {
	t, collection := c.terminal, args[0]
	if err := checkNotURL("crawl", collection); err != nil {
		return err
	}
	named, err := c.readPlan(args[1:])
	if err != nil {
		return err
	}
	program, err := findChromium(c.browserName)
	if err != nil {
		return err
	}
	options, err := c.recordOptions(t, proxy.Options{Collection: collection, OnFetch: c.tally.add, OnProblem: t.warn, OnIndexing: t.progress("Indexing")}, named)
	if err != nil {
		return err
	}
	recorder, err := proxy.Record(options)
	if err != nil {
		return err
	}
	driver, err := drive(ctx, program, recorder)
	if err != nil {
		return errors.Join(err, recorder.Close())
	}
	c.options.Workers, c.options.Timeout, c.options.Delay = c.workers, time.Duration(c.timeout), time.Duration(c.delay)
	c.options.OnPage, c.began, c.list = c.onPage, time.Now(), newListing(t.out, true, "")
	c.options.OnResume = func(pages int) { t.say("Resuming after %s. To begin again, add --restart.", count(pages, "page")) }
	t.say("Crawling to %s with %s.", collection, program.Name)
	result, err := crawl.Run(ctx, recorder, driver, c.options)
	t.setStatus("Stopping…")
	closeErr := errors.Join(driver.Close(), recorder.Close())
	t.setStatus("")
	if c.asJSON {
		closeErr = errors.Join(closeErr, c.list.close())
	}
	if errors.Is(err, crawl.ErrEmptyShard) {
		t.say("Nothing was crawled: %s.", err)
		return closeErr
	} else if ctx.Err() == nil && err != nil {
		return errors.Join(err, closeErr)
	}
	return cmp.Or(closeErr, c.summarize(collection, result, ctx.Err() != nil))
}

type pageRow struct{ crawl.Page }

func (r pageRow) String() string { return r.URL }

func (c *crawling) onPage(page crawl.Page, progress crawl.Progress) {
	t := c.terminal
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outcomes[page.Outcome]++
	switch {
	case page.Outcome != crawl.Recorded:
		t.say("%s: %s: %s", page.Outcome, page.URL, page.Detail)
	case !t.live || page.Status >= 400:
		t.say("[%d/%d] %d %s", progress.Done, progress.Known, page.Status, page.URL)
	}
	if c.asJSON {
		_ = cmp.Or(c.list.add(pageRow{page}), c.list.out.Flush()) // closing the list reports a failure
	}
	t.setStatus(fmt.Sprintf("%s, %.0f a minute", progressBar("Crawling", progress.Done, progress.Known, "page"), c.pace()))
}

func (c *crawling) kept() int { return c.outcomes[crawl.Recorded] + c.outcomes[crawl.TimedOut] }

func (c *crawling) pace() float64 { return float64(c.kept()) / time.Since(c.began).Minutes() }

func (c *crawling) summarize(collection string, result crawl.Result, interrupted bool) error {
	t := c.terminal
	parts := []string{fmt.Sprintf("%s in %s (%.0f a minute)", count(c.kept(), "page"), time.Since(c.began).Round(time.Second), c.pace())}
	for _, outcome := range []crawl.Outcome{crawl.TimedOut, crawl.Failed, crawl.Disallowed} {
		if n := c.outcomes[outcome]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, outcome))
		}
	}
	t.say("\nCrawled %s, with %s and %d filtered.", strings.Join(parts, ", "), count(c.tally.countOf(proxy.Recorded), "capture"), c.tally.countOf(proxy.Filtered))
	switch {
	case interrupted:
		return failed(fmt.Errorf("the crawl was stopped with %s queued", count(result.Left, "page")), "run the same command again to go on")
	case c.kept() == 0 && c.outcomes[crawl.Disallowed] > 0:
		return failed(errors.New("nothing was crawled"), "if the site's owner agrees, add --ignore-robots")
	case result.Left > 0:
		t.say("The limit left %s queued. To go on, run it again with a higher --limit.", count(result.Left, "page"))
	}
	for _, step := range result.IdleSteps {
		t.say("The step on line %d of %s could be done on no page.", step.Line, c.stepsFile)
	}
	if c.kept() > 0 {
		t.say("To check the pages while the site is still there, run:\n  reprise verify %s", shellWord(collection))
	}
	if c.outcomes[crawl.Failed] > 0 {
		return errFound
	}
	return nil
}
