package warcstore

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/reprise-archive/reprise/warcstore/cdx"
)

const (
	defaultMaxFileSize = 100_000_000
	// Other machines see a file only once it is closed.
	defaultRemoteFileAge = time.Minute
	// A payload this large gets a file of its own, so that copying it holds up no other record.
	ownFileSize     = 16 << 20
	writeBufferSize = 256 << 10
	syncInterval    = 500 * time.Millisecond
)

// WriteError means that the collection could not be written. Records from
// before it are intact.
type WriteError struct{ Err error }

func (e *WriteError) Error() string { return "cannot write to the collection: " + e.Err.Error() }
func (e *WriteError) Unwrap() error { return e.Err }

// WriterOptions describe a recording. The zero value is ready to use.
type WriterOptions struct {
	// Info holds further name and value pairs for each file's warcinfo record.
	Info [][2]string
	// MaxFileSize is the size at which a new file is begun; 0 means 100 MB.
	MaxFileSize int64
	// MaxFileAge is how long a file stays open; 0 means a minute in a bucket, and no limit in a folder.
	MaxFileAge time.Duration
	// OnFailure, if set, is called with the first failed write.
	OnFailure func(error)
}

// A Writer adds one recording to a collection. It is safe for concurrent use.
// After a write has failed, every later one fails with the same [*WriteError].
type Writer struct {
	collection *Collection
	options    WriterOptions
	recording  ID
	spoolDir   string
	lock       *flock.Flock
	serial     atomic.Int32
	failure    atomic.Pointer[WriteError]
	stopSync   func()
	closing    sync.WaitGroup

	mu      sync.Mutex
	current *outputFile // nil until there is something to write
	closed  bool
}

// NewWriter begins a recording. The caller closes it before the collection.
func (c *Collection) NewWriter(options WriterOptions) (*Writer, error) {
	options.MaxFileSize = cmp.Or(options.MaxFileSize, defaultMaxFileSize)
	if c.isRemote {
		options.MaxFileAge = cmp.Or(options.MaxFileAge, defaultRemoteFileAge)
	}
	w := &Writer{collection: c, options: options, recording: NewID()}
	w.spoolDir = c.spoolPath(w.recording.Short())
	var err error
	if w.lock, err = c.claimSpool(w.spoolDir); err != nil {
		return nil, &WriteError{err}
	}
	w.stopSync = every(syncInterval, w.sync)
	return w, nil
}

// Recording returns the ID that all of the writer's captures carry.
func (w *Writer) Recording() ID { return w.recording }

// Err returns the failure that stopped the writer, if any.
func (w *Writer) Err() error {
	if failure := w.failure.Load(); failure != nil {
		return failure
	}
	return nil
}

// fail notes a failed write. It returns nil for nil.
func (w *Writer) fail(err error) error {
	if err == nil {
		return nil
	}
	if w.failure.CompareAndSwap(nil, &WriteError{err}) && w.options.OnFailure != nil {
		w.options.OnFailure(w.Err())
	}
	return w.Err()
}

// write stores a capture's records side by side, and then indexes it.
func (w *Writer) write(c *Capture, records []record) error {
	if err := w.Err(); err != nil {
		return err
	}
	encode := func(out io.Writer) error { return encodeRecords(out, c, records) }
	switch {
	case c.Size >= ownFileSize:
		return w.fail(w.writeOwnFile(c, buffered(encode)))
	case c.Size > MaxBufferedPayload:
		return w.fail(w.writeShared(c, buffered(encode)))
	}
	// Compress outside the lock, and hand the OS both records at once.
	members := getBuffer()
	defer putBuffer(members)
	if err := encode(members); err != nil {
		return w.fail(err)
	}
	return w.fail(w.writeShared(c, func(out io.Writer) error {
		_, err := out.Write(members.Bytes())
		return err
	}))
}

// encodeRecords writes one or two members, and notes their lengths in c.
func encodeRecords(out io.Writer, c *Capture, records []record) error {
	lengths := [...]*int64{&c.length, &c.requestLength}
	for i, r := range records {
		if err := r.writeMember(countingWriter{out, lengths[i]}); err != nil {
			return err
		}
	}
	return nil
}

type countingWriter struct {
	w     io.Writer
	count *int64
}

func (c countingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	*c.count += int64(n)
	return n, err
}

func buffered(encode func(io.Writer) error) func(io.Writer) error {
	return func(out io.Writer) error {
		b := bufio.NewWriterSize(out, writeBufferSize)
		if err := encode(b); err != nil {
			return err
		}
		return b.Flush()
	}
}

func (w *Writer) writeShared(c *Capture, encode func(io.Writer) error) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return os.ErrClosed
	}
	if w.current == nil {
		if w.current, err = w.createFile(); err != nil {
			return err
		}
	}
	if err := w.current.append(c, encode); err != nil {
		return err
	}
	if w.current.size >= w.options.MaxFileSize {
		w.closeCurrent()
	}
	return nil
}

// closeCurrent is called with w.mu held.
func (w *Writer) closeCurrent() {
	if w.current != nil {
		w.closeInBackground(w.current)
		w.current = nil
	}
}

func (w *Writer) writeOwnFile(c *Capture, encode func(io.Writer) error) error {
	file, err := w.createFile()
	if err != nil {
		return err
	}
	defer w.closeInBackground(file)
	return file.append(c, encode)
}

// closeInBackground keeps the final sync off the path of requests.
func (w *Writer) closeInBackground(file *outputFile) {
	w.closing.Go(func() { _ = w.fail(file.close()) })
}

func (w *Writer) createFile() (*outputFile, error) {
	name := fmt.Sprintf("reprise-%s-%05d-%s%s", cdx.Timestamp(time.Now()), w.serial.Add(1)-1, w.recording.Short(), warcSuffix)
	return w.collection.createFile(name, w.spoolDir, infoRecord(name, w.recording, w.options.Info))
}

func infoRecord(fileName string, recording ID, pairs [][2]string) record {
	info := recordHeader("software: reprise\r\nformat: WARC File Format 1.1\r\n")
	for _, pair := range pairs {
		info.add(pair[0], pair[1])
	}
	header := newRecordHeader("warcinfo", newRecordID(), time.Now())
	header.add("WARC-Filename", fileName)
	header.add(fieldFormat, strconv.Itoa(FormatVersion))
	header.add(fieldRecording, recording.String())
	return record{header: header.finish("application/warc-fields", digestOf(info), int64(len(info))), payload: bytesSection(info)}
}

func (w *Writer) sync() {
	w.mu.Lock()
	if w.current != nil && w.options.MaxFileAge > 0 && time.Since(w.current.began) >= w.options.MaxFileAge {
		w.closeCurrent()
	}
	file := w.current
	w.mu.Unlock()
	if file != nil {
		_ = w.fail(file.sync())
	}
}

// Close syncs and closes the recording's files. All drafts must have ended.
// It returns the first failure of the whole recording.
func (w *Writer) Close() error {
	w.stopSync()
	w.mu.Lock()
	w.closeCurrent()
	w.closed = true
	w.mu.Unlock()
	w.closing.Wait()
	return errors.Join(w.Err(), w.lock.Close(), os.RemoveAll(w.spoolDir))
}
