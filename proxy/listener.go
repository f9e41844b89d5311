package proxy

import (
	"fmt"
	"net"
	"sync"
)

// limitedListener refuses connections past maxConnections at once, where a queue would look like a hang.
type limitedListener struct {
	net.Listener
	slots chan struct{}
	port  *Port
}

func newLimitedListener(inner net.Listener, port *Port) net.Listener {
	return &limitedListener{inner, make(chan struct{}, maxConnections), port}
}

func (l *limitedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		select {
		case l.slots <- struct{}{}:
			return &countedConn{conn.(*net.TCPConn), sync.OnceFunc(func() { <-l.slots }), l.port}, nil
		default:
			fmt.Fprintf(conn, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n\r\nreprise: there are already %d connections\n", maxConnections)
			_ = conn.Close()
		}
	}
}

type countedConn struct {
	*net.TCPConn
	release func()
	port    *Port
}

func (c *countedConn) Close() error {
	c.release()
	return c.TCPConn.Close()
}
