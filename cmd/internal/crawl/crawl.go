// Package crawl records pages with a driven browser, following their links.
package crawl

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/cmd/internal/robots"
	"github.com/reprise-archive/reprise/proxy"
	"golang.org/x/sync/errgroup"
)

// NoLimit is a depth that is never reached.
const NoLimit = -1

// Plan says which pages a crawl records. A crawl resumes one that had the same plan.
type Plan struct {
	Seeds []string
	// Sitemaps are the URLs or paths of sitemaps, whose pages are seeds too.
	Sitemaps []string
	// Include and Exclude are patterns, as [rewrite.ParsePatterns] reads them. Include replaces each seed's host and folder.
	Include, Exclude []string
	// Depth is how many links away from a seed a page may be.
	Depth        int
	Steps        []Step
	IgnoreRobots bool
	Shard        Shard `json:",omitzero"`
}

// Options say how a crawl is run.
type Options struct {
	Plan
	// Limit, unless it is 0, is the most pages that the crawl records, over all its runs.
	Limit   int
	Workers int
	// Delay is the least time between two pages of one host. Timeout is the most for one page.
	Delay, Timeout time.Duration
	// Restart begins again, even if a crawl with this plan is unfinished.
	Restart bool
	// OnResume hears how many pages earlier runs have recorded, if any.
	OnResume func(pages int)
	// OnPage hears of each URL when it has been dealt with. Calls may be concurrent.
	OnPage func(Page, Progress)
}

// Outcome says what became of a URL.
type Outcome string

// The outcomes of a URL.
const (
	Recorded   Outcome = "recorded"
	TimedOut   Outcome = "timed-out" // recorded as far as it got
	Failed     Outcome = "failed"
	Disallowed Outcome = "disallowed" // by robots.txt, or for where it redirects
)

// Page is the result for one URL. Its text has secrets redacted.
type Page struct {
	URL     string  `json:"url"`
	Depth   int     `json:"depth"`
	Outcome Outcome `json:"outcome"`
	Status  int     `json:"status,omitempty"`
	Visit   string  `json:"visit,omitempty"`
	Detail  string  `json:"detail,omitempty"`
}

// Progress counts a crawl's pages, over all its runs. Known includes those that are done.
type Progress struct{ Done, Known int }

// Result is how a run ended.
type Result struct {
	// Left is how many pages were still queued.
	Left int
	// IdleSteps are those that found their element on no page.
	IdleSteps []Step
}

type crawler struct {
	Options
	recorder *proxy.Proxy
	driver   *browser.Driver
	scope    scope
	robots   *robots.Cache
	frontier *frontier
	ledger   *ledger
	steps    *stepList
}

// Run crawls until the queue is empty, the limit is reached or ctx ends. Only in the last case can it be resumed.
func Run(ctx context.Context, recorder *proxy.Proxy, driver *browser.Driver, options Options) (result Result, err error) {
	own, err := recorder.OpenPort(proxy.PortOptions{Background: true})
	if err != nil {
		return result, err
	}
	defer own.Close()
	c := &crawler{Options: options, recorder: recorder, driver: driver, robots: robots.NewCache(own.Get), steps: newStepList(options.Steps)}
	if c.scope, err = newScope(options.Include, options.Exclude); err != nil {
		return result, err
	}
	if err := c.steps.checkSelectors(ctx, driver); err != nil {
		return result, err
	}
	seeds, err := c.seeds(ctx, own)
	if err != nil {
		return result, err
	}
	c.frontier = newFrontier(options.Limit, options.Depth != NoLimit)
	if c.ledger, err = openLedger(recorder, options, seeds, c.frontier); err != nil {
		return result, err
	}

	workers, working := errgroup.WithContext(ctx)
	for range options.Workers {
		workers.Go(func() error { return c.work(working) })
	}
	err = workers.Wait()
	recorder.AwaitBackground(ctx)
	result = Result{Left: c.frontier.left(), IdleSteps: c.steps.idle()}
	if err != nil || ctx.Err() != nil {
		return result, errors.Join(err, ctx.Err())
	}
	return result, c.ledger.finish(result.Left > 0)
}

func (c *crawler) seeds(ctx context.Context, port *proxy.Port) (seeds []target, err error) {
	for _, url := range c.Seeds {
		seeds = append(seeds, target{URL: url})
	}
	for _, sitemap := range c.Sitemaps {
		urls, err := readSitemap(ctx, port.Get, sitemap)
		if err != nil {
			return nil, err
		}
		for _, url := range urls {
			if c.scope.admitsListed(url, sitemap) {
				seeds = append(seeds, target{URL: url})
			}
		}
	}
	if len(seeds) == 0 {
		return nil, ErrNoSeeds
	}
	if seeds = slices.DeleteFunc(seeds, func(seed target) bool { return !c.Shard.Has(seed.URL) }); len(seeds) == 0 {
		return nil, ErrEmptyShard
	}
	return seeds, nil
}

// ErrNoSeeds means that there is no page to begin with.
var ErrNoSeeds = errors.New("there is no page to crawl")
