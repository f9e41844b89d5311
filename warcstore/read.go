package warcstore

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise-archive/reprise/warcstore/storage"
)

// ErrNoOriginal means that a revisit's payload is in no file of the collection.
var ErrNoOriginal = errors.New("the record that holds this payload is not in the collection")

// RenamedPrefix marks a stored header that no longer describes the stored body.
const RenamedPrefix = "X-Orig-"

// Content is an open capture. Reading it gives the payload, without chunk
// framing, and fails before the last bytes if the record is damaged.
type Content struct {
	Head Head // empty for a Note
	// Size is the payload's, or -1 if another tool has stored it in chunks.
	Size int64

	fields fields
	file   storage.Reader
	member *io.SectionReader
	reader *memberReader
	chunks *bufio.Reader
	seeker *storedReader // takes over from reader after a long Skip
	left   int64
}

// Open returns a capture's response head and payload. A revisit has its own
// head and the original's payload. The caller closes the Content.
func (c *Collection) Open(capture *Capture) (*Content, error) {
	content, err := c.openStored(capture)
	if err == nil && capture.Recording.IsZero() {
		content.unchunk()
	}
	return content, err
}

// openStored is like Open, but gives the payload's bytes as they are stored.
func (c *Collection) openStored(capture *Capture) (*Content, error) {
	content, err := c.openRecord(capture.location)
	if err != nil {
		return nil, err
	}
	if targetURI(content.fields) != capture.URL {
		_ = content.Close()
		return nil, c.damageAt(capture.location, errors.New("the file has changed since it was indexed"))
	}
	if capture.Kind == Response && content.Head == "" {
		content.Head = impliedHead(content.fields)
	}
	if capture.Kind != Revisit {
		return content, nil
	}
	defer content.Close()
	if err := content.reader.finish(); err != nil {
		return nil, cmp.Or(content.file.Err(), c.damageAt(capture.location, err))
	}
	original, err := c.openOriginal(referredNames(capture, content.fields))
	if err != nil {
		return nil, err
	}
	if status := content.Head.Status(); status != 0 && status != http.StatusNotModified {
		// How the payload is framed is the original's to say.
		original.Head = content.Head.WithField("Transfer-Encoding", original.Head.Get("Transfer-Encoding"))
	} else if original.Head == "" {
		original.Head = impliedHead(original.fields)
	}
	return original, nil
}

// HeadOf returns a capture's response head, which is empty if it cannot be read.
func (c *Collection) HeadOf(capture *Capture) Head {
	content, err := c.Open(capture)
	if err != nil {
		return ""
	}
	defer content.Close()
	return content.Head
}

// ReadAll returns the payload of a capture that is known to be small.
func (c *Collection) ReadAll(capture *Capture) ([]byte, error) {
	content, err := c.Open(capture)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

// Request returns a capture with its request, and at most [MaxRequestBody] of its body.
// The head is empty if no request was stored, or with an error.
func (c *Collection) Request(capture *Capture) (*Exchange, error) {
	x := &Exchange{Capture: *capture}
	if capture.requestLength == 0 {
		return x, nil
	}
	content, err := c.openRecord(capture.request())
	if err != nil {
		return x, err
	}
	defer content.Close()
	x.Request, x.OmittedBody = content.Head, Digest(content.fields.Get(fieldOmittedBody))
	x.RequestBody, err = io.ReadAll(io.LimitReader(content, MaxRequestBody))
	return x, err
}

// openOriginal opens the record that has the first of these payload names.
func (c *Collection) openOriginal(names []string) (*Content, error) {
	for _, name := range names {
		at, ok := c.index.payload(name)
		if !ok {
			continue
		}
		content, err := c.openRecord(at)
		if isOutage(err) {
			return nil, err
		} else if err != nil {
			return nil, errors.Join(ErrNoOriginal, err)
		}
		if found, _ := captureOf(content.fields); slices.Contains(payloadNames(&found), name) {
			return content, nil
		}
		_ = content.Close()
	}
	return nil, ErrNoOriginal
}

func (c *Collection) openRecord(at location) (*Content, error) {
	file, err := c.files.openRecord(at)
	if err != nil {
		return nil, err
	}
	content := &Content{file: file, member: io.NewSectionReader(file, at.offset, at.length), reader: memberReaders.Get().(*memberReader)}
	content.reader.compressed.Reset(content.member)
	content.fields, content.Size, err = content.reader.next(true)
	if err == nil {
		content.Head, err = readHTTPHead(content.fields, content.reader.block)
		content.Size -= int64(len(content.Head))
	}
	if err == nil && content.Size == 0 {
		err = content.reader.finish()
	}
	if err != nil {
		_ = content.Close()
		return nil, cmp.Or(file.Err(), c.damageAt(at, unexpectedEOF(err)))
	}
	content.left = content.Size
	return content, nil
}

func (c *Collection) damageAt(at location, err error) error {
	return &Damage{File: c.files.name(at.file), Offset: at.offset, Err: err}
}

// Peek returns the start of the payload, up to 4 KB, without reading past it.
func (c *Content) Peek() []byte {
	source := cmp.Or(c.chunks, c.reader.block)
	start, _ := source.Peek(source.Size()) // Read meets any error again
	return start
}

func (c *Content) unchunk() {
	if !strings.Contains(strings.ToLower(c.Head.Get("Transfer-Encoding")), "chunked") {
		return
	}
	c.Head = c.Head.Renamed("Transfer-Encoding", "Content-Length")
	if looksChunked(c.Peek(), c.Size) {
		c.chunks, c.Size = bufio.NewReader(&chunkReader{source: c.reader.block}), -1
	}
}

// Read fills p if the payload has that much left.
func (c *Content) Read(p []byte) (n int, err error) {
	if c.left == 0 {
		return 0, io.EOF
	}
	switch {
	case c.chunks != nil:
		if n, err = c.chunks.Read(p); errors.Is(err, io.EOF) {
			c.left, err = int64(n), c.reader.finish()
		}
	case c.seeker != nil:
		n, err = io.ReadFull(c.seeker, p[:min(int64(len(p)), c.left)])
	default:
		if n, err = io.ReadFull(c.reader.block, p[:min(int64(len(p)), c.left)]); err == nil && int64(n) == c.left {
			err = c.reader.finish()
		}
	}
	if err != nil {
		return 0, cmp.Or(c.file.Err(), fmt.Errorf("damaged record: %w", unexpectedEOF(err)))
	}
	if c.left -= int64(n); c.left == 0 {
		return n, io.EOF
	}
	return n, nil
}

// Skip passes over n bytes of the payload. In an incompressible payload that reprise stored, that is a seek.
func (c *Content) Skip(n int64) error {
	if n > storedBlockSize && n <= c.left && c.chunks == nil {
		before := int64(len(c.fields.raw)) + c.blockSize() - c.left
		if seeker, ok := openStored(c.member); ok && seeker.size == before+c.left+int64(len(recordEnd)) {
			c.left -= n
			seeker.at, c.seeker = before+n, seeker
			return nil
		}
	}
	_, err := io.CopyN(io.Discard, c, n)
	return err
}

func (c *Content) blockSize() int64 {
	size, _ := strconv.ParseInt(c.fields.Get(fieldLength), 10, 64) // it has been read once
	return size
}

// Close frees the content's buffers. It may be called more than once.
func (c *Content) Close() error {
	if c.reader != nil {
		_ = c.file.Close() // only read from
		memberReaders.Put(c.reader)
		c.reader, c.left = nil, 0
	}
	return nil
}
