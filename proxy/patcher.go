package proxy

import (
	"errors"
	"net/http"

	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/warcstore"
)

// patcher is the source that asks the collection, and then the web.
type patcher struct {
	*recorder
	player *replayer
}

func newPatcher(r *recorder, options ReplayOptions) *patcher {
	player := newReplayer(r.proxy, options)
	player.patching = true
	return &patcher{r, player}
}

// isNew reports whether the whole visit is being recorded.
func (p *patcher) isNew(v *visit) bool { return v.recorder.Load() == p.recorder }

// isHole reports whether replay's answer is one that the web should be asked to better.
func (p *patcher) isHole(q *request, a *answer, err error) bool {
	if err == nil && a.outcome == Filtered {
		return p.isExempt(q)
	}
	f, ok := errors.AsType[*failure](err)
	return ok && f.outcome == Missed
}

func (p *patcher) mayFetch(q *request) bool {
	if q.isBrowserTraffic() || p.proxy.collection.IsWithheld(&warcstore.Capture{URL: q.url}) {
		return false
	}
	// A page that the collection lacks may have been removed on purpose. Over plain HTTP, a frame looks like one.
	isNewPage := q.header("Sec-Fetch-Dest") == "document"
	return !q.reader.port.settings().OnlyGET || q.Method == http.MethodGet && q.destination != "websocket" && !isNewPage
}

func (p *patcher) answer(q *request) (*answer, error) {
	mayFetch := p.mayFetch(q)
	if !mayFetch || !p.isNew(q.visit) && q.large == nil { // a large body can be read only once
		a, err := p.player.answer(q)
		if !mayFetch || !p.isHole(q, a, err) {
			return a, err
		}
	}
	if !p.isNew(q.visit) && q.isNavigation() && q.visit.played().time.IsZero() {
		q.visit.recorder.Store(p.recorder)
	} else if !p.isNew(q.visit) && q.role == warcstore.Subresource {
		q.role = warcstore.Patch
	}
	return p.recorder.answer(q)
}

func (p *patcher) served(q *request) *warcstore.Capture {
	if p.isNew(q.visit) {
		return p.recorder.served(q)
	}
	return p.player.served(q)
}

// isNewRealm reports whether a realm's page or script was captured in this era.
func (p *patcher) isNewRealm(of realm, q *request) bool {
	// A service worker's start is its recording's.
	return of.Start >= q.era.began.UnixMilli() || of.Start == p.writer.Recording().Time().UnixMilli()
}

func (p *patcher) configure(config *inject.Config, of realm, q *request) {
	if p.isNewRealm(of, q) && p.proxy.collection.FirstNote(of.Subject.JournalTopic()) == nil {
		p.recorder.configure(config, of, q)
	} else {
		p.player.configure(config, of, q)
	}
}

func (p *patcher) takeJournal(chunk inject.Chunk, of realm, q *request) error {
	if p.isNewRealm(of, q) {
		return p.recorder.takeJournal(chunk, of, q)
	}
	return p.player.takeJournal(chunk, of, q)
}

// belongs reports whether a capture is part of the recording that is being patched.
func (s *search) belongs(c *warcstore.Capture) bool {
	return s.played.time.IsZero() || c.Recording == s.played.recording || c.Role == warcstore.Patch || !c.Visit.IsZero() && c.Visit == s.played.visit
}
