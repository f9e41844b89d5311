package stored

import (
	"iter"
	"net/http"

	"github.com/reprise-archive/reprise/warcstore"
)

// A Page is a visit, or a page of another tool's archive. Its capture is the one that was shown.
type Page struct {
	warcstore.Page
	// Opening is the GET that opens it, perhaps by a redirect. It is nil for the answer to a form.
	Opening *warcstore.Capture
	// Requests counts those that the page made, and Filtered those of them that were dropped.
	Requests, Filtered int
	// Patched says that a later recording has added to it.
	Patched bool
}

// Pages yields the pages whose URLs are wanted, oldest first. wanted may be nil.
func Pages(collection *warcstore.Collection, wanted func(url string) bool) iter.Seq[Page] {
	return func(yield func(Page) bool) {
		for navigation := range collection.Pages() {
			if wanted != nil && !wanted(navigation.URL) {
				continue
			}
			if page, ok := PageOf(collection, navigation); ok && !yield(page) {
				return
			}
		}
	}
}

// PageOf reports false for a frame, and for a navigation that is not its visit's last.
func PageOf(collection *warcstore.Collection, navigation warcstore.Page) (Page, bool) {
	page := Page{Page: navigation}
	if navigation.Visit.IsZero() {
		page.Opening = navigation.Capture
		return page, true
	}
	for c := range collection.Visit(navigation.Visit) {
		switch {
		case !c.Role.IsNavigation():
		case c.Compare(navigation.Capture) > 0:
			return page, false
		case c.Method != http.MethodGet:
			page.Opening = nil
		case page.Opening == nil:
			page.Opening = c
		}
		if c.Kind == warcstore.Drop {
			page.Filtered++
		}
		if c.Role != warcstore.Background {
			page.Requests++
		}
		page.Patched = page.Patched || c.Role == warcstore.Patch
	}
	return page, !IsFrame(collection, navigation.Capture)
}

// IsDocument reports whether a browser shows the page itself, and does not save it or hand it to a viewer.
func (p Page) IsDocument() bool {
	switch p.MIME {
	case "text/html", "application/xhtml+xml", "image/svg+xml", "":
		return p.Status/100 != 3 && p.Status != http.StatusNoContent
	}
	return false
}
