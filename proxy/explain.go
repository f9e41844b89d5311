package proxy

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/reprise-archive/reprise/proxy/match"
	"github.com/reprise-archive/reprise/warcstore"
)

// Explanation says how a replayer would answer a request from a new reader.
type Explanation struct {
	Outcome Outcome
	// Capture is the one that would answer. It is nil for a miss.
	Capture *warcstore.Capture
	// Detail is the filter rule, the reason for an inexact match, or the cause of a miss.
	Detail  string
	Nearest []match.Near
}

// Explain puts a request through replay's own matching. url must be spelt as a client would send it.
func Explain(collection *warcstore.Collection, at time.Time, url string, r *http.Request) (Explanation, error) {
	source := newReplayer(&Proxy{collection: collection, options: Options{OnProblem: func(error) {}}}, ReplayOptions{At: at})
	explain := func(destination string) (Explanation, error) {
		q := &request{Request: r, began: time.Now(), reader: newReader(), era: &era{mode: ReplayMode}, destination: destination}
		q.setURL(url)
		q.reader.join(q)
		if r.GetBody != nil {
			r.Body, _ = r.GetBody()
		}
		if err := q.readBody(); err != nil {
			return Explanation{}, err
		}
		a, err := source.answer(q)
		if f, ok := errors.AsType[*failure](err); ok && f.outcome == Missed {
			return Explanation{Outcome: Missed, Detail: f.Cause, Nearest: f.nearest}, nil
		} else if err != nil {
			return Explanation{}, err
		}
		defer a.close()
		return Explanation{Outcome: cmp.Or(a.outcome, Inexact), Capture: a.capture, Detail: a.detail}, nil
	}
	result, err := explain("")
	if result.Capture != nil && result.Capture.Role.IsNavigation() {
		return explain("document")
	}
	return result, err
}
