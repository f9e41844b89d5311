package proxy

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/pires/go-proxyproto"
)

func listen(ctx context.Context, address string) (net.Listener, error) {
	var config net.ListenConfig
	if parsed, _ := netip.ParseAddrPort(address); parsed.Addr().IsLoopback() {
		config.KeepAlive = -1 // a local client cannot vanish unnoticed, and the settings cost four system calls
	}
	return config.Listen(ctx, "tcp", address)
}

// limitedListener refuses connections past maxConnections at once, where a queue would look like a hang.
type limitedListener struct {
	net.Listener
	slots     chan struct{}
	port      *Port
	open      *sync.Map
	balancers []netip.Prefix
}

func (p *Proxy) limited(inner net.Listener, port *Port) net.Listener {
	return &limitedListener{inner, make(chan struct{}, maxConnections), port, &p.connections, p.options.Balancers}
}

func (l *limitedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		select {
		case l.slots <- struct{}{}:
			counted := &countedConn{Conn: conn, socket: conn.(*net.TCPConn), port: l.port}
			if l.port == nil && l.isBalancer(conn) {
				counted.Conn = proxyproto.NewConn(conn, proxyproto.WithPolicy(proxyproto.USE), proxyproto.SetReadHeaderTimeout(headerTimeout))
			}
			counted.release = sync.OnceFunc(func() {
				l.open.Delete(counted)
				<-l.slots
			})
			l.open.Store(counted, nil)
			return counted, nil
		default:
			fmt.Fprintf(conn, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n\r\nreprise: there are already %d connections\n", maxConnections)
			_ = conn.Close()
		}
	}
}

func (l *limitedListener) isBalancer(conn net.Conn) bool {
	return slices.ContainsFunc(l.balancers, func(balancer netip.Prefix) bool {
		return balancer.Contains(conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap().WithZone(""))
	})
}

// countedConn is a client's connection. Through a balancer, its remote address is the one that the balancer gave.
type countedConn struct {
	net.Conn
	socket  *net.TCPConn
	release func()
	port    *Port
}

func (c *countedConn) LocalAddr() net.Addr { return c.socket.LocalAddr() }

func (c *countedConn) CloseWrite() error { return c.socket.CloseWrite() }

func (c *countedConn) Close() error {
	c.release()
	return c.socket.Close()
}

// countedConnOf returns the client's connection beneath any tunnel, or nil.
func countedConnOf(ctx context.Context) *countedConn {
	conn := connOf(ctx)
	if t, ok := conn.(*tunnel); ok {
		conn = t.Conn
	}
	counted, _ := conn.(*countedConn)
	return counted
}

func (p *Proxy) closeConnections(except *countedConn) {
	for conn := range p.connections.Range {
		if conn != except {
			_ = conn.(*countedConn).Close()
		}
	}
}
