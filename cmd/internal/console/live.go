package console

import (
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/warcstore"
)

const (
	maxLiveVisits = 30
	maxLiveRows   = 20
)

// live is what this run's latest visits have done.
type live struct {
	// fetches only grows. It tells the indexer that the proxy is at work.
	fetches atomic.Uint64

	mu     sync.Mutex
	visits []*liveVisit // oldest first
}

type liveVisit struct {
	load warcstore.ID
	// ID is that of the page in the collection, if it is there.
	ID, URL  string
	Time     time.Time
	Outcome  proxy.Outcome
	Requests int
	Bytes    int64
	// Filtered and Failures have the first few. The counts are of all.
	Filtered, Failures          []liveRow
	FilteredCount, FailureCount int
}

type liveRow struct {
	Method, URL, Detail string
	IsExempt            bool
}

// OnFetch is for [proxy.Options.OnFetch].
func (c *Console) OnFetch(fetch proxy.Fetch) {
	c.live.fetches.Add(1)
	if fetch.Visit.IsZero() || fetch.Outcome == proxy.BrowserTraffic || fetch.Role == warcstore.Background || fetch.Role == warcstore.Browser {
		return
	}
	c.live.mu.Lock()
	defer c.live.mu.Unlock()
	v := c.live.visitOf(fetch)
	if v == nil {
		return
	}
	v.Requests++
	v.Bytes += fetch.Size
	if fetch.Role.IsNavigation() {
		if v.URL, v.Outcome = fetch.URL, fetch.Outcome; fetch.Capture != nil && (fetch.Outcome != proxy.Recorded || !fetch.Capture.Visit.IsZero()) {
			v.ID = fetch.Capture.PageID()
		}
	}
	add := func(rows *[]liveRow, total *int) {
		if *total++; len(*rows) < maxLiveRows {
			*rows = append(*rows, liveRow{Method: fetch.Method, URL: fetch.URL, Detail: fetch.Detail})
		}
	}
	switch fetch.Outcome {
	case proxy.Filtered:
		add(&v.Filtered, &v.FilteredCount)
	case proxy.Failed, proxy.Missed:
		add(&v.Failures, &v.FailureCount)
	default:
	}
}

// visitOf returns nil for a visit that began before all that are listed.
func (l *live) visitOf(fetch proxy.Fetch) *liveVisit {
	for _, v := range slices.Backward(l.visits) {
		if v.load == fetch.Visit {
			return v
		}
	}
	if len(l.visits) == maxLiveVisits {
		if fetch.Visit.Time().Before(l.visits[0].Time) {
			return nil
		}
		l.visits = slices.Delete(l.visits, 0, 1)
	}
	l.visits = append(l.visits, &liveVisit{load: fetch.Visit, Time: fetch.Visit.Time()})
	return l.visits[len(l.visits)-1]
}

// snapshot returns the visits whose pages have come, newest first.
func (l *live) snapshot() (visits []liveVisit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, v := range slices.Backward(l.visits) {
		if v.URL != "" {
			visits = append(visits, *v)
			visits[len(visits)-1].Filtered = slices.Clone(v.Filtered)
		}
	}
	return visits
}

func (l *live) forget(page string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.visits = slices.DeleteFunc(l.visits, func(v *liveVisit) bool { return v.ID == page })
}

func (q *request) liveVisits() []liveVisit {
	visits, exemptions := q.live.snapshot(), proxy.Exemptions(q.collection)
	for _, v := range visits {
		for i, row := range v.Filtered {
			v.Filtered[i].IsExempt = slices.Contains(exemptions, proxy.ExemptionFor(row.URL))
		}
	}
	return visits
}

func (q *request) showHome() error {
	if q.URL.Query().Has("badge") { // as reprise open asks
		q.ShowBadge()
	}
	if !q.IsCurator {
		return q.redirect("pages", "")
	}
	return q.show("home", "Now", "now", q.liveVisits())
}

// showLive renders only the part of the home screen that changes.
func (q *request) showLive() error {
	f := q.frame("", "now", q.liveVisits())
	f.Here = root
	return q.render(http.StatusOK, "live", f)
}

func (q *request) exemptScript() error {
	if !q.proxy.ReachesWeb() {
		return mistake("This proxy can only replay.")
	} else if err := q.proxy.Exempt(q.PostFormValue("url")); err != nil {
		return err
	}
	return q.back("exempted")
}
