package assess

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/cmd/internal/robots"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
)

const (
	maxTriedLinks = 12
	linkTimeout   = 10 * time.Second
	linkPace      = 100 * time.Millisecond
	maxReadSize   = 8 << 20
)

//go:embed inspect.js
var inspectScript browser.Script

// document is what inspect.js reads of the page once its scripts have run.
type document struct {
	URL, Title, Language, Charset string
	// Meta has the content of each meta element, and the address of each link element, by lower-case name.
	Meta map[string]string
	// Links are those with a web address. ScriptLinks counts those that only a script can follow.
	Links                                 []string
	ScriptLinks, TextSize                 int
	IsQuirky, HasLogin, HasStructuredData bool
	Obsolete, RepeatedIDs                 []string
}

// evidence is all that the findings are drawn from.
type evidence struct {
	collection *warcstore.Collection
	document   document
	timedOut   bool
	// fetches are those that the page made.
	fetches  []proxy.Fetch
	captures []*warcstore.Capture
	page     *warcstore.Capture
	head     warcstore.Head
	markup   []byte

	robots      robots.Rules
	robotsErr   error
	hasSitemap  bool
	triedLinks  int
	brokenLinks []string
}

func gather(ctx context.Context, recorder *proxy.Proxy, driver *browser.Driver, url string, timeout time.Duration) (*evidence, error) {
	e := &evidence{collection: recorder.Collection()}
	visit, err := e.load(ctx, recorder, driver, url, timeout)
	if err = cmp.Or(err, e.collection.Refresh()); err != nil {
		return nil, err
	}
	for c := range e.collection.Visit(visit) {
		if c.Role.IsNavigation() {
			e.page = c
		}
		if c.Role != warcstore.Background && c.Role != warcstore.Browser {
			e.captures = append(e.captures, c)
		}
	}
	if e.page == nil {
		return nil, errors.New("the page did not come from the web")
	} else if e.page.Status >= http.StatusBadRequest {
		return nil, fmt.Errorf("the site answered %d", e.page.Status)
	}
	e.head, e.markup = stored.Decoded(e.collection, e.page, maxReadSize)
	return e, e.askSite(ctx, recorder)
}

func (e *evidence) load(ctx context.Context, recorder *proxy.Proxy, driver *browser.Driver, url string, timeout time.Duration) (visit warcstore.ID, _ error) {
	var mu sync.Mutex
	var fetches []proxy.Fetch
	port, err := recorder.OpenPort(proxy.PortOptions{OnFetch: func(fetch proxy.Fetch) {
		mu.Lock()
		defer mu.Unlock()
		if fetch.Role != warcstore.Browser && fetch.Outcome != proxy.BrowserTraffic {
			fetches = append(fetches, fetch)
		}
	}})
	if err != nil {
		return visit, err
	}
	defer port.Close()
	tab, err := driver.NewTab(ctx, browser.TabOptions{Proxy: port.URL(), Screen: browser.Desktop, LastActive: port.LastActive})
	if err != nil {
		return visit, err
	}
	loading, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err = tab.Open(loading, url); err == nil {
		err = tab.ScrollThrough(loading)
	}
	if e.timedOut = loading.Err() != nil; err == nil || e.timedOut {
		reading, cancel := context.WithTimeout(ctx, linkTimeout)
		defer cancel()
		err = cmp.Or(tab.Call(reading, inspectScript, "inspect", &e.document), tab.FlushJournal(reading))
	}
	tab.Close()
	recorder.AwaitExchanges() // so that the streams which the page had open are among its captures
	mu.Lock()
	defer mu.Unlock()
	e.fetches, visit = fetches, port.VisitAt(e.document.URL)
	for _, fetch := range fetches {
		if fetch.Role.IsNavigation() && fetch.Outcome == proxy.Failed && fetch.Visit == cmp.Or(visit, fetch.Visit) {
			return visit, errors.New(fetch.Detail)
		}
	}
	if e.timedOut && visit.IsZero() {
		err = fmt.Errorf("it gave no usable page in %s", timeout)
	}
	return visit, err
}

// askSite makes the few requests that a crawler would: for robots.txt, the sitemap and some of the site's own links.
func (e *evidence) askSite(ctx context.Context, recorder *proxy.Proxy) error {
	port, err := recorder.OpenPort(proxy.PortOptions{Background: true})
	if err != nil {
		return err
	}
	defer port.Close()
	answers := func(url string) (mime string, ok bool) {
		ctx, cancel := context.WithTimeout(ctx, linkTimeout)
		defer cancel()
		response, err := port.Get(ctx, url)
		if err != nil {
			return "", false
		}
		_ = response.Body.Close()
		return response.Header.Get("Content-Type"), response.StatusCode < http.StatusBadRequest
	}
	origin := rewrite.SplitURL(e.document.URL).Origin()
	e.robots, e.robotsErr = robots.NewCache(port.Get).For(ctx, e.document.URL)
	if e.hasSitemap = len(e.robots.Sitemaps) > 0; !e.hasSitemap {
		mime, ok := answers(origin + "/sitemap.xml")
		e.hasSitemap = ok && !strings.Contains(mime, "html")
	}
	own := slices.DeleteFunc(slices.Clone(e.document.Links), func(link string) bool {
		return rewrite.SplitURL(link).Origin() != origin || link == e.document.URL || e.robotsErr != nil || !e.robots.Allows(link)
	})
	e.triedLinks = min(len(own), maxTriedLinks)
	for i := 0; i < e.triedLinks && browser.Pause(ctx, linkPace); i++ {
		link := own[i*len(own)/e.triedLinks]
		if _, ok := answers(link); !ok {
			e.brokenLinks = append(e.brokenLinks, recorder.Redactor().Rule.URL(link))
		}
	}
	return ctx.Err()
}
