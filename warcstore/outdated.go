package warcstore

import (
	"encoding/binary"
	"errors"
	"slices"
)

// Another machine may replace or remove a kept file while this one serves it. Reads of it then fail as in
// an outage, while it is indexed anew. The entries that this has not renewed are then swept away.

// outdate has a file indexed again from its start.
func (c *Collection) outdate(name string) {
	progress := c.progress[name]
	*progress = fileProgress{version: progress.version, outdatedAt: c.index.stamp()}
	c.hasOutdated = true
	c.files.change(name, func(file *knownFile) { file.version, file.own = "outdated", false })
}

// noticeGone outdates the kept files that are not among names. Any other may have had copies of their records.
func (c *Collection) noticeGone(names []string) {
	if !c.isRemote {
		return
	}
	anyIsGone := false
	for name, progress := range c.progress {
		if _, isThere := slices.BinarySearch(names, name); !isThere && progress.version != "" {
			c.outdate(name)
			progress.version, anyIsGone = "", true
		}
	}
	if !anyIsGone {
		return
	}
	for name, progress := range c.progress {
		if progress.version != "" && !c.files.isConverted(name) {
			progress.indexed, progress.tried, progress.settled = 0, 0, false
		}
	}
}

func (c *Collection) sweepOutdated() error {
	stamps := map[fileID]uint64{}
	for name, progress := range c.progress {
		if progress.outdatedAt != 0 {
			stamps[idOfFile(name)] = progress.outdatedAt
		}
	}
	if err := c.index.sweep(stamps); err != nil {
		return err
	}
	for name, progress := range c.progress {
		if progress.outdatedAt != 0 {
			progress.outdatedAt = 0
			c.files.change(name, func(file *knownFile) { file.version = progress.version })
		}
	}
	c.hasOutdated = false
	return nil
}

// stamp returns a number above that of all entries so far, and not above that of any later one.
func (x *index) stamp() uint64 {
	_ = x.flush() // the next one fails too
	return x.db.MaxVersion() + 1
}

// sweep deletes the entries that some files had before their stamps. Other
// keys are left to point at nothing, so the next start makes a new index.
func (x *index) sweep(stamps map[fileID]uint64) (err error) {
	x.hasStrays.Store(true)
	batch := x.db.NewWriteBatch()
	defer batch.Cancel()
	for _, item := range x.items([]byte{entries}, []byte{entries}, forward) {
		err = item.Value(func(value []byte) error {
			if len(value) >= 8 && item.Version() < stamps[fileID(binary.BigEndian.Uint64(value))] {
				return batch.Delete(item.KeyCopy(nil))
			}
			return nil
		})
		if err != nil {
			break
		}
	}
	defer x.generation.Add(1)
	return errors.Join(err, batch.Flush())
}
