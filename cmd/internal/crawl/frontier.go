package crawl

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/proxy/match"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
)

// A target is a URL that is to be crawled.
type target struct {
	URL   string
	Depth int
	// Folders are its seed's. A seed has none until it has been loaded.
	Folders []folder
	// From is the visit that had the link.
	From warcstore.ID
}

// pageKey is the same for a URL before and after redaction.
func pageKey(url string) uint64 {
	return xxhash.Sum64String(match.URLKey(url))
}

type hostQueue struct {
	targets []target
	// ready is when the host may be asked for its next page.
	ready time.Time
}

// frontier is the queue of a crawl. Each host is served breadth first, and hosts take turns.
type frontier struct {
	limit int
	// byLevel finishes each depth before the next, so that a page is found at its least depth.
	byLevel bool

	mu sync.Mutex
	// known says of each URL that has been met whether it is still to be crawled.
	known      map[uint64]bool
	hosts      map[string]*hostQueue
	turns      []*hostQueue // the hosts that have targets
	unfinished []int        // by depth

	queued, active, done int
}

func newFrontier(limit int, byLevel bool) *frontier {
	return &frontier{limit: limit, byLevel: byLevel, known: map[uint64]bool{}, hosts: map[string]*hostQueue{}}
}

func (f *frontier) hostOf(url string) *hostQueue {
	name := rewrite.SplitURL(url).Host()
	if f.hosts[name] == nil {
		f.hosts[name] = new(hostQueue)
	}
	return f.hosts[name]
}

// add queues a target, and reports false if its URL has been met.
func (f *frontier) add(t target) bool {
	key := pageKey(t.URL)
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, met := f.known[key]; met {
		return false
	}
	host := f.hostOf(t.URL)
	if len(host.targets) == 0 {
		f.turns = append(f.turns, host)
	}
	for len(f.unfinished) <= t.Depth {
		f.unfinished = append(f.unfinished, 0)
	}
	f.known[key], host.targets = true, append(host.targets, t)
	f.unfinished[t.Depth]++
	f.queued++
	return true
}

// cover notes that a URL needs no crawling, and reports whether it was queued or never met.
func (f *frontier) cover(url string) bool {
	key := pageKey(url)
	f.mu.Lock()
	defer f.mu.Unlock()
	wanted, met := f.known[key]
	f.known[key] = false
	return wanted || !met
}

func (f *frontier) isCovered(url string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	wanted, met := f.known[pageKey(url)]
	return met && !wanted
}

// take waits for a target whose host is ready. It reports false when no more will come. Call finish for each.
func (f *frontier) take(ctx context.Context) (target, bool) {
	for ctx.Err() == nil {
		if t, ok, isOver := f.poll(); ok || isOver {
			return t, ok
		}
		browser.Pause(ctx, 10*time.Millisecond)
	}
	return target{}, false
}

func (f *frontier) poll() (t target, ok, isOver bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.queued == 0 || f.limit > 0 && f.done+f.active >= f.limit {
		return t, false, f.active == 0
	}
	level, now := slices.IndexFunc(f.unfinished, func(n int) bool { return n > 0 }), time.Now()
	at := slices.IndexFunc(f.turns, func(h *hostQueue) bool { return !h.ready.After(now) && (!f.byLevel || h.targets[0].Depth == level) })
	if at < 0 {
		return t, false, false
	}
	host := f.turns[at]
	t, host.targets = host.targets[0], host.targets[1:]
	if f.turns[at], f.turns = f.turns[0], f.turns[1:]; len(host.targets) > 0 {
		f.turns = append(f.turns, host)
	}
	f.queued--
	f.active++
	return t, true, false
}

// reserve returns when a page may be asked for, and keeps the host's next one a delay after that.
func (f *frontier) reserve(url string, delay time.Duration) time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	host, start := f.hostOf(url), time.Now()
	if host.ready.After(start) {
		start = host.ready
	}
	host.ready = start.Add(delay)
	return start
}

// finish ends a target that was taken. counts says whether it counts towards the limit.
func (f *frontier) finish(t target, counts bool) Progress {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unfinished[t.Depth]--
	if f.active--; counts {
		f.done++
	}
	known := f.done + f.active + f.queued
	if f.limit > 0 {
		known = min(known, f.limit)
	}
	return Progress{f.done, known}
}

func (f *frontier) left() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.queued + f.active
}
