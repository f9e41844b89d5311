package rewrite

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

// Patterns match URLs. The zero value matches none.
type Patterns []*regexp.Regexp

// ParsePatterns reads patterns as people type them. Each is part of a URL in any letter case, with
// "*" for anything. One that has ".*" or any of ^ $ \ ( [ | is a regular expression.
func ParsePatterns(texts []string) (Patterns, error) {
	var patterns Patterns
	for _, text := range texts {
		source := strings.TrimSpace(text)
		if source == "" {
			return nil, errors.New("an empty pattern would match every URL")
		}
		if !strings.ContainsAny(source, `^$\([|`) && (!strings.Contains(source, ".*") || source[0] == '*') {
			source = strings.ReplaceAll(regexp.QuoteMeta(EscapeURL(source)), `\*`, ".*")
		}
		pattern, err := regexp.Compile("(?i)" + source)
		if wrong, ok := errors.AsType[*syntax.Error](err); ok {
			return nil, fmt.Errorf("%q is not a valid regular expression: %s", text, wrong.Code)
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

// Match reports whether any of the patterns is found in a URL.
func (p Patterns) Match(url string) bool {
	return slices.ContainsFunc(p, func(pattern *regexp.Regexp) bool { return pattern.MatchString(url) })
}
