package stored

import (
	"net/http"
	"slices"
	"strings"

	"github.com/reprise-archive/reprise/proxy/match"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
)

const maxScannedSize = 8 << 20

// Links returns what a redirect, a style sheet or a page's markup makes a browser fetch.
func Links(collection *warcstore.Collection, c *warcstore.Capture) []rewrite.Candidate {
	switch {
	case !c.Kind.HasResponse():
	case c.Status/100 == 3:
		if url, ok := rewrite.Resolve(c.URL, collection.HeadOf(c).Get("Location")); ok {
			return []rewrite.Candidate{{URL: url}}
		}
	case c.MIME == "text/css":
		_, sheet := Decoded(collection, c, maxScannedSize)
		return rewrite.StyleCandidates(sheet, c.URL)
	case strings.Contains(c.MIME, "html") || c.Status == 0:
		_, markup := Decoded(collection, c, maxScannedSize)
		return rewrite.PageResources(markup, c.URL)
	}
	return nil
}

// Near returns the GET captures of a URL that are nearest to another capture in time, oldest first.
func Near(collection *warcstore.Collection, url string, to *warcstore.Capture) []*warcstore.Capture {
	found, _ := collection.Lookup(url, match.Request{Method: http.MethodGet, URL: url}.Keys().Exact, to.Time, 8)
	return slices.DeleteFunc(found, func(c *warcstore.Capture) bool { return c.Kind == warcstore.Served })
}

// PageBefore returns the page that led to one, or nil. For another tool's, that goes by its referrer.
func PageBefore(collection *warcstore.Collection, page *warcstore.Capture) *warcstore.Capture {
	if !page.Visit.IsZero() {
		for c := range collection.Visit(page.Visit) { // only the first navigation says
			if c.Role.IsNavigation() {
				return collection.PageByID(c.Previous.String())
			}
		}
		return nil
	}
	if _, referrer := Request(collection, page); referrer != "" && referrer != page.URL {
		for _, c := range slices.Backward(Near(collection, referrer, page)) {
			if _, isPage := collection.AsPage(c); isPage && c.Compare(page) < 0 {
				return c
			}
		}
	}
	return nil
}

// Resources returns what a page loaded. For another tool's, those are what its markup names and the collection has.
func Resources(collection *warcstore.Collection, page *warcstore.Capture) (resources []*warcstore.Capture) {
	seen := map[string]bool{page.URL: true}
	add := func(c *warcstore.Capture) {
		if !seen[c.URL] && c.Kind.HasResponse() && !c.Role.IsNavigation() && c.Role != warcstore.Background {
			seen[c.URL], resources = true, append(resources, c)
		}
	}
	if !page.Visit.IsZero() {
		for c := range collection.Visit(page.Visit) {
			add(c)
		}
		return resources
	}
	for _, link := range Links(collection, page) {
		if found := Near(collection, link.URL, page); len(found) > 0 && !seen[link.URL] {
			add(found[min(len(found)-1, len(slices.DeleteFunc(slices.Clone(found), func(c *warcstore.Capture) bool { return !c.Time.Before(page.Time) })))])
		}
	}
	return resources
}
