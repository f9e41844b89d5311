package warcstore

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/reprise-archive/reprise/warcstore/storage"
)

// fileProgress is how far the index has followed an archive.
type fileProgress struct {
	indexed int64
	seen    int64 // the file's size at the last look
	tried   int64 // its size at the last attempt to index it
	settled bool  // it will not grow, so it needs no further look unless it is replaced
	// version is the storage's, once it gives one.
	version string
	// outdatedAt, unless it is 0, is the index's stamp when the file was found to be replaced or gone.
	outdatedAt uint64
}

// openIndex takes an index, empties it if it no longer describes the files, and catches up.
func (c *Collection) openIndex(onProgress func(done, total int64)) (err error) {
	if c.index, err = openIndex(c.dir, c.loneFile != "", c.keyer); err != nil {
		return err
	}
	c.progress, c.files = map[string]*fileProgress{}, newFileSet(c.storage, c.index.dir)
	if !c.resume() {
		err = c.emptyIndex()
	}
	if err == nil {
		c.index.beginFilling()
		err = c.refresh(onProgress)
	}
	if err != nil {
		c.files.forget()
		return errors.Join(err, c.index.close())
	}
	c.isOpen = true
	return nil
}

func (c *Collection) emptyIndex() error {
	c.files.forget()
	c.progress, c.files = map[string]*fileProgress{}, newFileSet(c.storage, c.index.dir)
	return c.index.reset()
}

// resume reports false if a file that the index covers is gone or has changed.
func (c *Collection) resume() bool {
	copies, _ := c.files.copies.List() // the index has just been opened there
	for name, covered := range c.index.coverages() {
		file, err := c.storage.Open(name)
		if err != nil {
			return false
		}
		holds := covered.version != "" && covered.version == file.Version || covered.holdsFor(name, file)
		if _ = file.Close(); !holds {
			return false
		}
		c.progress[name] = &fileProgress{indexed: covered.size, seen: covered.size}
		_, isConverted := slices.BinarySearch(copies, copyName(name))
		c.files.useCopy(name, isConverted)
	}
	return true
}

// Refresh makes every capture written so far, by any process on this machine, visible to lookups.
// Those from other machines are as the storage last listed them.
func (c *Collection) Refresh() error { return c.refresh(nil) }

func (c *Collection) refresh(onProgress func(done, total int64)) error {
	c.refreshing.Lock()
	defer c.refreshing.Unlock()
	return c.catchUpAll(onProgress)
}

func (c *Collection) catchUpAll(onProgress func(done, total int64)) error {
	names, err := c.listFiles()
	if err != nil {
		return err
	}
	c.noticeGone(names)
	var jobs []job
	for _, name := range names {
		if c.progress[name] == nil && (isIndexFileName(name) || !c.isArchive(name)) {
			continue
		}
		if next, ok, lookErr := c.lookAt(name); ok {
			jobs = append(jobs, next)
		} else if !errors.Is(lookErr, fs.ErrNotExist) {
			err = errors.Join(err, lookErr)
		}
	}
	err = errors.Join(err, c.runJobs(jobs, onProgress))
	mayHaveChanged := c.index.hasWithholding.Swap(false) || !c.isOpen
	if flushErr := c.index.flush(); flushErr != nil {
		return errors.Join(err, flushErr)
	}
	if c.hasOutdated && !isOutage(err) {
		err, mayHaveChanged = errors.Join(err, c.sweepOutdated()), true
	}
	if mayHaveChanged {
		err = errors.Join(err, c.loadWithholdings())
	}
	return err
}

// lookAt returns the job that brings the index up to date with an archive, if it needs one.
func (c *Collection) lookAt(name string) (_ job, ok bool, _ error) {
	progress := c.progress[name]
	if progress == nil {
		progress = new(fileProgress)
		c.progress[name] = progress
	}
	if !c.isRemote && (progress.settled || c.files.get(idOfFile(name)).own) {
		return job{}, false, nil
	}
	// Ask in this order: a file whose recording had stopped has its final size.
	growing := !progress.settled && c.isGrowing(name)
	info, err := c.storage.Stat(name)
	if err != nil || progress.settled && (info.Version == progress.version || info.Version == "") {
		return job{}, false, err
	}
	if c.noticeVersion(name, progress, info); c.files.get(idOfFile(name)).own {
		return job{}, false, nil
	}
	isFinal := info.Version != "" || isOwnFile(name) && !growing
	// Another tool's file may be in mid-copy, so it is left until it has stopped growing.
	isCopying := !isFinal && !isOwnFile(name) && c.isOpen && info.Size != progress.seen
	ok = info.Size > progress.indexed && !isCopying && (info.Size != progress.tried || isOwnFile(name) && isFinal)
	progress.seen, progress.settled = info.Size, isFinal && !ok
	return job{name: name, size: info.Size, growing: growing && !isFinal}, ok, nil
}

// noticeVersion deals with a file that has been kept, or replaced, since the last look.
func (c *Collection) noticeVersion(name string, progress *fileProgress, info storage.Info) {
	if progress.version != "" && info.Version != "" && info.Version != progress.version || info.Version != "" && info.Size < progress.indexed {
		c.outdate(name)
	}
	if info.Version != "" {
		progress.version = info.Version
	}
	c.files.change(name, func(file *knownFile) {
		if file.own && info.Version != "" {
			file.own, progress.indexed = false, info.Size
		}
		if progress.outdatedAt == 0 {
			file.version = progress.version
		}
	})
}
