package proxy

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
)

// visit is one load of a top-level page by one reader, with all that it causes.
type visit struct {
	// id is what the visit's captures carry while recording.
	id    warcstore.ID
	label string
	began time.Time
	// choice is the reader's when the visit began.
	choice readerChoice
	// recorder is the one that is recording the whole visit, if any.
	recorder atomic.Pointer[recorder]

	mu        sync.Mutex
	url       rewrite.URLParts // of its page; empty outside any visit
	recorded  recordedState
	replaying replayState
	badge     badgeState
}

func newVisit() *visit {
	id := warcstore.NewID()
	return &visit{id: id, label: id.Short(), began: time.Now()}
}

func (v *visit) setPage(url rewrite.URLParts) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.url = url
}

func (v *visit) page() rewrite.URLParts {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.url
}

func (v *visit) pageHost() string { return v.page().Host() }

// idOrNone returns the zero ID outside any visit.
func (v *visit) idOrNone() warcstore.ID {
	if v == nil || v.pageHost() == "" {
		return warcstore.ID{}
	}
	return v.id
}

// storedID returns the ID for the visit's captures. Those that patch a recorded visit join it.
func (v *visit) storedID() warcstore.ID {
	if v != nil {
		if replayed := v.played(); !replayed.time.IsZero() {
			return replayed.visit
		}
	}
	return v.idOrNone()
}
