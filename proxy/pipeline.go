package proxy

import (
	"context"
	"net"
	"net/http"
	"strings"

	"github.com/elazarl/goproxy"
	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/rewrite/redact"
	"github.com/reprise-archive/reprise/warcstore"
)

var named = redact.Rule(redact.Named)

type dialFunc func(ctx context.Context, address string) (net.Conn, error)

// A source is what a mode changes about the pipeline.
type source interface {
	// answer returns the response to a request, or a reason why there is none.
	answer(*request) (*answer, error)
	// served stands for answer where a service worker has answered by itself. It
	// returns the capture that the realm's journal belongs to, or nil for no shim.
	served(*request) *warcstore.Capture
	// configure fills in the mode's part of a realm's shim.
	configure(*inject.Config, realm, *request)
	// takeJournal keeps a chunk that a realm has sent.
	takeJournal(inject.Chunk, realm, *request) error
	// passThrough returns how to reach a host whose tunnels are not to be opened, or nil.
	passThrough(host string) dialFunc
}

// exchange is one request's passage through the pipeline.
type exchange struct {
	proxy *Proxy
	*request
}

// RoundTrip implements [goproxy.RoundTripper]. It turns every failure into a response.
func (x exchange) RoundTrip(*http.Request, *goproxy.ProxyCtx) (*http.Response, error) {
	watch := x.proxy.collection.Watch()
	a, err := x.proxy.run(x.request)
	// A record that could not be read may have changed which capture was chosen, or left a page without its journal.
	if outage := watch.Err(); outage != nil && err == nil && (x.era.mode == ReplayMode || a.outcome == Exact || a.outcome == Inexact) {
		a.close()
		err = outage
	}
	if x.failedInOutage(err) {
		err = outageFailure
	}
	if err != nil {
		a = failureOf(err).answer(x.request)
	}
	return x.respond(a), nil
}

func (p *Proxy) run(q *request) (*answer, error) {
	if rest, ok := strings.CutPrefix(q.parts.Path, inject.Folder); ok {
		return p.answerShim(q, rest)
	}
	if q.isNavigation() && strings.Contains(q.header("Sec-Purpose"), "prefetch") {
		// It would count as a visit. Refused, the browser loads the page when it is wanted.
		return textAnswer(http.StatusServiceUnavailable, "text/plain", ""), nil
	}
	q.reader.join(q)
	if err := q.enterPort(); err != nil {
		return nil, err
	}
	if err := q.readBody(); err != nil {
		return nil, err
	}
	a, err := q.era.source.answer(q)
	if err != nil {
		return nil, err
	}
	if q.isNavigation() && a.isRedirect() {
		q.reader.expectRedirect(q, a.header.Get("Location"))
	}
	if q.noteForBadge(a); a.capture != nil {
		keepOutOfCache(q, a)
	}
	if !hasBody(q.Method, a.status) {
		return a, nil
	}
	if err := p.inject(q, a); err != nil {
		a.close()
		return nil, err
	}
	if a.status != http.StatusPartialContent && !rewrite.AcceptsCoding(q.header("Accept-Encoding"), a.contentEncoding()) {
		a.decode()
	}
	return a, nil
}

// enterPort applies the options of the reader's own port, if it has one.
func (q *request) enterPort() error {
	q.reader.port.begin(q)
	options := q.reader.port.settings()
	if options.Background {
		q.role = warcstore.Background
	}
	if options.Admit != nil && q.isNavigation() && q.from == nil {
		if err := options.Admit(q.Context(), q.url); err != nil {
			return &failure{status: http.StatusForbidden, outcome: Skipped, Title: "This page is not to be recorded", Cause: err.Error()}
		}
	}
	return nil
}

// keepOutOfCache makes sure that each of a visit's requests reaches the proxy.
func keepOutOfCache(q *request, a *answer) {
	a.header["Cache-Control"] = []string{"no-store"}
	delete(a.header, "Use-As-Dictionary")
	if q.isNavigation() && q.isBrowser() && !q.reader.isDriven() && q.reader.isFirstAt(q.parts.Origin(), q.era) {
		a.header.Add("Clear-Site-Data", `"cache"`)
	}
}
