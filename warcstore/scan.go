package warcstore

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/reprise-archive/reprise/warcstore/storage"
)

// scanned is one whole record.
type scanned struct {
	fields fields
	head   Head
	// payload is nil if it is large, or was not asked for.
	payload        []byte
	size           int64  // of the payload
	digest         Digest // of the payload, if it was computed
	offset, length int64
	mismatch       bool // with a digest that it states
}

// scanner reads a file of gzip members in order, and pairs its records into captures.
type scanner struct {
	ctx  context.Context //nolint:containedctx // a scanner lasts for one call
	name string
	file *io.SectionReader
	// source, if set, is the collection's file that is read.
	source *storage.File
	keyer  Keyer
	// growing says that the file's end may be a record in mid-write.
	growing bool
	// verify has stated digests checked. loadPayloads has small payloads kept, and all hashed.
	verify, loadPayloads bool

	onDamage func(*Damage)
	// onCapture gets the capture's records too. The request may be nil.
	onCapture func(x *Exchange, first, request *scanned) error
	// onOther, if set, gets each sound record that is no part of a capture.
	onOther func(*scanned) error

	reader  *memberReader
	waiting *scanned // a request or response whose other half may come next
}

func (c *Collection) newScanner(name string, source *storage.File, growing bool) *scanner {
	return &scanner{name: name, file: source.Whole(), source: source, keyer: c.keyer, growing: growing, onDamage: func(*Damage) {}}
}

// scannerOf opens one of the collection's files, or its converted copy. The caller closes it.
func (c *Collection) scannerOf(name string) (*scanner, error) {
	growing := c.isGrowing(name) // first, as a file whose recording had stopped has its final size
	holder, heldAs := c.files.holderOf(name)
	source, err := holder.Open(heldAs)
	if err != nil {
		return nil, err
	}
	return c.newScanner(name, source, growing && source.Version == ""), nil
}

// sizeOf returns how much a scanner of a file would read, or 0.
func (c *Collection) sizeOf(name string) int64 {
	holder, heldAs := c.files.holderOf(name)
	info, _ := holder.Stat(heldAs) // opening it reports that
	return info.Size
}

func (s *scanner) close() { _ = s.source.Close() } // only read from

// outage returns why the file cannot be read now, which is not to be taken for damage.
func (s *scanner) outage() error {
	if s.source == nil {
		return nil
	}
	return s.source.Err()
}

// run scans from a record's start, and returns where a later scan should go on.
func (s *scanner) run(offset int64) (int64, error) {
	s.reader = memberReaders.Get().(*memberReader)
	defer memberReaders.Put(s.reader)
	for s.seek(offset); offset < s.file.Size(); offset = s.position() {
		record, err := s.read(offset)
		if errors.Is(err, io.ErrUnexpectedEOF) && !isOwnFile(s.name) {
			if _, _, nextErr := s.reader.next(false); errors.Is(nextErr, errNotWARC) {
				err = errSharedMember // the record goes on in the next member
			}
		}
		switch {
		case s.ctx != nil && s.ctx.Err() != nil:
			return offset, s.ctx.Err()
		case s.outage() != nil:
			return offset, s.outage()
		case errors.Is(err, errEmptyMember):
			continue
		case errors.Is(err, errSharedMember), errors.Is(err, ErrNewerFormat):
			return offset, fmt.Errorf("cannot read %s: %w", s.name, err)
		case err != nil && s.growing:
			return s.resumeAt(offset), nil
		case err != nil && s.isPadding(offset):
			return s.file.Size(), s.emit(nil)
		case err != nil:
			s.onDamage(&Damage{File: s.name, Offset: offset, Err: err})
			if record = s.nextSoundRecord(offset + 1); record == nil {
				return offset, s.emit(nil)
			}
		}
		if err := s.pair(record); err != nil {
			return offset, err
		}
	}
	if s.growing {
		return s.resumeAt(offset), nil
	}
	return offset, s.emit(nil)
}

func (s *scanner) resumeAt(offset int64) int64 {
	if s.waiting != nil {
		return s.waiting.offset
	}
	return offset
}

// isPadding reports whether the file ends in a few blank lines or zeros, as some writers leave.
func (s *scanner) isPadding(offset int64) bool {
	s.seek(offset)
	n, err := skipBlankLines(s.reader.compressed)
	return errors.Is(err, io.EOF) && n <= 1024
}

func (s *scanner) seek(offset int64) {
	_, _ = s.file.Seek(offset, io.SeekStart) // fails only for a negative offset
	s.reader.compressed.Reset(s.file)
}

func (s *scanner) position() int64 {
	position, _ := s.file.Seek(0, io.SeekCurrent)
	return position - int64(s.reader.compressed.Buffered())
}

func (s *scanner) read(offset int64) (*scanned, error) {
	header, length, err := s.reader.next(false)
	if err != nil {
		return nil, unexpectedEOF(err)
	}
	if version, _ := strconv.Atoi(header.Get(fieldFormat)); version > FormatVersion {
		return nil, ErrNewerFormat
	}
	r := &scanned{fields: header, offset: offset}
	if r.head, err = readHTTPHead(header, s.reader.block); err != nil {
		return nil, err
	}
	r.size = length - int64(len(r.head))
	if err := cmp.Or(s.readPayload(r), s.reader.finish()); err != nil {
		return nil, err
	}
	r.length = s.position() - offset
	return r, nil
}

func (s *scanner) readPayload(r *scanned) error {
	isRequest := recordType(r.fields) == "request"
	var payload bytes.Buffer
	var sinks []io.Writer
	sum := sha256.New()
	if (isRequest || s.loadPayloads) && r.size <= MaxRequestBody {
		payload.Grow(int(r.size))
		sinks = append(sinks, &payload)
	}
	hashed := s.loadPayloads || isRequest && r.size > MaxRequestBody
	if hashed {
		sinks = append(sinks, sum)
	}
	blockCheck, payloadCheck := new(digestCheck), new(digestCheck)
	if s.verify {
		// Other tools disagree on what a payload digest covers, and a revisit's digests are its original's.
		isRevisit, isOwn := recordType(r.fields) == "revisit", r.fields.Get(fieldRecording) != ""
		if isOwn || !isRevisit {
			blockCheck = newDigestCheck(Digest(r.fields.Get(fieldBlockDigest)))
		}
		if isOwn && !isRevisit {
			payloadCheck = newDigestCheck(Digest(r.fields.Get(fieldPayloadDigest)))
		}
		_, _ = blockCheck.Write([]byte(r.head))
		sinks = append(sinks, blockCheck, payloadCheck)
	}
	if len(sinks) == 0 {
		return nil
	}
	if _, err := s.reader.block.WriteTo(io.MultiWriter(sinks...)); err != nil {
		return err
	}
	if r.payload = payload.Bytes(); hashed {
		r.digest = SHA256(sum.Sum(nil))
	}
	r.mismatch = !blockCheck.holds() || !payloadCheck.holds()
	return nil
}

// nextSoundRecord looks past damage. An archived download may itself hold WARC
// records, so in a file of ours only those of its own recording count.
func (s *scanner) nextSoundRecord(offset int64) *scanned {
	recording, ours := recordingOfFile(s.name)
	for offset = indexFrom(s.file, offset, gzipMagic); offset >= 0; offset = indexFrom(s.file, offset+1, gzipMagic) {
		s.seek(offset)
		if record, err := s.read(offset); err == nil && (!ours || strings.HasSuffix(record.fields.Get(fieldRecording), recording)) {
			return record
		}
	}
	return nil
}

// indexFrom returns where text next occurs in a file, or -1.
func indexFrom(file io.ReaderAt, offset int64, text string) int64 {
	chunk := make([]byte, 32<<10)
	for {
		n, _ := file.ReadAt(chunk, offset)
		if i := bytes.Index(chunk[:n], []byte(text)); i >= 0 {
			return offset + int64(i)
		}
		if n < len(chunk) {
			return -1
		}
		offset += int64(n - len(text) + 1)
	}
}
