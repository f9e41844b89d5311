package export

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/proxy/match"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
	"github.com/reprise-archive/reprise/warcstore/cdx"
)

const (
	// loadTime is how long after a page a request may be its, when only a referrer ties them.
	loadTime = 10 * time.Minute
	// originLoadTime is the same for a referrer that names only the origin, which other pages share.
	originLoadTime = time.Minute
)

func (c Choice) namesPages() bool { return len(c.Pages)+len(c.Visits) > 0 }

func (c Choice) isNarrow() bool {
	return c.namesPages() || len(c.Recordings) > 0 || !c.From.IsZero() || !c.Until.IsZero()
}

// covers applies the recordings and the dates.
func (c Choice) covers(capture *warcstore.Capture) bool {
	return (len(c.Recordings) == 0 || slices.ContainsFunc(c.Recordings, capture.Recording.IsNamed)) &&
		!capture.Time.Before(c.From) && (c.Until.IsZero() || capture.Time.Before(c.Until))
}

// selection is the chosen captures, with all that they need.
type selection struct {
	Choice
	collection *warcstore.Collection
	captures   map[warcstore.Identity]bool
	visits     map[warcstore.ID]bool
	topics     map[string]bool
	pageURLs   map[string]bool
	// referrers has, by URL or origin, the captures whose requests only a Referer ties to them.
	referrers map[string][]*warcstore.Capture
	queue     []*warcstore.Capture
}

func (s *selection) holds(c *warcstore.Capture) bool {
	// A visit that is only partly within the dates brings its journals too.
	return s.captures[c.Identity()] || c.Kind == warcstore.Note && (s.visits[c.Visit] || s.topics[c.Topic] || c.Visit.IsZero() && s.describes(c.URL)) || !s.namesPages() && s.covers(c)
}

// describes reports whether a record such as urn:view:URL is about a chosen page.
func (s *selection) describes(url string) bool {
	return s.pageURLs[url[max(strings.Index(url, "http"), 0):]]
}

func choose(ctx context.Context, collection *warcstore.Collection, choice Choice) (*selection, error) {
	s := &selection{
		Choice: choice, collection: collection, captures: map[warcstore.Identity]bool{}, visits: map[warcstore.ID]bool{},
		topics: map[string]bool{}, pageURLs: map[string]bool{}, referrers: map[string][]*warcstore.Capture{},
	}
	if err := s.addNamedURLs(); err != nil {
		return nil, err
	}
	for page := range collection.Pages() {
		// A visit that a chosen one began by itself is part of it, and so is a frame over plain HTTP.
		isPart := s.visits[page.Previous] && (page.Role == warcstore.SelfNavigation || stored.IsFrame(collection, page.Capture))
		if isPart || s.covers(page.Capture) && (!choice.namesPages() || slices.ContainsFunc(choice.Visits, page.Visit.IsNamed)) {
			s.addPage(page.Capture)
		}
	}
	for len(s.queue) > 0 && ctx.Err() == nil {
		s.followLinks()
		s.followReferrers()
	}
	if len(s.captures) > 0 || ctx.Err() != nil {
		return s, ctx.Err()
	}
	for c := range collection.Captures() {
		if s.holds(c) {
			return s, nil
		}
	}
	return nil, ErrNothingChosen
}

func (s *selection) lookup(url string, t time.Time, n int) []*warcstore.Capture {
	key := match.Request{Method: http.MethodGet, URL: url}.Keys().Exact
	found, _ := s.collection.Lookup(url, key, t, n)
	return found
}

func (s *selection) addNamedURLs() error {
	for _, spellings := range s.Pages {
		known := false
		for _, url := range spellings {
			url, _, _ = strings.Cut(url, "#")
			found := slices.DeleteFunc(s.lookup(url, s.From, 100_000), func(c *warcstore.Capture) bool { return !s.covers(c) })
			// Another visit may have fetched the page's URL as data.
			if isPage := func(c *warcstore.Capture) bool { return c.Role.IsNavigation() || c.Visit.IsZero() }; slices.ContainsFunc(found, isPage) {
				found = slices.DeleteFunc(found, func(c *warcstore.Capture) bool { return !isPage(c) })
			}
			for _, c := range found {
				s.addPage(c)
				known = true
			}
		}
		if !known {
			return fmt.Errorf("%w the page %s", ErrNothingChosen, spellings[0])
		}
	}
	return nil
}

func (s *selection) addPage(page *warcstore.Capture) {
	s.pageURLs[page.URL] = true
	if s.add(page); !page.Role.IsNavigation() || s.visits[page.Visit] {
		return
	}
	s.visits[page.Visit] = true
	for c := range s.collection.Visit(page.Visit) {
		s.add(c)
	}
}

func (s *selection) add(c *warcstore.Capture) {
	if !s.captures[c.Identity()] {
		s.captures[c.Identity()], s.queue = true, append(s.queue, c)
		s.topics[c.Subject().JournalTopic()], s.topics[c.Subject().ConversationTopic()] = true, true
	}
}

// addNearest adds the capture that replay would give a page for a URL.
func (s *selection) addNearest(url string, page *warcstore.Capture) {
	found := stored.Near(s.collection, url, page)
	if len(found) == 0 {
		return
	}
	distance := func(c *warcstore.Capture) time.Duration {
		switch d := min(c.Time.Sub(page.Time).Abs(), 100*365*24*time.Hour); {
		case !c.Visit.IsZero() && c.Visit == page.Visit:
			return -1
		case c.Recording != page.Recording:
			return d + 100*365*24*time.Hour
		default:
			return d
		}
	}
	s.add(slices.MinFunc(found, func(a, b *warcstore.Capture) int { return cmp.Compare(distance(a), distance(b)) }))
}

// followLinks adds what the queued pages, style sheets and redirects name. An
// earlier visit may have been the only one to fetch it.
func (s *selection) followLinks() {
	for len(s.queue) > 0 {
		c := s.queue[0]
		s.queue = s.queue[1:]
		if c.Kind == warcstore.Served {
			s.addServiceWorkers(c)
		}
		for _, link := range stored.Links(s.collection, c) {
			s.addNearest(link.URL, c)
		}
		if c.Type == "serviceworker" {
			s.topics[stored.ServiceWorkerSubject(c).JournalTopic()] = true
		}
		if c.Type == "serviceworker" || c.Visit.IsZero() && (strings.Contains(c.MIME, "html") || c.MIME == "text/css" || strings.Contains(c.MIME, "script")) {
			s.referrers[c.URL] = append(s.referrers[c.URL], c)
			if origin := rewrite.SplitURL(c.URL).Origin() + "/"; origin != c.URL && strings.Contains(c.MIME, "html") {
				s.referrers[origin] = append(s.referrers[origin], c)
			}
		}
	}
}

// addServiceWorkers adds those of a recording that may have served a page.
func (s *selection) addServiceWorkers(page *warcstore.Capture) {
	s.addNearest(page.URL, page)
	for c := range s.collection.Sorted(warcstore.SortedRange{Prefix: cdx.SURT(rewrite.SplitURL(page.URL).Origin())}) {
		if c.Type == "serviceworker" && c.Recording == page.Recording {
			s.add(c)
		}
	}
}

// followReferrers adds what scripts fetched for the pages that have no visit, and for service workers.
func (s *selection) followReferrers() {
	if len(s.referrers) == 0 {
		return
	}
	referrers, times := s.referrers, []time.Time{}
	s.referrers = map[string][]*warcstore.Capture{}
	for _, causes := range referrers {
		for _, cause := range causes {
			times = append(times, cause.Time)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	for c := range s.collection.Captures() {
		// Reading a request is the costly part, so the time is looked at first.
		i, _ := slices.BinarySearchFunc(times, c.Time.Add(-loadTime), time.Time.Compare)
		if s.captures[c.Identity()] || c.Role.IsNavigation() || i == len(times) || times[i].After(c.Time.Add(time.Second)) {
			continue
		}
		x, _ := s.collection.Request(c)
		request := x.Request
		referrer, destination := request.Get("Referer"), cmp.Or(request.Get("Sec-Fetch-Dest"), c.Type)
		isLinkedPage := destination == "document" || destination == "" && c.MIME == "text/html" && request.Get("X-Requested-With") == ""
		if !isLinkedPage && slices.ContainsFunc(referrers[referrer], func(cause *warcstore.Capture) bool {
			since := c.Time.Sub(cause.Time)
			isCrossOrigin := rewrite.SplitURL(c.URL).Origin()+"/" != referrer
			return since > -time.Second && (cause.URL == referrer && since < loadTime || isCrossOrigin && since < originLoadTime)
		}) {
			s.add(c)
		}
	}
}
