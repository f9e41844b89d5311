package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"time"

	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
)

type backgroundFetch struct {
	rewrite.Candidate
	visit    *visit
	referrer string
	client   http.Header // the browser's description of itself
	due      time.Time
	// whole says that the browser has asked for this URL, but got only a part.
	whole bool
}

var acceptHeaders = map[string]string{"image": "image/webp,image/png,image/svg+xml,image/*,*/*;q=0.8", "style": "text/css,*/*;q=0.1", "font": "*/*"}

func (f backgroundFetch) request(ctx context.Context) (*request, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, f.URL, nil)
	if err != nil {
		return nil, errors.New("its URL is not valid")
	}
	q := &request{Request: r, began: time.Now(), destination: f.Type, reader: &reader{}, visit: f.visit, role: warcstore.Background}
	q.setURL(f.URL)
	if r.Header = maps.Clone(f.client); f.whole {
		return q, nil
	}
	// Hotlink guards want a referrer, but its origin is enough.
	r.Header.Set("Referer", rewrite.SplitURL(f.referrer).Origin()+"/")
	r.Header.Set("Accept", acceptHeaders[f.Type])
	if f.Type == "font" {
		r.Header.Set("Origin", f.visit.page().Origin())
	}
	f.visit.mu.Lock()
	defer f.visit.mu.Unlock()
	if cookies := f.visit.recorded.cookies[q.parts.Origin()]; cookies != nil {
		r.Header["Cookie"] = cookies
	}
	return q, nil
}

// spend takes up to size bytes from the visit's budget, and returns what is left.
func (f backgroundFetch) spend(size int64) int64 {
	f.visit.mu.Lock()
	defer f.visit.mu.Unlock()
	spent, budget := &f.visit.recorded.spentOnCandidates, int64(candidateBudget)
	if f.whole {
		spent, budget = &f.visit.recorded.spentOnMedia, mediaBudget
	}
	*spent += size
	return budget - *spent
}

var errOverBudget = errors.New("the visit's budget for background fetches is too small")

// provokedError returns an error for a status that the page itself may never have
// met. Stored, it would be replayed as if it had.
func provokedError(status int) error {
	if status >= http.StatusBadRequest && status != http.StatusNotFound && status != http.StatusGone {
		return fmt.Errorf("the origin answered %d", status)
	}
	return nil
}

func (b *background) fetch(f backgroundFetch, redirects int) error {
	ctx, cancel := context.WithCancel(b.ctx)
	defer cancel()
	q, err := f.request(ctx)
	if err != nil {
		return err
	}
	q.era = &era{life: b.ctx}
	left := f.spend(0)
	if _, dropped := b.recorder.dropRule(q); dropped || inAny(q.parts.Host(), b.recorder.options.Ignore) {
		return nil
	} else if left <= 0 {
		return errOverBudget
	}
	prepareForRecording(q)
	response, err := b.recorder.web.Do(q.outgoing())
	if err != nil {
		return failureOf(err)
	}
	if err = provokedError(response.StatusCode); response.ContentLength > left {
		err = errOverBudget
	}
	if err != nil {
		_ = response.Body.Close()
		return err
	}
	a, err := b.recorder.copy(q, response)
	if err != nil {
		return err
	}
	size, err := io.Copy(io.Discard, io.LimitReader(a.body, left+1))
	a.close()
	if f.spend(size) < 0 {
		return errOverBudget
	} else if err != nil {
		return err
	}
	b.recorder.proxy.report(q, a, size)
	if next, ok := rewrite.Resolve(f.URL, a.header.Get("Location")); ok && a.isRedirect() && redirects < 5 && b.claim(next) {
		f.URL, f.client = next, pickHeaders(f.client, "User-Agent", "Accept-Language", "Accept-Encoding")
		return b.fetch(f, redirects+1)
	}
	return nil
}
