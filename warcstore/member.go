package warcstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress"
	"github.com/klauspost/compress/flate"
)

// Each record is one gzip member. A member that would not shrink is cut into
// stored deflate blocks of one size, so that any byte's place can be computed.
const (
	gzipMagic         = "\x1f\x8b\x08"
	gzipHeader        = gzipMagic + "\x00\x00\x00\x00\x00\x00\xff"
	gzipTrailerSize   = 8
	storedBlockSize   = 0xffff
	storedBlockHeader = 5
	recordEnd         = "\r\n\r\n"

	// Below this size, building Huffman tables costs more time than the bytes are worth.
	minDeflateSize = 4 << 10
	sampleSize     = 1 << 10
)

var deflaters = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.BestSpeed) // fails only for an unknown level
	return w
}}

// record is a WARC record ready to be written.
type record struct {
	header  []byte
	head    Head // the start of the block
	payload *io.SectionReader
}

func bytesSection(b []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(b), 0, int64(len(b)))
}

func (r record) size() int64 {
	return int64(len(r.header)+len(r.head)+len(recordEnd)) + r.payload.Size()
}

// worthDeflating judges by the payload's middle, since many formats begin with a plain header.
func (r record) worthDeflating(scratch []byte) bool {
	if r.size() < minDeflateSize {
		return false
	}
	if r.payload.Size() < sampleSize {
		return true
	}
	n, _ := r.payload.ReadAt(scratch[:sampleSize], (r.payload.Size()-sampleSize)/2)
	return compress.ShannonEntropyBits(scratch[:n]) < n*7
}

var copyBuffers = sync.Pool{New: func() any { return new([storedBlockSize]byte) }}

// writeMember writes the record to w as one gzip member.
func (r record) writeMember(w io.Writer) error {
	buffer := copyBuffers.Get().(*[storedBlockSize]byte)
	defer copyBuffers.Put(buffer)
	if _, err := io.WriteString(w, gzipHeader); err != nil {
		return err
	}
	var encoder io.WriteCloser = &storedWriter{w: w, left: r.size()}
	if r.worthDeflating(buffer[:]) {
		deflater := deflaters.Get().(*flate.Writer)
		defer deflaters.Put(deflater)
		deflater.Reset(w)
		encoder = deflater
	}
	checksum := crc32.NewIEEE()
	plain := io.MultiWriter(checksum, encoder)
	if _, err := plain.Write(append(r.header, r.head...)); err != nil {
		return err
	}
	if n, err := io.CopyBuffer(plain, r.payload, buffer[:]); err != nil || n != r.payload.Size() {
		return errors.Join(err, io.ErrShortWrite)
	}
	if _, err := plain.Write(append(buffer[:0], recordEnd...)); err != nil {
		return err
	}
	if err := encoder.Close(); err != nil {
		return err
	}
	trailer := binary.LittleEndian.AppendUint32(buffer[:0], checksum.Sum32())
	_, err := w.Write(binary.LittleEndian.AppendUint32(trailer, uint32(r.size())))
	return err
}

// storedWriter frames a stream of known length as stored deflate blocks.
type storedWriter struct {
	w           io.Writer
	left        int64 // in the stream
	leftInBlock int
	header      [storedBlockHeader]byte
}

// blockHeader returns the header of the stored block that begins with left bytes to go.
func blockHeader(left int64) (header [storedBlockHeader]byte) {
	size := uint16(min(left, storedBlockSize))
	if left <= storedBlockSize {
		header[0] = 1
	}
	binary.LittleEndian.PutUint16(header[1:], size)
	binary.LittleEndian.PutUint16(header[3:], ^size)
	return header
}

func (s *storedWriter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if s.leftInBlock == 0 {
			s.header, s.leftInBlock = blockHeader(s.left), int(min(s.left, storedBlockSize))
			if _, err := s.w.Write(s.header[:]); err != nil {
				return 0, err
			}
		}
		n, err := s.w.Write(rest[:min(len(rest), s.leftInBlock)])
		if err != nil {
			return 0, err
		}
		rest, s.left, s.leftInBlock = rest[n:], s.left-int64(n), s.leftInBlock-n
	}
	return len(p), nil
}

func (*storedWriter) Close() error { return nil }

// storedReader reads a member of stored blocks from any position.
type storedReader struct {
	member   *io.SectionReader
	size, at int64 // in plain bytes
}

// openStored reports false unless the member is laid out as storedWriter does it.
func openStored(member *io.SectionReader) (*storedReader, bool) {
	const stride = storedBlockSize + storedBlockHeader
	framed := member.Size() - int64(len(gzipHeader)) - gzipTrailerSize
	s := &storedReader{member: member, size: framed - (framed+stride-1)/stride*storedBlockHeader}
	_, err := s.Read(make([]byte, 1))
	s.at = 0
	return s, err == nil
}

func (s *storedReader) Read(p []byte) (int, error) {
	if s.at >= s.size {
		return 0, io.EOF
	}
	block, within := s.at/storedBlockSize, s.at%storedBlockSize
	start := int64(len(gzipHeader)) + block*(storedBlockSize+storedBlockHeader)
	var header [storedBlockHeader]byte
	if _, err := s.member.ReadAt(header[:], start); err != nil {
		return 0, err
	}
	if header != blockHeader(s.size-block*storedBlockSize) {
		return 0, errors.New("not a stored deflate block")
	}
	want := min(int64(len(p)), storedBlockSize-within, s.size-s.at)
	n, err := s.member.ReadAt(p[:want], start+storedBlockHeader+within)
	s.at += int64(n)
	return n, err
}
