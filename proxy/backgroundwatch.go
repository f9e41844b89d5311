package proxy

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
)

func pickHeaders(header http.Header, names ...string) http.Header {
	picked := http.Header{}
	for _, name := range names {
		if values := header[name]; values != nil {
			picked[name] = values
		}
	}
	return picked
}

// noteFetch learns from a request that has been answered.
func (b *background) noteFetch(q *request) {
	if q.Method == http.MethodGet && q.header("Range") == "" && q.destination != "empty" {
		b.claim(q.url)
	}
	if q.header("Cookie") == "" || q.role == warcstore.Background {
		return
	}
	// Only what the browser saw fit to send to an origin in this very visit is sent there again.
	v := q.visit
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.recorded.cookies == nil {
		v.recorded.cookies = map[string][]string{}
	}
	if len(v.recorded.cookies) < maxURLsOfReader {
		v.recorded.cookies[q.parts.Origin()] = q.Header["Cookie"]
	}
}

// watch arranges for what a response leads to be fetched once it has passed.
func (b *background) watch(q *request, a *answer, body *copiedBody) {
	if !hasBody(q.Method, a.status) || a.status/100 != 2 {
		return
	}
	// A file that was cut short by the client, or asked for in part, is wanted whole.
	piece, _ := parseContentRange(a.header.Get("Content-Range"))
	partial := a.status == http.StatusPartialContent && !piece.isWhole()
	isFile := a.status == http.StatusPartialContent || a.length > 0 && isStatic(q.destination)
	if isFile && q.Method == http.MethodGet && q.role != warcstore.Background {
		body.onCommit = func(cut warcstore.Cut) {
			if partial || cut == warcstore.CutClient {
				fetch := b.newFetch(q.visit, q, q.header("Referer"), rewrite.Candidate{URL: q.url, Type: q.destination})
				fetch.whole, fetch.client = true, wholeFileHeader(q.Header)
				b.enqueue(fetch)
			}
		}
	}

	scan := rewrite.StyleCandidates
	switch kind := mediaType(a.header); {
	case q.isPage() && (kind == "text/html" || kind == "application/xhtml+xml"):
		scan = rewrite.PageCandidates
	case q.destination != "style" || kind != "text/css":
		return
	}
	a.decode()
	seen := new(bytes.Buffer)
	a.body = io.TeeReader(a.body, boundedWriter{seen, maxScannedSize})
	a.onClose(func() { b.want(q.visit, q, q.url, scan(seen.Bytes(), q.url)) })
}

// wholeFileHeader repeats the browser's own request, less its range.
func wholeFileHeader(original http.Header) http.Header {
	header := original.Clone()
	delete(header, "Range")
	delete(header, "If-Range")
	return header
}

// boundedWriter drops what does not fit.
type boundedWriter struct {
	buffer *bytes.Buffer
	limit  int
}

func (w boundedWriter) Write(p []byte) (int, error) {
	w.buffer.Write(p[:min(len(p), w.limit-w.buffer.Len())])
	return len(p), nil
}

func (b *background) newFetch(v *visit, q *request, referrer string, candidate rewrite.Candidate) backgroundFetch {
	return backgroundFetch{
		Candidate: candidate, visit: v, referrer: referrer, due: time.Now().Add(backgroundDelay),
		client: pickHeaders(q.Header, "User-Agent", "Accept-Language", "Accept-Encoding"),
	}
}

// maxIcons bounds those that are remembered for one visit.
const maxIcons = 32

func (v *visit) noteIcon(url string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.recorded.icons) < maxIcons {
		v.recorded.icons = append(v.recorded.icons, url)
	}
}

func (v *visit) hasIcon(url string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Contains(v.recorded.icons, url)
}

// want queues the candidates that a page or style sheet names.
func (b *background) want(v *visit, q *request, referrer string, candidates []rewrite.Candidate) {
	seen := map[string]bool{}
	for _, candidate := range candidates {
		if candidate.Type == "icon" {
			candidate.Type = "image"
			v.noteIcon(candidate.URL)
		}
		b.mu.Lock()
		known := b.fetched.Contains(xxhash.Sum64String(candidate.URL))
		b.mu.Unlock()
		if !known && !seen[candidate.URL] {
			seen[candidate.URL] = true
			b.enqueue(b.newFetch(v, q, referrer, candidate))
		}
	}
}
