package warcstore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/reprise-archive/reprise/warcstore/storage"
)

// ErrAlreadyImported means that the collection has a file with the same content.
var ErrAlreadyImported = errors.New("it has been imported before")

var unsafeInName = regexp.MustCompile(`[^a-zA-Z0-9_-]+`)

// progressReader reports how far into a file reads have come.
type progressReader struct {
	io.ReaderAt
	report func(offset int64)
}

func (r progressReader) ReadAt(p []byte, offset int64) (int, error) {
	r.report(offset)
	return r.ReaderAt.ReadAt(p, offset)
}

// Import copies the whole records of a WARC, ARC, WACZ or HAR file into the
// collection, as one new WARC. If it fails, it adds nothing. onProgress hears
// how far into the file it has come.
func (c *Collection) Import(ctx context.Context, path string, onProgress func(offset int64)) (SourceReport, error) {
	file, err := storage.OpenPath(path)
	if err != nil {
		return SourceReport{}, err
	}
	defer file.Close()
	// Hashing is much the quicker, so it runs beside the conversion, and ends it if the file is known.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	name := sync.OnceValue(func() string {
		name, err := c.importName(ctx, path, file.Whole())
		if err != nil {
			cancel(err)
		}
		return name
	})
	go name()
	report, err := c.importAs(ctx, name, path, io.NewSectionReader(progressReader{file, onProgress}, 0, file.Size))
	if name(); ctx.Err() != nil {
		return SourceReport{}, context.Cause(ctx)
	}
	return report, err
}

// ImportFrom is like Import, for a file that comes as a stream. It is kept in the collection's spool meanwhile.
func (c *Collection) ImportFrom(ctx context.Context, name string, content io.Reader) (SourceReport, error) {
	spool, release, err := c.temporarySpool()
	if err != nil {
		return SourceReport{}, err
	}
	defer release()
	path := filepath.Join(spool, fmt.Sprintf("%.100s.upload", unsafeInName.ReplaceAllString(strings.SplitN(name, ".", 2)[0], "_")))
	if err := writeSynced(path, copyOf(content)); err != nil {
		return SourceReport{}, err
	}
	return c.Import(ctx, path, func(int64) {})
}

// importName names a file by its content.
func (c *Collection) importName(ctx context.Context, path string, content io.Reader) (string, error) {
	sum := sha256.New()
	_, hashErr := io.CopyBuffer(sum, contextReader{ctx, content}, make([]byte, 256<<10))
	names, err := c.listArchives()
	if err := cmp.Or(hashErr, err); err != nil {
		return "", err
	}
	prefix := fmt.Sprintf("import-%.10x-", sum.Sum(nil))
	folder, _ := os.Stat(c.dir)
	sourceFolder, _ := os.Stat(filepath.Dir(path))
	if os.SameFile(folder, sourceFolder) && slices.Contains(names, filepath.Base(path)) ||
		slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, prefix) }) {
		return "", ErrAlreadyImported
	}
	stem, _, _ := strings.Cut(filepath.Base(path), ".")
	return fmt.Sprintf("%s%.60s%s", prefix, unsafeInName.ReplaceAllString(stem, "_"), warcSuffix), nil
}

// writeBehind has produce fill a file, which is written and synced on another
// core meanwhile. It returns the file's size, and a failed write as a [*WriteError].
func writeBehind(file *os.File, produce func(io.Writer) error) (size int64, err error) {
	source, sink := io.Pipe()
	written := make(chan error)
	go func() {
		stopSync := every(syncInterval, func() { _ = file.Sync() }) // the last one reports a failure
		_, err := io.CopyBuffer(countingWriter{file, &size}, source, make([]byte, writeBufferSize))
		source.CloseWithError(err)
		stopSync()
		written <- cmp.Or(err, file.Sync())
	}()
	err = buffered(produce)(sink)
	_ = sink.Close()
	if writeErr := <-written; writeErr != nil {
		return size, &WriteError{writeErr}
	}
	return size, err
}

type contextReader struct {
	ctx context.Context //nolint:containedctx // a Read takes none
	io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

// importAs writes the WARC and its index file out of sight, and then moves them into the collection.
func (c *Collection) importAs(ctx context.Context, name func() string, label string, source *io.SectionReader) (SourceReport, error) {
	spool, release, err := c.temporarySpool()
	if err != nil {
		return SourceReport{}, err
	}
	defer release()
	target, err := os.CreateTemp(spool, "*.tmp")
	if err != nil {
		return SourceReport{}, &WriteError{err}
	}
	defer target.Close()
	index, _ := c.createIndexFile(spool)
	defer index.discard()

	var report SourceReport
	size, err := writeBehind(target, func(out io.Writer) (err error) {
		report, err = c.convertArchive(ctx, label, source, out, func(capture *Capture) error {
			index.add(capture.appendEntry(nil))
			return nil
		})
		return err
	})
	if err != nil || size == 0 || name() == "" {
		return report, err
	}
	covered, err := coverageAt(target, size)
	if err := errors.Join(err, target.Close()); err != nil {
		return report, &WriteError{err}
	}
	index.finish(name(), covered)
	if err := errors.Join(os.Rename(target.Name(), filepath.Join(c.dir, name())), storage.SyncFolder(c.dir)); err != nil {
		return report, &WriteError{err}
	}
	c.refreshing.Lock()
	c.progress[name()] = &fileProgress{seen: size} // it is whole, so there is no need to watch it grow
	c.refreshing.Unlock()
	return report, c.Refresh()
}
