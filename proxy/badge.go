package proxy

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/warcstore"
)

const (
	badgePatience = 25 * time.Second
	badgeInterval = 150 * time.Millisecond
)

// badgeState is the part of a visit that its badge shows.
type badgeState struct {
	// page is the capture that was replayed, if any.
	page *warcstore.Capture
	// isUnkept says that the page came from the web, and was not recorded.
	isUnkept, isPatched, mustReload bool
}

func (v *visit) changeBadge(change func(*badgeState)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change(&v.badge)
}

// noteForBadge learns from an answer where the page's content has come from.
func (q *request) noteForBadge(a *answer) {
	switch {
	case a.capture != nil && a.capture.Role == warcstore.Patch:
		q.visit.changeBadge(func(b *badgeState) { b.isPatched = true })
	case !q.isNavigation():
	case a.outcome == Exact || a.outcome == Inexact:
		q.visit.changeBadge(func(b *badgeState) { b.page = a.capture })
	case a.outcome == Unkept:
		q.visit.changeBadge(func(b *badgeState) { b.isUnkept = true })
	}
}

// badgeTag returns the markup for a top-level page's badge, or "". A page with annotations has one in any browser that is not driven.
func (p *Proxy) badgeTag(q *request, a *answer, nonce string) string {
	if !q.isNavigation() {
		return ""
	}
	if !q.reader.hasBadge.Load() && (q.reader.isDriven() || !q.isBrowser() || a.outcome != Exact || len(stored.Annotations(p.collection, a.capture)) == 0) {
		return ""
	}
	return inject.BadgeTag(p.badges.token(q.parts.Origin(), realm{Visit: q.visit.id}), nonce)
}

// ReloadOnScreen has the page that was last seen with a badge load itself again, as soon
// as it is in view. It reports false if there is none.
func (p *Proxy) ReloadOnScreen() bool {
	v := p.onScreen.Load()
	if v != nil {
		v.changeBadge(func(b *badgeState) { b.mustReload = true })
	}
	return v != nil
}

// OnScreen returns the URL of that page, redacted, or "".
func (p *Proxy) OnScreen() string {
	if v := p.onScreen.Load(); v != nil {
		page := v.page()
		return p.secrets.URL(page.Origin() + page.Path)
	}
	return ""
}

// answerBadge waits until a badge has something new to show. The request has its token, and then what it shows now.
func (p *Proxy) answerBadge(q *request) (*answer, error) {
	body, _ := io.ReadAll(io.LimitReader(q.Body, smallUploadSize)) // a part has no valid token
	token, shown, _ := strings.Cut(string(body), " ")
	of, ok := p.badges.open(q.parts.Origin(), token)
	if !ok {
		return nil, refusal(http.StatusNotFound, "no badge of this run has that token")
	}
	v := q.reader.visitLabelled(of.visitLabel())
	p.onScreen.Store(v)
	var comments []inject.Comment
	var generation uint64
	for deadline := time.Now().Add(badgePatience); ; {
		var state badgeState
		v.changeBadge(func(b *badgeState) { state, b.mustReload = *b, false })
		now := p.eraOf(q.reader.port, q.isAuthorized)
		if latest := p.collection.Generation(); state.page != nil && latest != generation {
			generation, comments = latest, commentsOn(p.collection, state.page)
		}
		data, err := json.Marshal(state.show(now.mode, now.recorder != nil && v.recorder.Load() == now.recorder, comments))
		if text := string(data); err != nil || inject.BadgeVersion(text) != shown || time.Now().After(deadline) || q.era.life.Err() != nil || !sleep(q.Context(), badgeInterval) {
			a := textAnswer(http.StatusOK, "text/plain; charset=utf-8", inject.BadgeVersion(text)+" "+text)
			a.header.Set("Cache-Control", "no-store")
			return a, err
		}
	}
}

func commentsOn(collection *warcstore.Collection, page *warcstore.Capture) (comments []inject.Comment) {
	for _, a := range stored.Annotations(collection, page) {
		comment := inject.Comment{Text: a.Body.Value, IsLabel: a.IsLabel()}
		if quote := a.Target.Selector; quote != nil {
			comment.Exact, comment.Prefix, comment.Suffix = quote.Exact, quote.Prefix, quote.Suffix
		}
		comments = append(comments, comment)
	}
	return comments
}

// show says what the page is, which may no longer be what the mode gives.
func (b badgeState) show(mode Mode, isBeingKept bool, comments []inject.Comment) inject.Badge {
	badge := inject.Badge{Mode: string(mode), Reload: b.mustReload, Comments: append([]inject.Comment{}, comments...)}
	parts := []string{map[Mode]string{RecordMode: "Recording", PauseMode: "Paused", PatchMode: "Patching", ReplayMode: "Replay"}[mode]}
	switch {
	case mode == RecordMode && (!isBeingKept || b.isUnkept), mode == PatchMode && b.isUnkept:
		if badge.IsStale = true; isBeingKept {
			parts = append(parts, "but not this site")
		} else {
			parts = append(parts, "reload to record this page")
		}
	case mode == ReplayMode && b.page == nil:
		badge.IsStale, parts = true, append(parts, "this page is not from the archive; reload it")
	case b.page != nil:
		parts = append(parts, b.page.Time.UTC().Format("2 Jan 2006, 15:04 UTC"))
	}
	if b.isPatched {
		parts = append(parts, "has patched content")
	}
	badge.Text = strings.Join(parts, " · ")
	return badge
}
