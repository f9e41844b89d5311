package warcstore

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/reprise-archive/reprise/warcstore/storage"
)

// An index file lists the entries of one WARC: a version line, each entry behind
// its length, a coverage and a CRC-32. It only saves a scan, so one that cannot
// be written or trusted is simply done without.
const (
	indexFileSuffix  = ".idx"
	indexFileTrailer = coverageSize + crc32.Size
	maxEntrySize     = 8 << 20
)

// coverage says how much of a WARC has been indexed. Its last bytes, which hold
// a record's checksum, tell whether the file is still the same one.
type coverage struct {
	size int64
	last [gzipTrailerSize]byte
	// version, if it is known, is the storage's. An index file has none.
	version string
}

const coverageSize = 8 + gzipTrailerSize

func coverageAt(file io.ReaderAt, size int64) (coverage, error) {
	c := coverage{size: size}
	if size < gzipTrailerSize {
		return c, nil
	}
	_, err := file.ReadAt(c.last[:], size-gzipTrailerSize)
	return c, err
}

func (c coverage) of(file *storage.File) coverage {
	c.version = file.Version
	return c
}

// holdsFor reads nothing of a kept file of ours that has the covered size. No other has its name.
func (c coverage) holdsFor(name string, file *storage.File) bool {
	if file.Version != "" && file.Size == c.size && (isOwnFile(name) || importFileName.MatchString(name)) {
		return true
	}
	now, err := coverageAt(file, c.size)
	return err == nil && now.last == c.last
}

func (c coverage) bytes() []byte {
	return append(binary.BigEndian.AppendUint64(nil, uint64(c.size)), c.last[:]...)
}

func parseCoverage(b []byte) coverage {
	return coverage{int64(binary.BigEndian.Uint64(b)), [gzipTrailerSize]byte(b[8:]), string(b[coverageSize:])}
}

func indexFileName(warcName string) string {
	return strings.TrimSuffix(warcName, warcSuffix) + indexFileSuffix
}

func isIndexFileName(name string) bool { return strings.HasSuffix(name, indexFileSuffix) }

// indexFileWriter does nothing if it is nil.
type indexFileWriter struct {
	collection *Collection
	temp       *os.File
	out        *bufio.Writer
	checksum   hash.Hash32
}

func (c *Collection) createIndexFile(tempDir string) (*indexFileWriter, error) {
	temp, err := os.CreateTemp(tempDir, "*.tmp")
	if err != nil {
		return nil, err
	}
	w := &indexFileWriter{collection: c, temp: temp, checksum: crc32.NewIEEE()}
	w.out = bufio.NewWriterSize(io.MultiWriter(temp, w.checksum), 32<<10)
	_, _ = w.out.WriteString(c.index.version + "\n") // finish sees any error
	return w, nil
}

func (w *indexFileWriter) add(entry []byte) {
	if w != nil {
		_, _ = w.out.Write(binary.AppendUvarint(w.out.AvailableBuffer(), uint64(len(entry))))
		_, _ = w.out.Write(entry)
	}
}

func (w *indexFileWriter) finish(warcName string, covered coverage) {
	if w == nil {
		return
	}
	_, _ = w.out.Write(covered.bytes())
	err := w.out.Flush()
	_, sumErr := w.temp.Write(w.checksum.Sum(nil))
	path := filepath.Join(w.collection.dir, indexFileName(warcName))
	if errors.Join(err, sumErr, w.temp.Close()) != nil || !w.collection.ownsIndexFile(warcName) || os.Rename(w.temp.Name(), path) != nil {
		w.discard()
	}
}

// ownsIndexFile reports false if a file with the name of an archive's index file may be something else, such as a ZipNum index.
func (c *Collection) ownsIndexFile(warcName string) bool {
	if isOwnFile(warcName) || importFileName.MatchString(warcName) {
		return true
	}
	file, err := c.storage.Open(indexFileName(warcName))
	if err != nil {
		return !isOutage(err)
	}
	defer file.Close()
	start := startOf(file.Whole())
	return file.Err() == nil && (len(start) <= len(indexFormat) || bytes.HasPrefix(start, []byte(indexFormat)))
}

func (w *indexFileWriter) discard() {
	if w != nil {
		_ = w.temp.Close()
		_ = os.Remove(w.temp.Name())
	}
}

// indexFile is an open index file whose checksum and version are right.
type indexFile struct {
	file    *storage.File
	entries *io.SectionReader
	covered coverage
}

// openIndexFile returns nil unless there is a sound index file for this very WARC. Its only error is an outage.
func (c *Collection) openIndexFile(warcName string, warc *storage.File) (*indexFile, error) {
	open := c.storage.Open
	if warc.Version == "" { // a file that has not been kept has its index file beside it
		open = func(name string) (*storage.File, error) { return storage.OpenPath(filepath.Join(c.dir, name)) }
	}
	file, err := open(indexFileName(warcName))
	if isOutage(err) {
		return nil, err
	} else if err != nil {
		return nil, nil //nolint:nilerr // it only saves a scan
	}
	version := make([]byte, len(c.index.version)+1)
	trailer := make([]byte, indexFileTrailer)
	checksum := crc32.NewIEEE()
	_, versionErr := file.ReadAt(version, 0)
	_, sumErr := io.Copy(checksum, io.NewSectionReader(file, 0, max(file.Size-crc32.Size, 0)))
	_, trailerErr := file.ReadAt(trailer, file.Size-indexFileTrailer)
	covered := parseCoverage(trailer[:coverageSize])
	if errors.Join(versionErr, trailerErr, sumErr) != nil || string(version) != c.index.version+"\n" ||
		!bytes.Equal(checksum.Sum(nil), trailer[coverageSize:]) || !covered.holdsFor(warcName, warc) {
		_ = file.Close()
		return nil, cmp.Or(file.Err(), warc.Err())
	}
	start := int64(len(version))
	return &indexFile{file, io.NewSectionReader(file, start, file.Size-start-indexFileTrailer), covered}, nil
}

// close does nothing for nil.
func (f *indexFile) close() {
	if f != nil {
		_ = f.file.Close() // only read from
	}
}

// each calls visit with every capture and its entry.
func (f *indexFile) each(id fileID, visit func(*Capture, []byte) error) error {
	r := bufio.NewReaderSize(f.entries, 64<<10)
	for {
		size, err := binary.ReadUvarint(r)
		if err != nil {
			return ignoreEOF(err)
		}
		if size > maxEntrySize {
			return errBadEntry
		}
		entry := make([]byte, size)
		if _, err := io.ReadFull(r, entry); err != nil {
			return err
		}
		capture, err := parseEntry(entry, id)
		if err != nil {
			return err
		}
		if err := visit(capture, entry); err != nil {
			return err
		}
	}
}
