package proxy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/warcstore"
)

// A Mode chooses the pipeline's source, and the shim's role.
type Mode string

// The modes.
const (
	RecordMode Mode = "record" // the web, copied to the collection
	PauseMode  Mode = "pause"  // the web; nothing is kept
	PatchMode  Mode = "patch"  // the collection, else the web, copied
	ReplayMode Mode = "replay" // the collection
)

// Modes lists them all.
var Modes = []Mode{RecordMode, PauseMode, PatchMode, ReplayMode}

// ErrNoWeb means that a proxy was started without any means of dialling.
var ErrNoWeb = errors.New("this proxy can only replay")

// An era lasts from one change of mode to the next. To a browser each is a run
// of its own: the shims of an earlier one write no more, and its streams are ended.
type era struct {
	mode   Mode
	source source
	// recorder is nil unless the era keeps something.
	recorder *recorder
	realms   *realmTokens
	began    time.Time
	life     context.Context //nolint:containedctx // it spans the era, not a call
	end      context.CancelFunc
}

// newEra is called with p.switching held.
func (p *Proxy) newEra(mode Mode) (*era, error) {
	e := &era{mode: mode, source: p.player, realms: newRealmTokens(), began: time.Now()}
	if mode != ReplayMode {
		r, err := p.needRecorder()
		if err != nil {
			return nil, err
		}
		switch mode {
		case RecordMode:
			e.source, e.recorder = r, r
		case PatchMode:
			e.source, e.recorder = newPatcher(r, p.player.options), r
		case PauseMode:
			e.source = pauser{r}
		default:
			return nil, fmt.Errorf("%q is no mode", mode)
		}
	}
	e.life, e.end = context.WithCancel(p.life)
	return e, nil
}

func (p *Proxy) needRecorder() (*recorder, error) {
	if r := p.recorder.Load(); r != nil {
		return r, nil
	} else if p.web == nil {
		return nil, ErrNoWeb
	}
	r, err := newRecorder(p, *p.web, p.Addr())
	if err == nil {
		p.recorder.Store(r)
	}
	return r, err
}

// Mode returns the present mode.
func (p *Proxy) Mode() Mode { return p.era.Load().mode }

// ReachesWeb reports whether the proxy has any mode but replay.
func (p *Proxy) ReachesWeb() bool { return p.web != nil }

// SetMode changes the mode for every request from now on. A page that is open
// has its streams ended, and is recorded again only once it is reloaded or if it began while recording.
func (p *Proxy) SetMode(mode Mode) error {
	p.switching.Lock()
	defer p.switching.Unlock()
	if mode == p.Mode() {
		return nil
	}
	return p.beginEra(mode)
}

func (p *Proxy) beginEra(mode Mode) error {
	next, err := p.newEra(mode)
	if err != nil {
		return err
	}
	if err := p.collection.Refresh(); err != nil { // so that a replay finds what has just been recorded
		p.options.OnProblem(err)
	}
	if last := p.era.Swap(next); last != nil {
		last.end()
	}
	return nil
}

// eraOf returns the era that answers a client.
func (p *Proxy) eraOf(port *Port, isAuthorized bool) *era {
	switch {
	case port != nil && port.era != nil:
		return port.era
	case !isAuthorized:
		return p.publicEra
	}
	return p.era.Load()
}

// Exclusively runs work while the proxy leaves the collection alone, as [warcstore.Collection.Remove]
// needs. It ends the recording in progress, and breaks off any exchange that is slow to finish.
// ctx is that of the console's request that asks. Ports with a mode of their own must be closed.
func (p *Proxy) Exclusively(ctx context.Context, work func() error) error {
	if !p.exclusive.TryLock() {
		return errors.New("the collection is already being changed")
	}
	defer p.exclusive.Unlock()
	p.exchanges.hold()
	defer p.exchanges.release()
	p.era.Load().end()
	own := 0
	if connOf(ctx) != nil {
		own = 1
	}
	if !p.exchanges.waitFor(own, stopGrace) {
		p.closeConnections(countedConnOf(ctx))
		p.exchanges.waitFor(own, time.Hour)
	}
	p.switching.Lock()
	defer p.switching.Unlock()
	var closeErr error
	if r := p.recorder.Swap(nil); r != nil {
		r.background.finish()
		closeErr = r.close()
	}
	workErr := closeErr
	if closeErr == nil {
		workErr = work()
	}
	err := p.beginEra(p.Mode())
	if err != nil {
		err = errors.Join(err, p.beginEra(ReplayMode))
	}
	return errors.Join(workErr, err)
}

// pauser is the source that asks the web, and keeps nothing.
type pauser struct{ web *recorder }

func (p pauser) answer(q *request) (*answer, error) { return p.web.passUncached(q) }
func (p pauser) passThrough(host string) dialFunc   { return p.web.passThrough(host) }

func (pauser) served(*request) *warcstore.Capture        { return nil }
func (pauser) configure(*inject.Config, realm, *request) {}
func (pauser) takeJournal(inject.Chunk, realm, *request) error {
	return refusal(http.StatusForbidden, "recording is paused")
}
