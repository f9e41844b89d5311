package proxy

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/rewrite/filter"
	"github.com/reprise-archive/reprise/warcstore"
)

const exemptionTopic = "exemption"

// Exemptions returns the patterns that a collection has been told never to drop.
func Exemptions(collection *warcstore.Collection) (patterns []string) {
	for note := range collection.Notes(exemptionTopic) {
		// One that is damaged is reported by check, and can be given again.
		if pattern, err := collection.ReadAll(note); err == nil {
			patterns = append(patterns, string(pattern))
		}
	}
	return patterns
}

// loadExemptions applies the collection's exemptions to the filter list, and stores the new ones.
func (r *recorder) loadExemptions() error {
	patterns := Exemptions(r.proxy.collection)
	remembered := len(patterns)
	for _, pattern := range r.options.AllowScripts {
		if !slices.Contains(patterns, pattern) {
			patterns = append(patterns, pattern)
		}
	}
	for _, pattern := range patterns {
		if err := r.filter.Exempt(pattern); err != nil {
			return fmt.Errorf("cannot exempt %q: %w", pattern, err)
		}
	}
	for _, pattern := range patterns[remembered:] {
		if err := r.storeExemption(pattern); err != nil {
			return err
		}
	}
	return nil
}

func (r *recorder) storeExemption(pattern string) error {
	note := warcstore.Capture{Kind: warcstore.Note, URL: "urn:reprise:exemption", Topic: exemptionTopic, MIME: "text/plain", Time: time.Now()}
	return r.writer.Append(warcstore.Exchange{Capture: note}, []byte(pattern))
}

// ExemptionFor returns the pattern that exempts one script, whatever its query.
func ExemptionFor(url string) string {
	parts := rewrite.SplitURL(url)
	return "||" + parts.Authority + strings.NewReplacer("$", "*", "|", "*").Replace(parts.Path)
}

// Exempt keeps the filter list from dropping a script, now and in later recordings.
func (p *Proxy) Exempt(url string) error {
	p.switching.Lock()
	defer p.switching.Unlock()
	r, err := p.needRecorder()
	if err != nil {
		return err
	}
	r.filtering.Lock()
	defer r.filtering.Unlock()
	if err := r.filter.Exempt(ExemptionFor(url)); err != nil {
		return err
	}
	return cmp.Or(r.storeExemption(ExemptionFor(url)), p.collection.Refresh())
}

func (r *recorder) isExempt(q *request) bool {
	r.filtering.RLock()
	defer r.filtering.RUnlock()
	return r.filter.IsExempt(q.forFilter())
}

// dropRule returns the rule that keeps a request from the web, if any does.
func (r *recorder) dropRule(q *request) (string, bool) {
	if q.isNavigation() {
		return "", false
	}
	r.filtering.RLock()
	defer r.filtering.RUnlock()
	return r.filter.Match(q.forFilter())
}

func (q *request) forFilter() filter.Request {
	kind := filter.TypeOf(q.destination)
	if kind == filter.XMLHTTPRequest && q.Method == http.MethodPost && q.header("Sec-Fetch-Mode") == "no-cors" {
		kind |= filter.Ping
	}
	return filter.Request{URL: q.url, Type: kind, PageHost: q.pageHost()}
}

// standIn answers a dropped request, alike in both modes.
func standIn(q *request, drop *warcstore.Capture) *answer {
	a := textAnswer(http.StatusNoContent, "text/plain", "")
	if filter.TypeOf(drop.Type) == filter.Script {
		a = textAnswer(http.StatusOK, scriptType, inject.StandIn())
	}
	a.header.Set("Cross-Origin-Resource-Policy", "cross-origin")
	a.header.Set(matchHeader, string(Filtered))
	allowOrigin(q, a)
	a.capture, a.outcome, a.detail = drop, Filtered, drop.Rule
	return a
}

// allowOrigin lets any page read an answer that holds nothing of an origin's.
func allowOrigin(q *request, a *answer) {
	a.header.Set("Access-Control-Allow-Origin", cmp.Or(q.header("Origin"), "*"))
	a.header.Set("Access-Control-Allow-Credentials", "true")
}
