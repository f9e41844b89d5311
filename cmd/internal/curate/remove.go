// Package curate removes pages from a collection, and reads what a curator means to withhold.
package curate

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/catalog"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
)

// borrowingLead is how long before a visit another may have begun, and still left a fetch to it.
const borrowingLead = time.Hour

// Removed counts what a removal did.
type Removed struct {
	Records int `json:"records"`
	// Kept has the URLs of the resources that stay, because other pages need them.
	Kept []string `json:"kept"`
}

// Remove deletes pages with all that they loaded and all notes about them, as [warcstore.Collection.Remove] does.
func Remove(ctx context.Context, collection *warcstore.Collection, pages []*warcstore.Capture) (Removed, error) {
	collection = collection.WithWithheld()
	if err := collection.Refresh(); err != nil {
		return Removed{}, err
	}
	r := &removal{collection: collection, ids: map[string]bool{}, topics: map[string]bool{}, notes: map[warcstore.Identity]bool{}}
	for _, page := range pages {
		r.add(page)
	}
	for page := range collection.Pages() { // over plain HTTP, a frame is a visit of its own
		if r.ids[page.Previous.String()] && stored.IsFrame(collection, page.Capture) {
			r.add(page.Capture)
		}
	}
	result := Removed{Kept: []string{}}
	heirs := r.findHeirs(ctx)
	for _, c := range r.captures {
		if !heirs[c.Identity()].IsZero() {
			result.Kept = append(result.Kept, c.URL)
			delete(r.topics, stored.ServiceWorkerSubject(c).JournalTopic())
		}
	}
	var err error
	if result.Records, err = collection.Remove(ctx, warcstore.Removal{Removes: r.removes, Heirs: heirs}); err != nil {
		return result, err
	}
	for _, page := range r.pages {
		err = errors.Join(err, catalog.ShelfOf(collection).Clear(page))
	}
	return result, err
}

type removal struct {
	collection      *warcstore.Collection
	pages, captures []*warcstore.Capture
	ids, topics     map[string]bool
	notes           map[warcstore.Identity]bool
}

func (r *removal) add(page *warcstore.Capture) {
	if r.ids[page.PageID()] {
		return
	}
	r.pages, r.ids[page.PageID()], r.topics[warcstore.AnnotationTopic(page.PageID())] = append(r.pages, page), true, true
	for _, kind := range []warcstore.Artifact{warcstore.View, warcstore.Thumbnail, warcstore.Text, warcstore.PageInfo} {
		if note := r.collection.ArtifactOf(kind, page); note != nil {
			r.notes[note.Identity()] = true
		}
	}
	if page.Visit.IsZero() {
		return
	}
	for c := range r.collection.Visit(page.Visit) {
		r.captures, r.topics[c.Subject().JournalTopic()] = append(r.captures, c), true
		if c.Type == "serviceworker" && !r.hasOtherCopy(c) {
			r.topics[stored.ServiceWorkerSubject(c).JournalTopic()] = true
		}
	}
}

func (r *removal) removes(c *warcstore.Capture) bool {
	return r.ids[c.PageID()] || c.Kind == warcstore.Note && (r.topics[c.Topic] || r.notes[c.Identity()])
}

func (r *removal) hasOtherCopy(c *warcstore.Capture) bool {
	found, _ := r.collection.Lookup(c.URL, c.Keys[0], c.Time, 64)
	return slices.ContainsFunc(found, func(other *warcstore.Capture) bool {
		return other.Kind.HasResponse() && other.Cut == warcstore.Whole && other.Recording == c.Recording && !r.ids[other.PageID()]
	})
}

// findHeirs finds the captures that other visits rely on. A recording fetches another
// device's image only once, and a service worker answers later visits from its cache.
func (r *removal) findHeirs(ctx context.Context) map[warcstore.Identity]warcstore.ID {
	s := heirSearch{removal: r, sole: map[string][]*warcstore.Capture{}, heirs: map[warcstore.Identity]warcstore.ID{}, read: map[warcstore.Digest]bool{}}
	earliest := map[warcstore.ID]time.Time{}
	for _, c := range r.captures {
		if c.Kind.HasResponse() && c.Method == http.MethodGet && c.Cut == warcstore.Whole && !r.hasOtherCopy(c) {
			s.sole[stored.NeedOf(c.URL)] = append(s.sole[stored.NeedOf(c.URL)], c)
			if t, ok := earliest[c.Recording]; !ok || c.Time.Before(t) {
				earliest[c.Recording] = c.Time
			}
		}
	}
	for page := range r.collection.Pages() {
		if t, ok := earliest[page.Recording]; len(s.sole) == 0 || ctx.Err() != nil {
			break
		} else if ok && !r.ids[page.PageID()] && page.Time.After(t.Add(-borrowingLead)) {
			s.searchVisit(page.Visit)
		}
	}
	return s.heirs
}

type heirSearch struct {
	*removal
	// sole has the captures of which the recording has no other, by the names that a journal gives them.
	sole  map[string][]*warcstore.Capture
	heirs map[warcstore.Identity]warcstore.ID
	read  map[warcstore.Digest]bool
}

func (s heirSearch) searchVisit(visit warcstore.ID) {
	for _, need := range stored.Needs(s.collection, visit) {
		s.keep(need, visit, false)
	}
	for c := range s.collection.Visit(visit) {
		switch {
		case c.Kind == warcstore.Served:
			s.keep(stored.NeedOf(c.URL), visit, true)
			s.keepWorkersFiles(c, visit)
		case c.Status == http.StatusPartialContent || c.Cut != warcstore.Whole:
			s.keep(stored.NeedOf(c.URL), visit, false)
		default:
			s.keepLinks(c, visit)
		}
	}
}

func (s heirSearch) keep(need string, visit warcstore.ID, mayBePage bool) {
	found := s.sole[need]
	if !mayBePage && slices.ContainsFunc(found, func(c *warcstore.Capture) bool { return c.Role.IsNavigation() }) {
		return
	}
	delete(s.sole, need)
	for _, c := range found {
		s.heirs[c.Identity()] = visit
		s.keepLinks(c, visit)
	}
}

func (s heirSearch) keepLinks(c *warcstore.Capture, visit warcstore.ID) {
	if name := c.Digest + warcstore.Digest(c.URL); !s.read[name] {
		s.read[name] = c.MIME == "text/css"
		for _, link := range stored.Links(s.collection, c) {
			s.keep(stored.NeedOf(link.URL), visit, false)
		}
	}
}

// keepWorkersFiles keeps an origin's service worker, with what it fetched and the code that it may have kept.
func (s heirSearch) keepWorkersFiles(served *warcstore.Capture, visit warcstore.ID) {
	origin := rewrite.SplitURL(served.URL).Origin()
	var workers []string
	for _, c := range s.captures {
		if c.Type == "serviceworker" && strings.HasPrefix(c.URL, origin+"/") {
			workers = append(workers, c.URL)
		}
	}
	for _, c := range s.captures {
		_, referrer := stored.Request(s.collection, c)
		isCode := slices.Contains([]string{"serviceworker", "script", "style", "font"}, c.Type) && strings.HasPrefix(c.URL, origin+"/")
		if isCode || slices.Contains(workers, referrer) && (c.Type == "empty" || c.Type == "script") {
			s.keep(stored.NeedOf(c.URL), visit, false)
		}
	}
}
