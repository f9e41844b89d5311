package proxy

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/proxy/match"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
)

// request is a client's request, with what the pipeline has worked out about it.
type request struct {
	*http.Request
	url   string // exactly as the client spelt it, less a default port
	parts rewrite.URLParts
	began time.Time
	// destination is as in Sec-Fetch-Dest, or "" if nothing tells.
	destination string
	// visitLabel names the visit, if the shim labelled the request.
	visitLabel string
	// forwarded says that a service worker is passing the request on, and will have the answer spliced itself.
	forwarded bool
	isModule  bool // of a worker

	body  []byte
	large *largeBody // in place of body

	user         string // the proxy user name
	isAuthorized bool
	era          *era
	reader       *reader
	visit        *visit
	// guessed says that nothing but being the reader's latest ties the request to its visit.
	guessed bool
	// from is the visit that a navigation leaves, if the referrer tells.
	from *visit
	role warcstore.Role
	// takeBack, if set, has the repeat that was chosen given again to the next request.
	takeBack func()
}

var latestMicrosecond atomic.Int64

// uniqueNow never gives one microsecond twice, as a capture's time is part of its subject.
func uniqueNow() time.Time {
	for now := time.Now(); ; {
		latest := latestMicrosecond.Load()
		// A clock that has been set back is followed.
		if behind := time.Duration(latest-now.UnixMicro()) * time.Microsecond; behind >= 0 && behind < time.Second {
			now = now.Add(behind + time.Microsecond)
		}
		if latestMicrosecond.CompareAndSwap(latest, now.UnixMicro()) {
			return now
		}
	}
}

func (p *Proxy) readRequest(r *http.Request) *request {
	q := &request{Request: r, began: uniqueNow()}
	target := r.RequestURI
	if !strings.HasPrefix(target, "/") {
		_, rest, _ := strings.Cut(target, "://")
		target = "/" + strings.TrimPrefix(rest[strings.IndexAny(rest+"/", "/?"):], "/")
	}
	defaultPort := ":80"
	if r.URL.Scheme == "https" {
		defaultPort = ":443"
	}
	q.setURL(r.URL.Scheme + "://" + strings.TrimSuffix(strings.ToLower(r.URL.Host), defaultPort) + target)

	if t := tunnelOf(r.Context()); t != nil {
		q.user, q.isAuthorized = t.user, t.isAuthorized
	} else {
		q.user, _ = proxyCredentials(r)
		q.isAuthorized = p.isAuthorized(r)
	}
	q.reader = p.readerOf(r, q.user)
	if q.era = p.eraOf(q.reader.port, q.isAuthorized); !q.reader.isProxied.Load() {
		q.reader.isProxied.Store(true)
	}
	for _, name := range []string{"Proxy-Authorization", "Proxy-Authenticate", "Proxy-Connection"} {
		delete(q.Header, name)
	}
	if q.classify(); q.destination != "websocket" {
		delete(q.Header, "Connection")
	}
	return q
}

func (p *Proxy) readerOf(r *http.Request, user string) *reader {
	if port := portOf(r.Context()); port != nil {
		return port.reader
	}
	return p.readers.get(readerID{rewrite.URLParts{Authority: r.RemoteAddr}.Host(), r.UserAgent(), user})
}

func (q *request) setURL(url string) { q.url, q.parts = url, rewrite.SplitURL(url) }

// header returns the first value of a header, whose name must be in canonical form.
func (q *request) header(name string) string {
	if values := q.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// classify finds the request's destination, and takes the shim's label off it.
func (q *request) classify() {
	q.destination = q.header("Sec-Fetch-Dest")
	language, label, labelled := inject.CutLabel(q.header("Accept-Language"))
	worker, announced := q.reader.announcedWorker(q.url)
	switch {
	case labelled:
		if q.Header["Accept-Language"] = []string{language}; language == "" {
			delete(q.Header, "Accept-Language")
		}
		q.destination, q.visitLabel, q.forwarded = label.Destination, label.Visit, label.Destination != "empty"
	case strings.EqualFold(q.header("Upgrade"), "websocket"):
		q.destination = "websocket"
	case q.header("Service-Worker") == "script":
		q.destination = "serviceworker"
	case q.header("Sec-Fetch-Mode") == "navigate":
		// A service worker without the shim forwards a page as "empty".
		if q.forwarded = q.header("Service-Worker-Navigation-Preload") != ""; q.destination == "empty" || q.destination == "" {
			q.destination = "document"
		}
	case q.isWorker() && q.header("Sec-Fetch-Mode") == "cors":
		q.destination = "script" // an import of a module worker
	case q.destination == "" && announced:
		q.destination = "worker"
	case q.destination == "":
		q.destination = q.guessDestination()
	}
	if announced && q.isWorker() {
		q.isModule, q.visitLabel = worker.isModule, worker.visitLabel
	}
	if q.destination == "manifest" || q.destination == "image" && q.parts.Path == "/favicon.ico" {
		q.role = warcstore.Browser
	}
}

var destinationsByExtension = map[string]string{
	".js": "script", ".mjs": "script", ".css": "style", ".json": "empty",
	".woff": "font", ".woff2": "font", ".ttf": "font", ".otf": "font",
	".mp4": "video", ".webm": "video", ".mp3": "audio", ".ogg": "audio",
	".png": "image", ".gif": "image", ".jpg": "image",
}

// guessDestination serves where Sec-Fetch-Dest is not sent, as to plain HTTP origins.
func (q *request) guessDestination() string {
	accept := q.header("Accept")
	switch {
	case q.header("X-Requested-With") == "XMLHttpRequest", accept == "text/event-stream":
		return "empty"
	case strings.HasPrefix(accept, "text/html"):
		return "document"
	case strings.HasPrefix(accept, "text/css"):
		return "style"
	case strings.HasPrefix(accept, "image/"):
		return "image"
	case q.Method != http.MethodGet:
		return ""
	}
	if destination, known := destinationsByExtension[strings.ToLower(path.Ext(q.parts.Path))]; known {
		return destination
	}
	// A page's fetches are labelled, which leaves scripts as the requests that take anything.
	if accept == "*/*" && q.isBrowser() && q.header("Referer") != "" && q.header("Range") == "" {
		return "script"
	}
	return ""
}

func (q *request) isBrowser() bool { return strings.HasPrefix(q.header("User-Agent"), "Mozilla/") }

func (q *request) isNavigation() bool { return q.destination == "document" }

func (q *request) isPage() bool {
	switch q.destination {
	case "document", "iframe", "frame", "embed", "object":
		return true
	}
	return false
}

func (q *request) isWorker() bool {
	return q.destination == "worker" || q.destination == "sharedworker" || q.destination == "serviceworker"
}

// isStatic reports whether a destination is one for which markup, and not script, asks.
func isStatic(destination string) bool {
	return slices.Contains([]string{"script", "style", "image", "font", "video", "audio"}, destination)
}

// navigationRole tells a load that the page began from one that a person did.
// Without Sec-Fetch headers it is taken for a person's.
func (q *request) navigationRole() warcstore.Role {
	if site := q.header("Sec-Fetch-Site"); site != "" && site != "none" && q.header("Sec-Fetch-User") == "" {
		return warcstore.SelfNavigation
	}
	return warcstore.Navigation
}

// pageHost returns the host of the page that made the request, if it is known.
func (q *request) pageHost() string {
	if referrer := cmp.Or(q.header("Referer"), q.header("Origin")); strings.Contains(referrer, "://") {
		return rewrite.SplitURL(referrer).Host()
	}
	return q.visit.pageHost()
}

func (q *request) forMatching() match.Request {
	return match.Request{Method: q.Method, URL: q.url, ContentType: q.header("Content-Type"), Body: q.body, OmittedBody: q.large.digest()}
}
