package verify

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/catalog"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/warcstore"
)

// Patching is what a patch did.
type Patching struct {
	Added int
	// Failures has one for each URL that the web did not give.
	Failures []proxy.Fetch
}

// Patch loads the pages that lack something while the proxy fetches their holes by GET.
// It then replaces their results with those of a new replay.
func Patch(ctx context.Context, through *proxy.Proxy, jobs []Job, results []Result, options Options) (done Patching, _ error) {
	var again []Job
	var places []int
	for i, result := range results {
		if result.IsPatchable() {
			again, places = append(again, jobs[i]), append(places, i)
		}
	}
	var mu sync.Mutex
	met, patching := map[string]bool{}, options
	patching.Pictures, patching.onPatch = false, func(fetch proxy.Fetch) {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case met[fetch.URL]:
		case fetch.Outcome == proxy.Recorded:
			met[fetch.URL], done.Added = true, done.Added+1
		case fetch.Outcome == proxy.Failed:
			met[fetch.URL], done.Failures = true, append(done.Failures, fetch)
		}
	}
	_, err := Run(ctx, through, again, patching)
	through.AwaitBackground(ctx)
	if err = cmp.Or(err, through.Collection().Refresh()); err != nil {
		return Patching{}, err
	}
	for i, job := range again {
		again[i].Page, _ = stored.PageOf(through.Collection(), job.Page.Page)
	}
	fresh, err := Run(ctx, through, again, options)
	for i := range fresh {
		results[places[i]] = fresh[i]
	}
	mu.Lock()
	defer mu.Unlock()
	return done, err
}

// Latest is a page's latest verification.
type Latest struct {
	Time    time.Time
	Results []Result
}

// Problems lists each problem once.
func (l Latest) Problems() (problems []Problem) {
	for _, fault := range pageResults(l.Results).Faults() {
		problems = append(problems, fault.Problems...)
	}
	return problems
}

// Remarks lists each remark once.
func (l Latest) Remarks() []string { return pageResults(l.Results).Remarks() }

// Remember keeps results beside the collection's index, for the console to show.
func Remember(collection *warcstore.Collection, jobs []Job, results []Result) (err error) {
	pages, latest := map[string]*warcstore.Capture{}, map[string][]Result{}
	for i, job := range jobs {
		id := job.Page.PageID()
		pages[id], latest[id] = job.Page.Capture, append(latest[id], results[i])
	}
	for id, page := range pages {
		data, jsonErr := json.Marshal(Latest{time.Now(), latest[id]})
		err = cmp.Or(err, jsonErr, catalog.ShelfOf(collection).Put(catalog.Verification, page, data))
	}
	return err
}

// LatestOf returns nil for a page that has not been verified.
func LatestOf(collection *warcstore.Collection, page *warcstore.Capture) (latest *Latest) {
	if json.Unmarshal(catalog.ShelfOf(collection).Get(catalog.Verification, page), &latest) != nil {
		return nil
	}
	return latest
}
