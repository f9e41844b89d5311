package warcstore

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/reprise-archive/reprise/warcstore/storage"
)

// ErrInUse means that another process has the collection open, and would go on serving what was removed.
var ErrInUse = errors.New("another reprise has the collection open")

// A Removal says what to take out of a collection.
type Removal struct {
	// Removes chooses the captures and notes.
	Removes func(*Capture) bool
	// Heirs has those of them that another visit needs. They stay, as that visit's background fetches.
	Heirs map[Identity]ID
}

// removal is one in progress.
type removal struct {
	Removal
	collection *Collection
	// The files that have what is to go, and the revisits of it.
	holders, dependents map[string]bool
	payloads, digests   map[string]bool
	urls                map[string]bool
	records             map[uint64]bool
}

func (r *removal) dooms(c *Capture) bool { return r.Removes(c) && r.Heirs[c.Identity()].IsZero() }

// Remove writes the collection's files again without some captures, and rebuilds its index, so that no
// trace of them is left. A revisit of one gets the payload. It returns how many records' worth it removed.
// No writer may be open, and nothing else may use the collection meanwhile. After a crash
// all that was to stay is whole, and the removal can be made again.
func (c *Collection) Remove(ctx context.Context, what Removal) (removed int, err error) {
	if c.loneFile != "" {
		return 0, errors.New("an archive file is never changed; import it into a collection first")
	}
	if err := cmp.Or(c.keepFinished(), c.Refresh(), c.Outage()); err != nil {
		return 0, err
	}
	c.stopKeeping() // it uses the index's folder, which is about to be emptied
	defer func() { c.stopKeeping = c.keepInBackground() }()
	c.refreshing.Lock()
	defer c.refreshing.Unlock()
	release, err := c.index.excludeOthers()
	defer release()
	if err != nil {
		return 0, err
	}
	r := &removal{Removal: what, collection: c.WithWithheld()}
	if err := r.survey(ctx); err != nil || len(r.holders) == 0 {
		return 0, err
	}
	// The revisits are made whole first. Only then does anything go.
	err = c.index.wipeOthers()
	if err == nil {
		err = r.rewrite(ctx, r.dependents, r.promote)
	}
	if err == nil {
		err = r.rewrite(ctx, r.holders, r.drop)
	}
	return len(r.records), errors.Join(err, c.emptyIndex(), c.catchUpAll(nil))
}

func (r *removal) survey(ctx context.Context) error {
	c := r.collection
	r.holders, r.dependents, r.payloads, r.digests = map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}
	r.urls, r.records = map[string]bool{}, map[uint64]bool{}
	names, err := c.listArchives()
	mark := func(files map[string]bool, test func(*Capture) bool) {
		for _, name := range names {
			s, openErr := c.scannerOf(name)
			if err = cmp.Or(err, openErr); err != nil {
				return
			}
			_, err = c.eachCapture(ctx, s, 0, func(capture *Capture) error {
				switch {
				case !test(capture):
					return nil
				case s.growing:
					return ErrInUse
				case c.files.isConverted(name):
					return fmt.Errorf("%s is read where it lies, and is never changed; move it out of the folder and import it", name)
				}
				files[name] = true
				return nil
			})
			s.close()
		}
	}
	mark(r.holders, func(capture *Capture) bool {
		if r.dooms(capture) {
			r.records[capture.id], r.urls[capture.URL] = true, true
			for _, name := range payloadNames(capture) {
				r.payloads[name], r.digests[capture.Digest.sum()] = true, true
			}
		}
		return r.Removes(capture)
	})
	mark(r.dependents, func(capture *Capture) bool {
		return capture.Kind == Revisit && !r.dooms(capture) && (r.digests[capture.Digest.sum()] || capture.Recording.IsZero() && r.urls[capture.URL])
	})
	return err
}

func (r *removal) promote(e *export, x *Exchange, first, request *scanned) (handled bool, err error) {
	if x.Kind != Revisit || r.dooms(&x.Capture) || !slices.ContainsFunc(referredNames(&x.Capture, first.fields), func(name string) bool { return r.payloads[name] }) {
		return false, nil
	}
	return true, e.addInFull(x, first, request)
}

func (r *removal) drop(e *export, x *Exchange, first, request *scanned) (handled bool, err error) {
	heir := r.Heirs[x.Identity()]
	if heir.IsZero() {
		return r.Removes(&x.Capture), nil
	}
	header := first.fields.raw.WithField(fieldVisit, heir.String()).WithField(fieldRole, string(Background))
	if err := e.write(first, header, first.head, nil); err != nil || request == nil {
		return true, err
	}
	return true, e.write(request, request.fields.raw, request.head.WithField("Referer", ""), nil)
}

// rewrite replaces files with copies in which edit has dealt with some captures. All are written before any is replaced.
func (r *removal) rewrite(ctx context.Context, files map[string]bool, edit func(*export, *Exchange, *scanned, *scanned) (bool, error)) error {
	c := r.collection
	spool, release, err := c.temporarySpool()
	if err != nil {
		return err
	}
	defer release()
	e := &export{ExportOptions: ExportOptions{Deduplicate: true}, collection: c, originals: map[string]original{}}
	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		if e.scanner, err = c.scannerOf(name); err != nil {
			return err
		}
		s := e.scanner
		s.ctx, s.loadPayloads = ctx, true
		s.onOther = func(other *scanned) error {
			if r.records[identity(cmp.Or(other.fields.Get(fieldConcurrentTo), other.fields.Get(fieldRefersTo)))] && recordType(other.fields) != "revisit" {
				return nil
			}
			return s.copyRecord(e.out, other)
		}
		s.onCapture = func(x *Exchange, first, request *scanned) error {
			if handled, err := edit(e, x, first, request); handled || err != nil {
				return err
			}
			return cmp.Or(s.copyRecord(e.out, first), s.copyRecord(e.out, request))
		}
		err := writeSynced(filepath.Join(spool, name), func(out io.Writer) error {
			e.out = countingWriter{out, &e.written}
			_, err := s.run(0)
			return err
		})
		if s.close(); err != nil {
			return err
		}
	}
	c.files.forget()
	for _, name := range names {
		if err := c.replaceFile(name, filepath.Join(spool, name)); err != nil {
			return &WriteError{err}
		}
	}
	return c.keepFinished()
}

func writeSynced(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, storage.FileMode)
	if err != nil {
		return &WriteError{err}
	}
	out := bufio.NewWriterSize(file, writeBufferSize)
	return errors.Join(write(out), out.Flush(), file.Sync(), file.Close())
}

// replaceFile puts another file in the place of one of the collection's.
func (c *Collection) replaceFile(name, with string) error {
	c.files.change(name, func(file *knownFile) { file.version = "" })
	if c.ownsIndexFile(name) {
		if err := os.Remove(filepath.Join(c.dir, indexFileName(name))); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return cmp.Or(os.Rename(with, filepath.Join(c.dir, name)), storage.SyncFolder(c.dir))
}

// excludeOthers takes the locks of the collection's other index folders. Call release even after an error.
func (x *index) excludeOthers() (release func(), err error) {
	var held []*flock.Flock
	release = func() {
		for _, lock := range held {
			_ = lock.Close()
		}
	}
	entries, err := os.ReadDir(filepath.Dir(x.dir))
	for _, entry := range entries {
		if path := filepath.Join(filepath.Dir(x.dir), entry.Name()); strings.HasSuffix(path, lockSuffix) && path != x.dir+lockSuffix {
			held = append(held, flock.New(path))
			if free, err := held[len(held)-1].TryLock(); !free {
				return release, cmp.Or(err, ErrInUse)
			}
		}
	}
	return release, err
}

// wipeOthers deletes the other indexes, and each process's own derived files.
func (x *index) wipeOthers() error {
	entries, err := os.ReadDir(filepath.Dir(x.dir))
	for _, entry := range entries {
		if path := filepath.Join(filepath.Dir(x.dir), entry.Name()); entry.IsDir() && path != x.dir && entry.Name() != sharedFolder {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}
