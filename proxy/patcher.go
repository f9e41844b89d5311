package proxy

import (
	"errors"
	"net/http"

	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/warcstore"
)

// Patch starts a proxy that replays, and records from the web what the recording
// being replayed lacks. Of the two sets of [Options], it uses replay's.
func Patch(replay ReplayOptions, record RecordOptions) (*Proxy, error) {
	record.Options = replay.Options
	if err := record.checkExposure(); err != nil {
		return nil, err
	}
	return start(replay.Options, false, func(p *Proxy) (source, error) {
		r, err := newRecorder(p, record, p.Addr())
		player := newReplayer(p, replay)
		player.patching = true
		return &patcher{r, player}, err
	})
}

// patcher is the source that asks the collection, and then the web.
type patcher struct {
	*recorder
	player *replayer
}

func (p *patcher) answer(q *request) (*answer, error) {
	mayFetch := !q.isBrowserTraffic() && (!q.reader.port.settings().OnlyGET || q.Method == http.MethodGet && q.destination != "websocket")
	if !mayFetch || !q.visit.isNew() && q.large == nil { // a large body can be read only once
		a, err := p.player.answer(q)
		if f, ok := errors.AsType[*failure](err); !ok || f.outcome != Missed || !mayFetch {
			return a, err
		}
	}
	if !q.visit.isNew() && q.isNavigation() && q.visit.played().time.IsZero() {
		q.visit.markNew()
	} else if !q.visit.isNew() && q.role == warcstore.Subresource {
		q.role = warcstore.Patch
	}
	return p.recorder.answer(q)
}

func (p *patcher) served(q *request) *warcstore.Capture {
	if q.visit.isNew() {
		return p.recorder.served(q)
	}
	return p.player.served(q)
}

// isNewRealm reports whether a realm's page or script was captured in this run.
func (p *patcher) isNewRealm(of realm) bool {
	return of.Start >= p.writer.Recording().Time().UnixMilli()
}

func (p *patcher) configure(config *inject.Config, of realm, q *request) {
	if p.isNewRealm(of) && p.proxy.collection.FirstNote(of.Subject.JournalTopic()) == nil {
		p.recorder.configure(config, of, q)
	} else {
		p.player.configure(config, of, q)
	}
}

func (p *patcher) takeJournal(chunk inject.Chunk, of realm, q *request) error {
	if p.isNewRealm(of) {
		return p.recorder.takeJournal(chunk, of, q)
	}
	return p.player.takeJournal(chunk, of, q)
}

// belongs reports whether a capture is part of the recording that is being patched.
func (s *search) belongs(c *warcstore.Capture) bool {
	return s.played.time.IsZero() || c.Recording == s.played.recording || c.Role == warcstore.Patch || !c.Visit.IsZero() && c.Visit == s.played.visit
}

func (v *visit) markNew() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.recorded.isNew = true
}

// isNew reports whether a patching proxy is recording the whole visit.
func (v *visit) isNew() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.recorded.isNew
}
