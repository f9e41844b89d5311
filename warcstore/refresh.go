package warcstore

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// fileProgress is how far the index has followed a WARC of another process.
type fileProgress struct {
	indexed int64
	seen    int64 // the file's size at the last look
	tried   int64 // its size at the last attempt to index it
	settled bool  // its recording has stopped, so it needs no further look
}

// openIndex takes an index, empties it if it no longer describes the files, and catches up.
func (c *Collection) openIndex(onProgress func(done, total int64)) (err error) {
	if c.index, err = openIndex(c.dir, c.loneFile != "", c.keyer); err != nil {
		return err
	}
	if !c.resume() {
		c.progress, c.files = map[string]*fileProgress{}, newFileSet(c.dir)
		err = c.index.reset()
	}
	if err == nil {
		c.index.beginFilling()
		err = c.refresh(onProgress)
	}
	if err != nil {
		return errors.Join(err, c.index.close())
	}
	c.isOpen = true
	return nil
}

// resume reports false if a file that the index covers is gone or has changed.
func (c *Collection) resume() bool {
	c.progress = map[string]*fileProgress{}
	for name, covered := range c.index.coverages() {
		file, err := os.Open(filepath.Join(c.dir, name))
		if err != nil {
			return false
		}
		holds := covered.holdsFor(file)
		_ = file.Close()
		if !holds {
			return false
		}
		c.progress[name] = &fileProgress{indexed: covered.size, seen: covered.size}
		if _, err := os.Stat(c.index.copyPath(name)); err == nil {
			c.files.useCopy(name, c.index.copyPath(name))
		}
	}
	return true
}

// Refresh makes every capture written so far, by any process, visible to lookups.
func (c *Collection) Refresh() error { return c.refresh(nil) }

func (c *Collection) refresh(onProgress func(done, total int64)) error {
	c.refreshing.Lock()
	defer c.refreshing.Unlock()
	return c.catchUpAll(onProgress)
}

func (c *Collection) catchUpAll(onProgress func(done, total int64)) error {
	names, err := c.listArchives()
	if err != nil {
		return err
	}
	type job struct {
		name    string
		size    int64
		growing bool
	}
	var jobs []job
	var done, total int64
	for _, name := range names {
		progress := c.progress[name]
		if progress != nil && progress.settled || c.files.add(name, false) {
			continue
		}
		if progress == nil {
			progress = &fileProgress{}
			c.progress[name] = progress
		}
		// Ask in this order: a file whose recording had stopped has its final size.
		recording, ours := recordingOfFile(name)
		growing := ours && c.isRunning(recording)
		info, err := os.Stat(filepath.Join(c.dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		// Another tool's file may be in mid-copy, so it is left until it has stopped growing.
		size, isCopying := info.Size(), !ours && c.isOpen && info.Size() != progress.seen
		if size > progress.indexed && !isCopying && (size != progress.tried || ours && !growing) {
			jobs = append(jobs, job{name, size, growing})
			total += size - progress.indexed
			progress.tried = size
		} else {
			progress.settled = ours && !growing
		}
		progress.seen = size
	}
	var errs []error
	for _, job := range jobs {
		start := done - c.progress[job.name].indexed
		done += job.size - c.progress[job.name].indexed
		add := func(capture *Capture, entry []byte) error {
			if onProgress != nil {
				onProgress(min(start+capture.offset, done-1), total)
			}
			return c.index.add(capture, entry)
		}
		// One stray file must not keep a folder's other files from being read.
		if err := c.catchUp(job.name, job.size, job.growing, add); errors.Is(err, ErrNotArchive) && c.loneFile == "" {
			c.onProblem(err)
		} else {
			errs = append(errs, err)
		}
	}
	if onProgress != nil && total > 0 {
		onProgress(total, total)
	}
	mayHaveChanged := c.index.hasWithholding.Swap(false) || !c.isOpen
	if err := c.index.flush(); err != nil {
		return errors.Join(append(errs, err)...)
	}
	if mayHaveChanged {
		c.loadWithholdings()
	}
	return errors.Join(errs...)
}

// addFunc indexes a capture, given with its entry.
type addFunc func(*Capture, []byte) error

// catchUp indexes the rest of a WARC: from its index file as far as that goes, and then by a scan.
func (c *Collection) catchUp(name string, size int64, growing bool, add addFunc) error {
	file, err := c.files.open(idOfFile(name))
	if err != nil {
		return err
	}
	progress := c.progress[name]
	if c.files.isConverted(name) || !isCompressedWARC(io.NewSectionReader(file, 0, size)) && !isOwnFile(name) {
		return c.convert(name, add)
	}
	if listed, ok := c.openIndexFile(name, file); ok {
		defer listed.Close()
		err := listed.each(idOfFile(name), func(capture *Capture, entry []byte) error {
			if capture.offset < progress.indexed {
				return nil
			}
			return add(capture, entry)
		})
		if err != nil {
			return err
		}
		progress.indexed = max(progress.indexed, listed.covered.size)
	}
	var saved *indexFileWriter
	if progress.indexed == 0 && !growing && c.loneFile == "" {
		saved, _ = c.createIndexFile(c.index.dir)
	}
	resumeAt, err := c.scanRest(name, file, size, growing, func(capture *Capture, entry []byte) error {
		saved.add(entry)
		return add(capture, entry)
	})
	if errors.Is(err, errSharedMember) {
		saved.discard()
		return c.convert(name, add)
	}
	if isOwnFile(name) && !growing {
		resumeAt = size // a torn end will never be finished
	}
	covered, coverErr := coverageAt(file, resumeAt)
	if err = errors.Join(err, coverErr); err != nil {
		saved.discard()
		return err
	}
	saved.finish(c.indexFilePath(name), covered)
	progress.indexed = resumeAt
	c.index.cover(name, covered)
	return nil
}

func (c *Collection) scanRest(name string, file *os.File, size int64, growing bool, add addFunc) (int64, error) {
	from := c.progress[name].indexed
	if from >= size {
		return from, nil
	}
	s := scanner{
		name: name, file: io.NewSectionReader(file, 0, size), keyer: c.keyer, growing: growing,
		onDamage:  func(d *Damage) { c.onProblem(d) },
		onCapture: func(x *Exchange, _, _ *scanned) error { return add(&x.Capture, x.appendEntry(nil)) },
	}
	return s.run(from)
}

// convert indexes an archive whose records cannot be read where they are, from a copy beside the index.
func (c *Collection) convert(name string, add addFunc) error {
	path, copyPath := filepath.Join(c.dir, name), c.index.copyPath(name)
	covered, err := coverageOfFile(path)
	if err != nil {
		return err
	}
	target, err := os.CreateTemp(c.index.dir, "*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(target.Name())
	out := bufio.NewWriterSize(target, 256<<10)
	c.files.useCopy(name, copyPath)
	source, err := c.readArchive(context.Background(), path, out, func(capture *Capture) error {
		capture.file = idOfFile(name)
		return add(capture, capture.appendEntry(nil))
	})
	for _, damage := range source.Damage {
		c.onProblem(damage)
	}
	if err := errors.Join(err, out.Flush(), target.Close(), os.Rename(target.Name(), copyPath)); err != nil {
		return err
	}
	c.files.useCopy(name, copyPath) // again, to drop any handle on an earlier copy
	c.progress[name].indexed = covered.size
	c.index.cover(name, covered)
	return nil
}
