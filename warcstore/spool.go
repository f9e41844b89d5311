package warcstore

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/reprise-archive/reprise/warcstore/storage"
)

// Each running recording locks a folder of its own under spoolFolder. The lock
// tells other processes that its files are still growing.
const (
	spoolFolder = ".spool"
	spoolSuffix = ".draft"
	lockName    = "lock"
)

func (c *Collection) spoolPath(recording string) string {
	return filepath.Join(c.dir, spoolFolder, recording)
}

// Spool moves the payload to a file, from which it is recovered after a crash.
// Write does so for a large payload; call it for one that may never end.
func (d *Draft) Spool() error {
	if d.spool != nil {
		return nil
	}
	var described bytes.Buffer
	if err := gob.NewEncoder(&described).Encode(&d.Exchange); err != nil {
		return err
	}
	file, err := os.CreateTemp(d.writer.spoolDir, "*"+spoolSuffix)
	if err != nil {
		return d.writer.fail(err)
	}
	start := append(binary.BigEndian.AppendUint32(nil, uint32(described.Len())), described.Bytes()...)
	d.spool, d.spoolStart = file, int64(len(start))
	d.digest(d.buffer.Bytes())
	_, err = file.Write(append(start, d.buffer.Bytes()...))
	d.buffer.Reset()
	return d.writer.fail(err)
}

// spoolGuard is locked while a spool folder is claimed or taken over, so that
// recovery never mistakes a starting recording for a stopped one.
func (c *Collection) spoolGuard() *flock.Flock {
	return flock.New(filepath.Join(c.dir, spoolFolder, lockName), flock.SetPermissions(storage.FileMode))
}

func (c *Collection) claimSpool(dir string) (*flock.Flock, error) {
	guard := c.spoolGuard()
	defer guard.Close()
	lock := flock.New(filepath.Join(dir, lockName), flock.SetPermissions(storage.FileMode))
	return lock, cmp.Or(os.MkdirAll(dir, storage.FolderMode), guard.Lock(), lock.Lock())
}

// temporarySpool returns a folder on the collection's disk. If a crash leaves it, the next start removes it.
func (c *Collection) temporarySpool() (dir string, release func(), _ error) {
	dir = c.spoolPath(NewID().Short())
	lock, err := c.claimSpool(dir)
	if err != nil {
		return "", nil, &WriteError{err}
	}
	return dir, func() {
		_ = lock.Close()
		_ = os.RemoveAll(dir)
	}, nil
}

// takeOverSpool reports false if dir is in use, or is not ours to change.
func (c *Collection) takeOverSpool(dir string) (*flock.Flock, bool) {
	guard := c.spoolGuard()
	defer guard.Close()
	if guard.Lock() != nil {
		return nil, false
	}
	lock := flock.New(filepath.Join(dir, lockName), flock.SetFlag(os.O_RDWR))
	free, _ := lock.TryLock()
	return lock, free
}

// isGrowing reports whether a process holds the lock of the recording that a file belongs to.
func (c *Collection) isGrowing(name string) bool {
	recording, ours := recordingOfFile(name)
	if !ours {
		return false
	}
	lock := flock.New(filepath.Join(c.spoolPath(recording), lockName), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	_ = lock.Close()
	return err == nil && !free
}

// recoverSpools stores what stopped recordings left unfinished, as truncated records.
func (c *Collection) recoverSpools() error {
	if c.loneFile != "" {
		return nil
	}
	folders, _ := os.ReadDir(filepath.Join(c.dir, spoolFolder))
	var errs []error
	for _, folder := range folders {
		dir := c.spoolPath(folder.Name())
		lock, free := c.takeOverSpool(dir)
		if !free {
			continue
		}
		files, err := os.ReadDir(dir)
		for _, file := range files {
			if filepath.Ext(file.Name()) == spoolSuffix {
				err = errors.Join(err, c.recoverSpool(filepath.Join(dir, file.Name())))
			}
		}
		_ = lock.Close()
		if err == nil {
			err = os.RemoveAll(dir)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (c *Collection) recoverSpool(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	x, ok := readSpooledExchange(file)
	if !ok || c.holds(x) {
		return nil
	}
	w, err := c.NewWriter(WriterOptions{})
	if err != nil {
		return err
	}
	d := w.Begin(x)
	d.Recording, d.Cut = x.Recording, CutRecorder
	if _, err = io.Copy(d, file); err == nil {
		err = d.Commit()
	}
	d.Discard()
	if err = errors.Join(err, w.Close()); err != nil {
		return fmt.Errorf("recovering %s: %w", path, err)
	}
	return nil
}

// readSpooledExchange reports false for a spool that was cut off before its payload.
func readSpooledExchange(r io.Reader) (x Exchange, ok bool) {
	var size uint32
	if binary.Read(r, binary.BigEndian, &size) != nil {
		return x, false
	}
	described, err := io.ReadAll(io.LimitReader(r, int64(size)))
	return x, err == nil && gob.NewDecoder(bytes.NewReader(described)).Decode(&x) == nil
}

// holds reports whether a spooled exchange was committed just before the crash.
func (c *Collection) holds(x Exchange) bool {
	x.derive(c.keyer)
	var found []*Capture
	if x.Kind == Note {
		found = slices.Collect(c.Notes(x.Topic))
	} else {
		found, _ = c.Lookup(x.URL, x.Keys[0], x.Time, 2)
	}
	return slices.ContainsFunc(found, func(other *Capture) bool {
		return other.Time.Equal(x.Time) && other.Recording == x.Recording
	})
}
