package curate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
)

var pageID = regexp.MustCompile(`^([0-9a-f]{12}|[0-9a-f]{32}|[0-9a-f-]{36})$`)

// FindPage returns the page that an ID names, whole or as a listing shortens it, withheld or not.
func FindPage(collection *warcstore.Collection, id string) (*warcstore.Capture, error) {
	collection, id = collection.WithWithheld(), strings.ToLower(strings.TrimSpace(id))
	if page := collection.PageByID(id); page != nil {
		return cmp.Or(collection.PageByID(page.PageID()), page), nil
	}
	for page := range collection.Pages() {
		if page.ShortPageID() == id {
			return collection.PageByID(page.PageID()), nil
		}
	}
	return nil, fmt.Errorf("there is no visit %q", id)
}

// ParseWithholding reads a visit's ID, a host, or the start of a URL. One that is to be lifted must be in force.
func ParseWithholding(collection *warcstore.Collection, text string, lift bool) (warcstore.Withholding, error) {
	for _, w := range collection.Withholdings() { // its visit may have been removed since
		if w.Lifted = true; lift && w.Page != "" && w.Page == text {
			return w, nil
		}
	}
	w, err := parseWithholding(collection, text)
	if w.Lifted = lift; err == nil && lift && !slices.ContainsFunc(collection.Withholdings(), w.IsOf) {
		err = fmt.Errorf("no withholding names exactly %s", Describe(w))
	}
	return w, err
}

func parseWithholding(collection *warcstore.Collection, text string) (w warcstore.Withholding, _ error) {
	if text = strings.TrimSpace(text); pageID.MatchString(strings.ToLower(text)) {
		page, err := FindPage(collection, text)
		if err == nil {
			w.Page = page.PageID()
		}
		return w, err
	}
	urls, err := rewrite.TypedURLs(strings.Trim(strings.TrimPrefix(text, "*."), "*"))
	if err != nil {
		return w, fmt.Errorf("%q is no visit, host or URL", text)
	}
	if parts := rewrite.SplitURL(urls[0]); parts.Path == "/" && parts.Query == "" {
		w.Host = strings.TrimPrefix(strings.TrimSuffix(parts.Host(), "."), "www.")
	} else {
		w.Prefix, _, _ = strings.Cut(urls[0], "#")
	}
	return w, nil
}

// Describe says what a withholding names.
func Describe(w warcstore.Withholding) string {
	switch {
	case w.Host != "":
		return "the host " + w.Host
	case w.Prefix != "":
		return "URLs that begin " + w.Prefix
	}
	return "the visit " + w.Page
}
