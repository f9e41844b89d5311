package console

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/catalog"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
	"github.com/reprise-archive/reprise/warcstore/cdx"
)

const cardsPerScreen = 24

// card is a page or file in a list.
type card struct {
	catalog.Hit
	// ID leads to its visit, or to the capture itself if that is part of no page.
	ID, Picture string
	Labels      []string
}

// fileAddress returns where Memento serves a capture, in a sandbox.
func fileAddress(c *warcstore.Capture) string {
	return "/archive/" + cdx.Timestamp(c.Time) + "id_/" + rewrite.EscapeURL(c.URL)
}

func (q *request) cardOf(hit catalog.Hit) card {
	c := card{Hit: hit, ID: hit.Position(), Picture: root + "visit/" + hit.Position() + "/thumbnail"}
	if _, isPage := q.collection.AsPage(hit.Capture); isPage {
		c.ID = hit.PageID()
		for _, a := range stored.Annotations(q.collection, hit.Capture) {
			if a.IsLabel() {
				c.Labels = append(c.Labels, a.Body.Value)
			}
		}
	}
	if hit.Kind == catalog.Images {
		c.Picture = fileAddress(hit.Capture)
	}
	return c
}

type pagesView struct {
	Form       url.Values
	Kinds      []catalog.Kind
	Labels     []string
	IsSearch   bool
	HasWords   bool
	Cards      []card
	Next, Last string
	// Indexed is the percentage, while the catalog is catching up.
	IsBehind bool
	Indexed  int64
}

func parseDay(text string) (day time.Time, err error) {
	if text = strings.TrimSpace(text); text != "" {
		if day, err = time.Parse(time.DateOnly, text); err != nil {
			return day, mistake("Write a date as 2027-01-02.")
		}
	}
	return day, nil
}

func (q *request) searchQuery(form url.Values) (search catalog.Query, err error) {
	search = catalog.Query{Words: strings.TrimSpace(form.Get("q")), Kind: catalog.Kind(form.Get("type")), Label: strings.TrimSpace(form.Get("label"))}
	if search.Kind != "" && !slices.Contains(catalog.Kinds, search.Kind) {
		return search, mistake("There is no such type.")
	}
	if host := strings.TrimSpace(form.Get("host")); host != "" {
		if search.Host, err = rewrite.TypedHost(host); err != nil {
			return search, mistake("Write a site as example.com.")
		}
	}
	var fromErr, toErr error
	search.From, fromErr = parseDay(form.Get("from"))
	if search.Until, toErr = parseDay(form.Get("to")); !search.Until.IsZero() {
		search.Until = search.Until.AddDate(0, 0, 1)
	}
	return search, cmp.Or(fromErr, toErr)
}

func (q *request) showPages() error {
	form := q.URL.Query()
	form.Del("said")
	search, err := q.searchQuery(form)
	if err != nil {
		return err
	}
	view := pagesView{Form: form, Kinds: catalog.Kinds, IsSearch: search != catalog.Query{}, HasWords: search.Words != ""}
	if !view.IsSearch {
		q.listPages(&view)
		return q.show("pages", "Pages", "pages", view)
	}
	if err := q.search(&view, search); errors.Is(err, catalog.ErrTooManyWords) {
		return mistake("That is too many words for one search.")
	} else if err != nil {
		return err
	}
	return q.show("pages", strings.TrimSuffix("Search: "+search.Words, ": "), "pages", view)
}

// listPages needs no catalog, so it is whole from the first moment.
func (q *request) listPages(view *pagesView) {
	later := q.collection.WithWithheld().PageByID(view.Form.Get("before"))
	if later != nil {
		view.Last = root + "pages"
	}
	for page := range q.collection.PagesBefore(later) {
		if page.Status/100 == 3 || stored.IsFrame(q.collection, page.Capture) {
			continue
		} else if len(view.Cards) == cardsPerScreen {
			view.Next = root + "pages?before=" + view.Cards[cardsPerScreen-1].Position()
			return
		}
		view.Cards = append(view.Cards, q.cardOf(catalog.Hit{Capture: page.Capture, Kind: catalog.Pages, Title: catalog.TitleOf(q.collection, page.Capture)}))
	}
}

func (q *request) search(view *pagesView, search catalog.Query) error {
	found, isBehind, err := q.indexer.current()
	if err != nil {
		return err
	}
	skip, _ := strconv.Atoi(view.Form.Get("skip"))
	search.Skip, search.Limit = min(max(skip, 0), catalog.MaxResults), cardsPerScreen
	hits, more, err := found.Search(q.Context(), search)
	for _, hit := range hits {
		view.Cards = append(view.Cards, q.cardOf(hit))
	}
	from := func(skip int) string {
		form := maps.Clone(view.Form)
		form.Set("skip", strconv.Itoa(max(skip, 0)))
		return root + "pages?" + form.Encode()
	}
	if more {
		view.Next = from(search.Skip + cardsPerScreen)
	}
	if search.Skip > 0 {
		view.Last = from(search.Skip - cardsPerScreen)
	}
	if view.IsBehind, view.Indexed = isBehind, q.indexer.percent.Load(); q.IsCurator && err == nil { // a withheld page's labels are among them
		view.Labels, err = found.Labels()
	}
	return err
}
