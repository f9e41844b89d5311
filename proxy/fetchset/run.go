package fetchset

import (
	"slices"

	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/warcstore"
)

// A Run is the fetch sets of a collection, or of one run of a proxy.
type Run struct {
	visits []*visit
	// outside has the requests that belong to no visit.
	outside []Request
	// collection is nil for a log.
	collection *warcstore.Collection
}

type visit struct {
	// opening is the first navigation.
	opening  Request
	requests func() []Request
}

// NewRun groups requests by visit.
func NewRun(requests []Request) *Run {
	run, byVisit := new(Run), map[string][]Request{}
	for _, r := range requests {
		if r.Outcome != proxy.Unused { // a comparison works that out for itself
			byVisit[r.Visit] = append(byVisit[r.Visit], r)
		}
	}
	for id, own := range byVisit {
		slices.SortStableFunc(own, byTime)
		if at := slices.IndexFunc(own, func(r Request) bool { return r.Role.IsNavigation() }); id == "" || at < 0 {
			run.outside = append(run.outside, own...)
		} else {
			run.visits = append(run.visits, &visit{own[at], func() []Request { return own }})
		}
	}
	slices.SortStableFunc(run.outside, byTime)
	slices.SortFunc(run.visits, func(a, b *visit) int { return byTime(a.opening, b.opening) })
	return run
}

func byTime(a, b Request) int { return a.Time.Compare(b.Time) }

// OfCollection returns all that a collection recorded. The collection must stay open.
func OfCollection(collection *warcstore.Collection) *Run {
	run, seen := &Run{collection: collection}, map[warcstore.ID]bool{}
	for page := range collection.Pages() {
		if !page.Visit.IsZero() && !seen[page.Visit] {
			seen[page.Visit] = true
			run.visits = append(run.visits, &visit{recorded(collection, page.Capture), func() []Request { return OfVisit(collection, page.Visit) }})
		}
	}
	for c := range collection.Captures() {
		if !seen[c.Visit] && c.Kind != warcstore.Served {
			run.outside = append(run.outside, recorded(collection, c))
		}
	}
	slices.SortStableFunc(run.outside, byTime)
	return run
}

// OfVisit returns a recorded visit's fetch set, in the order of asking.
func OfVisit(collection *warcstore.Collection, id warcstore.ID) (requests []Request) {
	if id.IsZero() {
		return nil
	}
	for c := range collection.Visit(id) {
		if c.Kind != warcstore.Served {
			requests = append(requests, recorded(collection, c))
		}
	}
	for _, f := range stored.Failures(collection, id) {
		requests = append(requests, Request{
			Time: f.Time, Visit: id.String(), Method: f.Method, URL: f.URL, Body: f.Body, Type: f.Type, Outcome: proxy.Failed, Detail: f.Cause,
		})
	}
	slices.SortStableFunc(requests, byTime)
	return requests
}

func recorded(collection *warcstore.Collection, c *warcstore.Capture) Request {
	r := Request{
		Time: c.Time, Visit: c.Visit.String(), Role: c.Role, Method: c.Method, URL: c.URL, Type: c.Type, Outcome: proxy.Recorded, Status: c.Status, answer: c.Digest,
	}
	if c.Kind == warcstore.Drop {
		r.Outcome, r.Detail = proxy.Filtered, c.Rule
	} else if !c.Visit.IsZero() || !r.isRepeatable() { // reading a request is the costly part
		asked, referrer := stored.Request(collection, c)
		r.Body, r.Cause = asked.BodyDigest(), referrer
	}
	return r
}

// IsEmpty reports whether no page or client made a request that ignore lets through. ignore may be nil.
func (run *Run) IsEmpty(ignore func(url string) bool) bool {
	counts := func(r Request) bool { return !r.IsApart() && (ignore == nil || !ignore(r.URL)) }
	return !slices.ContainsFunc(run.outside, counts) &&
		!slices.ContainsFunc(run.visits, func(v *visit) bool { return slices.ContainsFunc(v.requests(), counts) })
}
