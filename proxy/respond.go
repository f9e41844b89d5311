package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
)

var hopByHop = []string{"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Transfer-Encoding", "Trailer", "Upgrade"}

func (x exchange) respond(a *answer) *http.Response {
	for _, name := range hopByHop {
		delete(a.header, name)
	}
	delete(a.header, "Alt-Svc") // it would lead the browser round the proxy
	// A nil entry stops net/http from inventing one.
	for _, name := range []string{"Date", "Content-Type"} {
		if a.header[name] == nil {
			a.header[name] = nil
		}
	}
	if a.socket != nil || x.destination == "video" || x.destination == "audio" || a.live && mediaType(a.header) == eventStream {
		x.reader.port.end(x.request) // these go on for as long as the page likes
	}
	if a.socket != nil || a.live && (mediaType(a.header) == eventStream || a.outcome == Exact) {
		x.proxy.exchanges.endless.Add(1)
		a.onClose(func() { x.proxy.exchanges.endless.Add(-1) })
	}
	body := &outgoingBody{exchange: x, answer: a}
	response := &http.Response{StatusCode: a.status, Header: a.header, Body: body}
	switch {
	case a.socket != nil:
		a.header["Connection"], a.header["Upgrade"] = []string{"Upgrade"}, []string{"websocket"}
		response.Body = outgoingSocket{a.socket, body}
		// goproxy takes the connection from the server, and then neither of them closes it.
		hangUp := func() { _ = connOf(x.Context()).Close() }
		stop := context.AfterFunc(x.era.life, hangUp)
		a.onClose(func() {
			stop()
			hangUp()
		})
	case a.length >= 0 && hasBody(x.Method, a.status):
		a.header["Content-Length"] = []string{strconv.FormatInt(a.length, 10)}
	}
	return response
}

// outgoingBody sends an answer's body, and reports the fetch when it is closed.
type outgoingBody struct {
	exchange
	answer *answer
	sent   int64
	closed bool
}

const copyBufferSize = 64 << 10

var copyBuffers = sync.Pool{New: func() any { return new([copyBufferSize]byte) }}

func (b *outgoingBody) Read(p []byte) (int, error) { return b.answer.body.Read(p) }

// WriteTo is how goproxy sends the body. If the body breaks, it breaks the
// connection too, so that the client cannot take a part for the whole.
func (b *outgoingBody) WriteTo(w io.Writer) (int64, error) {
	a := b.answer
	if !hasBody(b.Method, a.status) {
		return 0, nil
	}
	flush := func() {
		if flusher, ok := w.(http.Flusher); ok {
			flusher.Flush()
		}
	}
	if a.live && strings.HasPrefix(a.header.Get("Content-Type"), eventStream) {
		_, _ = w.Write(nil) // goproxy flushes these, and the page is waiting for the head
	}
	buffer := copyBuffers.Get().(*[copyBufferSize]byte)
	defer copyBuffers.Put(buffer)
	for {
		n, readErr := a.body.Read(buffer[:])
		written, err := w.Write(buffer[:n])
		b.sent += int64(written)
		switch {
		case err != nil || errors.Is(readErr, io.EOF):
			return b.sent, err
		case readErr != nil:
			if b.Context().Err() == nil && (a.outcome == Recorded || b.failedInOutage(readErr)) {
				a.outcome, a.detail = Failed, readErr.Error()
			}
			flush()
			panic(http.ErrAbortHandler)
		case a.live:
			flush()
		}
	}
}

func (b *outgoingBody) Close() error {
	if !b.closed {
		b.closed = true
		b.answer.close()
		b.proxy.report(b.request, b.answer, b.sent)
	}
	return nil
}

// outgoingSocket is what goproxy relays a WebSocket through.
type outgoingSocket struct {
	io.ReadWriter
	io.Closer
}
