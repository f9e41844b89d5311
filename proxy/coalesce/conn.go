// Package coalesce joins a connection's writes. TLS writes each record by itself,
// and HTTP/2 each frame, and a system call costs more than encrypting either.
package coalesce

import (
	"net"
	"runtime"
	"sync"
	"time"
)

const (
	bufferSize = 192 << 10
	// A write of this size is a full TLS record, so more is likely to follow.
	fullRecord = 16 << 10
	// CloseTimeout is how long a connection that is given up has to take what is left.
	CloseTimeout = 2 * time.Second
)

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// Conn holds a write back only until the goroutines that are ready have had their
// turn, and never for a time. A later Write reports the failure of one that was held.
type Conn struct {
	net.Conn
	// IsPatient is for a peer that may pause while the end of an answer is held. Write deadlines
	// are then ignored, and Close waits for the peer. A deadline on the inner Conn ends the wait.
	IsPatient bool

	mu            sync.Mutex
	isMultiplexed bool
	buffer        *[bufferSize]byte // nil while nothing is held
	held          int
	isScheduled   bool
	err           error
}

// Multiplex says that even a short write may be followed by another, as when many exchanges share the connection.
func (c *Conn) Multiplex() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isMultiplexed = true
}

func (c *Conn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	mayWait := c.isMultiplexed || len(p) >= fullRecord
	if c.held+len(p) > bufferSize {
		c.flush()
	}
	if c.err != nil {
		return 0, c.err
	} else if c.held == 0 && (!mayWait || len(p) > bufferSize) {
		return c.Conn.Write(p)
	}
	if c.buffer == nil {
		c.buffer = buffers.Get().(*[bufferSize]byte)
	}
	if c.held += copy(c.buffer[c.held:], p); !mayWait {
		c.flush()
	} else if !c.isScheduled {
		c.isScheduled = true
		go c.flushSoon()
	}
	if c.err != nil {
		return 0, c.err
	}
	return len(p), nil
}

func (c *Conn) flushSoon() {
	runtime.Gosched()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isScheduled = false
	c.flush()
}

func (c *Conn) flush() {
	if c.buffer == nil {
		return
	}
	if _, c.err = c.Conn.Write(c.buffer[:c.held]); c.err != nil {
		_ = c.Conn.Close() // or a reader would wait for the answer to what was never sent
	}
	buffers.Put(c.buffer)
	c.buffer, c.held = nil, 0
}

// SetWriteDeadline does nothing on a patient Conn.
func (c *Conn) SetWriteDeadline(t time.Time) error {
	if c.IsPatient {
		return nil
	}
	return c.Conn.SetWriteDeadline(t)
}

// Close sends what is held first.
func (c *Conn) Close() error {
	_ = c.SetWriteDeadline(time.Now().Add(CloseTimeout)) // it fails only if the connection is closed
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flush()
	return c.Conn.Close()
}
