package warcstore

import (
	"bytes"
	"crypto/sha256"
	"hash"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

// MaxBufferedPayload is the most of a payload that a [Draft] holds in memory.
// The rest goes through a spool file.
const MaxBufferedPayload = 256 << 10

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func getBuffer() *bytes.Buffer { return buffers.Get().(*bytes.Buffer) }

func putBuffer(b *bytes.Buffer) {
	if b.Cap() <= 4*MaxBufferedPayload {
		b.Reset()
		buffers.Put(b)
	}
}

// A Draft is an exchange whose payload is still arriving. Its owner ends it
// with Commit or Discard. It is not safe for concurrent use.
type Draft struct {
	// Exchange may be changed until Commit, except that its Response is fixed
	// once the draft is spooled.
	Exchange

	writer *Writer
	buffer *bytes.Buffer
	spool  *os.File
	// spoolStart is where the payload begins in the spool.
	spoolStart         int64
	payloadSum, allSum hash.Hash
}

// Begin starts a capture of the writer's recording.
func (w *Writer) Begin(x Exchange) *Draft {
	x.Recording = w.recording
	x.Time = x.Time.UTC().Truncate(time.Microsecond)
	x.URL, x.Rule, x.Topic, x.Type = escapeControls(x.URL), escapeControls(x.Rule), escapeControls(x.Topic), escapeControls(x.Type)
	return &Draft{Exchange: x, writer: w, buffer: getBuffer()}
}

// Append stores a capture whose payload is at hand.
func (w *Writer) Append(x Exchange, payload []byte) error {
	d := w.Begin(x)
	if _, err := d.Write(payload); err != nil {
		d.Discard()
		return err
	}
	return d.Commit()
}

// Write adds to the payload.
func (d *Draft) Write(p []byte) (int, error) {
	if d.spool == nil && d.buffer.Len()+len(p) <= MaxBufferedPayload {
		return d.buffer.Write(p)
	}
	if err := d.Spool(); err != nil {
		return 0, err
	}
	n, err := d.spool.Write(p)
	d.digest(p[:n])
	return n, d.writer.fail(err)
}

// Buffered returns the payload so far, unless the draft is spooled.
func (d *Draft) Buffered() (payload []byte, ok bool) {
	return d.buffer.Bytes(), d.spool == nil
}

// Replace swaps the payload of a draft that is not spooled.
func (d *Draft) Replace(payload []byte) {
	d.buffer.Reset()
	d.buffer.Write(payload)
}

func (d *Draft) digest(p []byte) {
	if d.payloadSum == nil {
		d.payloadSum, d.allSum = sha256.New(), sha256.New()
		d.allSum.Write([]byte(d.Response))
	}
	d.payloadSum.Write(p)
	d.allSum.Write(p)
	d.Size += int64(len(p))
}

// Discard drops the draft and frees what it holds.
func (d *Draft) Discard() {
	if d.buffer != nil {
		putBuffer(d.buffer)
		d.buffer = nil
	}
	if d.spool != nil {
		_ = d.spool.Close()
		_ = os.Remove(d.spool.Name()) // one that stays is recovered or removed at the next start
		d.spool = nil
	}
}

// Commit writes the capture's records and frees the draft. When it returns nil
// they have reached the operating system. A payload that the collection already
// has becomes a revisit record.
func (d *Draft) Commit() error {
	defer d.Discard()
	var payload *io.SectionReader
	if d.spool != nil {
		payload = io.NewSectionReader(d.spool, d.spoolStart, d.Size)
	} else {
		d.digest(d.buffer.Bytes())
		payload = bytesSection(d.buffer.Bytes())
	}
	d.Elapsed = d.Elapsed.Truncate(time.Microsecond)
	if d.Kind != Drop && d.Kind != Served {
		d.Digest = SHA256(d.payloadSum.Sum(nil))
	}
	records := d.records(payload, SHA256(d.allSum.Sum(nil)), d.original())
	d.derive(d.writer.collection.keyer)
	capture := d.Capture
	return d.writer.write(&capture, records)
}

// records returns the exchange's records, and sets its id. Given an original, it makes the exchange a revisit.
func (x *Exchange) records(payload *io.SectionReader, blockDigest Digest, original *reference) []record {
	if original != nil {
		x.Kind, x.Size, payload, blockDigest = Revisit, 0, bytesSection(nil), digestOf([]byte(x.Response))
	}
	id := newRecordID()
	x.id = identity(id)
	header, contentType := x.header(id)
	for _, field := range original.fields() {
		header.add(field[0], field[1])
	}
	first := record{header.finish(contentType, blockDigest, int64(len(x.Response))+x.Size), x.Response, payload}
	if x.Request == "" {
		return []record{first}
	}
	block := append([]byte(x.Request), x.RequestBody...)
	requestHeader := x.requestHeader(id).finish("application/http; msgtype=request", digestOf(block), int64(len(block)))
	return []record{first, {header: requestHeader, payload: bytesSection(block)}}
}

// reference names the record that a revisit refers to.
type reference struct{ id, url, date string }

func referenceTo(h fields) *reference {
	return &reference{h.Get(fieldID), targetURI(h), h.Get(fieldDate)}
}

// fields returns those that make a record a revisit. There are none for nil.
func (r *reference) fields() [][2]string {
	if r == nil {
		return nil
	}
	return [][2]string{
		{fieldProfile, revisitProfile}, {fieldTruncated, "length"}, {fieldRefersTo, r.id}, {fieldRefersToURI, r.url}, {fieldRefersToDate, r.date},
	}
}

// mayBeRevisit holds only for a GET, since other tools cannot key a revisit by its request.
func (c *Capture) mayBeRevisit() bool {
	return c.Kind == Response && c.Method == http.MethodGet && c.Cut == Whole && c.Size > 0
}

// original finds an earlier record of the draft's payload, or returns nil.
func (d *Draft) original() *reference {
	if !d.mayBeRevisit() || d.writer.collection.Outage() != nil { // a page must not wait for storage that is down
		return nil
	}
	content, err := d.writer.collection.openOriginal([]string{ownDigestName(d.Digest)})
	if err != nil {
		return nil
	}
	defer content.Close()
	// Reading to the end checks the record, so that damage is not inherited.
	if _, err := io.Copy(io.Discard, content); err != nil {
		return nil
	}
	return referenceTo(content.fields)
}
