package crawl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/cmd/internal/robots"
	"github.com/reprise-archive/reprise/proxy"
)

// A page is tried twice, or three times if the browser crashes, as it may have been only a bystander.
const maxAttempts = 3

// worker is one tab, and one reader of the recorder.
type worker struct {
	*crawler
	port *proxy.Port
	tab  *browser.Tab // nil until it is needed

	mu sync.Mutex
	// fetches are those since the current page was asked for.
	fetches []proxy.Fetch
}

func (c *crawler) work(ctx context.Context) (err error) {
	w := &worker{crawler: c}
	if w.port, err = c.recorder.OpenPort(proxy.PortOptions{OnFetch: w.noteFetch, Admit: c.admit}); err != nil {
		return err
	}
	defer w.port.Close()
	defer w.closeTab()
	for t, ok := c.frontier.take(ctx); ok; t, ok = c.frontier.take(ctx) {
		if !c.frontier.cover(t.URL) { // another page has led to it
			c.frontier.finish(t, false)
			continue
		}
		page, err := w.crawl(ctx, t)
		if ctx.Err() != nil {
			return nil // the page is left for the next run
		} else if err != nil {
			return err
		}
		c.OnPage(page, c.frontier.finish(t, page.Outcome != Disallowed))
	}
	return nil
}

// maxPageFetches bounds what is remembered of one page.
const maxPageFetches = 10_000

func (w *worker) noteFetch(fetch proxy.Fetch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.fetches) < maxPageFetches && fetch.Outcome != proxy.BrowserTraffic {
		w.fetches = append(w.fetches, fetch)
	}
}

func (w *worker) takeFetches() []proxy.Fetch {
	w.mu.Lock()
	defer w.mu.Unlock()
	fetches := w.fetches
	w.fetches = nil
	return fetches
}

func (w *worker) closeTab() {
	if w.tab != nil {
		w.tab.Close()
		w.tab = nil
	}
}

func (c *crawler) rulesFor(ctx context.Context, url string) (rules robots.Rules, err error) {
	if !c.IgnoreRobots {
		rules, err = c.robots.For(ctx, url)
	}
	if err == nil && !rules.Allows(url) {
		err = robots.ErrDisallowed
	}
	return rules, err
}

var errRedirectRefused = errors.New("it redirects to a page that is not to be crawled")

func isRefusal(err error) bool {
	return errors.Is(err, robots.ErrDisallowed) || errors.Is(err, errRedirectRefused)
}

// admit keeps a redirect from leading where a link could not.
func (c *crawler) admit(ctx context.Context, url string) error {
	if c.scope.exclude.Match(url) && !slices.ContainsFunc(c.Seeds, func(seed string) bool { return pageKey(seed) == pageKey(url) }) {
		return errors.New("it is excluded")
	}
	_, err := c.rulesFor(ctx, url)
	return err
}

// crawl returns an error only if the crawl cannot go on.
func (w *worker) crawl(ctx context.Context, t target) (Page, error) {
	secrets := w.recorder.Redactor()
	page := Page{URL: secrets.Rule.URL(t.URL), Depth: t.Depth, Outcome: Failed}
	var seen sighting
	var trouble error
	for attempt := 1; attempt <= maxAttempts && ctx.Err() == nil; attempt++ {
		var rules robots.Rules
		if rules, trouble = w.rulesFor(ctx, t.URL); trouble == nil {
			browser.Pause(ctx, time.Until(w.frontier.reserve(t.URL, max(w.Delay, rules.Delay))))
			if err := w.openTab(ctx); err != nil {
				return page, err
			}
			w.port.ComeFrom(t.From)
			seen, trouble = w.see(ctx, t.URL)
		}
		if trouble == nil || isRefusal(trouble) || attempt == 2 && !errors.Is(trouble, browser.ErrGone) {
			break
		}
	}
	if err := w.recorder.Writer().Err(); err != nil || ctx.Err() != nil {
		return page, err
	}
	if isRefusal(trouble) {
		page.Outcome = Disallowed
	}
	if trouble != nil {
		page.Detail = secrets.Text(trouble.Error())
		return page, nil
	}
	page.Outcome, page.Status, page.Visit = Recorded, seen.navigation.Status, seen.visit.String()
	if seen.timedOut {
		page.Outcome, page.Detail = TimedOut, fmt.Sprintf("it was still loading after %s", w.Timeout)
	}
	return page, w.keep(t, seen)
}

func (w *worker) openTab(ctx context.Context) (err error) {
	if w.tab == nil {
		w.tab, err = w.driver.NewTab(ctx, browser.TabOptions{Proxy: w.port.URL(), Screen: browser.Desktop, LastActive: w.port.LastActive})
	}
	return err
}

// keep stores what was seen of a page, and queues its links.
func (w *worker) keep(t target, seen sighting) error {
	if !seen.visit.IsZero() {
		if err := w.storeArtifacts(seen); err != nil {
			return err
		}
	}
	if w.frontier.cover(seen.URL); t.Folders == nil {
		t.Folders = foldersOfSeed(t.URL, seen.URL)
	}
	var links []string
	for _, link := range seen.Links {
		if (w.Depth == NoLimit || t.Depth < w.Depth) && w.scope.admits(link, t.Folders) {
			links = append(links, link)
		}
	}
	return w.ledger.add(t, seen, func() []string {
		return slices.DeleteFunc(links, func(link string) bool { return !w.frontier.add(target{link, t.Depth + 1, t.Folders, seen.visit}) })
	})
}
