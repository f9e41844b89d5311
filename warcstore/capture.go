package warcstore

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/warcstore/cdx"
)

// Kind says which records stand behind a [Capture].
type Kind uint8

// The kinds of capture.
const (
	Response Kind = iota // a response record and its request
	Revisit              // like Response, with the payload in another record
	Drop                 // a request that the filter list kept from the web
	Served               // a page or worker that a service worker served, so that it never reached the proxy
	Note                 // no exchange, but data filed under a topic, such as a journal
)

// HasResponse reports whether a capture of this kind holds an HTTP response.
func (k Kind) HasResponse() bool { return k == Response || k == Revisit }

// Cut says who ended a payload before it was whole.
type Cut string

// Who may cut a payload short.
const (
	Whole       Cut = ""
	CutOrigin   Cut = "origin"
	CutClient   Cut = "client"
	CutRecorder Cut = "recorder"
)

// Role says what part a request played in its visit.
type Role string

// The roles of a request.
const (
	Subresource    Role = ""
	Navigation     Role = "navigation"      // a top-level load that a person began, or its redirect
	SelfNavigation Role = "self-navigation" // a top-level load that the page before began by itself
	Background     Role = "background"      // fetched for other devices; the page did not ask
	Browser        Role = "browser"         // fetched by the browser for itself, as a page's icon is
	Patch          Role = "patch"           // added to a visit by a later recording
)

// IsNavigation reports whether the request loaded a top-level page.
func (r Role) IsNavigation() bool { return r == Navigation || r == SelfNavigation }

// Key is a hash under which a capture can be looked up.
type Key [16]byte

// Capture is what the index knows of one stored exchange.
type Capture struct {
	Kind      Kind
	Method    string
	URL       string
	Time      time.Time     // when the request began, to the microsecond
	Elapsed   time.Duration // from then until the response ended
	Recording ID
	Visit     ID
	Previous  ID // for a navigation, the visit that led to it
	Role      Role
	Type      string // what the browser wanted: "document", "script", "image" and so on
	Cut       Cut
	Rule      string // for a Drop, the filter rule
	Topic     string // for a Note, what it is filed under

	// The store fills in the rest.
	Status  int    // 0 for a revisit that has its original's head
	MIME    string // without parameters; for a Note the writer sets it
	Range   string // the Content-Range of a partial response
	Size    int64  // of the payload in this capture's own record
	Digest  Digest // of the payload
	Keys    []Key
	Variant string // see [Keyer.Keys]
	// SortKey is the capture's key in a CDX index.
	SortKey string

	// id is a hash of its record's ID, so that copies of a record count as one capture.
	id uint64
	// likelyPage says that another tool's capture looks like a top-level page.
	likelyPage bool
	location
}

// location says where a capture's records are.
type location struct {
	file          fileID
	offset        int64
	length        int64 // of the first record's gzip member
	requestOffset int64
	requestLength int64 // 0 if there is no request record
}

func (l location) request() location {
	return location{file: l.file, offset: l.requestOffset, length: l.requestLength}
}

// Compare orders captures as they were recorded. It is 0 only for the same capture.
func (c *Capture) Compare(other *Capture) int {
	return cmp.Or(c.Time.Compare(other.Time), cmp.Compare(c.id, other.id))
}

// Identity is the same for one capture however it was looked up, and differs between captures.
type Identity struct {
	time int64
	id   uint64
}

// Identity returns what tells the capture from all others.
func (c *Capture) Identity() Identity { return Identity{c.Time.UnixMicro(), c.id} }

// Exchange is a capture with its HTTP messages, less the response's payload.
type Exchange struct {
	Capture
	Request     Head
	RequestBody []byte // nil for a body over MaxRequestBody
	// OmittedBody is the digest of a request body that was too large to keep.
	OmittedBody Digest
	Response    Head

	Address    string // the origin's IP address
	Protocol   string // "h2" or "http/1.1"
	Redacted   bool   // secrets were replaced
	Unverified bool   // the origin's certificate was not checked
}

// MaxRequestBody is the largest request body that is stored. A larger one is
// known by its digest.
const MaxRequestBody = 2 << 20

// A Keyer decides how captures are found. The store only orders and compares
// what it returns.
type Keyer interface {
	// Version changes whenever the other methods' results do. Indexes of
	// another version are rebuilt.
	Version() string
	// Place returns text without NUL by which similar URLs sort near each other.
	Place(url string) string
	// Keys returns the keys of an exchange, and a variant: whatever else the
	// caller needs in order to choose between captures that share a key.
	Keys(*Exchange) (keys []Key, variant string)
}

// derive fills in the fields that follow from the HTTP messages.
func (x *Exchange) derive(keyer Keyer) {
	if x.Kind == Note {
		return
	}
	if x.Kind.HasResponse() {
		x.Status = x.Response.Status()
		mime, _, _ := strings.Cut(x.Response.Get("Content-Type"), ";")
		x.MIME = strings.ToLower(strings.TrimSpace(mime))
		if x.Status == http.StatusPartialContent {
			x.Range = x.Response.Get("Content-Range")
		}
	}
	if x.Kind == Revisit && x.Status == http.StatusNotModified {
		x.Status = 0 // its original answers, as for a revisit with no head
	}
	x.Keys, x.Variant = keyer.Keys(x)
	if x.Kind.HasResponse() {
		x.SortKey = cdx.Key(x.Method, x.URL, x.bodyQuery())
		x.likelyPage = x.Recording.IsZero() && x.looksLikePage()
	}
}

func (x *Exchange) bodyQuery() string {
	if len(x.RequestBody) == 0 {
		return ""
	}
	return cdx.BodyQuery(x.Method, x.Request.Get("Content-Type"), x.RequestBody)
}

func (x *Exchange) looksLikePage() bool {
	if x.Method != http.MethodGet || x.Status != http.StatusOK || x.Kind == Response && x.Size == 0 || x.Request.Get("X-Requested-With") == "XMLHttpRequest" {
		return false
	}
	destination := cmp.Or(x.Request.Get("Sec-Fetch-Dest"), strings.ToLower(x.Type), "document")
	return destination == "document" && (x.MIME == "text/html" || x.MIME == "application/xhtml+xml")
}
