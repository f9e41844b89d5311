// Package robots fetches and applies robots.txt, as RFC 9309 defines it.
package robots

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/reprise-archive/reprise/rewrite"
)

const (
	// Agent is the name by which a robots.txt can address reprise.
	Agent = "reprise"

	maxSize      = 500 << 10
	maxDelay     = time.Minute
	maxOrigins   = 4096
	fetchTimeout = 30 * time.Second
)

// ErrDisallowed means that robots.txt forbids a URL.
var ErrDisallowed = errors.New("robots.txt forbids it")

// Rules are what one robots.txt says to reprise. The zero value allows everything.
type Rules struct {
	// Found says that the origin has the file.
	Found    bool
	Delay    time.Duration
	Sitemaps []string
	rules    []rule
}

type rule struct {
	allows  bool
	length  int
	pattern *regexp.Regexp
}

var escapedByte = regexp.MustCompile(`%[0-9a-fA-F]{2}`)

// normalized spells a path so that two spellings of it compare equal.
func normalized(path string) string {
	return escapedByte.ReplaceAllStringFunc(rewrite.EscapeURL(path), func(escape string) string {
		if plain, _ := url.PathUnescape(escape); url.QueryEscape(plain) == plain {
			return plain
		}
		return strings.ToUpper(escape)
	})
}

// Parse passes over the lines that it cannot read.
func Parse(text string) Rules {
	var own, general Rules
	var groups []*Rules
	var sitemaps []string
	inAgents := false
	for line := range strings.FieldsFuncSeq(strings.TrimPrefix(text, "\ufeff"), func(r rune) bool { return r == '\r' || r == '\n' }) {
		line, _, _ = strings.Cut(line, "#")
		name, value, _ := strings.Cut(line, ":")
		switch name, value = strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(value); name {
		case "sitemap":
			sitemaps = append(sitemaps, value)
		case "user-agent":
			if !inAgents {
				groups, inAgents = nil, true
			}
			if product, _, _ := strings.Cut(value, "/"); strings.EqualFold(product, Agent) {
				groups, own.Found = append(groups, &own), true
			} else if value == "*" {
				groups = append(groups, &general)
			}
		case "allow", "disallow", "crawl-delay":
			inAgents = false
			for _, group := range groups {
				group.add(name, value)
			}
		}
	}
	if !own.Found {
		own = general
	}
	own.Found, own.Sitemaps = true, sitemaps
	return own
}

func (r *Rules) add(name, value string) {
	if name == "crawl-delay" {
		if seconds, _ := strconv.ParseFloat(value, 64); seconds > 0 {
			r.Delay = time.Duration(min(seconds, maxDelay.Seconds()) * float64(time.Second))
		}
		return
	}
	path, anchored := strings.CutSuffix(normalized(value), "$")
	source := "^" + strings.ReplaceAll(regexp.QuoteMeta(path), `\*`, ".*")
	if anchored {
		source += "$"
	}
	if pattern, err := regexp.Compile(source); err == nil && value != "" {
		r.rules = append(r.rules, rule{name == "allow", len(value), pattern})
	}
}

// Allows applies the longest rule that matches. Of two as long, the one that allows wins.
func (r Rules) Allows(url string) bool {
	parts := rewrite.SplitURL(url)
	url, _, _ = strings.Cut(url, "#")
	path, best := normalized(url[len(parts.Origin()):]), rule{allows: true}
	for _, candidate := range r.rules {
		if (candidate.length > best.length || candidate.length == best.length && candidate.allows) && candidate.pattern.MatchString(path) {
			best = candidate
		}
	}
	return best.allows
}

// A Cache fetches each origin's rules once. It is safe for concurrent use.
type Cache struct {
	get     func(context.Context, string) (*http.Response, error)
	origins *lru.Cache[string, func() (Rules, error)]
}

// NewCache returns a cache that asks with get.
func NewCache(get func(ctx context.Context, url string) (*http.Response, error)) *Cache {
	origins, _ := lru.New[string, func() (Rules, error)](maxOrigins) // fails only for a size below 1
	return &Cache{get, origins}
}

// For returns the rules for a URL. An error means that they could not be had, so that
// nothing may be crawled there for now. The next call tries again.
func (c *Cache) For(ctx context.Context, url string) (Rules, error) {
	origin := rewrite.SplitURL(url).Origin()
	fetch := sync.OnceValues(func() (Rules, error) { return c.fetch(ctx, origin) })
	if known, ok, _ := c.origins.PeekOrAdd(origin, fetch); ok {
		fetch = known
	}
	rules, err := fetch()
	if err != nil {
		c.origins.Remove(origin)
	}
	return rules, err
}

func (c *Cache) fetch(ctx context.Context, origin string) (Rules, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	response, err := c.get(ctx, origin+"/robots.txt")
	if err != nil {
		return Rules{}, err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests:
		return Rules{}, fmt.Errorf("its robots.txt answers %d", response.StatusCode)
	case response.StatusCode != http.StatusOK:
		return Rules{}, nil
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, maxSize))
	return Parse(string(text)), err
}
