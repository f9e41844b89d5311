package warcstore

import (
	"cmp"
	"errors"

	"github.com/reprise-archive/reprise/warcstore/storage"
)

// Status is how a collection's storage is doing.
type Status struct {
	storage.Status
	// WaitingFiles are on this machine only, whether or not they are still being written.
	WaitingFiles int
	WaitingBytes int64
}

// Status is zero for a folder.
func (c *Collection) Status() Status {
	status := Status{Status: c.storage.Status()}
	for _, name := range c.waitingArchives() {
		if info, err := c.storage.Stat(name); err == nil && info.Version == "" {
			status.WaitingFiles, status.WaitingBytes = status.WaitingFiles+1, status.WaitingBytes+info.Size
		}
	}
	return status
}

// Outage returns why the storage is failing, or nil. Meanwhile, a capture that is not found may still exist.
func (c *Collection) Outage() error { return c.storage.Status().Failure }

// A Watch tells whether work that passes over unreadable records has done so because the storage failed.
type Watch struct {
	storage     storage.Storage
	failedReads uint64
}

// Watch begins one.
func (c *Collection) Watch() Watch { return Watch{c.storage, c.storage.Status().FailedReads} }

// Err returns a [storage.ErrUnavailable] if any read of the collection has failed since the watch began.
func (w Watch) Err() error {
	if status := w.storage.Status(); status.FailedReads != w.failedReads {
		return cmp.Or(status.Failure, storage.ErrUnavailable)
	}
	return nil
}

func isOutage(err error) bool { return errors.Is(err, storage.ErrUnavailable) }
