package console

import (
	"fmt"
	"strings"

	"github.com/reprise-archive/reprise/cmd/internal/catalog"
	"github.com/reprise-archive/reprise/cmd/internal/verify"
	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/warcstore"
)

const maxListedRequests = 500

// subject is the page that a screen is about.
type subject struct {
	*warcstore.Capture
	ID, Title, Tab string
	// IsPage is false for a file that a page loaded, which File then shows.
	IsPage, IsWithheld bool
	File               string
}

func (q *request) subjectOf(c *warcstore.Capture, tab string) subject {
	s := subject{Capture: c, ID: c.Position(), Title: catalog.TitleOf(q.collection, c), Tab: tab, IsWithheld: q.collection.IsWithheld(c), File: fileAddress(c)}
	if _, s.IsPage = q.collection.AsPage(c); s.IsPage {
		s.ID = c.PageID()
	}
	return s
}

type visitView struct {
	subject
	Citation    string
	Annotations []stored.Annotation
	// Requests has the first of the page's own, and Apart those that reprise and the browser made.
	Requests, Apart []requestRow
	Total           int
	Bytes           int64
	IsPatched       bool
	Readings        []inject.Reading
	Remarks         []proxy.Remark
	Steps           int
	Browser         [][2]string
	Verified        *verify.Latest
	WaitingFor      task
	Remark          string
	CanPatch        bool
}

type requestRow struct {
	Method, URL, Type, Outcome, Detail string
	Status                             int
	Size                               int64
}

func rowOf(c *warcstore.Capture) requestRow {
	row := requestRow{Method: c.Method, URL: c.URL, Type: strings.Replace(c.Type, "empty", "data", 1), Outcome: "recorded", Status: c.Status, Size: c.Size, Detail: c.Rule}
	switch {
	case c.Kind == warcstore.Drop:
		row.Outcome = "filtered"
	case c.Kind == warcstore.Served:
		row.Outcome, row.Detail = "served", "by a service worker"
	case c.Role == warcstore.Patch:
		row.Outcome, row.Detail = "patched", "on "+c.Time.Format("2 Jan 2006")
	case c.Cut != warcstore.Whole:
		row.Detail = "cut short by the " + string(c.Cut)
	}
	return row
}

func (v *visitView) addFetchSet(collection *warcstore.Collection) {
	add := func(row requestRow, isApart bool) {
		rows := &v.Apart
		if v.Bytes += row.Size; !isApart {
			rows = &v.Requests
			v.Total++
		}
		if len(*rows) < maxListedRequests {
			*rows = append(*rows, row)
		}
	}
	if v.Visit.IsZero() {
		for _, c := range append([]*warcstore.Capture{v.Capture}, stored.Resources(collection, v.Capture)...) {
			add(rowOf(c), false)
		}
		return
	}
	for _, f := range stored.Failures(collection, v.Visit) {
		add(requestRow{Method: f.Method, URL: f.URL, Type: f.Type, Outcome: "failed", Detail: f.Cause}, false)
	}
	for c := range collection.Visit(v.Visit) {
		v.IsPatched = v.IsPatched || c.Role == warcstore.Patch
		add(rowOf(c), c.Role == warcstore.Background || c.Role == warcstore.Browser)
	}
}

func (v *visitView) addJournal(collection *warcstore.Collection) {
	journal, _ := stored.Journal(collection, v.Subject()) // what can be read of it
	request, _ := collection.Request(v.Capture)
	add := func(name string, value any) {
		if text := fmt.Sprint(value); value != nil && text != "" {
			v.Browser = append(v.Browser, [2]string{name, text})
		}
	}
	add("User agent", request.Request.Get("User-Agent"))
	if width := journal.Trait(".innerWidth"); width != nil {
		add("Window", fmt.Sprintf("%v × %v", width, journal.Trait(".innerHeight")))
	}
	add("Language", journal.Trait("navigator.language"))
	if zones := journal.Values("timeZone"); len(zones) > 0 {
		add("Time zone", zones[0])
	}
	if v.Steps = len(journal.Steps()); !v.Visit.IsZero() {
		v.Readings, v.Remarks = stored.Readings(collection, v.Visit), proxy.Remarks(collection, v.Visit)
	}
}

func (q *request) showVisit() error {
	page, err := q.page()
	if err != nil {
		return err
	}
	view := &visitView{subject: q.subjectOf(page, "details"), CanPatch: q.mayChange() && q.proxy.ReachesWeb()}
	if view.Citation = "http://" + q.Host + root + "visit/" + view.ID; view.IsPage {
		view.addFetchSet(q.collection)
		view.addJournal(q.collection)
		view.WaitingFor, view.Remark = q.replays.stateOf(page)
		view.Annotations, view.Verified = stored.Annotations(q.collection, page), verify.LatestOf(q.collection, page)
	}
	return q.show("visit", view.Title, "pages", view)
}

func (q *request) startVerifying() error { return q.startReplay(verifying) }

func (q *request) startPatching() error {
	if !q.proxy.ReachesWeb() {
		return mistake("This proxy can only replay.")
	}
	return q.startReplay(patching)
}

// wholePage is like page, for what cannot be done to a file that a page loaded.
func (q *request) wholePage() (*warcstore.Capture, error) {
	page, err := q.page()
	if err != nil {
		return nil, err
	} else if _, isPage := q.collection.AsPage(page); !isPage {
		return nil, mistake("That is a file, and not a page.")
	}
	return page, nil
}

func (q *request) startReplay(what task) error {
	page, err := q.wholePage()
	if err != nil {
		return err
	} else if q.collection.IsWithheld(page) {
		return mistake("A page that is withheld does not replay.")
	}
	q.replays.add(replayJob{what, page})
	return q.redirect(visitPath(page)+"#verification", "")
}
