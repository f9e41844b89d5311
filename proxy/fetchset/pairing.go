package fetchset

import (
	"cmp"
	"slices"

	"github.com/reprise-archive/reprise/proxy"
)

// Options tune a comparison. The zero value is ready to use.
type Options struct {
	// Ignore, if set, leaves out requests by their URLs.
	Ignore func(url string) bool
	// Always lists outcomes that count as differences even where the first side had them too.
	Always []proxy.Outcome
}

func (o Options) kept(requests []Request) []Request {
	return slices.DeleteFunc(slices.Clone(requests), func(r Request) bool { return o.Ignore != nil && o.Ignore(r.URL) })
}

// Compare compares each visit of the second run with its counterpart in the
// first. What is left of the two, with their requests outside any visit, makes
// one more comparison. A collection always counts as the first.
func Compare(first, second *Run, options Options) []Comparison {
	if first.collection == nil && second.collection != nil {
		first, second = second, first
	}
	var comparisons []Comparison
	counterparts, cached := newCounterparts(first), map[key]bool{}
	rest := slices.Clone(second.outside)
	for _, v := range second.visits {
		requests := v.requests()
		for _, r := range requests {
			if isCached(r) {
				cached[r.key()] = true
			}
		}
		if before := counterparts.of(v); before == nil {
			rest = append(rest, requests...)
		} else {
			c := CompareSets(before.requests(), requests, options)
			c.Page, c.Visit, c.User = v.opening.URL, v.opening.Visit, v.opening.User
			comparisons = append(comparisons, c)
		}
	}

	restBefore, asked := slices.Clone(first.outside), groupByKey(rest)
	for _, v := range first.visits {
		switch page := v.opening.key(); {
		case counterparts.opened[page]:
		case asked[page] != nil: // a client that is no browser has asked for the page
			restBefore = append(restBefore, v.requests()...)
		case len(options.kept([]Request{v.opening})) > 0:
			comparisons = append(comparisons, Comparison{
				Page: v.opening.URL, Visit: v.opening.Visit, Outcomes: map[proxy.Outcome]int{},
				Differences: []Difference{{proxy.Unused, "this page was not opened again", v.opening}},
			})
		}
	}
	if c := CompareSets(restBefore, rest, options); len(c.Outcomes)+len(c.Differences) > 0 {
		comparisons = append(comparisons, c)
	}
	for i := range comparisons {
		comparisons[i].Differences = slices.DeleteFunc(comparisons[i].Differences, func(d Difference) bool {
			return d.Kind == proxy.Unused && cached[d.Request.key()]
		})
	}
	return comparisons
}

// counterparts finds the visits of the first run that those of the second repeat.
type counterparts struct {
	byRecorded map[string][]*visit
	byPage     map[key][]*visit
	taken      map[*visit]bool
	// opened has the pages of the visits that have been taken.
	opened map[key]bool
}

func (v *visit) recordedID() string { return cmp.Or(v.opening.Replays, v.opening.Visit) }

func newCounterparts(first *Run) *counterparts {
	c := &counterparts{map[string][]*visit{}, map[key][]*visit{}, map[*visit]bool{}, map[key]bool{}}
	for _, v := range first.visits {
		c.byRecorded[v.recordedID()] = append(c.byRecorded[v.recordedID()], v)
		c.byPage[v.opening.key()] = append(c.byPage[v.opening.key()], v)
	}
	return c
}

// of returns the next visit that plays the same recorded one, or else opens the
// same page, by the same user if there is one. The last one stays.
func (c *counterparts) of(v *visit) *visit {
	candidates := c.byRecorded[v.recordedID()]
	if candidates == nil {
		candidates = c.byPage[v.opening.key()]
	}
	if len(candidates) == 0 {
		return nil
	}
	at := slices.IndexFunc(candidates, func(b *visit) bool { return !c.taken[b] && b.opening.User == v.opening.User })
	if at < 0 {
		at = slices.IndexFunc(candidates, func(b *visit) bool { return !c.taken[b] })
	}
	if at < 0 {
		at = len(candidates) - 1
	}
	c.taken[candidates[at]], c.opened[candidates[at].opening.key()] = true, true
	return candidates[at]
}
