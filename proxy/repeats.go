package proxy

import (
	"errors"
	"slices"

	"github.com/reprise-archive/reprise/warcstore"
	"github.com/reprise-archive/reprise/warcstore/storage"
)

func (s *search) cursorKey(c *warcstore.Capture) cursorKey {
	return cursorKey{s.key, c.Variant, c.Type}
}

func (s *search) cursor(like *warcstore.Capture) *warcstore.Capture {
	s.q.visit.mu.Lock()
	defer s.q.visit.mu.Unlock()
	return s.q.visit.replaying.cursors[s.cursorKey(like)]
}

// nextRepeat gives repeats in recorded order. The last one stays.
func (s *search) nextRepeat(repeats []*warcstore.Capture) (c *warcstore.Capture, last bool) {
	if len(repeats) == 1 {
		return repeats[0], true
	}
	v, key := s.q.visit, s.cursorKey(repeats[0])
	v.mu.Lock()
	defer v.mu.Unlock()
	next, previous := 0, v.replaying.cursors[key]
	if previous != nil {
		position, seen := slices.BinarySearchFunc(repeats, previous, (*warcstore.Capture).Compare)
		if next = position; seen {
			next++
		}
	}
	next = min(next, len(repeats)-1)
	v.replaying.setCursor(key, repeats[next])
	s.q.takeBack = func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		if v.replaying.cursors[key] == repeats[next] {
			v.replaying.setCursor(key, previous)
		}
	}
	return repeats[next], next == len(repeats)-1
}

// failedInOutage reports whether the storage is why a request failed. It then uses up no repeat.
func (q *request) failedInOutage(err error) bool {
	isOutage := errors.Is(err, storage.ErrUnavailable)
	if isOutage && q.takeBack != nil {
		q.takeBack()
	}
	return isOutage
}

func (state *replayState) setCursor(key cursorKey, c *warcstore.Capture) {
	if state.cursors == nil || len(state.cursors) >= maxCursors {
		state.cursors = map[cursorKey]*warcstore.Capture{}
	}
	state.cursors[key] = c
}

type cursorKey struct {
	key           warcstore.Key
	variant, kind string
}
