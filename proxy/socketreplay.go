package proxy

import (
	"bufio"
	"context"
	"crypto/sha1" // RFC 6455 prescribes it
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/gobwas/ws"
	"github.com/reprise-archive/reprise/rewrite/redact"
	"github.com/reprise-archive/reprise/warcstore"
)

// maxUnmatchedMessages bounds the client's messages that wait for their place in the conversation.
const maxUnmatchedMessages = 4096

// socketReplayer plays the origin's side of a conversation, in step with the client's.
type socketReplayer struct {
	client net.Conn
	heard  chan [sha256.Size]byte
	// early counts the client's messages that have come and not yet been expected.
	early map[[sha256.Size]byte]int

	writing sync.Mutex
	closed  bool // a close frame has been sent, and nothing may follow it
}

func (r *replayer) replaySocket(q *request, a *answer, handshake *warcstore.Capture) error {
	note := r.collection.FirstNote(handshake.Subject().ConversationTopic())
	if note == nil {
		return errors.New("the WebSocket's messages are not in the collection")
	}
	conversation, err := r.collection.Open(note)
	if err != nil {
		return err
	}
	delete(a.header, "Sec-Websocket-Extensions") // the messages are stored plain
	accept := sha1.Sum([]byte(q.header("Sec-Websocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
	a.header.Set("Sec-Websocket-Accept", base64.StdEncoding.EncodeToString(accept[:]))
	// The chosen protocol may be a token, and so be redacted.
	canonical := func(protocol string) string { return redact.Canonical(redact.InRequest, "", protocol) }
	for offered := range strings.SplitSeq(q.header("Sec-Websocket-Protocol"), ",") {
		if offered = strings.TrimSpace(offered); offered != "" && canonical(offered) == canonical(a.header.Get("Sec-Websocket-Protocol")) {
			a.header.Set("Sec-Websocket-Protocol", offered)
		}
	}

	s := &socketReplayer{heard: make(chan [sha256.Size]byte), early: map[[sha256.Size]byte]int{}}
	a.socket, s.client = net.Pipe()
	ctx, hangUp := context.WithCancel(q.era.life)
	context.AfterFunc(ctx, func() { _ = s.client.Close() })
	var sides sync.WaitGroup
	sides.Go(func() {
		defer hangUp()
		s.listen(ctx)
	})
	sides.Go(func() {
		defer hangUp()
		defer conversation.Close()
		if s.play(ctx, conversation) && note.Cut != warcstore.CutOrigin {
			s.waitUntil(ctx, nil, func() bool { return false })
		}
	})
	a.onClose(func() {
		hangUp()
		sides.Wait()
		if len(s.early) > 0 {
			a.outcome, a.detail = Missed, fmt.Sprintf("the page sent %d messages that the recording does not have at that point", len(s.early))
		}
	})
	return nil
}

func (s *socketReplayer) write(opcode ws.OpCode, payload []byte) bool {
	frame, _ := ws.CompileFrame(ws.NewFrame(opcode, true, payload)) // it writes to memory
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.closed {
		return true
	}
	s.closed = opcode == ws.OpClose
	_, err := s.client.Write(frame)
	return err == nil
}

func (s *socketReplayer) listen(ctx context.Context) {
	frames := messageReader{source: bufio.NewReader(s.client)}
	for {
		switch opcode, payload, whole, err := frames.readFrame(); {
		case err != nil:
			return
		case opcode == ws.OpClose:
			s.write(ws.OpClose, payload)
			return
		case opcode == ws.OpPing:
			s.write(ws.OpPong, payload)
		case whole && opcode != ws.OpPong:
			select {
			case s.heard <- keyOf(newMessage(fromClient, opcode, payload)):
			case <-ctx.Done():
				return
			}
		}
	}
}

// waitUntil takes in the client's messages until the timer fires or done holds. It reports false if the socket ends first.
func (s *socketReplayer) waitUntil(ctx context.Context, timer <-chan time.Time, done func() bool) bool {
	for !done() {
		select {
		case key := <-s.heard:
			if len(s.early) < maxUnmatchedMessages {
				s.early[key]++
			}
		case <-timer:
			return true
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// play sends each of the origin's messages once the client has sent those that
// came before it, and after the recorded pause. It reports whether it reached the end.
func (s *socketReplayer) play(ctx context.Context, conversation io.Reader) bool {
	// start is when the handshake would have been, to judge by the client's latest message.
	start := time.Now()
	for m := range warcstore.Messages(conversation) {
		offset := time.Duration(m.Seconds * float64(time.Second))
		if m.Type == fromOrigin {
			pause := time.Until(start.Add(offset)).Truncate(time.Millisecond) // a timer would round it up
			if !s.waitUntil(ctx, time.After(pause), func() bool { return false }) || !s.write(ws.OpCode(m.Opcode), payloadOf(m)) {
				return false
			}
		} else if ws.OpCode(m.Opcode) != ws.OpClose {
			key := keyOf(m)
			if !s.waitUntil(ctx, nil, func() bool { return s.early[key] > 0 }) {
				return false
			}
			if s.early[key]--; s.early[key] == 0 {
				delete(s.early, key)
			}
			start = time.Now().Add(-offset)
		}
	}
	return true
}
