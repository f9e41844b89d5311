package browser

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"
)

// ErrGone means that the browser, or a tab, has crashed or been closed.
var ErrGone = errors.New("the browser has stopped")

type object = map[string]any

// message is the envelope that DevTools and WebDriver BiDi share.
type message struct {
	ID      int             `json:"id,omitempty"`
	Session string          `json:"sessionId,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   json.RawMessage `json:"error,omitempty"`
	Detail  string          `json:"message,omitempty"`
}

// connection makes calls to a browser. It is safe for concurrent use.
type connection struct {
	socket net.Conn
	ended  chan struct{}

	mu      sync.Mutex
	lastID  int
	waiting map[int]chan message
}

// connect dials a browser's WebSocket. onEvent must not wait for a call.
func connect(ctx context.Context, url string, onEvent func(message)) (*connection, error) {
	socket, early, _, err := ws.Dial(ctx, url)
	if err != nil {
		return nil, err
	}
	c := &connection{socket: socket, ended: make(chan struct{}), waiting: map[int]chan message{}}
	if early == nil {
		early = bufio.NewReaderSize(socket, 64<<10)
	}
	go c.listen(struct {
		io.Reader
		io.Writer
	}{early, socket}, onEvent)
	return c, nil
}

func (c *connection) listen(socket io.ReadWriter, onEvent func(message)) {
	defer close(c.ended)
	for {
		var m message
		if data, err := wsutil.ReadServerText(socket); err != nil || json.Unmarshal(data, &m) != nil {
			return
		}
		c.mu.Lock()
		caller := c.waiting[m.ID]
		delete(c.waiting, m.ID)
		c.mu.Unlock()
		if caller != nil {
			caller <- m
		} else if m.Method != "" {
			onEvent(m)
		}
	}
}

// call sends a command and decodes its result into result, unless that is nil.
func (c *connection) call(ctx context.Context, session, method string, params object, result any) error {
	request := message{Session: session, Method: method, Params: []byte("{}")}
	if params != nil {
		request.Params, _ = json.Marshal(params) // callers give plain values
	}
	reply := make(chan message, 1)
	c.mu.Lock()
	c.lastID++
	request.ID, c.waiting[c.lastID] = c.lastID, reply
	data, _ := json.Marshal(request)
	err := wsutil.WriteClientText(c.socket, data)
	c.mu.Unlock()
	if err != nil {
		return ErrGone
	}
	select {
	case m := <-reply:
		if m.Error != nil {
			failure := struct{ Message string }{m.Detail}
			_ = json.Unmarshal(m.Error, &failure) // BiDi's is only a code
			return fmt.Errorf("%s: %s", method, failure.Message)
		} else if result == nil {
			return nil
		}
		return json.Unmarshal(m.Result, result)
	case <-c.ended:
		return ErrGone
	case <-ctx.Done():
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.waiting, request.ID)
		return context.Cause(ctx)
	}
}
