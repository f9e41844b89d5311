// Package origin is the only part of reprise that reaches the web. It verifies
// certificates, refuses private addresses, and keeps HTTP/1 heads as they were sent.
package origin

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/reprise-archive/reprise/proxy/coalesce"
	"github.com/reprise-archive/reprise/warcstore"
	"golang.org/x/net/http/httpproxy"
)

const (
	connectTimeout = 20 * time.Second
	answerTimeout  = 10 * time.Minute // long polls wait for minutes
	maxHeadSize    = 1 << 20
)

// Options say where a Client may go, and whom it trusts.
type Options struct {
	// AllowPrivate permits loopback, private and link-local addresses. AllowedHosts does so for some hosts.
	AllowPrivate bool
	AllowedHosts []string
	// InsecureHosts are those whose certificates are not checked.
	InsecureHosts []string
	// Roots replaces the system's authorities and those in $SSL_CERT_FILE.
	Roots *x509.CertPool
	// Dial replaces the network, and with it the address guard and any upstream proxy.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// A Client makes requests to origins, through $HTTPS_PROXY or $HTTP_PROXY if
// they are set. It is safe for concurrent use.
type Client struct {
	options  Options
	self     netip.AddrPort
	upstream func(*url.URL) (*url.URL, error)
	roots    func() *x509.CertPool
	sessions tls.ClientSessionCache
	// Upgrades need HTTP/1, so they have a transport of their own.
	transport, upgrades *http.Transport
}

// NewClient returns a Client that never connects to self, the proxy's own address.
func NewClient(options Options, self netip.AddrPort) *Client {
	c := &Client{
		options:  options,
		self:     self,
		upstream: httpproxy.FromEnvironment().ProxyFunc(),
		sessions: tls.NewLRUClientSessionCache(512),
	}
	c.roots = sync.OnceValue(c.loadRoots)
	c.transport, c.upgrades = c.newTransport("h2", "http/1.1"), c.newTransport("http/1.1")
	return c
}

func (c *Client) loadRoots() *x509.CertPool {
	if c.options.Roots != nil {
		return c.options.Roots
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	// Go reads this variable itself only on Linux and the BSDs.
	if extra, err := os.ReadFile(os.Getenv("SSL_CERT_FILE")); err == nil {
		roots.AppendCertsFromPEM(extra)
	}
	return roots
}

// viaUpstream marks the context of a plain HTTP request whose next hop is the upstream proxy.
type viaUpstream struct{}

func (c *Client) newTransport(protocols ...string) *http.Transport {
	return &http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) {
			hop, _ := r.Context().Value(viaUpstream{}).(*url.URL)
			return hop, nil
		},
		DialContext: func(ctx context.Context, _, address string) (conn net.Conn, err error) {
			if ctx.Value(viaUpstream{}) != nil {
				conn, err = c.dial(ctx, address, true)
			} else {
				conn, err = c.connect(ctx, "http", address)
			}
			if err != nil {
				return nil, err
			}
			return &tappedConn{Conn: conn}, nil
		},
		DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return c.connectTLS(ctx, address, protocols)
		},
		ForceAttemptHTTP2:      len(protocols) > 1,
		DisableCompression:     true,
		MaxIdleConns:           256,
		MaxIdleConnsPerHost:    64,
		IdleConnTimeout:        time.Minute,
		ResponseHeaderTimeout:  answerTimeout,
		MaxResponseHeaderBytes: maxHeadSize,
		ReadBufferSize:         16 << 10,
		HTTP2:                  &http.HTTP2Config{MaxReceiveBufferPerStream: 2 << 20, SendPingTimeout: 30 * time.Second},
	}
}

func (c *Client) connectTLS(ctx context.Context, address string, protocols []string) (net.Conn, error) {
	raw, err := c.connect(ctx, "https", address)
	if err != nil {
		return nil, err
	}
	joined := &coalesce.Conn{Conn: raw}
	conn, err := c.handshake(ctx, joined, address, protocols)
	if err != nil {
		return nil, err
	}
	if conn.ConnectionState().NegotiatedProtocol == "h2" {
		joined.Multiplex()
		return conn, nil
	}
	return &tappedConn{Conn: conn}, nil
}

// handshake closes raw if it fails.
func (c *Client) handshake(ctx context.Context, raw net.Conn, address string, protocols []string) (*tls.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	conn := tls.Client(raw, &tls.Config{
		ServerName:         host,
		NextProtos:         protocols,
		RootCAs:            c.roots(),
		ClientSessionCache: c.sessions,
		InsecureSkipVerify: slices.Contains(c.options.InsecureHosts, host), // the user named this host
	})
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = raw.Close()
		return nil, err
	}
	return conn, nil
}

// Response is an origin's answer, with what a record says about how it came.
type Response struct {
	*http.Response
	// Head is as the origin sent it over HTTP/1, and rendered as HTTP/1.1 otherwise.
	Head       warcstore.Head
	Address    string // empty behind an upstream proxy
	Protocol   string
	Unverified bool
}

// Do sends one request, and follows no redirect. The caller closes the body.
func (c *Client) Do(request *http.Request) (*Response, error) {
	ctx, target := request.Context(), request.URL
	hop, err := c.upstreamFor(target.Scheme, target.Host)
	if err != nil {
		return nil, err
	}
	if hop != nil && target.Scheme == "http" && hop.Scheme == "http" {
		if err := c.checkTarget(ctx, target.Hostname()); err != nil {
			return nil, err
		}
		ctx = context.WithValue(ctx, viaUpstream{}, hop)
	}
	var conn net.Conn
	var tap *headTap
	request = request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		if tapped, ok := info.Conn.(*tappedConn); ok {
			tap = tapped.listen()
		}
		conn = info.Conn
	}}))
	if target.Opaque != "" && ctx.Value(viaUpstream{}) != nil {
		request.URL = &url.URL{Scheme: "http", Host: target.Host, Opaque: "//" + target.Host + target.Opaque, RawQuery: target.RawQuery}
	}
	transport := c.transport
	if request.Header.Get("Upgrade") != "" {
		transport = c.upgrades
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	r := &Response{Response: response, Protocol: "h2"}
	r.Unverified = target.Scheme == "https" && slices.Contains(c.options.InsecureHosts, target.Hostname())
	if address, ok := conn.RemoteAddr().(*net.TCPAddr); ok && hop == nil {
		r.Address = address.IP.String()
	}
	if response.ProtoMajor == 1 {
		r.Head, r.Protocol = tap.head(), fmt.Sprintf("http/1.%d", response.ProtoMinor)
	} else {
		r.Head = warcstore.NewHead("HTTP/1.1 "+strconv.Itoa(response.StatusCode)+" "+http.StatusText(response.StatusCode), response.Header)
	}
	return r, nil
}

// Tunnel opens a connection to a host and port, under the same guard as requests.
func (c *Client) Tunnel(ctx context.Context, address string) (net.Conn, error) {
	return c.connect(ctx, "https", address)
}

// Close closes idle connections.
func (c *Client) Close() {
	c.transport.CloseIdleConnections()
	c.upgrades.CloseIdleConnections()
}
