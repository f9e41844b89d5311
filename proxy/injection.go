package proxy

import (
	"bufio"
	"crypto/rand"
	"net/http"
	"strings"

	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/rewrite"
)

// inject adds the shim to a page or worker on its way out, and any badge.
func (p *Proxy) inject(q *request, a *answer) error {
	switch {
	case !q.isPage() && !q.isWorker() || a.isRedirect() || a.status == http.StatusPartialContent:
		return nil
	case a.capture == nil && a.outcome == Unkept && q.isNavigation() && q.reader.hasBadge.Load():
		return p.splice(q, a, nil)
	case a.capture == nil:
		return nil
	}
	r := realmOf(q, a.capture)
	if q.forwarded {
		// The service worker may keep this response, so it has it spliced only as it serves it.
		q.reader.holdUnspliced(q.url, r)
		return nil
	}
	return p.splice(q, a, &r)
}

// splice adds only a badge if there is no realm.
func (p *Proxy) splice(q *request, a *answer, r *realm) error {
	isWorker := q.isWorker() && a.status == http.StatusOK
	if !isWorker && (!q.isPage() || !a.isMarkup()) {
		return nil
	}
	var config *inject.Config
	var nonce string
	if r != nil {
		config = p.shimConfig(q, *r)
		nonce = config.Nonce
	} else {
		nonce = rand.Text()
	}
	grant := inject.Grant(q.parts.Origin(), nonce)
	if a.decode(); isWorker {
		script, err := inject.IntoWorker(a.body, config, q.isModule)
		if err != nil {
			return err
		}
		a.setBody(script)
	} else {
		contentType, badge := a.header.Get("Content-Type"), p.badgeTag(q, a, nonce)
		tag := func(line int) string { return config.Tag(badge, line) }
		page, newType := rewrite.PageSplice{Tag: tag, Grant: grant}.Apply(a.body, contentType)
		if a.setBody(page); newType != contentType {
			a.header.Set("Content-Type", newType)
		}
		delete(a.header, "Integrity-Policy") // it would block the shim
	}
	for _, name := range []string{"Content-Security-Policy", "Content-Security-Policy-Report-Only"} {
		for i, policy := range a.header[name] {
			a.header[name][i] = grant.Widen(policy)
		}
	}
	return nil
}

func mediaType(header http.Header) string {
	name, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(name))
}

// isMarkup reports whether a browser will show the answer as a document that can run scripts.
func (a *answer) isMarkup() bool {
	if strings.HasPrefix(strings.ToLower(a.header.Get("Content-Disposition")), "attachment") {
		return false
	}
	switch mediaType(a.header) {
	case "text/html", "application/xhtml+xml", "image/svg+xml":
		return true
	case "":
		a.decode()
		body := bufio.NewReader(a.body)
		a.body = body
		start, _ := body.Peek(512) // the body gives any error again
		return strings.HasPrefix(http.DetectContentType(start), "text/html")
	}
	return false
}

func (p *Proxy) shimConfig(q *request, r realm) *inject.Config {
	origin := q.parts.Origin()
	config := &inject.Config{
		Endpoint:       origin + q.era.realms.path(origin, r),
		Run:            q.era.realms.run,
		Visit:          r.visitLabel(),
		AcceptLanguage: q.header("Accept-Language"),
		Nonce:          q.era.realms.nonce(r),
	}
	q.era.source.configure(config, r, q)
	return config
}
