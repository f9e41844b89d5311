// Package demo records a small built-in site, stops it, and replays it.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/warcstore"
)

const (
	pageTimeout  = time.Minute
	pollInterval = 50 * time.Millisecond
	lastDraw     = "crypto" // the kind of value that the page draws last
)

// Demo is one run of the demo.
type Demo struct {
	Collection string
	// Browser loads the page. If it is nil, only the site's files are fetched.
	Browser *browser.Program
}

// fetchLog collects a fetch set.
type fetchLog struct {
	mu      sync.Mutex
	fetches []proxy.Fetch
}

func (l *fetchLog) add(fetch proxy.Fetch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if fetch.Outcome != proxy.BrowserTraffic && !fetch.Visit.IsZero() && fetch.Role != warcstore.Background {
		l.fetches = append(l.fetches, fetch)
	}
}

func (l *fetchLog) urls() (urls []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, fetch := range l.fetches {
		urls = append(urls, fetch.URL)
	}
	return urls
}

// lastFetch returns the request with which the page ends, once it has been made.
func (l *fetchLog) lastFetch() (proxy.Fetch, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if at := slices.IndexFunc(l.fetches, func(f proxy.Fetch) bool { return strings.HasPrefix(f.URL, SiteURL+lastPath) }); at >= 0 {
		return l.fetches[at], true
	}
	return proxy.Fetch{}, false
}

// holdsLastDraw reports whether a visit's journal, which follows its requests, has caught up with the page.
func holdsLastDraw(collection *warcstore.Collection, visit warcstore.ID) bool {
	if collection.Refresh() != nil {
		return false
	}
	for capture := range collection.Visit(visit) {
		chunks, _ := stored.Journal(collection, capture.Subject())
		for _, chunk := range chunks {
			if slices.ContainsFunc(chunk.Logs, func(log inject.LogPiece) bool { return strings.Contains(log.Name, lastDraw) }) {
				return true
			}
		}
	}
	return false
}

// Record starts the site, records one visit, stops the site, and returns the fetch set.
func (d Demo) Record(ctx context.Context) ([]proxy.Fetch, error) {
	origins, stopSite, err := startSite(ctx)
	if err != nil {
		return nil, err
	}
	var log fetchLog
	recorder, err := proxy.Record(proxy.RecordOptions{Options: proxy.Options{Collection: d.Collection, OnFetch: log.add}, Origins: origins})
	if err == nil {
		err = errors.Join(d.visit(ctx, recorder, &log, func() bool {
			last, ended := log.lastFetch()
			return ended && holdsLastDraw(recorder.Collection(), last.Visit)
		}), recorder.Close())
	}
	return log.fetches, errors.Join(err, stopSite())
}

// Replay replays the visit, and returns the fetch set.
func (d Demo) Replay(ctx context.Context) ([]proxy.Fetch, error) {
	var log fetchLog
	replayer, err := proxy.Replay(proxy.ReplayOptions{Options: proxy.Options{Collection: d.Collection, OnFetch: log.add}})
	if err == nil {
		err = errors.Join(d.visit(ctx, replayer, &log, func() bool {
			_, ended := log.lastFetch()
			return ended
		}), replayer.Close())
	}
	return log.fetches, err
}

func (d Demo) visit(ctx context.Context, through *proxy.Proxy, log *fetchLog, done func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	if d.Browser == nil {
		return fetchFiles(ctx, through.Client())
	}
	b, err := d.Browser.Launch(ctx, browser.Options{Proxy: through.URL(), Trust: through.Trust(), URLs: []string{SiteURL}, Headless: true})
	if err != nil {
		return err
	}
	defer b.Close()
	for !done() {
		select {
		case <-b.Exited():
			return fmt.Errorf("%s stopped early: %w", d.Browser.Name, cmp.Or(b.Err(), io.ErrUnexpectedEOF))
		case <-ctx.Done():
			return fmt.Errorf("the page did not finish in %s, having asked for %q: %w", d.Browser.Name, log.urls(), ctx.Err())
		case <-time.After(pollInterval):
		}
	}
	return nil
}

func fetchFiles(ctx context.Context, client *http.Client) error {
	defer client.CloseIdleConnections()
	for i, url := range []string{SiteURL, SiteURL + "style.css", trackerURL, SiteURL + "game.js"} {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		if i == 0 {
			request.Header.Set("Accept", "text/html")
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, response.Body)
		if err := errors.Join(err, response.Body.Close()); err != nil {
			return err
		}
	}
	return nil
}

// Pair is one row of a comparison. A side that lacks the request is nil.
type Pair struct{ Recorded, Replayed *proxy.Fetch }

// Same reports whether replay did for the request what the recording did.
func (p Pair) Same() bool {
	return p.Recorded != nil && p.Replayed != nil && (p.Recorded.Outcome == proxy.Recorded && p.Replayed.Outcome == proxy.Exact ||
		p.Recorded.Outcome == proxy.Filtered && p.Replayed.Outcome == proxy.Filtered)
}

// Compare lines up two fetch sets by URL, in the recording's order.
func Compare(recorded, replayed []proxy.Fetch) []Pair {
	var pairs []Pair
	for i := range recorded {
		pairs = append(pairs, Pair{Recorded: &recorded[i]})
	}
	for i, fetch := range replayed {
		if at := slices.IndexFunc(pairs, func(p Pair) bool { return p.Replayed == nil && p.Recorded.URL == fetch.URL }); at >= 0 {
			pairs[at].Replayed = &replayed[i]
		} else {
			pairs = append(pairs, Pair{Replayed: &replayed[i]})
		}
	}
	return pairs
}
