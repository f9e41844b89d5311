package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/elazarl/goproxy"
	"github.com/reprise-archive/reprise/proxy/coalesce"
)

// ErrUntrusted is reported, once, when a client refuses the proxy's certificate.
var ErrUntrusted = errors.New("a client does not trust reprise's certificate authority")

// tunnel is the inside of a CONNECT.
type tunnel struct {
	net.Conn
	joined             coalesce.Conn // over the same connection
	scheme, host, port string
	user               string
	isAuthorized       bool
	peeked             []byte
	stopWatching       func() bool
}

func (t *tunnel) Write(p []byte) (int, error) { return t.joined.Write(p) }

func (t *tunnel) SetWriteDeadline(at time.Time) error { return t.joined.SetWriteDeadline(at) }

func (t *tunnel) Close() error {
	defer t.stopWatching()
	return t.joined.Close()
}

// giveUp ends reading now, and writing once a client that is still there has had time for the rest.
func (t *tunnel) giveUp() {
	_ = t.SetReadDeadline(time.Now()) // these fail only if the connection is closed
	_ = t.Conn.SetWriteDeadline(time.Now().Add(coalesce.CloseTimeout))
}

func (t *tunnel) Read(p []byte) (int, error) {
	if len(t.peeked) == 0 {
		return t.Conn.Read(p)
	}
	n := copy(p, t.peeked)
	t.peeked = t.peeked[n:]
	return n, nil
}

// authorityOf trusts the Host header for the name, and the CONNECT for a port that it leaves out.
func (t *tunnel) authorityOf(r *http.Request) string {
	if r.Host != "" && r.Host != t.host {
		return r.Host
	}
	return net.JoinHostPort(t.host, t.port)
}

// complete gives a request in a tunnel its whole URL. It does nothing for a nil tunnel.
func (t *tunnel) complete(r *http.Request) {
	if t == nil {
		return
	}
	if r.URL.Scheme, r.URL.Host = t.scheme, t.authorityOf(r); r.Close {
		t.joined.Multiplex() // the answer then goes out with the end of TLS
	}
}

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// connOf returns the connection that a request came on, beneath any TLS.
func connOf(ctx context.Context) net.Conn {
	conn, _ := ctx.Value(connKey{}).(net.Conn)
	if frames, ok := conn.(*coalesce.Conn); ok {
		conn = frames.Conn
	}
	if secure, ok := conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return conn
}

func tunnelOf(ctx context.Context) *tunnel {
	t, _ := connOf(ctx).(*tunnel)
	return t
}

const tunnelOpened = "HTTP/1.1 200 OK\r\n\r\n"

// openTunnel takes a CONNECT. It dials nothing, unless the host is one to ignore.
func (p *Proxy) openTunnel(r *http.Request, client net.Conn, _ *goproxy.ProxyCtx) {
	t := &tunnel{Conn: client, host: strings.ToLower(r.URL.Hostname()), port: cmp.Or(r.URL.Port(), "443")}
	t.joined.Conn, t.joined.IsPatient = client, true
	t.stopWatching = context.AfterFunc(p.life, t.giveUp)
	t.user, _ = proxyCredentials(r)
	t.isAuthorized = p.isAuthorized(r)
	now := p.eraOf(portOf(r.Context()), t.isAuthorized)
	// The request is over, so that an idle tunnel does not count as an exchange.
	go func() {
		growStack()
		if dial := now.source.passThrough(t.host); dial != nil {
			defer context.AfterFunc(now.life, func() { _ = client.Close() })()
			p.relayTunnel(t, dial)
		} else if conn, err := p.greet(t); err != nil || !p.tunnels.offer(conn) {
			_ = t.Close()
		}
	}()
}

// greet returns the connection that HTTP will be spoken on. Browsers tunnel plain WebSockets too.
func (p *Proxy) greet(t *tunnel) (net.Conn, error) {
	const tlsHandshake = 22
	_ = t.SetReadDeadline(time.Now().Add(headerTimeout))
	defer t.SetReadDeadline(time.Time{}) //nolint:errcheck // a closed connection fails when it is used
	if _, err := io.WriteString(t, tunnelOpened); err != nil {
		return nil, err
	}
	first := make([]byte, 2<<10)
	n, err := io.ReadAtLeast(t.Conn, first, 1)
	if err != nil {
		return nil, err
	}
	if t.scheme, t.peeked = "http", first[:n]; first[0] != tlsHandshake {
		return t, nil
	}
	t.scheme = "https"
	conn := tls.Server(t, p.tlsConfig)
	if err = conn.HandshakeContext(context.Background()); err == nil && conn.ConnectionState().NegotiatedProtocol == "h2" {
		// Joined before TLS too, frames fill its records. The server knows HTTP/2 by its preface.
		frames := &coalesce.Conn{Conn: conn}
		frames.Multiplex()
		return frames, nil
	}
	// OpenSSL sends its alert unencrypted, which reads as a bad record. A browser pins its own vendor's keys.
	if err != nil && !inAny(t.host, vendorDomains) && (strings.Contains(err.Error(), "certificate") || strings.Contains(err.Error(), "bad record MAC")) {
		p.reportUntrusted.Do(func() { p.options.OnProblem(ErrUntrusted) })
	}
	return conn, err
}

func (p *Proxy) certificateFor(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	return p.Authority().Leaf(cmp.Or(strings.ToLower(hello.ServerName), hello.Conn.(*tunnel).host))
}

// relayTunnel passes bytes both ways without decrypting them.
func (p *Proxy) relayTunnel(t *tunnel, dial dialFunc) {
	defer t.Close()
	remote, err := dial(p.life, net.JoinHostPort(t.host, t.port))
	if err != nil {
		f := failureOf(err)
		fmt.Fprintf(t, "HTTP/1.1 %d %s\r\nConnection: close\r\n\r\n%s", f.status, http.StatusText(f.status), f.text())
		return
	}
	defer remote.Close()
	_, _ = io.WriteString(t, tunnelOpened) // the copies end if that failed
	go func() {
		_, _ = io.Copy(remote, t)
		_ = remote.Close()
	}()
	_, _ = io.Copy(t, remote)
}

// tunnelListener hands greeted tunnels to the HTTP server.
type tunnelListener struct {
	address net.Addr
	conns   chan net.Conn
	closed  chan struct{}
	once    sync.Once
}

func newTunnelListener(address net.Addr) *tunnelListener {
	return &tunnelListener{address: address, conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *tunnelListener) offer(conn net.Conn) bool {
	select {
	case l.conns <- conn:
		return true
	case <-l.closed:
		return false
	}
}

func (l *tunnelListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *tunnelListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *tunnelListener) Addr() net.Addr { return l.address }
