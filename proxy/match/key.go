// Package match says which requests count as the same: the exact key, the few
// differences that an inexact match allows, and how a miss differs from the
// captures near it.
package match

import (
	"bytes"
	"crypto/sha256"
	"mime"
	"net/http"
	"strings"

	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/rewrite/redact"
	"github.com/reprise-archive/reprise/warcstore"
)

var canonical = redact.Rule(redact.Canonical)

// Request is what a key is made from. It may be redacted or not.
type Request struct {
	Method, URL string
	ContentType string
	Body        []byte
	// OmittedBody stands for a body that is too large to hold.
	OmittedBody warcstore.Digest
}

// URLKey is the same for the spellings of a URL that the exact key takes as one, redacted or not.
func URLKey(url string) string { return canonical.URL(rewrite.AsSent(url)) }

// RequestOf returns the request of a stored exchange.
func RequestOf(x *warcstore.Exchange) Request {
	return Request{x.Method, x.URL, x.Request.Get("Content-Type"), x.RequestBody, x.OmittedBody}
}

// Keys are the keys of one request.
type Keys struct {
	// Exact covers the method, the URL and the body.
	Exact warcstore.Key
	// Inexact leaves out what cannot select content. It is zero if there is no such thing.
	Inexact warcstore.Key
}

func hashKey(parts ...string) warcstore.Key {
	text := make([]byte, 0, 256)
	for _, part := range parts {
		text = append(append(text, part...), 0)
	}
	sum := sha256.Sum256(text)
	return warcstore.Key(sum[:len(warcstore.Key{})])
}

// Keys returns the request's keys.
func (r Request) Keys() Keys {
	r.URL = rewrite.AsSent(r.URL)
	body := canonical.RequestBody(r.ContentType, r.Body)
	bodyDigest := r.bodyDigest(body)
	keys := Keys{Exact: hashKey("exact", r.Method, canonical.URL(r.URL), bodyDigest)}
	steady, _ := splitVolatile(r.URL)
	if boundary := r.boundary(); boundary != "" {
		bodyDigest = r.bodyDigest(bytes.ReplaceAll(body, []byte("--"+boundary), []byte("--\x00boundary")))
	} else if steady == r.URL {
		return keys
	}
	keys.Inexact = hashKey("inexact", r.Method, canonical.URL(steady), bodyDigest)
	return keys
}

// BodyDigest returns what stands for the body in the exact key. It is "" if there is no body.
func (r Request) BodyDigest() string {
	return r.bodyDigest(canonical.RequestBody(r.ContentType, r.Body))
}

func (r Request) bodyDigest(body []byte) string {
	if len(body) == 0 {
		return string(r.OmittedBody)
	}
	sum := sha256.Sum256(body)
	return string(warcstore.SHA256(sum[:]))
}

func (r Request) boundary() string {
	if len(r.Body) == 0 {
		return ""
	}
	_, parameters, _ := mime.ParseMediaType(r.ContentType)
	return parameters["boundary"]
}

// Partial returns the key that 206 responses have in place of key, so that a
// video's many pieces never crowd out the whole.
func Partial(key warcstore.Key) warcstore.Key { return hashKey("partial", string(key[:])) }

// Dropped returns the key that a drop has whatever its query, since trackers vary theirs.
func Dropped(url string) warcstore.Key {
	parts := rewrite.SplitURL(rewrite.AsSent(url))
	return hashKey("dropped", parts.Authority, canonical.URL(parts.Path))
}

// Keyer is the [warcstore.Keyer] of every collection that reprise opens.
type Keyer struct{}

// Version must change with any key, and so with the redaction rules too.
func (Keyer) Version() string { return "match-1" }

// Place returns a URL's host and path, less what people often spell differently.
func (Keyer) Place(url string) string {
	parts := rewrite.SplitURL(rewrite.AsSent(url))
	return strings.ToLower(strings.TrimPrefix(parts.Authority, "www.") + strings.TrimSuffix(canonical.URL(parts.Path), "/"))
}

// Keys implements [warcstore.Keyer].
func (Keyer) Keys(x *warcstore.Exchange) ([]warcstore.Key, string) {
	keys := RequestOf(x).Keys()
	all := []warcstore.Key{keys.Exact}
	if keys.Inexact != (warcstore.Key{}) {
		all = append(all, keys.Inexact)
	}
	if x.Status == http.StatusPartialContent {
		for i, key := range all {
			all[i] = Partial(key)
		}
	}
	if x.Kind == warcstore.Drop {
		all = append(all, Dropped(x.URL))
	}
	return all, variantOf(x)
}
