package warcstore

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/reprise-archive/reprise/warcstore/storage"
)

// outputFile is a WARC file that this process is writing.
type outputFile struct {
	collection *Collection
	name       string
	file       *os.File
	index      *indexFileWriter
	size       int64
	began      time.Time
	dirty      atomic.Bool
	listed     atomic.Bool // the folder's entry for the file has been synced
}

// createFile begins a WARC with its warcinfo record. The index file grows in tempDir.
func (c *Collection) createFile(name, tempDir string, info record) (*outputFile, error) {
	index, err := c.createIndexFile(tempDir)
	if err != nil {
		return nil, err
	}
	c.files.change(name, func(file *knownFile) { file.own = true })
	path := filepath.Join(c.dir, name)
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, storage.FileMode)
	if err != nil {
		index.discard()
		return nil, err
	}
	f := &outputFile{collection: c, name: name, file: file, index: index, began: time.Now()}
	if err := buffered(func(w io.Writer) error { return info.writeMember(countingWriter{w, &f.size}) })(file); err != nil {
		index.discard()
		return nil, errors.Join(err, file.Close(), os.Remove(path))
	}
	return f, nil
}

// append has encode write the capture's records. If that fails, the file is
// cut back to its last whole record.
func (f *outputFile) append(c *Capture, encode func(io.Writer) error) error {
	if err := encode(f.file); err != nil {
		return errors.Join(err, f.file.Truncate(f.size))
	}
	c.file, c.offset = idOfFile(f.name), f.size
	if c.requestLength > 0 {
		c.requestOffset = c.offset + c.length
	}
	f.size += c.length + c.requestLength
	f.dirty.Store(true)
	entry := c.appendEntry(make([]byte, 0, 192+len(c.URL)))
	f.index.add(entry)
	return f.collection.index.add(c, entry)
}

// sync may run beside append and close.
func (f *outputFile) sync() error {
	if !f.dirty.Swap(false) {
		return nil
	}
	if err := f.file.Sync(); err != nil && !errors.Is(err, os.ErrClosed) {
		return err
	}
	if f.listed.Swap(true) {
		return nil
	}
	return storage.SyncFolder(f.collection.dir)
}

func (f *outputFile) close() error {
	f.dirty.Store(true)
	syncErr := f.sync()
	covered, err := coverageAt(f.file, f.size)
	if err = errors.Join(syncErr, err, f.file.Close()); err != nil {
		f.index.discard()
		return err
	}
	f.index.finish(f.name, covered)
	f.collection.index.cover(f.name, covered)
	return nil
}
