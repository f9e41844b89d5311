package proxy

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/proxy/memento"

	"github.com/elazarl/goproxy"
	"github.com/reprise-archive/reprise/rewrite"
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
	core.KeepAcceptEncoding = true
	core.Logger = log.New(io.Discard, "", 0)
	core.NonproxyHandler = http.HandlerFunc(p.serveOwnAddress)
	hijack := &goproxy.ConnectAction{Action: goproxy.ConnectHijack, Hijack: p.openTunnel}
	core.OnRequest().HandleConnectFunc(func(host string, _ *goproxy.ProxyCtx) (*goproxy.ConnectAction, string) { return hijack, host })
	core.OnRequest().DoFunc(func(r *http.Request, ctx *goproxy.ProxyCtx) (*http.Request, *http.Response) {
		// goproxy is about to clear the target and the credentials that this needs.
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
	p.server.Protocols.SetHTTP2(true)
	p.accept(newLimitedListener(p.listener, nil))
	p.accept(p.tunnels)
}

func (p *Proxy) accept(listener net.Listener) {
	go func() {
		if err := p.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
			p.options.OnProblem(err)
		}
	}()
}

// panicLog passes on the server's reports of panics. The rest are of clients that left.
type panicLog func(error)

func (report panicLog) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "panic serving") {
		report(errors.New(string(line)))
	}
	return len(line), nil
}

// admit checks credentials, and gives a request in a tunnel its whole URL.
func (p *Proxy) admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !p.exchanges.begin() {
			panic(http.ErrAbortHandler)
		}
		defer p.exchanges.done()
		switch t := tunnelOf(r.Context()); {
		case t != nil && r.Method == http.MethodConnect:
			http.Error(w, "reprise: a tunnel cannot hold another", http.StatusMethodNotAllowed)
			return
		case t != nil:
			r.URL.Scheme, r.URL.Host = t.scheme, t.authorityOf(r)
		case (r.URL.IsAbs() || r.Method == http.MethodConnect) && portOf(r.Context()) == nil && (!p.isAuthorized(r) || p.lacksName(r)):
			w.Header().Set("Proxy-Authenticate", `Basic realm="reprise"`)
			wanted := "the user name and password given to --auth"
			if p.options.Auth == "" {
				wanted = "a user name, with any password"
			}
			http.Error(w, "reprise: this proxy needs "+wanted, http.StatusProxyAuthRequired)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func proxyCredentials(r *http.Request) (user, password string) {
	if header := r.Header["Proxy-Authorization"]; header != nil {
		user, password, _ = (&http.Request{Header: http.Header{"Authorization": header}}).BasicAuth()
	}
	return user, password
}

func cutCredentials(auth string) (user, password string, ok bool) { return strings.Cut(auth, ":") }

// isAuthorized also takes "user+anything", so that readers who share a password can be told apart.
func (p *Proxy) isAuthorized(r *http.Request) bool {
	if p.options.Auth == "" {
		return true
	}
	wantedUser, wantedPassword, _ := cutCredentials(p.options.Auth)
	user, password := proxyCredentials(r)
	return subtle.ConstantTimeCompare([]byte(password), []byte(wantedPassword)) == 1 && strings.HasPrefix(user+"+", wantedUser+"+")
}

func (p *Proxy) lacksName(r *http.Request) bool {
	return p.options.AskNames && r.Header["Proxy-Authorization"] == nil
}

// serveOwnAddress answers a client that asks the proxy itself, and not through it.
func (p *Proxy) serveOwnAddress(w http.ResponseWriter, r *http.Request) {
	// A page can point a name of its own at this address, but cannot make that name an IP address.
	host := rewrite.URLParts{Authority: r.Host}.Host()
	_, err := netip.ParseAddr(host)
	if err != nil && host != "localhost" && !strings.HasPrefix(p.options.Listen, host+":") || r.Header.Get("Origin") != "" {
		http.Error(w, "reprise: ask for this page by the proxy's IP address, and not from another page", http.StatusForbidden)
		return
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	switch r.URL.Path {
	case "/":
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintf(w, "This is reprise, a web archiving proxy.\n\nSet your browser's HTTP and HTTPS proxy to %s,\nand trust the certificate at http://%[1]s/ca.pem\n", r.Host)
	case "/ca.pem":
		w.Header().Set("Content-Type", "application/x-x509-ca-cert")
		_, _ = w.Write(p.Authority().PEM())
	default:
		p.serveCaptures(w, r)
	}
}

// serveCaptures answers the CDX API and Memento.
func (p *Proxy) serveCaptures(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
	if r.Header["Proxy-Authorization"] == nil {
		r.Header["Proxy-Authorization"] = r.Header["Authorization"]
	}
	switch site := r.Header.Get("Sec-Fetch-Site"); {
	case site != "" && site != "none" && r.Header.Get("Sec-Fetch-Dest") != "document":
		http.Error(w, "reprise: a page cannot load captures from this address", http.StatusForbidden)
	case !p.isAuthorized(r):
		w.Header().Set("WWW-Authenticate", `Basic realm="reprise"`)
		http.Error(w, "reprise: this needs the user name and password given to --auth", http.StatusUnauthorized)
	default:
		memento.Handler{Collection: p.collection}.ServeHTTP(w, r)
	}
}
