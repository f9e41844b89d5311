package proxy

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"strings"

	"github.com/reprise-archive/reprise/proxy/stored"

	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/warcstore"
)

// realm is what the proxy must know of a document or worker when its shim calls.
// It travels in the realm's token, so the proxy keeps no table of realms.
type realm struct {
	Subject warcstore.Subject
	Visit   warcstore.ID
	// Start is when the capture was made, in Unix milliseconds.
	Start int64
}

func realmOf(q *request, c *warcstore.Capture) realm {
	if q.destination == "serviceworker" {
		// It outlasts visits, and its script must not change between the browser's checks for an update.
		return realm{Subject: stored.ServiceWorkerSubject(c), Start: serviceWorkerStart(c)}
	}
	return realm{Subject: c.Subject(), Visit: q.visit.id, Start: c.Time.UnixMilli()}
}

func serviceWorkerStart(c *warcstore.Capture) int64 {
	if c.Recording.IsZero() {
		return c.Time.UnixMilli()
	}
	return c.Recording.Time().UnixMilli()
}

// child returns a realm that this one creates without a request.
func (r realm) child(name string) realm {
	r.Subject = warcstore.NewSubject(r.Subject[:], []byte(name))
	return r
}

func (r realm) visitLabel() string {
	if r.Visit.IsZero() {
		return ""
	}
	return r.Visit.Short()
}

// realmTokens signs realms. A token is good only in this run and on its own
// origin, so a page can reach no journal but its own.
type realmTokens struct {
	key []byte
	run string
}

const signatureSize = 14

func newRealmTokens() *realmTokens {
	return &realmTokens{key: []byte(rand.Text()), run: strings.ToLower(rand.Text()[:10])}
}

func (t *realmTokens) sign(origin string, data []byte) []byte {
	mac := hmac.New(sha256.New, t.key)
	mac.Write(data)
	mac.Write([]byte(origin))
	return mac.Sum(nil)[:signatureSize]
}

// path returns the realm's endpoint on an origin.
func (t *realmTokens) path(origin string, r realm) string {
	return inject.Folder + t.token(origin, r) + "/"
}

func (t *realmTokens) token(origin string, r realm) string {
	data, _ := binary.Append(nil, binary.BigEndian, r) // a realm has a fixed size
	return base64.RawURLEncoding.EncodeToString(append(data, t.sign(origin, data)...))
}

// nonce is secret to the realm and to those that it creates.
func (t *realmTokens) nonce(r realm) string {
	return hex.EncodeToString(t.sign("nonce", r.Subject[:]))
}

func (t *realmTokens) open(origin, token string) (r realm, ok bool) {
	data, _ := base64.RawURLEncoding.DecodeString(token)
	size, err := binary.Decode(data, binary.BigEndian, &r)
	return r, err == nil && hmac.Equal(data[size:], t.sign(origin, data[:size]))
}
