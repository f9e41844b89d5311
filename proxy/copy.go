package proxy

import (
	"bytes"
	"errors"
	"io"
	"time"

	"github.com/reprise-archive/reprise/proxy/origin"
	"github.com/reprise-archive/reprise/warcstore"
)

const eventStream = "text/event-stream"

// copy returns the origin's response as an answer that stores itself as it is read.
func (r *recorder) copy(q *request, response *origin.Response) (*answer, error) {
	a := answerFrom(q, response)
	draft := r.writer.Begin(r.redactedExchange(q, response))
	identity := draft.Capture
	a.capture, a.outcome = &identity, Recorded
	body := &copiedBody{recorder: r, request: q, source: response.Body, draft: draft, left: response.ContentLength}
	a.body = body
	a.onClose(body.abandon)

	var err error
	switch socket, upgraded := response.Body.(io.ReadWriteCloser); {
	case upgraded:
		if err = body.commit(warcstore.Whole); err == nil {
			err = r.recordSocket(q, a, socket)
		}
	case response.ContentLength == 0 || !hasBody(q.Method, a.status):
		err = body.commit(warcstore.Whole)
	case mediaType(a.header) == eventStream:
		err = draft.Spool()
	}
	if err != nil {
		a.close()
		return nil, err
	}
	r.background.watch(q, a, body)
	return a, nil
}

// redactedExchange returns all but the payload, fit to store.
func (r *recorder) redactedExchange(q *request, response *origin.Response) warcstore.Exchange {
	x := warcstore.Exchange{
		Capture: r.describe(q), RequestBody: q.body, Response: response.Head,
		Request: warcstore.NewHead(q.Method+" "+q.url[len(q.parts.Origin()):]+" HTTP/1.1\r\nHost: "+q.parts.Authority, q.Header),
		Address: response.Address, Protocol: response.Protocol, Unverified: response.Unverified,
	}
	if len(response.TransferEncoding) > 0 {
		x.Response = x.Response.Renamed("Transfer-Encoding", "Content-Length")
	}
	if len(q.body) > 0 && q.header("Content-Length") == "" {
		x.Request = x.Request.WithBody(len(q.body))
	}
	r.secrets.Heads(&x)
	return x
}

// copiedBody passes a response's body on while it writes it to a draft. It
// commits the draft before it gives out the last bytes.
type copiedBody struct {
	recorder *recorder
	request  *request
	source   io.Reader
	draft    *warcstore.Draft // nil once it has ended
	left     int64            // negative if the length is not known
	err      error
	// onCommit, if set, hears how the capture ended.
	onCommit func(cut warcstore.Cut)
}

func (b *copiedBody) Read(p []byte) (int, error) {
	if b.draft == nil {
		return 0, b.err
	}
	n, err := b.source.Read(p)
	if _, b.err = b.draft.Write(p[:n]); b.err != nil {
		b.draft.Discard()
		b.draft = nil
		return 0, b.err
	}
	switch b.left -= int64(n); {
	case errors.Is(err, io.EOF) || b.left == 0:
		if err := b.commit(warcstore.Whole); err != nil {
			return 0, err
		}
	case err != nil:
		// A cut is no EOF, however the transport words it.
		b.err = errors.Join(errors.New("the transfer broke off: "+err.Error()), b.commit(cutBy(b.request.Context(), b.request.era, warcstore.CutOrigin)))
	}
	return n, b.err
}

func (b *copiedBody) commit(cut warcstore.Cut) error {
	draft := b.draft
	b.draft, b.err = nil, io.EOF
	draft.Cut, draft.Elapsed, draft.OmittedBody = cut, time.Since(b.request.began), b.request.large.digest()
	if payload, small := draft.Buffered(); small && !b.recorder.options.KeepSecrets {
		if kept := b.recorder.secrets.Payload(&draft.Exchange, payload); !bytes.Equal(kept, payload) {
			draft.Replace(kept)
		}
	}
	if err := draft.Commit(); err != nil {
		b.err = err
		return err
	}
	if b.onCommit != nil {
		b.onCommit(cut)
	}
	return nil
}

// abandon stores what has come, if the client has left before the end.
func (b *copiedBody) abandon() {
	if b.draft != nil {
		_ = b.commit(cutBy(b.request.Context(), b.request.era, warcstore.CutClient)) // the writer reports a failure
	}
}
