package catalog

import (
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	snippetSize = 220
	snippetLead = 60
	// After its first match, a text is searched this much further for a place that has more of the terms.
	snippetReach = 16 << 10
)

// A Span is part of a snippet.
type Span struct {
	Text    string `json:"text"`
	IsMatch bool   `json:"match,omitempty"`
}

// snippet returns the stretch of a text that has most of the terms, or else its start.
func snippet(text string, wanted []string) (spans []Span) {
	var matches []term
	for t := range terms(text, false) {
		if len(wanted) == 0 || len(matches) > 0 && t.start > matches[0].start+snippetReach || len(matches) == 200 {
			break
		} else if slices.Contains(wanted, t.text) {
			matches = append(matches, t)
		}
	}
	start, best := 0, 0
	for i, first := range matches {
		distinct := map[string]bool{}
		for j := i; j < len(matches) && matches[j].end < first.start+snippetSize-snippetLead; j++ {
			distinct[matches[j].text] = true
		}
		if len(distinct) > best {
			start, best = max(first.start-snippetLead, 0), len(distinct)
		}
	}
	start, end := boundary(text, start), boundary(text, min(start+snippetSize, len(text)))
	add := func(part string, isMatch bool) {
		if part = strings.ReplaceAll(part, "\n", " "); len(spans) > 0 && spans[len(spans)-1].IsMatch == isMatch {
			spans[len(spans)-1].Text += part
		} else if part != "" {
			spans = append(spans, Span{part, isMatch})
		}
	}
	if start > 0 {
		add("…", false)
	}
	for _, match := range matches {
		if match.end > start && match.end <= end {
			add(text[start:max(match.start, start)], false)
			add(text[max(match.start, start):match.end], true)
			start = match.end
		}
	}
	if add(strings.TrimRight(text[start:end], " \n"), false); strings.TrimSpace(text[end:]) != "" {
		add("…", false)
	}
	return spans
}

// boundary moves a position on to the next word, if that is near, or else to the next letter.
func boundary(text string, at int) int {
	if space := strings.IndexAny(text[at:min(at+20, len(text))], " \n"); at > 0 && space >= 0 {
		return at + space + 1
	}
	for at < len(text) && !utf8.RuneStart(text[at]) {
		at++
	}
	return at
}

// hasPhrase reports whether a text has some terms in a row.
func hasPhrase(text string, phrase []string) bool {
	var last []string
	for t := range terms(text, true) {
		if last = append(last[max(len(last)+1-len(phrase), 0):], t.text); slices.Equal(last, phrase) {
			return true
		}
	}
	return false
}
