package proxy

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/reprise-archive/reprise/warcstore"
)

// pickOpening chooses the recorded visit that a navigation opens, and returns
// its first capture of the URL. It also reports whether no repeat follows that.
func (s *search) pickOpening() (c *warcstore.Capture, last bool) {
	var from played
	if s.q.from != nil {
		from = s.q.from.played()
		s.at = cmp.Or(from.at, s.at)
	}
	// A reader's new choice comes before the page that it happens to be leaving.
	if chosen := s.q.reader.chosen(); s.q.from != nil && chosen != s.q.from.choice {
		from, s.at = played{}, cmp.Or(chosen.at, s.options.At, endOfTime)
	}
	found := s.successors(from)
	if len(found) == 0 {
		found = s.fittest(s.allowed(s.fetchSetOf(cmp.Or(s.q.reader.chosen().visit, s.options.Visit)).capturesOf(s.key)))
	}
	if len(found) == 0 {
		found = s.lastChain(from)
	}
	if len(found) == 0 {
		return nil, true
	}
	return found[0], len(found) == 1
}

// successors returns the captures of the next visit that the page being left
// led to in the recording, so that chained visits replay in turn.
func (s *search) successors(from played) []*warcstore.Capture {
	if from.visit.IsZero() {
		return nil
	}
	parent := s.q.from
	parent.mu.Lock()
	after := parent.replaying.followed
	parent.mu.Unlock()
	t := from.time
	if len(after) > 0 {
		t = after[len(after)-1].Time()
	}
	found, _ := s.around(t)
	for _, c := range found {
		if c.Previous == from.visit && !slices.Contains(after, c.Visit) {
			return ofVisit(found, c.Visit)
		}
	}
	return nil
}

func ofVisit(captures []*warcstore.Capture, visit warcstore.ID) []*warcstore.Capture {
	return where(captures, func(c *warcstore.Capture) bool { return c.Visit == visit })
}

// lastChain returns the captures of the visit that a bare URL opens: the start of
// the recording's last successful chain for it.
func (s *search) lastChain(from played) []*warcstore.Capture {
	found, complete := s.around(cmp.Or(from.time, s.at))
	group := inRecording(found, from.recording)
	if len(group) == 0 {
		if !complete && !from.time.IsZero() {
			found, complete = s.around(s.at)
		}
		// A recording that has the URL only as data is a last resort.
		c := nearest(preferring(found, mayBePage), s.at)
		if c == nil {
			return nil
		} else if c.Recording.IsZero() {
			return []*warcstore.Capture{c}
		}
		group = inRecording(found, c.Recording)
	}
	if !complete {
		group = s.withLastOfRecording(group)
	}
	pages := s.fittest(preferring(preferring(group, isSuccessful), func(c *warcstore.Capture) bool { return c.Role.IsNavigation() }))
	c := pages[len(pages)-1]
	if c.Visit.IsZero() || !c.Role.IsNavigation() {
		return []*warcstore.Capture{c}
	}
	visit := ofVisit(group, c.Visit)
	for visit[0].Role == warcstore.SelfNavigation {
		earlier := where(ofVisit(group, visit[0].Previous), func(c *warcstore.Capture) bool { return c.Role.IsNavigation() && c.Compare(visit[0]) < 0 })
		if len(earlier) == 0 {
			break
		}
		visit = earlier
	}
	return where(visit, func(c *warcstore.Capture) bool { return c.Role.IsNavigation() })
}

// withLastOfRecording adds to some captures of one recording the last few that it has, which may lie far
// beyond the window. It goes there in growing strides, so that the cost hardly depends on how far.
func (s *search) withLastOfRecording(group []*warcstore.Capture) []*warcstore.Capture {
	known := group[len(group)-1]
	later := func(t time.Time, than *warcstore.Capture) []*warcstore.Capture {
		found, _ := s.around(t)
		return where(inRecording(found, than.Recording), func(c *warcstore.Capture) bool { return c.Compare(than) > 0 })
	}
	newest := known
	for stride := time.Duration(0); ; {
		switch found := later(newest.Time.Add(stride), newest); {
		case len(found) > 0:
			last := found[len(found)-1]
			newest, stride = last, 64*min(last.Time.Sub(newest.Time), 24*time.Hour)
		case stride == 0 && newest == known:
			return group
		case stride == 0:
			return append(group, later(newest.Time, known)...)
		case stride < time.Second || len(later(newest.Time, newest)) == 0:
			stride = 0
		default: // it has gone past the end, and into other recordings
			stride /= 8
		}
	}
}

func isSuccessful(c *warcstore.Capture) bool {
	return c.Status < http.StatusBadRequest && !wasAbandoned(c)
}

func mayBePage(c *warcstore.Capture) bool {
	return c.Recording.IsZero() || c.Role.IsNavigation() || c.Visit.IsZero()
}

// preferring returns the captures that pass a test, or all if none does.
func preferring(captures []*warcstore.Capture, test func(*warcstore.Capture) bool) []*warcstore.Capture {
	if passed := where(captures, test); len(passed) > 0 {
		return passed
	}
	return captures
}

// begin ties the reader's new visit to the recorded one that a capture belongs to.
func (s *search) begin(c *warcstore.Capture) {
	s.played = played{visit: c.Visit, recording: c.Recording, time: c.Time, at: s.at}
	if c.Recording.IsZero() { // another tool's captures are held together only by time
		s.played.at = c.Time
	}
	if parent := s.q.from; parent != nil && !c.Visit.IsZero() {
		parent.mu.Lock()
		if c.Previous == parent.replaying.visit && !slices.Contains(parent.replaying.followed, c.Visit) {
			parent.replaying.followed = append(parent.replaying.followed, c.Visit)
		}
		parent.mu.Unlock()
	}
	v := s.q.visit
	v.mu.Lock()
	defer v.mu.Unlock()
	v.replaying.played = s.played
	v.replaying.setCursor(s.cursorKey(c), c)
}
