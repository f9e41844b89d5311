package warcstore

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/reprise-archive/reprise/warcstore/storage"
)

const (
	// jobsAhead is how many index files are fetched and checked at once.
	jobsAhead = 16
	// maxOutages is how many files may be unavailable before the rest are left for the next refresh.
	maxOutages = 3
)

// A job indexes the rest of one archive.
type job struct {
	name    string
	size    int64
	growing bool

	// These are set when it is opened. listed is nil if there is no sound index file.
	file   *storage.File
	listed *indexFile
	err    error
}

func (c *Collection) openJob(j job) *job {
	if j.file, j.err = c.storage.Open(j.name); j.err == nil {
		j.listed, j.err = c.openIndexFile(j.name, j.file)
	}
	return &j
}

func (j *job) close() {
	if j.listed.close(); j.file != nil {
		_ = j.file.Close() // only read from
	}
}

func (c *Collection) runJobs(jobs []job, onProgress func(done, total int64)) (errs error) {
	var done, total int64
	for _, j := range jobs {
		total += j.size - c.progress[j.name].indexed
	}
	outages := 0
	for j := range inOrder(jobs, jobsAhead, c.openJob, (*job).close) {
		progress := c.progress[j.name]
		start := done - progress.indexed
		done += j.size - progress.indexed
		err := c.catchUp(j, func(capture *Capture, entry []byte) error {
			if onProgress != nil {
				onProgress(min(start+capture.offset, done-1), total)
			}
			return c.index.add(capture, entry)
		})
		// One stray file must not keep a folder's other files from being read.
		if errors.Is(err, ErrNotArchive) && c.loneFile == "" {
			c.onProblem(err)
		} else {
			errs = errors.Join(errs, err)
		}
		if !isOutage(err) {
			progress.tried = j.size
		} else if outages++; outages == maxOutages {
			break
		}
	}
	if onProgress != nil && total > 0 {
		onProgress(total, total)
	}
	return errs
}

// addFunc indexes a capture, given with its entry.
type addFunc func(*Capture, []byte) error

// catchUp indexes from the index file as far as that goes, and then by a scan.
func (c *Collection) catchUp(j *job, add addFunc) error {
	progress := c.progress[j.name]
	switch {
	case j.err != nil:
		return j.err
	case j.listed != nil:
		err := j.listed.each(idOfFile(j.name), func(capture *Capture, entry []byte) error {
			if capture.offset < progress.indexed {
				return nil
			}
			return add(capture, entry)
		})
		if err != nil {
			return err
		}
		if progress.indexed = max(progress.indexed, j.listed.covered.size); j.listed.covered.size == j.file.Size {
			c.index.cover(j.name, j.listed.covered.of(j.file))
			return nil
		}
	case c.files.isConverted(j.name) || !isOwnFile(j.name) && !isCompressedWARC(j.file.Whole()):
		return c.convert(j, add)
	}
	s := c.newScanner(j.name, j.file, j.growing)
	s.onDamage = func(d *Damage) { c.onProblem(d) }
	var covered coverage
	var err error
	if progress.indexed == 0 && !j.growing && c.loneFile == "" {
		covered, err = c.scanToIndexFile(s, add)
	} else {
		covered, err = s.cover(progress.indexed, add)
	}
	if errors.Is(err, errSharedMember) {
		return c.convert(j, add)
	} else if err != nil {
		return err
	}
	progress.indexed = covered.size
	c.index.cover(j.name, covered)
	return nil
}

// cover adds the captures from an offset on, and returns how much of the file that has dealt with.
func (s *scanner) cover(from int64, add addFunc) (coverage, error) {
	s.onCapture = func(x *Exchange, _, _ *scanned) error { return add(&x.Capture, x.appendEntry(nil)) }
	end, err := s.run(from)
	if err != nil {
		return coverage{}, err
	}
	if !s.growing && (isOwnFile(s.name) || s.source.Version != "") {
		end = s.file.Size() // a torn end will never be finished
	}
	covered, err := coverageAt(s.file, end)
	return covered.of(s.source), err
}

// scanToIndexFile covers a whole file, and saves the next process that scan.
func (c *Collection) scanToIndexFile(s *scanner, add addFunc) (coverage, error) {
	saved, _ := c.createIndexFile(c.index.dir)
	covered, err := s.cover(0, func(capture *Capture, entry []byte) error {
		saved.add(entry)
		return add(capture, entry)
	})
	if err != nil {
		saved.discard()
		return covered, err
	}
	saved.finish(s.name, covered)
	return covered, nil
}

// convert indexes an archive whose records cannot be read where they are, from a copy beside the index.
func (c *Collection) convert(j *job, add addFunc) error {
	covered, err := coverageAt(j.file, j.file.Size)
	if err != nil {
		return err
	}
	target, err := os.CreateTemp(c.index.dir, "*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(target.Name())
	out := bufio.NewWriterSize(target, 256<<10)
	c.files.useCopy(j.name, true)
	source, err := c.readArchive(context.Background(), j.name, j.file, out, func(capture *Capture) error {
		capture.file = idOfFile(j.name)
		return add(capture, capture.appendEntry(nil))
	})
	for _, damage := range source.Damage {
		c.onProblem(damage)
	}
	if err := errors.Join(err, out.Flush(), target.Close(), os.Rename(target.Name(), filepath.Join(c.index.dir, copyName(j.name)))); err != nil {
		return err
	}
	c.files.useCopy(j.name, true) // again, to drop any handle on an earlier copy
	c.progress[j.name].indexed = covered.size
	c.index.cover(j.name, covered.of(j.file))
	return nil
}

// readArchive converts one of the collection's files. A conversion passes over what it cannot read, so
// a kept file is first fetched whole.
func (c *Collection) readArchive(ctx context.Context, name string, file *storage.File, out io.Writer, onCapture func(*Capture) error) (report SourceReport, err error) {
	convert := func(source *io.SectionReader) (err error) {
		report, err = c.convertArchive(ctx, name, source, out, onCapture)
		return err
	}
	if file.Version == "" {
		err = convert(file.Whole())
	} else {
		err = c.throughTemporary(copyOf(file.Whole()), convert)
	}
	return report, cmp.Or(file.Err(), err)
}
