// Package assess rates how well a live page will archive, on the four facets of
// CLEAR+ (Banos and Manolopoulos): accessibility, standards compliance, cohesion and metadata.
package assess

import (
	"context"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/proxy"
)

// Assessment is the result for one page. Its text comes from the page, with secrets redacted.
type Assessment struct {
	URL   string `json:"url"`
	Title string `json:"title,omitempty"`
	// Score is the mean of the facets' scores. All scores run from 0 to 1.
	Score     float64     `json:"score"`
	Facets    []Facet     `json:"facets"`
	Variation []Variation `json:"variation"`
	Filtered  []Filtered  `json:"filtered"`
}

// A Facet has a score that is the weighted mean of its findings'.
type Facet struct {
	Name     string    `json:"name"`
	Score    float64   `json:"score"`
	Findings []Finding `json:"findings"`
}

// A Finding is the result of one check.
type Finding struct {
	Check  string  `json:"check"`
	Score  float64 `json:"score"`
	Weight int     `json:"weight"`
	Detail string  `json:"detail"`
}

// The weights of a finding.
const (
	low    = 1
	medium = 2
	high   = 4
)

// Filtered is a request that a recording would drop.
type Filtered struct {
	URL  string `json:"url"`
	Rule string `json:"rule"`
}

// Run loads a page through a recorder, whose collection the caller then discards.
func Run(ctx context.Context, recorder *proxy.Proxy, driver *browser.Driver, url string, timeout time.Duration) (Assessment, error) {
	e, err := gather(ctx, recorder, driver, url, timeout)
	if err != nil {
		return Assessment{}, err
	}
	a := Assessment{URL: e.page.URL, Title: e.document.Title, Variation: e.variation(), Filtered: []Filtered{}}
	a.Facets = []Facet{
		newFacet("accessibility", e.accessibility()), newFacet("standards compliance", e.standards()),
		newFacet("cohesion", e.cohesion()), newFacet("metadata", e.metadata()),
	}
	for _, facet := range a.Facets {
		a.Score += facet.Score / float64(len(a.Facets))
	}
	for _, fetch := range e.fetches {
		if fetch.Outcome == proxy.Filtered {
			a.Filtered = append(a.Filtered, Filtered{fetch.URL, fetch.Detail})
		}
	}
	return a, nil
}

func newFacet(name string, findings []Finding) Facet {
	var sum, weights float64
	for _, f := range findings {
		sum, weights = sum+f.Score*float64(f.Weight), weights+float64(f.Weight)
	}
	return Facet{name, sum / weights, findings}
}
