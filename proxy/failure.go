package proxy

import (
	"context"
	"crypto/tls"
	_ "embed"
	"errors"
	"html/template"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/reprise-archive/reprise/proxy/match"
	"github.com/reprise-archive/reprise/proxy/origin"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
	"github.com/reprise-archive/reprise/warcstore/storage"
)

// matchHeader tells the client how a replayed request was matched.
const matchHeader = "Reprise-Match"

// failureHeader tells [Port.Get] that the proxy has answered, and not the origin.
const failureHeader = "Reprise-Failure"

// failure is a reason for having no response, in words for the person at the browser.
type failure struct {
	status  int
	outcome Outcome
	Title   string
	Cause   string
	Hint    string
	nearest []match.Near
}

func (f *failure) Error() string { return f.Cause }

func refusal(status int, cause string) *failure {
	return &failure{status: status, Title: http.StatusText(status), Cause: cause}
}

// outageFailure does not tell readers where the store is.
var outageFailure = &failure{
	status: http.StatusServiceUnavailable, outcome: Failed,
	Title: "The archive cannot be read just now", Cause: storage.ErrUnavailable.Error(), Hint: "Try again in a moment.",
}

func failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	f := &failure{
		status: http.StatusBadGateway, outcome: Failed, Title: "The site could not be reached", Cause: err.Error(),
		Hint: "Check the address and your connection, then reload. If your network needs a proxy, set HTTPS_PROXY.",
	}
	if private, ok := errors.AsType[*origin.PrivateError](err); ok {
		f.status, f.Title, f.Cause = http.StatusForbidden, "This address is private", private.Error()
		f.Hint = "To record it, name its URL on the command line, or pass --allow-private."
	} else if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		f.Title, f.Cause = "The site's certificate is not valid", certificate.Err.Error()
		f.Hint = "To trust another authority, set SSL_CERT_FILE. To record the site anyway, pass --insecure-host with its name."
	} else if _, ok := errors.AsType[*warcstore.WriteError](err); ok {
		f.status, f.Title = http.StatusInsufficientStorage, "Recording has stopped"
		f.Hint = "What was recorded until now is safe. Free some space or fix the folder, and start reprise again."
	} else if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		f.Cause = "cannot find " + lookup.Name + ": " + lookup.Err
	}
	switch {
	case errors.Is(err, io.EOF):
		f.Cause = "the site closed the connection without an answer"
	case errors.Is(err, origin.ErrSelf):
		f.status, f.Cause, f.Hint = http.StatusLoopDetected, origin.ErrSelf.Error(), "Ask for it without the proxy."
	case errors.Is(err, context.Canceled):
		f.outcome = "" // the client left
	}
	return f
}

func (f *failure) text() string {
	return strings.TrimSpace("reprise: "+f.Title+": "+f.Cause+"\n"+f.Hint) + "\n"
}

//go:embed failure.html
var failureMarkup string

var failurePage = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(failureMarkup)) })

// answer renders the failure. Only a top-level page lists captures, only those
// of its own origin, and in a sandbox that no other page can read.
func (f *failure) answer(q *request) *answer {
	a := textAnswer(f.status, "text/plain; charset=utf-8", f.text())
	if q.isNavigation() && !q.forwarded {
		var nearest []match.Near
		for _, near := range f.nearest {
			if rewrite.SplitURL(near.URL).Origin() == q.parts.Origin() || strings.HasSuffix(near.URL, "://"+q.parts.Authority+q.parts.Path) {
				nearest = append(nearest, near)
			}
		}
		var page strings.Builder
		if failurePage().Execute(&page, map[string]any{"Failure": f, "Method": q.Method, "URL": named.URL(q.url), "Nearest": nearest}) == nil {
			a = textAnswer(f.status, "text/html; charset=utf-8", page.String())
		}
	}
	a.header.Set("Content-Security-Policy", "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:")
	a.header.Set("X-Content-Type-Options", "nosniff")
	a.header.Set("Cache-Control", "no-store")
	if q.reader.port != nil {
		a.header.Set(failureHeader, "true")
	}
	if f.status == http.StatusServiceUnavailable {
		a.header.Set("Retry-After", retryAfter)
	}
	if f.outcome == Missed {
		a.header.Set(matchHeader, string(Missed))
	}
	a.outcome, a.detail, a.nearest = f.outcome, f.Cause, f.nearest
	if q.isBrowserTraffic() {
		a.outcome = BrowserTraffic
	}
	return a
}
