package warcstore

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/reprise-archive/reprise/warcstore/storage"
)

// keepRetry is the pause after the storage has failed to take a file.
const keepRetry = 2 * time.Second

// WaitingError means that finished files are safe on this machine, but that the storage has not taken them.
type WaitingError struct {
	Dir string
	Err error
}

func (e *WaitingError) Error() string { return fmt.Sprintf("%v; files wait in %s", e.Err, e.Dir) }
func (e *WaitingError) Unwrap() error { return e.Err }

func (c *Collection) waitingArchives() []string {
	if c.loneFile != "" {
		return nil
	}
	return slices.DeleteFunc(c.storage.Waiting(), func(name string) bool { return !HasArchiveName(name) })
}

// isFinished reports whether nothing more will be written to an archive. A recorder writes the index file when it closes one.
func (c *Collection) isFinished(name string) bool {
	return c.isWaiting(indexFileName(name)) || !c.isGrowing(name)
}

// keepInBackground has files kept as they are finished, by any process on this machine.
func (c *Collection) keepInBackground() (stop func()) {
	if !c.isRemote {
		return func() {}
	}
	report, due := onChange(c.onProblem), time.Time{}
	return every(refreshInterval, func() {
		if time.Now().After(due) {
			err := c.keepFinished()
			if report(err); err != nil {
				due = time.Now().Add(keepRetry)
			}
		}
	})
}

// keepFinished goes from the oldest file on, so that a revisit follows its original.
func (c *Collection) keepFinished() error {
	if !slices.ContainsFunc(c.waitingArchives(), c.isFinished) {
		return nil
	}
	return c.whileKeeping(func() error {
		for _, name := range c.waitingArchives() {
			if !c.isFinished(name) {
				continue
			}
			// The index file goes first, so that no replica finds the archive without it.
			names := []string{name}
			if c.hasIndexFile(name) {
				names = []string{indexFileName(name), name}
			}
			if err := c.storage.Keep(names...); err != nil {
				return err
			}
		}
		return nil
	})
}

// whileKeeping lets one keeper work at a time, among all processes.
func (c *Collection) whileKeeping(work func() error) error {
	lock := flock.New(filepath.Join(c.dir, indexFolder, "keeping"), flock.SetPermissions(storage.FileMode))
	defer lock.Close()
	err := lock.Lock()
	if err == nil {
		err = work()
	}
	if err != nil {
		return &WaitingError{c.dir, err}
	}
	return nil
}

// hasIndexFile first makes one for a waiting archive that has none, as after a crash. Failing
// that, each replica scans the archive itself.
func (c *Collection) hasIndexFile(name string) bool {
	s, err := c.scannerOf(name)
	if err != nil {
		return false
	}
	defer s.close()
	listed, _ := c.openIndexFile(name, s.source)
	if listed.close(); listed == nil {
		_, _ = c.scanToIndexFile(s, func(*Capture, []byte) error { return nil })
	}
	return c.isWaiting(indexFileName(name))
}

func (c *Collection) isWaiting(name string) bool {
	_, err := os.Stat(filepath.Join(c.dir, name))
	return err == nil
}

// ShareIndexFiles stores the index files that this machine has made for archives which came
// without one, so that no other need scan them. It returns how many there were.
func (c *Collection) ShareIndexFiles(ctx context.Context) (shared int, _ error) {
	names, err := c.listArchives()
	if err != nil || !c.isRemote || c.loneFile != "" {
		return 0, err
	}
	err = c.whileKeeping(func() error {
		for _, name := range names {
			if c.isWaiting(indexFileName(name)) && !c.isWaiting(name) {
				if err := cmp.Or(ctx.Err(), c.storage.Keep(indexFileName(name))); err != nil {
					return err
				}
				shared++
			}
		}
		return nil
	})
	return shared, err
}
