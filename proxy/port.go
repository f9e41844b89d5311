package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/warcstore"
)

// longPollTime is how long a script's request may wait before it is taken to be waiting for news.
const longPollTime = 5 * time.Second

// PortOptions say how the reader on a [Port] differs from others.
type PortOptions struct {
	// Visit and At stand in for those of [ReplayOptions].
	Visit warcstore.ID
	At    time.Time
	// Mode, if set, is the port's own. Its requests then reach only its own OnFetch.
	Mode Mode
	// Attended says that a person is at the browser. Its pages then show a badge, it can
	// reach the console, and it needs the proxy's credentials.
	Attended bool
	// Background marks the reader's requests as reprise's own, and not a page's.
	Background bool
	// OnlyGET keeps a patching proxy from sending anything else to the web, and from adding pages.
	OnlyGET bool
	// Admit, if set, may refuse a navigation that no page began, or any of its redirects.
	Admit func(ctx context.Context, url string) error
	// OnFetch hears of this reader's requests, as [Options.OnFetch] does of all.
	OnFetch func(Fetch)
	// OnIncident, if set, has replayed pages report what goes wrong in them. Calls may be concurrent.
	OnIncident func(inject.Incident)
}

// A Port is a further loopback address of a proxy, whose clients are all one
// new reader. It tells apart the tabs of a driven browser, which would send a
// proxy user name only if each request were challenged.
type Port struct {
	options  PortOptions
	proxy    *Proxy
	listener net.Listener
	reader   *reader
	era      *era // nil unless it has a mode of its own
	client   *http.Client

	cameFrom atomic.Pointer[warcstore.ID]
	mu       sync.Mutex
	pending  map[*request]struct{}
	lastEnd  time.Time
}

// OpenPort opens a port. It closes with the proxy, if not before.
func (p *Proxy) OpenPort(options PortOptions) (*Port, error) {
	listener, err := listen(p.life, "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	port := &Port{options: options, proxy: p, listener: listener, reader: newReader(), pending: map[*request]struct{}{}}
	port.reader.port, port.client = port, p.clientThrough(port.URL())
	port.reader.choice.Store(&readerChoice{options.At, options.Visit})
	port.reader.hasBadge.Store(options.Attended)
	if options.Mode != "" {
		p.switching.Lock()
		defer p.switching.Unlock()
		if port.era, err = p.newEra(options.Mode); err != nil {
			return nil, errors.Join(err, listener.Close())
		}
	}
	p.accept(p.limited(listener, port))
	return port, nil
}

// URL returns the port's address as a proxy URL.
func (p *Port) URL() *url.URL { return &url.URL{Scheme: "http", Host: p.listener.Addr().String()} }

// Get asks for a URL as reprise itself, and follows redirects. Where the proxy
// has no answer of the origin's, the error says why. The caller closes the body.
func (p *Port) Get(ctx context.Context, url string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "reprise")
	response, err := p.client.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller knows the URL
	}
	if response.Header.Get(failureHeader) == "" {
		return response, nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // the proxy has it in memory
	return nil, errors.New(strings.Replace(strings.TrimSpace(strings.TrimPrefix(string(text), "reprise: ")), "\n", ". ", 1))
}

// ComeFrom has the reader's next navigation count as led to by a recorded visit, as a crawler's is by a link there.
func (p *Port) ComeFrom(visit warcstore.ID) { p.cameFrom.Store(&visit) }

// previousVisit returns the visit that led to a navigation, if that is known.
func (q *request) previousVisit() warcstore.ID {
	if port := q.reader.port; q.from == nil && port != nil && q.isNavigation() {
		if from := port.cameFrom.Swap(nil); from != nil {
			return *from
		}
	}
	return q.from.storedID()
}

// VisitAt returns the latest of the reader's visits that has loaded a URL as a page.
func (p *Port) VisitAt(url string) warcstore.ID {
	p.reader.mu.Lock()
	defer p.reader.mu.Unlock()
	v, _ := p.reader.byURL.Peek(url)
	return v.idOrNone()
}

// Close takes no more connections.
func (p *Port) Close() error {
	if p.client.CloseIdleConnections(); p.era != nil {
		p.era.end()
	}
	return p.listener.Close()
}

// LastActive returns when the reader last had a request in progress, which may
// be now. Streams, long polls and the shim's own requests do not count.
func (p *Port) LastActive() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	for q := range p.pending {
		if q.destination != "empty" && q.destination != "" || time.Since(q.began) < longPollTime {
			return time.Now()
		}
	}
	return p.lastEnd
}

// The methods below allow for the nil port of an ordinary reader.

func (p *Port) settings() *PortOptions {
	if p == nil {
		return &noPortOptions
	}
	return &p.options
}

var noPortOptions PortOptions

func (p *Port) begin(q *request) {
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.pending[q] = struct{}{}
	}
}

func (p *Port) end(q *request) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, ok := p.pending[q]; ok {
		delete(p.pending, q)
		p.lastEnd = time.Now()
	}
}

// portOf returns nil for a request that came to the proxy's main address.
func portOf(ctx context.Context) *Port {
	if conn := countedConnOf(ctx); conn != nil {
		return conn.port
	}
	return nil
}
