package proxy

import (
	"cmp"
	"net/http"
	"time"

	"github.com/reprise-archive/reprise/proxy/match"
	"github.com/reprise-archive/reprise/warcstore"
)

const (
	// A lookup reads a window of a key's captures, and widens it only if none suits.
	firstWindow = 8
	lastWindow  = 4096
	maxCursors  = 50_000
)

// endOfTime is nearest to whatever is newest.
var endOfTime = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

// replayState is the replayer's part of a visit.
type replayState struct {
	played
	order *order
	// cursors has the repeat of each request that was served last.
	cursors map[cursorKey]*warcstore.Capture
	// followed lists the recorded visits that this one has led to.
	followed []warcstore.ID
}

// played says which recorded visit is being replayed. It is zero outside any visit.
type played struct {
	visit, recording warcstore.ID
	time             time.Time
	// at is the time that the reader chose, if any.
	at time.Time
}

func (v *visit) played() played {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.replaying.played
}

// choice is the capture that answers a request. Capture is nil for a miss.
type choice struct {
	*warcstore.Capture
	inexact match.Inexact
}

// search finds the capture for one request, by the rules in docs/matching.md.
type search struct {
	*replayer
	q      *request
	played played
	// at is the time to be near, where neither visit nor recording has the capture.
	at time.Time
	// dated says that the request has Accept-Datetime, and simply gets the nearest capture.
	dated bool

	// lostOriginal says that a revisit was passed over for having no payload.
	lostOriginal bool

	// These change from one attempt to the next.
	key         warcstore.Key
	inexact     bool
	allowServed bool
}

func (r *replayer) newSearch(q *request) (*search, error) {
	s := &search{replayer: r, q: q, played: q.visit.played()}
	s.at = cmp.Or(s.played.at, q.reader.chosen().at, r.options.At, endOfTime)
	if date := q.header("Accept-Datetime"); date != "" {
		var err error
		if s.at, err = http.ParseTime(date); err != nil {
			return nil, refusal(http.StatusBadRequest, "Accept-Datetime must be an HTTP date, such as "+time.Now().UTC().Format(http.TimeFormat))
		}
		s.at, s.dated = s.at.Add(time.Second/2), true // the middle of that second
	}
	return s, nil
}

// find tries the exact key, and then the inexact one. For a page or worker,
// forRealm also allows the mark of one that a service worker served.
func (s *search) find(forRealm bool) choice {
	s.allowServed = forRealm
	asked := s.q.forMatching()
	found := s.findRequest(asked)
	if found.Capture == nil && asked.Method == http.MethodHead {
		asked.Method = http.MethodGet
		found = s.findRequest(asked)
	}
	if found.Capture == nil && !s.q.isNavigation() {
		s.key, s.inexact = match.Dropped(s.q.url), false
		found.Capture = s.pick()
	}
	return found
}

func (s *search) findRequest(asked match.Request) choice {
	keys := asked.Keys()
	s.inexact = false
	if c := s.pickWholeOrPiece(keys.Exact); c != nil || keys.Inexact == (warcstore.Key{}) {
		return choice{Capture: c}
	}
	s.inexact = true
	c := s.pickWholeOrPiece(keys.Inexact)
	if c == nil {
		return choice{}
	}
	inexact, _ := match.Compare(s.q.url, c.URL, c.Time, s.isNow(c))
	return choice{c, inexact}
}

func (s *search) pickWholeOrPiece(key warcstore.Key) *warcstore.Capture {
	s.key = key
	whole := s.pick()
	if whole != nil && whole.Cut == warcstore.Whole && (s.q.header("Range") == "" || whole.Recording == s.played.recording) {
		return whole
	}
	s.key = match.Partial(key)
	piece := s.pick()
	if piece == nil || whole != nil && whole.Cut == warcstore.Whole && (whole.Recording == piece.Recording || s.prefers(whole, piece)) {
		return whole
	}
	return piece
}

// prefers compares captures of two recordings.
func (s *search) prefers(a, b *warcstore.Capture) bool {
	return b.Recording != s.played.recording && nearest([]*warcstore.Capture{a, b}, s.at) == a
}

// isNow returns whether a time is one that the page's clock, real or pinned, may be showing.
func (s *search) isNow(c *warcstore.Capture) func(time.Time) bool {
	return func(t time.Time) bool {
		if isReal := time.Since(t).Abs() <= match.ClockTolerance; isReal || s.played.time.IsZero() {
			return isReal
		}
		latest := s.played.time.Add(time.Since(s.q.visit.began))
		if c.Visit == s.played.visit && c.Time.After(latest) {
			latest = c.Time
		}
		return !t.Before(s.played.time.Add(-match.ClockTolerance)) && !t.After(latest.Add(match.ClockTolerance))
	}
}

// pick returns the capture under the current key, or nil.
func (s *search) pick() *warcstore.Capture {
	var c *warcstore.Capture
	var last bool
	switch opening := s.q.isNavigation() && s.played.time.IsZero(); {
	case s.dated:
		found, _ := s.around(s.at)
		c = nearest(s.fittest(found), s.at)
		if c != nil && opening {
			s.begin(c)
		}
	case opening:
		if c, last = s.pickOpening(); c != nil {
			s.begin(c)
		}
	default:
		c, last = s.pickWithinVisit()
	}
	if c != nil && last && s.redirectsBack(c) {
		return nil
	}
	return c
}

// pickWithinVisit prefers the visit, then its recording, then the recording
// nearest in time. It also reports whether no repeat follows the capture.
func (s *search) pickWithinVisit() (c *warcstore.Capture, last bool) {
	own := s.fittest(s.allowed(s.fetchSetOf(s.played.visit).capturesOf(s.key)))
	if len(own) > 0 && !wasAbandoned(own[0]) {
		return s.nextRepeat(own)
	}
	found, complete := s.around(cmp.Or(s.played.time, s.at))
	group := inRecording(found, s.played.recording)
	if len(group) == 0 {
		if !complete && !s.played.time.IsZero() {
			found, _ = s.around(s.at)
		}
		if c = nearest(found, s.at); c == nil || c.Recording.IsZero() {
			return nearest(s.fittest(found), s.at), true
		}
		group = inRecording(found, c.Recording)
	}
	group = s.fittest(group)
	if !s.played.visit.IsZero() {
		if own := ofVisit(group, s.played.visit); len(own) > 0 {
			return s.nextRepeat(own)
		}
		return nearest(group, s.played.time), true
	}
	// Outside a recorded visit, repeats run through the whole recording.
	if !complete {
		from := group[0].Recording.Time()
		if cursor := s.cursor(group[0]); cursor != nil {
			from = cursor.Time
		}
		found, _ = s.around(from)
		if there := s.fittest(inRecording(found, group[0].Recording)); len(there) > 0 {
			group = there
		}
	}
	return s.nextRepeat(group)
}
