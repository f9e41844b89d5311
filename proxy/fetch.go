package proxy

import (
	"time"

	"github.com/reprise-archive/reprise/proxy/match"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
)

// Outcome says what became of a request.
type Outcome string

// The outcomes of a request.
const (
	Recorded Outcome = "recorded"
	Exact    Outcome = "exact"
	Inexact  Outcome = "inexact"
	Missed   Outcome = "missed"
	Filtered Outcome = "filtered"
	// Unused is a recorded request that a replay never made. The proxy itself does not report these.
	Unused Outcome = "unused"
	// Failed means that there was no answer, or that it could not be stored.
	Failed Outcome = "failed"
	// Unkept means that it passed without being recorded, as from a site outside --only.
	Unkept Outcome = "unkept"
	// Skipped means that a background fetch was not made.
	Skipped Outcome = "skipped"
	// BrowserTraffic is a request of the browser's own, such as for an update. It is neither kept nor missed.
	BrowserTraffic Outcome = "browser"
)

// Fetch is one request of a fetch set. Its text comes from pages, with secrets redacted.
type Fetch struct {
	Time time.Time
	// Client is the address and port that asked, as any balancer gave it.
	Client string
	// User is the reader's proxy user name, if it gave one.
	User string
	// Visit is zero outside any visit. In replay it names this load, and Replays the recorded one.
	Visit, Replays warcstore.ID
	Role           warcstore.Role
	Method         string
	URL            string
	Type           string
	Outcome        Outcome
	Status         int
	Size           int64 // of the body that was sent
	// Location is where a redirect led.
	Location string
	// Detail is the filter rule, the reason for an inexact match, or what went wrong.
	Detail string
	// Capture is the one that answered or was made, if any. Do not change it.
	Capture *warcstore.Capture
	// Nearest has the captures that a missed request is most like.
	Nearest []match.Near
	// LoggedIn says that a navigation carried credentials.
	LoggedIn bool

	// These work from the request as it came, which no printing of a Fetch may show.
	cause, body func() string
}

// Cause returns the URL of the page, style sheet or worker that asked, as far as the request tells.
func (f Fetch) Cause() string { return callOrNone(f.cause) }

// Body returns the digest that stands for the request's body in its key, or "".
// For an inexact match it is the capture's.
func (f Fetch) Body() string { return callOrNone(f.body) }

func callOrNone(text func() string) string {
	if text == nil {
		return ""
	}
	return text()
}

func (p *Proxy) report(q *request, a *answer, size int64) {
	port := q.reader.port
	defer port.end(q) // so that a port that has gone quiet has reported all
	listeners := [...]func(Fetch){p.options.OnFetch, port.settings().OnFetch}
	if port.settings().Mode != "" {
		listeners[0] = nil
	}
	if a.outcome == "" || listeners[0] == nil && listeners[1] == nil {
		return
	}
	cookies := q.header("Cookie")
	fetch := Fetch{
		Time: q.began, Client: q.RemoteAddr, User: q.user, Visit: q.visit.idOrNone(), Role: q.role, Method: q.Method, URL: p.secrets.URL(q.url), Type: q.destination,
		Outcome: a.outcome, Status: a.status, Size: size, Detail: a.detail, Capture: a.capture, Nearest: a.nearest,
		LoggedIn: q.isNavigation() && (q.header("Authorization") != "" || named.Cookies(cookies) != cookies),
	}
	if referrer := q.header("Referer"); referrer != "" {
		fetch.cause = func() string { return p.secrets.URL(referrer) }
	}
	if len(q.body) > 0 || q.large != nil {
		asked := q.forMatching()
		if a.outcome == Inexact && a.capture != nil {
			asked, _ = stored.Request(p.collection, a.capture)
		}
		fetch.body = asked.BodyDigest
	}
	if a.isRedirect() {
		fetch.Location, _ = rewrite.Resolve(q.url, a.header.Get("Location"))
		fetch.Location = p.secrets.URL(fetch.Location)
	}
	if q.visit != nil {
		fetch.Replays = q.visit.played().visit
	}
	if a.capture != nil && a.capture.Role == warcstore.Browser && q.role == warcstore.Subresource {
		fetch.Role = warcstore.Browser
	}
	for _, listener := range listeners {
		if listener != nil {
			listener(fetch)
		}
	}
}
