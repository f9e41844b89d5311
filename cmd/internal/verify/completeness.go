package verify

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/fetchset"
	"github.com/reprise-archive/reprise/proxy/match"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/warcstore"
)

// recordedFor returns the fetch sets and incidents of the visits that requests replayed: the page's own, and those that it began.
func (t *trial) recordedFor(requests []fetchset.Request) (recorded []fetchset.Request, incidents []inject.Incident) {
	seen := map[string]bool{"": true}
	for _, replays := range append([]fetchset.Request{{Replays: t.Page.Visit.String()}}, requests...) {
		if !seen[replays.Replays] {
			seen[replays.Replays] = true
			id, _ := warcstore.ParseID(replays.Replays) // the proxy wrote it
			recorded, incidents = append(recorded, fetchset.OfVisit(t.collection, id)...), append(incidents, stored.Incidents(t.collection, id)...)
		}
	}
	return recorded, incidents
}

func (t *trial) judgeCompleteness() {
	requests, incidents := t.observed()
	recorded, before := t.recordedFor(requests)
	comparison := fetchset.CompareSets(recorded, requests, fetchset.Options{Ignore: t.Ignore.Match, Always: []proxy.Outcome{proxy.Missed, proxy.Failed}})
	c := &t.result.Completeness
	c.Outcomes, c.Uncompared = comparison.Outcomes, t.journal == nil
	for _, d := range comparison.Differences {
		switch isLost := d.Kind == proxy.Missed || d.Kind == proxy.Failed; {
		case isLost && !t.layout.isOnlyIcon(d.Request.URL):
			d.Request.Detail = d.Why
			c.Missing = append(c.Missing, Missing{Request: d.Request})
		case !isLost && (d.Kind != fetchset.Added || !t.Page.Visit.IsZero() && !d.Request.Role.IsNavigation()):
			if c.Differences = append(c.Differences, d); d.Kind == proxy.Unused {
				c.Outcomes[proxy.Unused]++
			}
		}
	}
	failedLoads := newIncidents(incidents, before, true)
	c.Missing = append(c.Missing, blocked(failedLoads, requests, len(c.Missing) > 0)...)
	c.Errors = newIncidents(incidents, before, false)

	distinct := map[string]bool{}
	for _, r := range requests {
		if !r.IsApart() {
			distinct[r.String()] = true
		}
	}
	c.Score = max(1-float64(len(c.Missing))/float64(max(len(distinct), 1)), 0)
	t.result.Damage = t.layout.weigh(c.Missing, requests)
	slices.SortStableFunc(c.Missing, func(a, b Missing) int { return cmp.Compare(b.Weight, a.Weight) })
}

// newIncidents returns the failed loads, or else the script errors, that the recording did not have.
func newIncidents(now, before []inject.Incident, loads bool) (found []inject.Incident) {
	samePlace := func(a, b inject.Incident) bool {
		return a.Kind == b.Kind && a.Line == b.Line && match.URLKey(a.URL) == match.URLKey(b.URL)
	}
	isAmong := func(a inject.Incident, others []inject.Incident) bool {
		return slices.ContainsFunc(others, func(b inject.Incident) bool {
			return a.Kind == b.Kind && a.Hash == b.Hash && (a.Kind != inject.Blocked || samePlace(a, b))
		})
	}
	// Engines word an error differently. One that has not come again stands for one other at its place.
	spare := slices.DeleteFunc(slices.Clone(before), func(b inject.Incident) bool { return isAmong(b, now) })
	for _, a := range now {
		if (a.Kind == inject.Blocked) != loads || isAmong(a, before) || isAmong(a, found) {
			continue
		}
		if at := slices.IndexFunc(spare, func(b inject.Incident) bool { return samePlace(a, b) }); at >= 0 {
			spare = slices.Delete(spare, at, at+1)
		} else {
			found = append(found, a)
		}
	}
	return found
}

// blocked returns the failed loads that the proxy's own answers do not explain.
func blocked(failedLoads []inject.Incident, requests []fetchset.Request, hasMisses bool) (found []Missing) {
	byURL := map[string]fetchset.Request{}
	for _, r := range requests {
		byURL[match.URLKey(r.URL)] = r
	}
	for _, load := range failedLoads {
		r, wasAsked := byURL[match.URLKey(load.URL)]
		switch {
		case !wasAsked:
			r = fetchset.Request{Method: http.MethodGet, URL: load.URL, Detail: "the browser did not let the page ask for it"}
		case r.Outcome == proxy.Filtered || r.Status >= http.StatusBadRequest || r.Status == http.StatusNoContent || r.Status/100 == 3 && hasMisses || r.Role.IsNavigation():
			continue
		default:
			r.Detail = "the browser refused the answer"
		}
		r.Outcome = Blocked
		found = append(found, Missing{Request: r})
	}
	return found
}
