package proxy

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/reprise-archive/reprise/proxy/memento"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/warcstore/storage"

	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/proxy/match"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
)

// ReplayOptions say which captures a replayer prefers.
type ReplayOptions struct {
	Options
	// At is the time whose nearest recording answers. The default is the newest.
	At time.Time
	// Visit, if set, is the recorded visit that its own URL opens.
	Visit warcstore.ID
	// NativeClient lets pages see the reader's browser and screen, and not the recording's.
	NativeClient bool
}

// Replay starts a proxy that answers from a collection. It never opens a
// connection or looks up a name.
func Replay(options ReplayOptions) (*Proxy, error) {
	return Start(ReplayMode, options, nil)
}

// replayer is the source that asks the collection.
type replayer struct {
	proxy      *Proxy
	collection *warcstore.Collection
	options    ReplayOptions
	// patching confines a visit to its own recording, as the web has the rest.
	patching bool

	mu        sync.Mutex
	fetchSets table[warcstore.ID, *fetchSet]
}

func newReplayer(p *Proxy, options ReplayOptions) *replayer {
	return &replayer{proxy: p, collection: p.collection, options: options, fetchSets: newTable[warcstore.ID, *fetchSet](maxFetchSets)}
}

func (r *replayer) answer(q *request) (*answer, error) {
	if q.large != nil {
		if _, err := io.Copy(io.Discard, q.large); err != nil {
			return nil, err
		}
	}
	s, err := r.newSearch(q)
	if err != nil {
		return nil, err
	}
	found := s.find(q.isPage() || q.isWorker())
	realm := found.Capture
	if realm != nil && realm.Kind == warcstore.Served {
		found = s.find(false)
	}
	switch {
	case found.Capture == nil && q.Method == http.MethodOptions && q.header("Access-Control-Request-Method") != "":
		return preflight(q), nil
	case found.Capture == nil && s.wasUpgraded():
		return upgrade(q), nil
	case found.Capture == nil && s.lostOriginal:
		return nil, r.miss(q, "its capture is a revisit, and "+warcstore.ErrNoOriginal.Error())
	case found.Capture == nil:
		return nil, r.miss(q, NoCapture)
	case found.Kind == warcstore.Drop:
		return standIn(q, found.Capture), nil
	}
	a, err := r.open(q, found)
	if err != nil {
		return nil, err
	}
	a.capture = realm
	if q.isNavigation() && !a.isRedirect() {
		r.keepOrder(q.visit, realm)
	}
	a.onClose(q.visit.order().await(q.Context(), found.Capture))
	return a, nil
}

// NoCapture is the detail of a miss that has no other cause.
const NoCapture = "this collection has no capture of it"

func (r *replayer) miss(q *request, cause string) error {
	if outage := r.collection.Outage(); outage != nil {
		return outage
	}
	f := &failure{status: http.StatusNotFound, outcome: Missed, Title: "Not in this archive", Cause: cause}
	f.Hint = "To add it, replay with --patch, or record this address into the same collection."
	if !q.isBrowserTraffic() {
		f.nearest = match.Nearest(r.collection, q.forMatching(), 3)
	}
	return f
}

// preflight allows what the recording's browser did not have to ask about. The
// recorded response to the request itself still decides who may read it.
func preflight(q *request) *answer {
	a := textAnswer(http.StatusNoContent, "text/plain", "")
	allowOrigin(q, a)
	a.header.Set("Access-Control-Allow-Methods", q.header("Access-Control-Request-Method"))
	a.header.Set("Access-Control-Allow-Headers", q.header("Access-Control-Request-Headers"))
	a.header.Set("Access-Control-Max-Age", "0")
	return a
}

// wasUpgraded reports whether the recording's browser would have made this plain
// request over HTTPS, on the word of a header that replay does not pass on.
func (s *search) wasUpgraded() bool {
	if s.q.parts.Scheme != "http" {
		return false
	}
	secure := s.q.forMatching()
	secure.URL = "https" + strings.TrimPrefix(secure.URL, "http")
	found, _ := s.collection.Lookup(secure.URL, secure.Keys().Exact, s.at, 1)
	if len(found) == 0 {
		return false
	}
	head := s.collection.HeadOf(found[0])
	return head.Get("Strict-Transport-Security") != "" && !strings.HasPrefix(head.Get("Location"), "http:")
}

func upgrade(q *request) *answer {
	a := textAnswer(http.StatusTemporaryRedirect, "text/plain", "")
	a.header.Set("Location", "https"+strings.TrimPrefix(q.url, "http"))
	a.header.Set("Cache-Control", "no-store")
	allowOrigin(q, a)
	a.labelInexact("HTTPS upgrade")
	return a
}

func (a *answer) labelInexact(reason string) {
	a.outcome, a.detail = Inexact, reason
	a.header.Set(matchHeader, string(Inexact)+"; reason="+strconv.Quote(reason))
}

// lastingHeaders would change the browser beyond the replay, or make it report to the live site.
var lastingHeaders = []string{"Strict-Transport-Security", "Clear-Site-Data", "Nel", "Report-To", "Reporting-Endpoints", "Expect-Ct", "Set-Login"}

func (r *replayer) open(q *request, found choice) (*answer, error) {
	content, err := stored.Open(r.collection, found.Capture)
	if err != nil {
		if errors.Is(err, storage.ErrUnavailable) {
			return nil, err
		} else if !errors.Is(err, warcstore.ErrNoOriginal) {
			r.proxy.options.OnProblem(err)
		}
		return nil, r.miss(q, "its capture cannot be read: "+err.Error())
	}
	if status := content.Head.Status(); status < http.StatusSwitchingProtocols || status > 999 {
		_ = content.Close()
		return nil, r.miss(q, "its capture has no valid status")
	}
	a := &answer{status: content.Head.Status(), header: content.Head.Header(), body: content, length: content.Size, outcome: Exact}
	a.onClose(func() { _ = content.Close() })
	if found.inexact.Reasons != nil {
		a.labelInexact(strings.Join(found.inexact.Reasons, ", "))
	} else {
		a.header[matchHeader] = []string{string(Exact)}
	}
	a.header["Memento-Datetime"] = []string{found.Time.Format(http.TimeFormat)}
	if q.header("Accept-Datetime") != "" || !q.isBrowser() { // a page may parse these headers, so its own are left as they were
		a.header["Vary"] = append(a.header["Vary"], "accept-datetime")
		a.header["Link"] = append(a.header["Link"], memento.Link(q.url, found.Time))
	}
	for name := range a.header {
		if strings.HasPrefix(name, warcstore.RenamedPrefix) {
			delete(a.header, name)
		}
	}
	for _, name := range lastingHeaders {
		delete(a.header, name)
	}
	q.reader.cookies.replay(q, a, found.Time)

	if err = r.shapeBody(q, a, found, content); err != nil {
		if a.close(); errors.Is(err, storage.ErrUnavailable) {
			return nil, err
		}
		return nil, r.miss(q, err.Error())
	}
	return a, nil
}

func (r *replayer) shapeBody(q *request, a *answer, found choice, content *warcstore.Content) error {
	if a.status == http.StatusSwitchingProtocols {
		return r.replaySocket(q, a, found.Capture)
	}
	if found.Cut != warcstore.Whole {
		a.body, a.live = io.MultiReader(content, cutEnd{q.Context(), found.Cut}), true
		if stated, err := strconv.ParseInt(a.header.Get("Content-Length"), 10, 64); err == nil && stated > content.Size && content.Size >= 0 {
			a.length = stated
		} else {
			a.setBody(a.body)
		}
	}
	if found.inexact.OldCallback != "" {
		return renameCallback(a, found.inexact)
	}
	if a.length < 0 {
		delete(a.header, "Content-Length")
	}
	if content.Size < 0 || a.status == http.StatusOK && (q.isPage() || !rewrite.AcceptsCoding(q.header("Accept-Encoding"), a.contentEncoding())) {
		return nil // it may be changed on the way out, so it goes whole
	}
	return serveRange(a, found.Capture, content, q.header("Range"))
}

// cutEnd ends a body that was cut short. If the origin broke off, it does too.
// Otherwise more was to come, so it stays open.
type cutEnd struct {
	ctx context.Context //nolint:containedctx // a Read takes none
	cut warcstore.Cut
}

func (e cutEnd) Read([]byte) (int, error) {
	if e.cut != warcstore.CutOrigin {
		<-e.ctx.Done()
	}
	return 0, errors.New("the recorded transfer ends here")
}

func renameCallback(a *answer, inexact match.Inexact) error {
	a.decode()
	body := bufio.NewReader(a.body)
	start, _ := body.Peek(match.JSONPWindow) // the body gives any error again
	renamed, ok := inexact.RenameCallback(string(start))
	if !ok {
		return errors.New("the capture has another callback, and is not JSONP")
	}
	_, _ = body.Discard(len(start)) // those bytes are buffered
	a.setBody(io.MultiReader(strings.NewReader(renamed), body))
	return nil
}

func (r *replayer) served(q *request) *warcstore.Capture {
	if s, err := r.newSearch(q); err == nil {
		if found := s.find(true); found.Capture != nil {
			if q.isNavigation() {
				r.keepOrder(q.visit, found.Capture)
			}
			return found.Capture
		}
	}
	// A path that the curator never took has the date of the page that led to it.
	near := cmp.Or(q.from, q.visit).played()
	return &warcstore.Capture{URL: q.url, Time: cmp.Or(near.time, r.options.At, q.began)}
}

func (r *replayer) configure(config *inject.Config, of realm, q *request) {
	config.Mode, config.NativeClient = inject.Replay, r.options.NativeClient
	config.Start, config.Seed, config.Site = of.Start, binary.BigEndian.Uint32(of.Subject[:]), rewrite.Site(q.parts.Host())
	if !of.Visit.IsZero() {
		config.Cookies = q.reader.cookies.visibleTo(q)
	}
	config.Watched = q.reader.port.settings().OnIncident != nil
	journal, err := stored.Journal(r.collection, of.Subject)
	if config.Journal = journal.Played(); err != nil && !errors.Is(err, storage.ErrUnavailable) {
		r.proxy.options.OnProblem(err) // the page still gets the date, and what could be read
	}
}

func (*replayer) takeJournal(inject.Chunk, realm, *request) error {
	return refusal(http.StatusForbidden, "a replay writes nothing")
}

func (*replayer) passThrough(string) dialFunc { return nil }
