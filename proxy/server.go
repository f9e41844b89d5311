package proxy

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/elazarl/goproxy"
)

// Limits on clients. Each is far above what a browser needs.
const (
	maxHeaderSize  = 1 << 20
	maxConnections = 4096
	headerTimeout  = 30 * time.Second
	idleTimeout    = 2 * time.Minute
)

// serve runs one HTTP server for both the listener and the tunnels made through it.
func (p *Proxy) serve() {
	core := goproxy.NewProxyHttpServer()
	core.Tr, core.ConnectDial = nil, nil // only a source may dial
	core.KeepHeader = true               // its own way of removing them formats a log line for each request
	core.Logger = log.New(io.Discard, "", 0)
	core.NonproxyHandler = http.HandlerFunc(p.serveOwnAddress)
	hijack := &goproxy.ConnectAction{Action: goproxy.ConnectHijack, Hijack: p.openTunnel}
	core.OnRequest().HandleConnectFunc(func(host string, _ *goproxy.ProxyCtx) (*goproxy.ConnectAction, string) { return hijack, host })
	core.OnRequest().DoFunc(func(r *http.Request, ctx *goproxy.ProxyCtx) (*http.Request, *http.Response) {
		ctx.RoundTripper = exchange{p, p.readRequest(r)}
		return r, nil
	})

	p.tlsConfig = &tls.Config{
		GetCertificate:              p.certificateFor,
		NextProtos:                  []string{"h2", "http/1.1"},
		DynamicRecordSizingDisabled: true,
	}
	if p.Addr().Addr().IsLoopback() {
		// Nobody can store loopback traffic to break later, so a post-quantum exchange would only cost time.
		p.tlsConfig.CurvePreferences = []tls.CurveID{tls.X25519, tls.CurveP256}
	}
	p.tunnels = newTunnelListener(p.listener.Addr())
	p.server = &http.Server{
		Handler:           p.admit(core),
		BaseContext:       func(net.Listener) context.Context { return p.life },
		ConnContext:       withConn,
		MaxHeaderBytes:    maxHeaderSize,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          log.New(panicLog(p.options.OnProblem), "", 0),
		Protocols:         new(http.Protocols),
	}
	p.server.Protocols.SetHTTP1(true)
	p.server.Protocols.SetUnencryptedHTTP2(true)
	p.accept(p.limited(p.listener, nil))
	p.accept(p.tunnels)
}

func (p *Proxy) accept(listener net.Listener) {
	go func() {
		if err := p.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
			p.options.OnProblem(err)
		}
	}()
}

// growStack makes a new goroutine's stack large in one step, while it is almost empty. Growing it
// by halves, deep in the pipeline, took a twelfth of the time of a replayed request.
//
//go:noinline
func growStack() {
	var room [12 << 10]byte
	useRoom(room[:])
}

//go:noinline
func useRoom([]byte) {}

// panicLog passes on the server's reports of panics. The rest are of clients that left.
type panicLog func(error)

func (report panicLog) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "panic serving") {
		report(errors.New(string(line)))
	}
	return len(line), nil
}

// admit counts a request as an exchange, and sends it where it belongs.
func (p *Proxy) admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 2 { // each such request has a new goroutine
			growStack()
		}
		if !p.exchanges.begin() {
			panic(http.ErrAbortHandler)
		}
		defer p.exchanges.done()
		t := tunnelOf(r.Context())
		switch {
		case p.refuse(w, r, t):
		case t == nil && p.isForOwnAddress(r):
			p.serveOwnAddress(w, r)
		default:
			t.complete(r)
			next.ServeHTTP(w, r)
		}
	})
}

// refuse reports whether it has answered a request that is out of place, or lacks credentials.
func (p *Proxy) refuse(w http.ResponseWriter, r *http.Request, t *tunnel) bool {
	switch {
	case t != nil && r.Method == http.MethodConnect:
		http.Error(w, "reprise: a tunnel cannot hold another", http.StatusMethodNotAllowed)
	case t == nil && r.ProtoMajor == 2:
		http.Error(w, "reprise: speak HTTP/1.1 to the proxy itself", http.StatusHTTPVersionNotSupported)
	case t == nil && (r.URL.IsAbs() || r.Method == http.MethodConnect) && (!p.isAuthorized(r) && !p.options.Public || p.lacksName(r)):
		w.Header().Set("Proxy-Authenticate", `Basic realm="reprise"`)
		wanted := "the user name and password given to --auth"
		if p.options.Auth == "" {
			wanted = "a user name, with any password"
		}
		http.Error(w, "reprise: this proxy needs "+wanted, http.StatusProxyAuthRequired)
	default:
		return false
	}
	return true
}

func proxyCredentials(r *http.Request) (user, password string) {
	if header := r.Header["Proxy-Authorization"]; header != nil {
		user, password, _ = (&http.Request{Header: http.Header{"Authorization": header}}).BasicAuth()
	}
	return user, password
}

func cutCredentials(auth string) (user, password string, ok bool) { return strings.Cut(auth, ":") }

// isAuthorized reports whether a client may use the present mode.
func (p *Proxy) isAuthorized(r *http.Request) bool {
	if p.options.Auth == "" {
		return true
	}
	port := portOf(r.Context())
	return port != nil && !port.options.Attended || p.hasCredentials(r)
}

// hasCredentials also takes "user+anything", so that readers who share a password can be told apart.
func (p *Proxy) hasCredentials(r *http.Request) bool {
	if p.options.Auth == "" {
		return false
	}
	wantedUser, wantedPassword, _ := cutCredentials(p.options.Auth)
	user, password := proxyCredentials(r)
	return subtle.ConstantTimeCompare([]byte(password), []byte(wantedPassword)) == 1 && strings.HasPrefix(user+"+", wantedUser+"+")
}

func (p *Proxy) lacksName(r *http.Request) bool {
	return p.options.AskNames && r.Header["Proxy-Authorization"] == nil && portOf(r.Context()) == nil
}
