package proxy

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/gobwas/ws"
	"github.com/reprise-archive/reprise/warcstore"
)

// socketRecorder writes a WebSocket's messages to a note, each before it is passed on.
type socketRecorder struct {
	*recorder
	began time.Time

	mu    sync.Mutex
	draft *warcstore.Draft // nil once the note has ended
}

func (r *recorder) recordSocket(q *request, a *answer, origin io.ReadWriteCloser) error {
	s := &socketRecorder{recorder: r, began: time.Now()}
	s.draft = r.writer.Begin(warcstore.Exchange{Capture: warcstore.Capture{
		Kind: warcstore.Note, URL: "ws" + a.capture.URL[len("http"):], Topic: a.capture.Subject().ConversationTopic(),
		MIME: warcstore.ConversationType, Time: s.began, Visit: a.capture.Visit, Type: q.destination,
	}})
	if err := s.draft.Spool(); err != nil {
		s.draft.Discard()
		return err
	}
	var client net.Conn
	a.socket, client = net.Pipe()
	hangUp := func() {
		_ = client.Close()
		_ = origin.Close()
	}
	var relays sync.WaitGroup
	relay := func(direction string, from io.Reader, to io.Writer, quitter warcstore.Cut) {
		relays.Go(func() {
			s.relay(direction, from, to)
			s.end(cutBy(context.Background(), q.era, quitter))
			hangUp()
		})
	}
	relay(fromClient, client, origin, warcstore.CutClient)
	relay(fromOrigin, origin, client, warcstore.CutOrigin)
	stop := context.AfterFunc(q.era.life, hangUp)
	a.onClose(func() {
		stop()
		s.end(cutBy(context.Background(), q.era, warcstore.CutClient))
		hangUp()
		relays.Wait()
	})
	return nil
}

func (s *socketRecorder) relay(direction string, from io.Reader, to io.Writer) {
	frames := messageReader{source: bufio.NewReader(from)}
	for {
		opcode, payload, whole, err := frames.readFrame()
		if errors.Is(err, errMessageTooLarge) {
			s.proxy.options.OnProblem(errors.Join(err, errors.New("the socket goes on unrecorded")))
			s.end(warcstore.CutRecorder)
			_, _ = io.Copy(to, io.MultiReader(&frames.raw, frames.source))
		}
		if err == nil && whole && opcode != ws.OpPing && opcode != ws.OpPong {
			err = s.log(newMessage(direction, opcode, payload))
		}
		if err == nil {
			_, err = to.Write(frames.raw.Bytes())
		}
		if err != nil {
			return
		}
	}
}

func (s *socketRecorder) log(m warcstore.Message) error {
	kept := s.secrets.Message(m)
	s.mu.Lock()
	if s.draft == nil {
		s.mu.Unlock()
		return nil
	}
	kept.Seconds = time.Since(s.began).Round(time.Microsecond).Seconds()
	s.draft.Redacted = s.draft.Redacted || kept.Data != m.Data
	err := json.NewEncoder(s.draft).Encode(kept)
	s.mu.Unlock()
	if ws.OpCode(m.Opcode) == ws.OpClose {
		s.end(warcstore.Whole)
	}
	return err
}

func (s *socketRecorder) end(cut warcstore.Cut) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draft != nil {
		s.draft.Cut = cut
		_ = s.draft.Commit() // the writer reports a failure
		s.draft = nil
	}
}
