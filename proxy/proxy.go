package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise-archive/reprise/proxy/stored"

	"github.com/reprise-archive/reprise/proxy/ca"
	"github.com/reprise-archive/reprise/proxy/match"
	"github.com/reprise-archive/reprise/rewrite/redact"
	"github.com/reprise-archive/reprise/warcstore"
)

// stopGrace is how long Close lets exchanges finish before it cuts them short.
const stopGrace = 1500 * time.Millisecond

// Options are those that both modes have.
type Options struct {
	// Collection is the folder of WARC files, or s3://bucket/prefix. For replay it may also be one archive file.
	Collection string
	// Listen is the address to listen on. The default is a free port on 127.0.0.1.
	Listen string
	// Authority signs the certificates shown to clients. The default is a new one, in memory.
	Authority *ca.Authority
	// Auth, if set, is the "user:password" that clients must give as proxy credentials.
	Auth string
	// Public lets clients without those credentials read and replay, whatever the mode.
	Public bool
	// Names are the host names, perhaps with ports, by which clients know the proxy.
	Names []string
	// AskNames asks each client for a proxy user name, which browsers send only when asked. Any password will do.
	AskNames bool
	// Balancers are the addresses whose connections may begin with a PROXY protocol header, which names the client.
	Balancers []netip.Prefix
	// Metrics, if set, answers [MetricsPath] for those who may use the present mode.
	Metrics http.Handler
	// KeepSecrets turns off redaction of what is recorded, and of HAR files that are read.
	KeepSecrets bool

	// OnFetch hears of each request when it has been answered. Calls may be concurrent.
	OnFetch func(Fetch)
	// OnProblem hears of trouble that does not stop the proxy. Calls may be concurrent.
	OnProblem func(error)
	// OnIndexing hears how far the index has caught up, before the proxy starts.
	OnIndexing func(done, total int64)
}

// A Proxy is a running recorder or replayer.
type Proxy struct {
	options    Options
	collection *warcstore.Collection
	player     *replayer
	// web is nil for a proxy that can only replay. The recorder is made when it is first needed.
	web       *RecordOptions
	recorder  atomic.Pointer[recorder]
	exclusive sync.Mutex
	switching sync.Mutex
	era       atomic.Pointer[era]
	// publicEra answers the readers who have no credentials.
	publicEra *era
	console   atomic.Pointer[Console]
	onScreen  atomic.Pointer[visit]
	readers   *readerTable
	badges    *realmTokens
	// secrets redacts what is reported and, unless secrets are kept, what is stored.
	secrets     redact.Rule
	listener    net.Listener
	portText    string
	connections sync.Map // of *countedConn
	tunnels     *tunnelListener
	tlsConfig   *tls.Config
	server      *http.Server

	// life ends when exchanges in progress are to be cut short.
	life         context.Context //nolint:containedctx // it spans the proxy, not a call
	cutShort     context.CancelFunc
	exchanges    activity
	isDraining   atomic.Bool
	largeUploads chan struct{}

	reportUntrusted sync.Once
	stop            func()
	close           func() error
}

// OpenCollection opens a collection as the proxy does, for reading it directly.
func OpenCollection(options Options, create bool) (*warcstore.Collection, error) {
	how := warcstore.Options{Keyer: match.Keyer{}, Create: create, OnProblem: options.OnProblem, OnProgress: options.OnIndexing}
	if !options.KeepSecrets {
		how.Redactor = stored.NewRedactor
	}
	return warcstore.Open(options.Collection, how)
}

// Start starts a proxy in a mode that [Proxy.SetMode] can change. Without web it can only replay; web's
// own [Options] are not used. The port opens only once the proxy can answer. If it fails, it leaves nothing behind.
func Start(mode Mode, replay ReplayOptions, web *RecordOptions) (_ *Proxy, err error) {
	options, create := replay.Options, mode == RecordMode || mode == PauseMode
	if web != nil {
		if err := options.CheckExposure(); err != nil {
			return nil, err
		}
		web = new(*web)
		web.Options = options
	}
	if options.OnProblem == nil {
		options.OnProblem = func(error) {}
	}
	if options.Authority == nil {
		if options.Authority, err = ca.New(); err != nil {
			return nil, err
		}
	}
	p := &Proxy{options: options, web: web, readers: newReaderTable(), badges: newRealmTokens(), secrets: redact.Remembering()}
	p.largeUploads = make(chan struct{}, maxLargeUploads)
	p.life, p.cutShort = context.WithCancel(context.Background())
	if p.collection, err = OpenCollection(options, create); err != nil {
		return nil, err
	}
	if p.listener, err = listen(p.life, cmp.Or(options.Listen, "127.0.0.1:0")); err != nil {
		return nil, errors.Join(err, p.collection.Close())
	}
	p.player, p.portText = newReplayer(p, replay), strconv.Itoa(int(p.Addr().Port()))
	p.publicEra, _ = p.newEra(ReplayMode) // which needs nothing
	first, err := p.newEra(mode)
	if p.era.Store(first); err != nil {
		return nil, errors.Join(err, p.listener.Close(), p.collection.Close())
	}
	p.stop = sync.OnceFunc(p.stopServing)
	p.close = sync.OnceValue(func() error {
		p.stop()
		if r := p.recorder.Load(); r != nil {
			return errors.Join(r.close(), p.collection.Close())
		}
		return p.collection.Close()
	})
	p.serve()
	return p, nil
}

// Addr returns the address that the proxy listens on.
func (p *Proxy) Addr() netip.AddrPort { return p.listener.Addr().(*net.TCPAddr).AddrPort() }

// URL returns the proxy's URL for a client on this machine, without credentials.
func (p *Proxy) URL() *url.URL {
	address := p.Addr().Addr().Unmap()
	if address.IsUnspecified() {
		address = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return &url.URL{Scheme: "http", Host: netip.AddrPortFrom(address, p.Addr().Port()).String()}
}

// Authority returns the authority that clients must trust.
func (p *Proxy) Authority() *ca.Authority { return p.options.Authority }

// Collection returns the open collection. The proxy closes it.
func (p *Proxy) Collection() *warcstore.Collection { return p.collection }

// Client returns an HTTP client that goes through the proxy and trusts it.
func (p *Proxy) Client() *http.Client {
	proxyURL := p.URL()
	if user, password, ok := cutCredentials(p.options.Auth); ok {
		proxyURL.User = url.UserPassword(user, password)
	} else if p.options.AskNames {
		proxyURL.User = url.User("client")
	}
	return p.clientThrough(proxyURL)
}

func (p *Proxy) clientThrough(proxyURL *url.URL) *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy:             http.ProxyURL(proxyURL),
		TLSClientConfig:   &tls.Config{RootCAs: p.Authority().Pool()},
		ForceAttemptHTTP2: true,
	}}
}

// Writer returns the recording in progress, for adding notes to it. It is nil until the proxy has left replay.
func (p *Proxy) Writer() *warcstore.Writer {
	if r := p.recorder.Load(); r != nil {
		return r.writer
	}
	return nil
}

// Redactor returns what keeps secrets out of the recording, for text that is added to it.
func (p *Proxy) Redactor() stored.Redactor {
	if r := p.recorder.Load(); r != nil {
		return r.secrets
	}
	return stored.Redactor{Rule: p.secrets}
}

// AwaitExchanges waits a moment for those in progress to end. A client may have
// the whole of a response just before its fetch is reported.
func (p *Proxy) AwaitExchanges() { p.exchanges.waitFor(0, stopGrace) }

// AwaitBackground returns once no background fetch is waiting, or ctx has ended.
func (p *Proxy) AwaitBackground(ctx context.Context) {
	for r := p.recorder.Load(); r != nil && r.background.work.inProgress() > 0 && sleep(ctx, 10*time.Millisecond); { //nolint:revive // the condition waits
	}
}

// Drain takes no more connections, and ends each that there is after its answers. It returns when
// only streams with no end are left, or ctx has ended. Call Stop or Close next.
func (p *Proxy) Drain(ctx context.Context) {
	const pause = 50 * time.Millisecond // lets a client that has just connected ask
	p.isDraining.Store(true)
	_ = p.listener.Close() // it can only be closed already
	p.server.SetKeepAlivesEnabled(false)
	for sleep(ctx, pause) && p.exchanges.inProgress() > int(p.exchanges.endless.Load()) { //nolint:revive // the condition waits
	}
}

// Stop ends serving. It gives exchanges a moment to finish, and stores those
// that do not as truncated. The collection stays open until Close.
func (p *Proxy) Stop() { p.stop() }

// Close stops the proxy and closes the collection. It reports any write that failed during the run.
func (p *Proxy) Close() error { return p.close() }

func (p *Proxy) stopServing() {
	if r := p.recorder.Load(); r != nil {
		r.background.finish()
	}
	p.AwaitExchanges()
	p.cutShort()
	_ = p.server.Close() // the listeners' errors tell nothing more
	p.exchanges.end()
}
