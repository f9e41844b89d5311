package warcstore

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/slyrz/warc"
)

var (
	errNotWARC     = errors.New("not a WARC record")
	errEmptyMember = errors.New("the gzip member is empty")
	errWrongLength = errors.New("the record's length is wrong")
	// errSharedMember means that a file is not compressed record by record.
	errSharedMember = errors.New("its gzip members do not hold one record each")
)

// fields is a WARC record's header, as it stands in the file and as parsed.
type fields struct {
	raw    Head
	parsed warc.Header // nil where only a few fields are wanted
}

// memberReader reads the records of gzip members, one at a time.
type memberReader struct {
	compressed *bufio.Reader
	gzip       gzip.Reader
	plain      *bufio.Reader
	rest       io.LimitedReader // of the block
	framed     *bufio.Reader
	block      *bufio.Reader
}

var memberReaders = sync.Pool{New: func() any {
	return &memberReader{
		compressed: bufio.NewReaderSize(nil, 64<<10),
		plain:      bufio.NewReader(nil),
		framed:     bufio.NewReader(nil),
		block:      bufio.NewReader(nil),
	}
}}

// skipBlankLines returns how many bytes it passed over.
func skipBlankLines(r *bufio.Reader) (int64, error) {
	for n := int64(0); ; n++ {
		c, err := r.ReadByte()
		if err != nil {
			return n, err
		}
		if c != '\r' && c != '\n' && c != 0 {
			return n, r.UnreadByte()
		}
	}
}

// readRecordHeader reads the header of the WARC record that r is at, and returns the length of its block.
func readRecordHeader(r *bufio.Reader) (Head, int64, error) {
	if version, err := r.Peek(len("WARC/")); string(version) != "WARC/" {
		return "", 0, errors.Join(errNotWARC, ignoreEOF(err))
	}
	header, err := readHead(r)
	if err != nil {
		return "", 0, err
	}
	if !header.isClosed() {
		return "", 0, io.ErrUnexpectedEOF
	}
	length, err := strconv.ParseUint(header.Get(fieldLength), 10, 62)
	if err != nil {
		return "", 0, errWrongLength
	}
	return header, int64(length), nil
}

// Get returns a field's value, or "".
func (f fields) Get(name string) string {
	if f.parsed == nil {
		return f.raw.Get(name)
	}
	return f.parsed.Get(name)
}

// begin begins the member at the reader's position. It returns the record's header
// and length, and leaves its block in m.block.
func (m *memberReader) begin() (fields, int64, error) {
	if err := m.gzip.Reset(m.compressed); err != nil {
		return fields{}, 0, err
	}
	m.gzip.Multistream(false)
	m.plain.Reset(&m.gzip)
	if _, err := skipBlankLines(m.plain); errors.Is(err, io.EOF) {
		return fields{}, 0, errEmptyMember
	}
	header, length, err := readRecordHeader(m.plain)
	if err != nil {
		return fields{}, 0, err
	}
	m.rest = io.LimitedReader{R: m.plain, N: length}
	m.block.Reset(&m.rest)
	return fields{raw: header}, length, nil
}

// next is like begin, and parses the header. One of ours that has been scanned before can be read as it stands.
func (m *memberReader) next(wasScanned bool) (fields, int64, error) {
	header, length, err := m.begin()
	if err != nil || wasScanned && strings.Contains(string(header.raw), "\r\n"+fieldRecording+": ") {
		return header, length, err
	}
	// slyrz/warc gets exactly one record, as it bounds no header, unfolds none, and reads ahead.
	m.framed.Reset(io.MultiReader(strings.NewReader(string(header.raw.unfolded())), &m.rest))
	records, err := warc.NewReaderMode(m.framed, warc.SequentialMode)
	if err != nil {
		return fields{}, 0, err
	}
	record, err := records.ReadRecord()
	if err != nil {
		return fields{}, 0, unexpectedEOF(err)
	}
	m.block.Reset(record.Content)
	return fields{header.raw, record.Header}, length, nil
}

// finish reads to the end of the member, which checks its CRC and the record's length.
func (m *memberReader) finish() error {
	if m.rest.N > 0 {
		buffer := copyBuffers.Get().(*[storedBlockSize]byte)
		defer copyBuffers.Put(buffer)
		for m.rest.N > 0 {
			if _, err := m.rest.Read(buffer[:]); err != nil && (m.rest.N > 0 || !errors.Is(err, io.EOF)) {
				return unexpectedEOF(err)
			}
		}
	}
	if _, err := skipBlankLines(m.plain); err != nil {
		return ignoreEOF(err)
	}
	if next, _ := m.plain.Peek(m.plain.Size()); bytes.Contains(next, []byte("WARC/")) {
		return errSharedMember
	}
	return errWrongLength
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func unexpectedEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
