package proxy

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
)

// Limits on background fetches.
const (
	// backgroundDelay lets the browser ask first for what it wants itself.
	backgroundDelay   = 700 * time.Millisecond
	backgroundPace    = 40 * time.Millisecond // between fetches from one host
	backgroundHosts   = 4                     // fetched from at once
	maxBackgroundWait = 10 * time.Second      // when the recorder stops
	maxQueued         = 10_000
	maxScannedSize    = 4 << 20 // of a page or style sheet
	// Each visit may fetch this much in other devices' images and styles, and in whole media files.
	candidateBudget = 100 << 20
	mediaBudget     = 2 << 30
)

// background fetches what the browser did not ask for but another might: the
// other candidates of srcset and CSS, and the whole file behind a partial response.
type background struct {
	recorder  *recorder
	ctx       context.Context //nolint:containedctx // it spans the recording, not a call
	cancel    context.CancelFunc
	hurry     chan struct{} // closed when the recorder is stopping
	hurryOnce sync.Once
	slots     chan struct{}
	work      activity

	mu     sync.Mutex
	queues map[string][]backgroundFetch // by origin; each has a goroutine
	queued int
	// fetched has the hashes of URLs that this recording has, or soon will.
	fetched table[uint64, struct{}]
}

func newBackground(r *recorder) *background {
	b := &background{
		recorder: r, hurry: make(chan struct{}), slots: make(chan struct{}, backgroundHosts),
		queues: map[string][]backgroundFetch{}, fetched: newTable[uint64, struct{}](1 << 15),
	}
	b.ctx, b.cancel = context.WithCancel(r.proxy.life)
	return b
}

// claim reports whether nobody has fetched something yet.
func (b *background) claim(name string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	key := xxhash.Sum64String(name)
	_, known := b.fetched.Get(key)
	b.fetched.Add(key, struct{}{})
	return !known
}

func (b *background) enqueue(fetch backgroundFetch) {
	if b.recorder.options.NoBackground {
		return
	}
	origin := rewrite.SplitURL(fetch.URL).Origin()
	b.mu.Lock()
	queue, running := b.queues[origin]
	accepted := b.queued < maxQueued && (running || b.work.begin())
	if accepted {
		b.queues[origin] = append(queue, fetch)
		b.queued++
	}
	b.mu.Unlock()
	if !accepted {
		b.skip(fetch, "too many fetches are waiting")
	} else if !running {
		go b.drain(origin)
	}
}

func (b *background) next(origin string) (backgroundFetch, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	queue := b.queues[origin]
	if len(queue) == 0 {
		delete(b.queues, origin)
		return backgroundFetch{}, false
	}
	b.queues[origin] = queue[1:]
	b.queued--
	return queue[0], true
}

// drain fetches from one origin, one URL at a time.
func (b *background) drain(origin string) {
	defer b.work.done()
	for fetch, ok := b.next(origin); ok; fetch, ok = b.next(origin) {
		select {
		case <-time.After(time.Until(fetch.due)):
		case <-b.hurry:
		}
		name := fetch.URL
		if fetch.whole {
			name = "whole " + name
		}
		if !b.claim(name) {
			continue
		}
		b.slots <- struct{}{}
		err := b.fetch(fetch, 0)
		<-b.slots
		if b.ctx.Err() != nil {
			err = errors.New("the recorder stopped first")
		}
		if err != nil {
			b.skip(fetch, err.Error())
		}
		sleep(b.ctx, backgroundPace)
	}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func (b *background) skip(fetch backgroundFetch, reason string) {
	if report := b.recorder.proxy.options.OnFetch; report != nil {
		report(Fetch{
			Time: time.Now(), Visit: fetch.visit.idOrNone(), Role: warcstore.Background, Method: http.MethodGet, URL: b.recorder.proxy.secrets.URL(fetch.URL),
			Type: fetch.Type, Outcome: Skipped, Detail: reason,
		})
	}
}

// finish gives the queue a little time to empty.
func (b *background) finish() {
	b.hurryOnce.Do(func() { close(b.hurry) })
	b.work.waitFor(0, maxBackgroundWait)
}

func (b *background) stop() {
	b.cancel()
	b.work.end()
}
