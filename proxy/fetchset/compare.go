package fetchset

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/reprise-archive/reprise/proxy"
)

// These kinds of difference are no outcome of a single request.
const (
	// Added is a request that only the second side made, and that was answered.
	Added proxy.Outcome = "added"
	// Changed is a request that both sides made, with other results.
	Changed proxy.Outcome = "changed"
)

// Kinds lists the kinds of difference, the gravest first.
var Kinds = []proxy.Outcome{proxy.Missed, proxy.Failed, Changed, Added, proxy.Inexact, proxy.Unused}

// A Difference is one request on which two fetch sets disagree.
type Difference struct {
	Kind proxy.Outcome `json:"kind"`
	Why  string        `json:"why"`
	// Request is the second side's, or the first's if it is unused.
	Request Request `json:"request"`
}

func (d Difference) String() string { return fmt.Sprintf("%s: %s: %s", d.Kind, d.Request, d.Why) }

// Comparison is the result for one visit of the second side, or for the requests outside any.
type Comparison struct {
	Page  string `json:"page,omitempty"`
	Visit string `json:"visit,omitempty"`
	User  string `json:"user,omitempty"`
	// Outcomes counts the requests of the second side that a page or client made.
	Outcomes    map[proxy.Outcome]int `json:"outcomes"`
	Differences []Difference          `json:"differences"`
}

func groupByKey(requests []Request) map[key][]Request {
	groups := map[key][]Request{}
	for _, r := range requests {
		groups[r.key()] = append(groups[r.key()], r)
	}
	return groups
}

// unused returns the requests of a fetch set that a second one, given by its counts, does not repeat.
// A repeated GET counts only if it got a new answer, since caches and timing change how often a page asks.
func unused(first []Request, asked func(key) int) (found []Difference) {
	made, answers := map[key]int{}, map[[2]any]bool{}
	for _, r := range first {
		// What a browser asks before a request depends on what it remembers.
		if r.IsApart() || r.Method == http.MethodOptions {
			continue
		}
		k := r.key()
		made[k]++
		isRepeat := made[k] > 1 && r.isRepeatable() && (answers[[2]any{k, r.answer}] || r.Status == http.StatusPartialContent)
		answers[[2]any{k, r.answer}] = true
		switch times := asked(k); {
		case isRepeat || times >= made[k]:
		case times == 0:
			found = append(found, Difference{proxy.Unused, "it was not asked for again", r})
		default:
			found = append(found, Difference{proxy.Unused, fmt.Sprintf("it was asked for again only %s", timesText(times)), r})
		}
	}
	return found
}

func timesText(n int) string {
	if n == 1 {
		return "once"
	}
	return fmt.Sprintf("%d times", n)
}

// differ compares one request of the second side, the nth with its key, with the first side's.
func differ(r Request, nth int, before []Request) (kind proxy.Outcome, why string) {
	like := func(test func(Request) bool) bool { return slices.ContainsFunc(before, test) }
	switch {
	case r.IsUnanswered() && like(Request.IsUnanswered):
		return "", ""
	case r.IsUnanswered():
		return r.Outcome, r.Detail
	case r.Outcome == proxy.Inexact && !like(func(b Request) bool { return b.Outcome == proxy.Inexact }):
		return proxy.Inexact, "it differs from its capture by " + r.Detail
	case len(before) == 0 && (r.Method == http.MethodOptions || r.Outcome == proxy.Exact && isCached(r)):
		return "", ""
	case len(before) == 0 && r.Outcome == proxy.Exact:
		return Added, "it was not asked for here before; another visit's capture answered"
	case len(before) == 0:
		return Added, "it was not asked for before"
	case nth > len(before) && !r.isRepeatable():
		return Added, "it was asked for only " + timesText(len(before)) + " before"
	case !like(func(b Request) bool {
		return result(b) == result(r) || b.isAnswered() && b.Status == 0 && r.isAnswered()
	}):
		return Changed, "it was " + result(before[0]) + " before, and is now " + result(r)
	}
	return "", ""
}

// isCached reports whether a browser may keep a resource from one page to the next, whatever it is told.
func isCached(r Request) bool { return r.Type == "image" || r.Type == "font" }

func result(r Request) string {
	switch {
	case r.Status == http.StatusPartialContent:
		return "answered 200"
	case r.isAnswered():
		return fmt.Sprintf("answered %d", r.Status)
	}
	return string(r.Outcome)
}

// CompareSets compares two fetch sets. Requests that are kept apart make no difference.
func CompareSets(first, second []Request, options Options) Comparison {
	first, second = options.kept(first), options.kept(second)
	c := Comparison{Outcomes: map[proxy.Outcome]int{}, Differences: []Difference{}}
	before, asked, reported := groupByKey(first), map[key]int{}, map[key]bool{}
	for _, r := range second {
		k := r.key()
		if asked[k]++; r.IsApart() {
			continue
		}
		c.Outcomes[r.Outcome]++
		kind, why := differ(r, asked[k], before[k])
		if slices.Contains(options.Always, r.Outcome) && kind != r.Outcome {
			kind, why = r.Outcome, r.Detail
			if at := slices.IndexFunc(before[k], func(b Request) bool { return b.Outcome == proxy.Failed }); at >= 0 {
				why = "it failed while recording: " + before[k][at].Detail
			}
		}
		if kind != "" && !reported[k] {
			reported[k] = true
			c.Differences = append(c.Differences, Difference{kind, why, r})
		}
	}
	c.Differences = append(c.Differences, unused(first, func(k key) int { return asked[k] })...)
	slices.SortStableFunc(c.Differences, func(a, b Difference) int {
		return cmp.Compare(slices.Index(Kinds, a.Kind), slices.Index(Kinds, b.Kind))
	})
	return c
}
