package console

import (
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
	"github.com/reprise-archive/reprise/warcstore/cdx"
)

const timelineSize = 50

type timelineRow struct {
	*warcstore.Capture
	ID string
	// Month is set where it changes.
	Month                 string
	IsUnchanged, IsChosen bool
}

func (q *request) showTimeline() error {
	urls, err := rewrite.TypedURLs(q.FormValue("url"))
	if err != nil {
		return mistake("That is no web address. Write it as example.com/page.")
	}
	until, err := parseDay(q.FormValue("until"))
	if err != nil {
		return err
	} else if later := q.collection.PageByID(q.FormValue("before")); later != nil {
		until = later.Time
	} else if until = until.AddDate(0, 0, 1); q.FormValue("until") == "" {
		until = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	found := slices.DeleteFunc(q.collection.LookupSorted(cdx.SURT(urls[0]), until, timelineSize+1), func(c *warcstore.Capture) bool { return !c.Time.Before(until) })
	slices.Reverse(found)
	var view struct {
		URL, Until, Older string
		Rows              []timelineRow
	}
	view.URL, view.Until = urls[0], q.FormValue("until")
	month := ""
	for i, c := range found[:min(len(found), timelineSize)] {
		row := timelineRow{Capture: c, ID: c.Position(), IsUnchanged: i+1 < len(found) && c.Digest != "" && found[i+1].Digest == c.Digest, IsChosen: c.Time.Equal(q.Date())}
		if c.Role.IsNavigation() && c.Status/100 != 3 {
			row.ID = c.PageID()
		}
		if now := c.Time.Format("January 2006"); now != month {
			row.Month, month = now, now
		}
		if c.Status != http.StatusPartialContent {
			view.Rows = append(view.Rows, row)
		}
	}
	if len(found) > timelineSize {
		view.Older = root + "timeline?" + url.Values{"url": {view.URL}, "before": {found[timelineSize-1].Position()}}.Encode()
	}
	return q.show("timeline", "Timeline", "pages", view)
}
