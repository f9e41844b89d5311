package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/reprise-archive/reprise/proxy/stored"

	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/proxy/origin"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/rewrite/filter"
	"github.com/reprise-archive/reprise/rewrite/redact"
	"github.com/reprise-archive/reprise/warcstore"
)

// RecordOptions say what a recorder keeps, and where it may go.
type RecordOptions struct {
	Options
	Origins origin.Options

	// Filter lists what is never fetched. The default is [filter.Builtin]. The recorder adds its exemptions to it.
	Filter *filter.List
	// AllowScripts are patterns exempt from the filter. The collection remembers them.
	AllowScripts []string
	// Only, if set, lists the domains whose visits are kept. All else passes unrecorded.
	Only []string
	// Ignore lists domains that pass unrecorded, and whose HTTPS is not decrypted.
	Ignore []string
	// NoBackground leaves out the fetches that are made for other devices, and for whole media files.
	NoBackground bool
	// RecordTyping has journals keep what is typed into pages, apart from credentials.
	RecordTyping bool
	// MaxFileSize and MaxFileAge are as in [warcstore.WriterOptions].
	MaxFileSize int64
	MaxFileAge  time.Duration
	// Info holds name and value pairs that describe the recording in each WARC.
	Info [][2]string
}

// ErrNeedsAuth means that a recorder would be an open proxy for the whole network.
var ErrNeedsAuth = errors.New("a recorder that others can reach needs credentials")

// Record starts a proxy that answers from the web and copies to a collection,
// which it creates if need be.
func Record(options RecordOptions) (*Proxy, error) {
	return Start(RecordMode, ReplayOptions{Options: options.Options}, &options)
}

// CheckExposure returns [ErrNeedsAuth] if a proxy with these options must not reach the web.
func (o Options) CheckExposure() error {
	if o.Auth == "" && len(o.Balancers) > 0 {
		return ErrNeedsAuth
	} else if o.Auth != "" || o.Listen == "" {
		return nil
	}
	address, err := net.ResolveTCPAddr("tcp", o.Listen)
	if err == nil && !address.IP.IsLoopback() {
		return ErrNeedsAuth
	}
	return err
}

// recorder is the source that asks the web.
type recorder struct {
	proxy      *Proxy
	options    RecordOptions
	web        *origin.Client
	writer     *warcstore.Writer
	filtering  sync.RWMutex
	filter     *filter.List
	secrets    stored.Redactor
	background *background

	mu           sync.Mutex
	journalSizes table[warcstore.Subject, int]
	remarked     table[string, struct{}]
}

// recordedState is the recorder's part of a visit.
type recordedState struct {
	// cookies has what the browser sent to each origin, for background fetches to send too.
	cookies                         map[string][]string
	spentOnCandidates, spentOnMedia int64
	icons                           []string
}

func newRecorder(p *Proxy, options RecordOptions, self netip.AddrPort) (_ *recorder, err error) {
	r := &recorder{
		proxy: p, options: options, web: origin.NewClient(options.Origins, self), filter: options.Filter,
		secrets: stored.Redactor{Rule: p.secrets}, journalSizes: newTable[warcstore.Subject, int](4096), remarked: newTable[string, struct{}](4096),
	}
	if r.filter == nil {
		r.filter = filter.Builtin()
	}
	if options.KeepSecrets {
		r.secrets.Rule = redact.Keep
	}
	if r.writer, err = p.collection.NewWriter(warcstore.WriterOptions{Info: options.Info, MaxFileSize: options.MaxFileSize, MaxFileAge: options.MaxFileAge, OnFailure: p.options.OnProblem}); err != nil {
		return nil, err
	}
	if err := r.loadExemptions(); err != nil {
		return nil, errors.Join(err, r.writer.Close())
	}
	r.background = newBackground(r)
	return r, nil
}

func inAny(host string, domains []string) bool {
	return slices.ContainsFunc(domains, func(domain string) bool { return rewrite.InDomain(host, domain) })
}

// keeps reports whether a request belongs in the collection.
func (r *recorder) keeps(q *request) bool {
	only := r.options.Only
	switch host := q.parts.Host(); {
	case inAny(host, r.options.Ignore), q.isBrowserTraffic():
		return false
	case len(only) == 0:
		return true
	case !q.guessed:
		return inAny(q.visit.pageHost(), only)
	case q.header("Referer") != "" || q.header("Origin") != "":
		return inAny(q.pageHost(), only)
	case inAny(host, only):
		return true
	}
	// The page sends no referrer, so this may be another tab's. A public file tells nothing of that tab's user.
	return inAny(q.visit.pageHost(), only) && q.header("Cookie") == "" && q.header("Authorization") == "" && isStatic(q.destination)
}

// follows reports false for a request of a page that began unrecorded, as in a pause. Without
// the page it would never replay, and nothing would list it.
func (r *recorder) follows(q *request) bool {
	return q.visit.recorder.Load() == r || q.visit.pageHost() == "" || q.era.mode == PatchMode && !q.visit.played().time.IsZero()
}

func (r *recorder) answer(q *request) (*answer, error) {
	if !r.keeps(q) {
		return r.passUnkept(q)
	} else if !r.follows(q) {
		return r.passUncached(q)
	}
	if err := r.writer.Err(); err != nil {
		return nil, err
	}
	if rule, dropped := r.dropRule(q); dropped {
		drop := r.describe(q)
		drop.Kind, drop.Rule = warcstore.Drop, rule
		return standIn(q, &drop), r.mark(&drop)
	}
	if q.destination == "image" && q.visit.hasIcon(q.url) {
		q.role = warcstore.Browser
	}
	prepareForRecording(q)
	response, err := r.web.Do(q.outgoing())
	if err != nil {
		r.noteFailure(q, failureOf(err))
		return nil, err
	}
	if q.era.life.Err() != nil && r.proxy.Mode() == PauseMode { // a long poll has waited into the pause
		return unkept(q, response), nil
	}
	if err := provokedError(response.StatusCode); err != nil && q.role == warcstore.Patch {
		_ = response.Body.Close()
		return nil, err
	}
	r.background.noteFetch(q)
	return r.copy(q, response)
}

// noteFailure lets a later miss be told from a request that never worked.
func (r *recorder) noteFailure(q *request, f *failure) {
	if visit := q.visit.storedID(); f.outcome == Failed && q.role == warcstore.Subresource && !visit.IsZero() {
		_ = stored.Failure{ // the writer reports a failure
			Time: q.began, Method: q.Method, URL: r.secrets.Rule.URL(q.url), Body: q.forMatching().BodyDigest(), Type: q.destination,
			Cause: r.secrets.Text(f.Cause),
		}.Store(r.writer, visit)
	}
}

func (r *recorder) passUnkept(q *request) (*answer, error) {
	response, err := r.web.Do(q.outgoing())
	if err != nil {
		return nil, err
	}
	return unkept(q, response), nil
}

// passUncached is for what may be wanted later, and must then come by again.
func (r *recorder) passUncached(q *request) (*answer, error) {
	a, err := r.passUnkept(q)
	if err == nil && a.outcome == Unkept {
		a.header["Cache-Control"] = []string{"no-store"}
	}
	return a, err
}

func unkept(q *request, response *origin.Response) *answer {
	a := answerFrom(q, response)
	if a.outcome = Unkept; q.isBrowserTraffic() {
		a.outcome = BrowserTraffic
	}
	a.socket, _ = response.Body.(io.ReadWriteCloser)
	return a
}

func answerFrom(q *request, response *origin.Response) *answer {
	a := &answer{status: response.StatusCode, header: response.Header, body: response.Body, length: response.ContentLength, live: true}
	hangUp := func() { _ = response.Body.Close() }
	a.onClose(hangUp)
	if mediaType(a.header) == eventStream {
		stop := context.AfterFunc(q.era.life, hangUp)
		a.onClose(func() { stop() })
	}
	return a
}

// describe returns what is known of a capture before there is a response.
func (r *recorder) describe(q *request) warcstore.Capture {
	return warcstore.Capture{
		Method: q.Method, URL: q.url, Time: q.began, Recording: r.writer.Recording(),
		Visit: q.visit.storedID(), Previous: q.previousVisit(), Role: q.role, Type: q.destination,
	}
}

// mark stores a capture that has no HTTP messages.
func (r *recorder) mark(c *warcstore.Capture) error {
	c.URL = r.secrets.Rule.URL(c.URL)
	return r.writer.Append(warcstore.Exchange{Capture: *c}, nil)
}

func (r *recorder) served(q *request) *warcstore.Capture {
	if !r.keeps(q) || !r.follows(q) {
		return nil
	}
	mark := r.describe(q)
	mark.Kind = warcstore.Served
	if r.mark(&mark) != nil {
		return nil // the writer has reported it
	}
	return &mark
}

func (r *recorder) configure(config *inject.Config, _ realm, _ *request) {
	config.Mode, config.KeepSecrets, config.JournalLimit = inject.Record, r.options.KeepSecrets, inject.MaxJournalSize*15/16
	config.RecordTyping = r.options.RecordTyping
}

func (r *recorder) passThrough(host string) dialFunc {
	if inAny(host, r.options.Ignore) {
		return r.web.Tunnel
	}
	return nil
}

func (r *recorder) close() error {
	r.background.stop()
	r.web.Close()
	return r.writer.Close()
}

// cutBy says who ended an exchange early.
func cutBy(ctx context.Context, during *era, otherwise warcstore.Cut) warcstore.Cut {
	switch {
	case during.life.Err() != nil:
		return warcstore.CutRecorder
	case ctx.Err() != nil:
		return warcstore.CutClient
	}
	return otherwise
}
