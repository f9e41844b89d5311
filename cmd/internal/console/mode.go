package console

import (
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
)

func (q *request) changeMode() error {
	mode, before := proxy.Mode(q.PostFormValue("mode")), q.proxy.Mode()
	if !slices.Contains(proxy.Modes, mode) || !q.proxy.ReachesWeb() {
		return mistake("This proxy has no such mode.")
	} else if err := q.proxy.SetMode(mode); err != nil {
		return err
	} else if mode == proxy.RecordMode && before != mode {
		return q.back("resumed")
	}
	return q.back("")
}

// resumption is the page that was open when recording resumed.
type resumption struct {
	URL string
	// HasBadge says that the console can reload it.
	HasBadge bool
}

func (q *request) resumption() *resumption {
	if url := q.proxy.OnScreen(); url != "" {
		return &resumption{url, true}
	} else if visits := q.live.snapshot(); len(visits) > 0 {
		return &resumption{visits[0].URL, false}
	}
	return nil
}

func (q *request) reloadPage() error {
	if !q.proxy.ReloadOnScreen() {
		return mistake("No page with a badge is open. Reload the page in its own tab.")
	}
	return q.back("reloading")
}

// lead takes the client's browser to a page. One that does not use the proxy would get
// the live site, so a curator at the proxy's own machine is given a browser that does.
func (q *request) lead(url string, at time.Time, visit warcstore.ID) error {
	address, _ := netip.ParseAddrPort(q.RemoteAddr)
	switch {
	case q.IsProxied():
		q.w.Header().Set("Location", url)
		q.w.WriteHeader(http.StatusSeeOther)
		return nil
	case q.IsCurator && address.Addr().Unmap().IsLoopback() && q.options.OpenBrowser != nil:
		if err := q.options.OpenBrowser(url, proxy.PortOptions{At: at, Visit: visit}); err != nil {
			return err
		}
		return q.back("opened")
	}
	return q.redirect("setup", "unproxied")
}

func (q *request) browse() error {
	urls, err := rewrite.TypedURLs(q.PostFormValue("url"))
	if err != nil {
		return mistake("That is no web address. Write it as example.com/page.")
	}
	url := urls[0]
	if q.Mode == proxy.ReplayMode { // the collection knows which scheme it has
		if at := slices.IndexFunc(urls, func(url string) bool { return len(stored.Near(q.collection, url, &warcstore.Capture{})) > 0 }); at >= 0 {
			url = urls[at]
		}
	}
	return q.lead(url, q.Date(), warcstore.ID{})
}

// openVisit replays a page, and makes its date the reader's.
func (q *request) openVisit() error {
	capture, err := q.page()
	if err != nil {
		return err
	}
	page := pageOf(q.collection, capture)
	if capture.Visit.IsZero() || !capture.Role.IsNavigation() {
		page.Opening = capture
	}
	if page.Opening == nil {
		return mistake("This page is the answer to a form. Replay the page before it, and send the form again.")
	}
	if q.Mode == proxy.RecordMode || q.Mode == proxy.PauseMode {
		if err := q.admit(curators); err != nil {
			return err
		} else if err := q.proxy.SetMode(proxy.ReplayMode); err != nil {
			return err
		}
	}
	q.Choose(capture.Time, capture.Visit)
	return q.lead(page.Opening.URL, capture.Time, capture.Visit)
}

func (q *request) clearDate() error {
	q.Choose(time.Time{}, warcstore.ID{})
	return q.back("")
}

func (q *request) showSetup() error {
	return q.show("setup", "Set up a browser", "setup", map[string]any{
		"Address": q.Host, "Authority": q.proxy.Authority().Certificate.Subject.CommonName, "Fingerprint": q.proxy.Authority().Fingerprint(), "IsProxied": q.IsProxied(),
	})
}
