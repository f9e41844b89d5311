// Package verify replays pages in a real browser, and measures how close they come to their recordings.
package verify

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/rewrite"
	"golang.org/x/sync/errgroup"
)

// Screen names the device that a page is replayed on.
type Screen string

// The screens.
const (
	Desktop Screen = "desktop"
	Phone   Screen = "phone"
)

// DefaultMinVisual lets a blinking cursor or a spinner pass.
const DefaultMinVisual = 0.95

// A Job is one page on one screen of one browser.
type Job struct {
	Page   stored.Page
	Screen Screen
	Driver *browser.Driver
}

// Options say how pages are judged.
type Options struct {
	Workers int
	// Timeout is the most for a page to load, and for each of its steps.
	Timeout time.Duration
	// Ignore matches the requests that do not count.
	Ignore rewrite.Patterns
	// MinVisual is the least visual correspondence that passes.
	MinVisual float64
	// Pictures keeps screenshots for a report.
	Pictures bool
	// OnResult, if set, hears of each result as it comes, one at a time.
	OnResult func(done, total int, result Result)

	// onPatch, if set, has holes fetched, and hears of each request.
	onPatch func(proxy.Fetch)
}

// maxPictured bounds the memory of a large collection's report. Pages that fall short have their own share.
const maxPictured = 500

// Run does the jobs in replay, whatever the proxy's own mode. The results are in the order of the jobs.
func Run(ctx context.Context, through *proxy.Proxy, jobs []Job, options Options) ([]Result, error) {
	results := make([]Result, len(jobs))
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(options.Workers)
	var mu sync.Mutex
	done, pictured := 0, map[bool]int{}
	for i := 0; i < len(jobs) && ctx.Err() == nil; i++ {
		workers.Go(func() error {
			result, err := verify(ctx, through, jobs[i], options)
			if err = cmp.Or(ctx.Err(), err); err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			if pictured[result.Passed]++; pictured[result.Passed] > maxPictured {
				result.pictures = pictures{}
			}
			results[i] = result
			if done++; options.OnResult != nil {
				options.OnResult(done, len(jobs), result)
			}
			return nil
		})
	}
	if err := workers.Wait(); err != nil || done == len(jobs) {
		return results, err
	}
	return nil, context.Cause(ctx)
}

// verify tries a page again if the browser crashes, as it may have been only a bystander.
func verify(ctx context.Context, through *proxy.Proxy, job Job, options Options) (Result, error) {
	const maxAttempts = 3
	for attempt := 1; ; attempt++ {
		t := newTrial(through, job, options)
		trouble, err := t.run(ctx)
		if err != nil || !errors.Is(trouble, browser.ErrGone) || attempt == maxAttempts {
			return t.conclude(trouble), err
		}
	}
}

// WorstFirst sorts results.
func WorstFirst(results []Result) {
	slices.SortStableFunc(results, func(a, b Result) int { return cmp.Compare(b.severity(), a.severity()) })
}
