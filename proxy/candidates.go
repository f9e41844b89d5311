package proxy

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/reprise-archive/reprise/proxy/match"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
)

// allows reports whether a capture with the right key may answer.
func (s *search) allows(c *warcstore.Capture) bool {
	switch {
	case s.patching && !s.belongs(c):
		return false
	case c.Kind == warcstore.Served:
		return s.allowServed && !s.inexact
	case c.Kind == warcstore.Drop:
		return !s.q.isNavigation() && (c.URL == s.q.url || c.Type == "script" && cmp.Or(s.q.destination, "script") == "script")
	case c.Kind == warcstore.Revisit && c.Recording.IsZero() && s.collection.HeadOf(c) == "":
		s.lostOriginal = true // another capture may do
		return false
	case c.Kind == warcstore.Revisit && c.Status == 0:
	case c.Status < http.StatusSwitchingProtocols || c.Status > 999 || c.Status == http.StatusNotModified:
		return false
	case c.Status < http.StatusOK:
		if c.Status != http.StatusSwitchingProtocols || s.q.destination != "websocket" {
			return false
		}
	case s.q.destination == "websocket" && c.Type != "websocket", c.Status == http.StatusPartialContent && !pieceAnswers(c, s.q.header("Range")):
		return false
	}
	if !s.inexact {
		return true
	}
	_, ok := match.Compare(s.q.url, c.URL, c.Time, s.isNow(c))
	return ok && !s.redirectsBack(c)
}

// redirectsBack reports whether a capture would send the client to the URL that it has just asked for.
func (s *search) redirectsBack(c *warcstore.Capture) bool {
	if c.Status/100 != 3 || c.Method != http.MethodGet {
		return false
	}
	location := s.collection.HeadOf(c).Get("Location")
	target, _ := rewrite.Resolve(c.URL, location)
	return location != "" && (target == s.q.url || target == c.URL)
}

// allowed returns the captures that may answer, in a new slice.
func (s *search) allowed(captures []*warcstore.Capture) []*warcstore.Capture {
	return where(captures, func(c *warcstore.Capture) bool {
		_, fits := match.Misfit(c, s.q.Header)
		return fits && s.allows(c)
	})
}

func where(captures []*warcstore.Capture, keep func(*warcstore.Capture) bool) []*warcstore.Capture {
	var kept []*warcstore.Capture
	for _, c := range captures {
		if keep(c) {
			kept = append(kept, c)
		}
	}
	return kept
}

// fittest keeps the captures whose requests were most like this one.
func (s *search) fittest(captures []*warcstore.Capture) []*warcstore.Capture {
	if len(captures) < 2 {
		return captures
	}
	hasPatch := slices.ContainsFunc(captures, func(c *warcstore.Capture) bool { return c.Role == warcstore.Patch })
	misfit := func(c *warcstore.Capture) int {
		score, _ := match.Misfit(c, s.q.Header)
		if score *= 2; c.Type != s.q.destination || c.Role == warcstore.Background {
			score++
		}
		if c.Kind == warcstore.Drop && hasPatch { // the script has been exempted since
			score += 500
		}
		if wasAbandoned(c) {
			score += 1000
		}
		return score
	}
	best := misfit(slices.MinFunc(captures, func(a, b *warcstore.Capture) int { return cmp.Compare(misfit(a), misfit(b)) }))
	return where(captures, func(c *warcstore.Capture) bool { return misfit(c) == best })
}

// wasAbandoned reports whether a capture is the start of a file that had more to it.
func wasAbandoned(c *warcstore.Capture) bool {
	return (c.Cut == warcstore.CutClient || c.Cut == warcstore.CutRecorder) && c.MIME != eventStream
}

// around returns the allowed captures of the key that are near a time, and whether that is all of them.
func (s *search) around(t time.Time) ([]*warcstore.Capture, bool) {
	for n := firstWindow; ; n *= 8 {
		found, complete := s.collection.Lookup(s.q.url, s.key, t, n)
		if found = s.allowed(found); complete || n >= lastWindow || slices.ContainsFunc(found, func(c *warcstore.Capture) bool { return !wasAbandoned(c) }) {
			return found, complete
		}
	}
}

func nearest(captures []*warcstore.Capture, t time.Time) *warcstore.Capture {
	if len(captures) == 0 {
		return nil
	}
	// Not Time.Sub, which cannot span more than 292 years.
	distance := func(c *warcstore.Capture) int64 {
		return max(c.Time.UnixMicro()-t.UnixMicro(), t.UnixMicro()-c.Time.UnixMicro())
	}
	return slices.MinFunc(captures, func(a, b *warcstore.Capture) int { return cmp.Compare(distance(a), distance(b)) })
}

func inRecording(captures []*warcstore.Capture, recording warcstore.ID) []*warcstore.Capture {
	return where(captures, func(c *warcstore.Capture) bool { return c.Recording == recording && !recording.IsZero() })
}
