package proxy

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
)

// Every table forgets its oldest entries, so none grows with uptime.
const (
	maxReaders        = 1024
	maxVisitsOfReader = 64
	maxURLsOfReader   = 1024
)

// table is a bounded map. It is not safe for concurrent use.
type table[K comparable, V any] struct{ *simplelru.LRU[K, V] }

func newTable[K comparable, V any](size int) table[K, V] {
	inner, _ := simplelru.NewLRU[K, V](size, nil) // fails only for a size below 1
	return table[K, V]{inner}
}

// take removes an entry and returns it.
func (t table[K, V]) take(key K) (V, bool) {
	value, ok := t.Peek(key)
	t.Remove(key)
	return value, ok
}

type readerID struct{ address, userAgent, user string }

type readerTable struct {
	mu      sync.Mutex
	readers table[readerID, *reader]
}

func newReaderTable() *readerTable {
	return &readerTable{readers: newTable[readerID, *reader](maxReaders)}
}

func (t *readerTable) get(id readerID) *reader {
	t.mu.Lock()
	defer t.mu.Unlock()
	r, ok := t.readers.Get(id)
	if !ok {
		r = newReader()
		t.readers.Add(id, r)
	}
	return r
}

// reader is one client, and the visits that it has open.
type reader struct {
	port    *Port // nil unless it has one of its own
	cookies cookieJar
	choice  atomic.Pointer[readerChoice]
	// isProxied says that it has used the proxy, and not only the console.
	isProxied, hasBadge atomic.Bool

	mu sync.Mutex
	// latest begins as a visit with no page, which holds what is asked outside any visit.
	latest *visit
	// The visits by their labels, and by the URLs and origins that appear as referrers.
	visits, byURL, byOrigin table[string, *visit]
	// redirects has the navigations that are about to go on at a URL.
	redirects table[string, redirect]
	workers   table[string, announcement]
	// unspliced has the realms that a service worker has fetched, and is about to serve.
	unspliced table[string, realm]
	// cleared has the era in which each origin's cache was last cleared.
	cleared table[string, *era]
}

// readerChoice stands in for the At and Visit of [ReplayOptions].
type readerChoice struct {
	at    time.Time
	visit warcstore.ID
}

func (r *reader) chosen() readerChoice {
	if choice := r.choice.Load(); choice != nil {
		return *choice
	}
	return readerChoice{}
}

// isDriven reports whether the reader is a tab that reprise drives.
func (r *reader) isDriven() bool { return r.port != nil && !r.port.options.Attended }

type redirect struct {
	visit *visit
	role  warcstore.Role
}

// announcement is what the shim says of a worker before the browser asks for it.
type announcement struct {
	isModule   bool
	visitLabel string
}

func newReader() *reader {
	return &reader{
		latest:    newVisit(),
		visits:    newTable[string, *visit](maxVisitsOfReader),
		byURL:     newTable[string, *visit](maxURLsOfReader),
		byOrigin:  newTable[string, *visit](maxURLsOfReader),
		redirects: newTable[string, redirect](maxVisitsOfReader),
		workers:   newTable[string, announcement](maxURLsOfReader),
		unspliced: newTable[string, realm](maxVisitsOfReader),
		cleared:   newTable[string, *era](maxURLsOfReader),
	}
}

// join gives a request its visit. A navigation begins one, unless it follows a redirect.
func (r *reader) join(q *request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	cause := r.causeOf(q)
	if !q.isNavigation() {
		q.visit, q.guessed = cmp.Or(cause, r.latest), cause == nil
	} else if earlier, ok := r.redirects.take(q.url); ok {
		q.visit, q.role = earlier.visit, earlier.role
	} else {
		q.visit, q.role, q.from = newVisit(), q.navigationRole(), cause
		// A reload has no referrer of its own, and Firefox passes a script's off as a person's.
		if same, _ := r.byURL.Peek(q.url); cause == nil {
			if q.from = same; q.role == warcstore.SelfNavigation {
				q.from = cmp.Or(same, r.latest)
			}
		}
		if q.visit.choice, r.latest = r.chosen(), q.visit; q.era.mode == RecordMode {
			q.visit.recorder.Store(q.era.recorder)
		}
		r.visits.Add(q.visit.label, q.visit)
	}
	if q.isPage() || q.destination == "style" || q.destination == "worker" {
		r.byURL.Add(q.url, q.visit)
		// A frame must not take over an origin that is also open in a tab.
		if holder, _ := r.byOrigin.Peek(q.parts.Origin()); q.isNavigation() || holder == nil || holder.pageHost() != q.parts.Host() {
			r.byOrigin.Add(q.parts.Origin(), q.visit)
		}
	}
	if q.isNavigation() {
		q.visit.setPage(q.parts)
	}
}

// causeOf returns the visit that a request's label or referrer points to, if any.
func (r *reader) causeOf(q *request) *visit {
	if v, ok := r.visits.Get(q.visitLabel); ok {
		return v
	}
	referrer := cmp.Or(q.header("Referer"), q.header("Origin"))
	parts := rewrite.SplitURL(referrer)
	// Across origins a referrer is cut down to what looks like the home page.
	if parts.Path != "/" || parts.Authority == q.parts.Authority {
		if v, ok := r.byURL.Get(referrer); ok {
			return v
		}
	}
	v, _ := r.byOrigin.Get(parts.Origin())
	return v
}

func (r *reader) visitLabelled(label string) *visit {
	r.mu.Lock()
	defer r.mu.Unlock()
	v, _ := r.visits.Get(label)
	return cmp.Or(v, r.latest)
}

func (r *reader) expectRedirect(q *request, location string) {
	if url, ok := rewrite.Resolve(q.url, location); ok {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.redirects.Add(url, redirect{q.visit, q.role})
	}
}

func (r *reader) announceWorker(url string, worker announcement) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.workers.Add(url, worker)
}

func (r *reader) announcedWorker(url string) (announcement, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.workers.Peek(url)
}

func (r *reader) holdUnspliced(url string, held realm) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unspliced.Add(url, held)
}

func (r *reader) takeUnspliced(url string) (realm, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.unspliced.take(url)
}

// isFirstAt reports whether this is the reader's first page at an origin in an era.
func (r *reader) isFirstAt(origin string, now *era) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	last, _ := r.cleared.Get(origin)
	r.cleared.Add(origin, now)
	return last != now
}
