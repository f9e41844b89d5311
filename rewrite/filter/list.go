// Package filter decides which requests are kept from the web while recording.
// Its rules are Adblock Plus network filters.
package filter

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/reprise-archive/reprise/rewrite"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on what a List loads. EasyList has some 60,000 network rules in 2 MB.
const (
	MaxRules    = 1_000_000
	MaxListSize = 64 << 20
	MaxRuleSize = 64 << 10
)

//go:embed builtin.txt
var builtin string

// A List is a set of rules. The zero List drops nothing. Once it is loaded it
// is safe for concurrent use.
type List struct {
	drops, exemptions ruleIndex
	count             int
}

// Builtin returns a new List of services that cannot work in an archive.
func Builtin() *List {
	list := new(List)
	if _, err := list.Load("the built-in list", strings.NewReader(builtin)); err != nil {
		panic(err)
	}
	return list
}

// LineError says what is wrong with one line of a list.
type LineError struct {
	List string
	Line int
	Text string
	Err  error
}

func (e *LineError) Error() string {
	return fmt.Sprintf("%s:%d: %v: %.80q", e.List, e.Line, e.Err, e.Text)
}

func (e *LineError) Unwrap() error { return e.Err }

// Load adds the rules in r, and uses name in errors. It stops with a
// [*LineError] at a line that is malformed. Rules that need a feature which
// reprise lacks, such as $popup, are left out and returned as skipped.
func (l *List) Load(name string, r io.Reader) (skipped []*LineError, err error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), MaxListSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxListSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d MB", name, MaxListSize>>20)
	}
	number := 0
	for line := range strings.SplitSeq(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n") {
		number++
		if line = strings.TrimSpace(line); !isRule(line) {
			continue
		}
		if err := l.add(line); errors.Is(err, errUnsupported) {
			skipped = append(skipped, &LineError{name, number, line, err})
		} else if err != nil {
			return skipped, &LineError{name, number, line, err}
		}
	}
	return skipped, nil
}

// Exempt makes sure that URLs which match pattern are never dropped.
func (l *List) Exempt(pattern string) error {
	return l.add("@@" + strings.TrimPrefix(strings.TrimSpace(pattern), "@@"))
}

func (l *List) add(text string) error {
	switch {
	case len(text) > MaxRuleSize:
		return fmt.Errorf("the rule is longer than the limit of %d KB", MaxRuleSize>>10)
	case l.count == MaxRules:
		return fmt.Errorf("there are more rules than the limit of %d", MaxRules)
	}
	r, err := parseRule(text)
	if err != nil {
		return err
	}
	if l.count++; r.exempt {
		l.exemptions.add(r)
	} else {
		l.drops.add(r)
	}
	return nil
}

// Len returns the number of rules.
func (l *List) Len() int { return l.count }

// Request is what rules are matched against.
type Request struct {
	URL  string
	Type Type
	// PageHost is the host of the page that asks. If it is unknown, the request counts as third-party.
	PageHost string
}

type query struct {
	Request
	lowerURL           string
	hostStart, hostEnd int
}

func (q *query) isThirdParty() bool {
	return rewrite.Site(q.lowerURL[q.hostStart:q.hostEnd]) != rewrite.Site(q.PageHost)
}

func newQuery(request Request) query {
	q := query{Request: request, lowerURL: strings.ToLower(request.URL)}
	host := rewrite.SplitURL(q.lowerURL).Host()
	afterScheme := strings.IndexByte(q.lowerURL, ':') + 1
	q.hostStart = afterScheme + strings.Index(q.lowerURL[afterScheme:], host)
	q.hostEnd = q.hostStart + len(host)
	return q
}

// IsExempt reports whether an exemption covers the request.
func (l *List) IsExempt(request Request) bool {
	q := newQuery(request)
	return l.exemptions.find(&q) != nil
}

// Match returns the rule by which the request is dropped, if there is one.
func (l *List) Match(request Request) (rule string, dropped bool) {
	if l.drops.types&request.Type == 0 {
		return "", false
	}
	q := newQuery(request)
	if r := l.drops.find(&q); r != nil && l.exemptions.find(&q) == nil {
		return r.text, true
	}
	return "", false
}

// ruleIndex files each rule under one word that a matching URL must hold, so
// that a request meets only a handful of rules however long the list is.
type ruleIndex struct {
	byWord map[string][]*rule
	// byDomain has the rules without such a word that apply only on certain pages.
	byDomain map[string][]*rule
	rest     []*rule
	types    Type
}

// words yields the start and end of each run of letters and digits.
func words(text string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for start := 0; start < len(text); start++ {
			end := start
			for end < len(text) && isWordByte(text[end]) {
				end++
			}
			if end > start && !yield(start, end) {
				return
			}
			start = end
		}
	}
}

// commonWords are in so many URLs that they narrow nothing down.
var commonWords = map[string]bool{"http": true, "https": true, "www": true, "com": true, "net": true, "org": true, "js": true}

func (x *ruleIndex) add(r *rule) {
	if x.byWord == nil {
		x.byWord, x.byDomain = map[string][]*rule{}, map[string][]*rule{}
	}
	x.types |= r.types
	pattern := strings.ToLower(r.pattern)
	best, bestCost := "", 0
	for start, end := range words(pattern) {
		opens := start == 0 && (r.atStart || r.atHost) || start > 0 && (r.regex != nil || pattern[start-1] != '*')
		closes := end == len(pattern) && r.atEnd || end < len(pattern) && (r.regex != nil || pattern[end] != '*')
		word := pattern[start:end]
		cost := len(x.byWord[word])
		if commonWords[word] {
			cost += MaxRules
		}
		if opens && closes && (best == "" || cost < bestCost || cost == bestCost && len(word) > len(best)) {
			best, bestCost = word, cost
		}
	}
	switch {
	case best != "" && (!commonWords[best] || len(r.domains) == 0):
		x.byWord[best] = append(x.byWord[best], r)
	case len(r.domains) > 0:
		for _, domain := range r.domains {
			x.byDomain[domain] = append(x.byDomain[domain], r)
		}
	default:
		x.rest = append(x.rest, r)
	}
}

func (x *ruleIndex) find(q *query) *rule {
	first := func(rules []*rule) *rule {
		for _, r := range rules {
			if r.matches(q) {
				return r
			}
		}
		return nil
	}
	for start, end := range words(q.lowerURL) {
		if r := first(x.byWord[q.lowerURL[start:end]]); r != nil {
			return r
		}
	}
	for domain := q.PageHost; domain != ""; _, domain, _ = strings.Cut(domain, ".") {
		if r := first(x.byDomain[domain]); r != nil {
			return r
		}
	}
	return first(x.rest)
}
