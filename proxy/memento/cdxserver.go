package memento

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/warcstore"
	"github.com/reprise-archive/reprise/warcstore/cdx"
)

// maxClosest bounds the results of a search by closeness, which must be held to be sorted.
const maxClosest = 100_000

var contentTypes = map[string]string{"cdxj": "text/x-cdxj", "json": "text/x-ndjson", "text": "text/plain", "link": "application/link-format"}

// search is a query to the CDX server.
type search struct {
	url      string
	prefixes []string // of sort keys, in order
	from, to time.Time
	closest  time.Time
	reverse  bool
	limit    int
	filters  []func(cdx.Line) bool
	fields   []string
	output   string
}

func parseSearch(query url.Values) (s search, err error) {
	s = search{url: query.Get("url"), reverse: query.Get("sort") == "reverse", limit: math.MaxInt, output: cmp.Or(query.Get("output"), "cdxj")}
	if s.prefixes, err = prefixesOf(s.url, query.Get("matchType")); err != nil {
		return s, err
	}
	if contentTypes[s.output] == "" {
		return s, errors.New("output must be cdxj, json, text or link")
	}
	if text := query.Get("limit"); text != "" {
		if s.limit, err = strconv.Atoi(text); err != nil || s.limit < 0 {
			return s, errors.New("limit must be a whole number")
		}
	}
	for name, set := range map[string]func(start, end time.Time){
		"from":    func(start, _ time.Time) { s.from = start },
		"from_ts": func(start, _ time.Time) { s.from = start },
		"to":      func(_, end time.Time) { s.to = end },
		"closest": func(start, end time.Time) { s.closest = middle(start, end) },
	} {
		if digits := query.Get(name); digits != "" {
			start, end, err := cdx.ParseTimestamp(digits)
			if err != nil {
				return s, fmt.Errorf("%s: %w", name, err)
			}
			set(start, end)
		}
	}
	if fields := cmp.Or(query.Get("fields"), query.Get("fl")); fields != "" {
		s.fields = strings.Split(fields, ",")
	}
	for _, text := range query["filter"] {
		filter, err := parseFilter(text)
		if err != nil {
			return s, err
		}
		s.filters = append(s.filters, filter)
	}
	return s, nil
}

func prefixesOf(url, matchType string) ([]string, error) {
	if rest, ok := strings.CutPrefix(url, "*."); ok && (matchType == "" || matchType == "domain") {
		url, matchType = rest, "domain"
	} else if rest, ok := strings.CutSuffix(url, "*"); ok && (matchType == "" || matchType == "prefix") {
		url, matchType = rest, "prefix"
	}
	if url == "" {
		return nil, errors.New("the url parameter is missing")
	}
	key := cdx.SURT(url)
	host, _, _ := strings.Cut(key, ")")
	switch matchType {
	case "", "exact":
		return []string{key + "\x00"}, nil
	case "prefix":
		if last := url[len(url)-1:]; (last == "/" || last == "?") && !strings.HasSuffix(key, last) {
			key += last
		}
		return []string{key}, nil
	case "host":
		return []string{host + ")"}, nil
	case "domain":
		return []string{host + ")", host + ",", host + ":"}, nil
	}
	return nil, errors.New("matchType must be exact, prefix, host or domain")
}

// fieldAliases are the names that other CDX servers use.
var fieldAliases = map[string]string{"original": "url", "statuscode": "status", "mimetype": "mime"}

func withAliases(line cdx.Line) cdx.Line {
	for alias, name := range fieldAliases {
		line = append(line, cdx.Field{Name: alias, Value: line.Get(name)})
	}
	return line
}

// parseFilter reads [!][=|~][field:]value. Without a field it looks at the whole line.
func parseFilter(text string) (func(cdx.Line) bool, error) {
	text, negated := strings.CutPrefix(text, "!")
	text, exact := strings.CutPrefix(text, "=")
	text, isRegex := strings.CutPrefix(text, "~")
	field, value, hasField := strings.Cut(text, ":")
	if !hasField {
		value = text
	}
	matches := func(text string) bool { return exact && text == value || !exact && strings.Contains(text, value) }
	if isRegex {
		expression, err := regexp.Compile("^(?:" + value + ")")
		if err != nil {
			return nil, fmt.Errorf("filter: %w", err)
		}
		matches = expression.MatchString
	}
	return func(line cdx.Line) bool {
		if !hasField {
			return matches(line.CDXJ()) != negated
		}
		return matches(line.Get(cmp.Or(fieldAliases[field], field))) != negated
	}, nil
}

// matching yields, in the index's order, the captures that pass the dates and the filters.
func (s search) matching(collection *warcstore.Collection) iter.Seq[*warcstore.Capture] {
	prefixes := slices.Clone(s.prefixes)
	if s.reverse {
		slices.Reverse(prefixes)
	}
	passes := func(c *warcstore.Capture) bool {
		if len(s.filters) == 0 {
			return true
		}
		line := collection.IndexLine(c, nil)
		return !slices.ContainsFunc(s.filters, func(filter func(cdx.Line) bool) bool { return !filter(line) })
	}
	return func(yield func(*warcstore.Capture) bool) {
		for _, prefix := range prefixes {
			for c := range collection.Sorted(warcstore.SortedRange{Prefix: prefix, From: s.from, Until: s.to, Reverse: s.reverse}) {
				if passes(c) && !yield(c) {
					return
				}
			}
		}
	}
}

func (s search) results(collection *warcstore.Collection) iter.Seq[*warcstore.Capture] {
	if s.closest.IsZero() {
		return s.matching(collection)
	}
	var best []*warcstore.Capture
	limit := min(s.limit, maxClosest)
	if strings.HasSuffix(s.prefixes[0], "\x00") && limit < maxClosest {
		s = s.narrowed(collection)
	}
	trim := func() {
		distance := func(c *warcstore.Capture) int64 {
			return max(c.Time.Unix()-s.closest.Unix(), s.closest.Unix()-c.Time.Unix())
		}
		slices.SortStableFunc(best, func(a, b *warcstore.Capture) int { return cmp.Compare(distance(a), distance(b)) })
		best = best[:min(len(best), limit)]
	}
	for c := range s.matching(collection) {
		if best = append(best, c); len(best) > 2*limit+100 {
			trim()
		}
	}
	trim()
	return slices.Values(best)
}

// narrowed draws the dates of a search for one URL in around the closest captures, to whole seconds.
func (s search) narrowed(collection *warcstore.Collection) search {
	farthest := func(side search) (at time.Time, isFull bool) {
		count := 0
		for c := range side.matching(collection) {
			if count++; count >= s.limit {
				return c.Time.Truncate(time.Second), true
			}
		}
		return at, false
	}
	earlier, later := s, s
	earlier.reverse, later.reverse = true, false
	if s.to.IsZero() || s.closest.Before(s.to) {
		earlier.to = s.closest
	}
	if s.from.IsZero() || s.closest.After(s.from) {
		later.from = s.closest
	}
	if at, isFull := farthest(earlier); isFull {
		s.from = at
	}
	if at, isFull := farthest(later); isFull {
		s.to = at.Add(time.Second)
	}
	return s
}

func (q *request) search(query url.Values) {
	s, err := parseSearch(query)
	if err != nil {
		http.Error(q.w, "reprise: "+err.Error(), http.StatusBadRequest)
		return
	}
	// All results are on one page.
	if query.Get("showNumPages") == "true" {
		q.w.Header().Set("Content-Type", "application/json")
		fmt.Fprintln(q.w, `{"pages": 1, "pageSize": 1, "blocks": 1}`)
		return
	}
	if page := query.Get("page"); page != "" && page != "0" {
		http.Error(q.w, "reprise: the only page is 0", http.StatusBadRequest)
		return
	}
	q.w.Header().Set("Content-Type", contentTypes[s.output])
	out := bufio.NewWriterSize(q.w, 32<<10)
	count := 0
	for c := range s.results(q.collection) {
		if count == s.limit || q.Context().Err() != nil {
			break
		}
		_, _ = out.WriteString(q.render(s, c, count)) // a client that has left ends the context
		count++
	}
	switch {
	case s.output == "link" && count == 0:
		http.Error(q.w, "reprise: this collection has no capture of that URL", http.StatusNotFound)
	case s.output == "link":
		_ = out.WriteByte('\n')
	}
	_ = out.Flush()
}

func (q *request) render(s search, c *warcstore.Capture, position int) string {
	if s.output == "link" {
		opening := ""
		if position == 0 {
			opening = strings.Join([]string{q.timeMapLink(s.url, "self", "from", httpDate(c.Time)), link(q.base+s.url, "timegate"), link(s.url, "original")}, ",\n")
		}
		return opening + ",\n" + Link(q.mementoURL(c), c.Time)
	}
	line := q.collection.IndexLine(c, nil)
	if s.fields != nil {
		line = withAliases(line).Only(s.fields)
	}
	switch s.output {
	case "json":
		return line.JSON() + "\n"
	case "text":
		return line.Text() + "\n"
	}
	return line.CDXJ() + "\n"
}
