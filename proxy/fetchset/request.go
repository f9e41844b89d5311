// Package fetchset reads, writes and compares fetch sets: the requests of each
// visit, from a collection or from a run's log.
package fetchset

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/match"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
)

// Request is one member of a fetch set, and one line of a log.
type Request struct {
	Time time.Time `json:"time"`
	// User is the reader's proxy user name.
	User string `json:"user,omitempty"`
	// Visit is empty outside any visit. In a replay it names that load, and Replays the recorded visit.
	Visit   string         `json:"visit,omitempty"`
	Replays string         `json:"replays,omitempty"`
	Role    warcstore.Role `json:"role,omitempty"`
	Method  string         `json:"method"`
	URL     string         `json:"url"`
	// Body is the digest of the request's body, or of the recorded one for an inexact match.
	Body string `json:"body,omitempty"`
	Type string `json:"type,omitempty"`
	// Cause is the page, style sheet or worker that asked.
	Cause   string        `json:"cause,omitempty"`
	Outcome proxy.Outcome `json:"outcome"`
	Status  int           `json:"status,omitempty"`
	// Location is where a redirect led. Only a log has it.
	Location string `json:"location,omitempty"`
	// Detail is the filter rule, the reason for an inexact match, or what went wrong.
	Detail string `json:"detail,omitempty"`
	// Matched is the URL of the capture that answered inexactly, if that is another.
	Matched string `json:"matched,omitempty"`

	// answer is the digest of a recorded response's payload.
	answer warcstore.Digest
}

// RequestOf describes what a proxy has reported.
func RequestOf(f proxy.Fetch) Request {
	r := Request{
		Time: f.Time.UTC(), User: f.User, Visit: f.Visit.String(), Replays: f.Replays.String(), Role: f.Role, Method: f.Method, URL: f.URL,
		Body: f.Body(), Type: f.Type, Cause: f.Cause(), Outcome: f.Outcome, Status: f.Status, Location: f.Location, Detail: f.Detail,
	}
	if f.Outcome == proxy.Inexact && f.Capture != nil && f.Capture.URL != f.URL {
		r.Matched = f.Capture.URL
	}
	// A capture at another path is near enough to list, but is no reason.
	if len(f.Nearest) > 0 && len(f.Nearest[0].Differences) > 0 && rewrite.SplitURL(f.Nearest[0].URL).Path == rewrite.SplitURL(f.URL).Path {
		r.Detail = "in the nearest capture, " + strings.Join(f.Nearest[0].Differences, "; ")
	}
	return r
}

// IsApart reports whether reprise or the browser made the request, and not a page.
func (r Request) IsApart() bool {
	switch r.Role {
	case warcstore.Background, warcstore.Browser, warcstore.Patch:
		return true
	default:
		return r.Outcome == proxy.BrowserTraffic || r.Outcome == proxy.Unkept || r.Outcome == proxy.Skipped
	}
}

// isAnswered reports whether the client got a response of the origin's.
func (r Request) isAnswered() bool {
	return r.Outcome == proxy.Recorded || r.Outcome == proxy.Exact || r.Outcome == proxy.Inexact
}

// IsUnanswered reports whether the request missed or failed.
func (r Request) IsUnanswered() bool { return r.Outcome == proxy.Missed || r.Outcome == proxy.Failed }

func (r Request) isRepeatable() bool {
	return r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions || r.Outcome == proxy.Filtered
}

// key is the same for requests that count as one.
type key uint64

func (r Request) key() key {
	url, body := match.URLKey(cmp.Or(r.Matched, r.URL)), r.Body
	if r.Outcome == proxy.Filtered { // replay repeats a drop whatever its query
		url, _, _ = strings.Cut(url, "?")
		body = ""
	}
	return key(xxhash.Sum64String(r.Method + " " + url + " " + body))
}

// String returns the method, unless it is GET, and the URL.
func (r Request) String() string { return strings.TrimPrefix(r.Method+" ", "GET ") + r.URL }
