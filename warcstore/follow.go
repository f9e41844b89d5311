package warcstore

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"slices"
)

// ErrRewritten means that a file which a [Bookmark] covers has gone or been changed.
var ErrRewritten = errors.New("the collection's files have changed")

// A Bookmark says how far each file has been followed. It can be stored as JSON.
type Bookmark map[string][]byte

// DerivedFolders returns where to keep what can be made again from the WARC files: a
// folder for this process alone, which [Collection.Remove] deletes, and one that processes share.
// Neither need exist yet.
func (c *Collection) DerivedFolders() (own, shared string) {
	return c.index.dir + derivedSuffix, filepath.Join(filepath.Dir(c.index.dir), sharedFolder)
}

// Follow calls each with every capture and note past a bookmark, withheld or not, and moves the
// bookmark on after each file. onProgress hears how many bytes of WARC have been passed.
func (c *Collection) Follow(ctx context.Context, mark Bookmark, each func(*Capture) error, onProgress func(done, total int64)) error {
	names, err := c.listArchives()
	if err != nil {
		return err
	}
	for name := range mark {
		if !slices.Contains(names, name) {
			return ErrRewritten
		}
	}
	// Sizes are taken first, so that the index has whatever each is shown.
	sizes := map[string]int64{}
	var done, total int64
	for _, name := range names {
		if !c.isIndexed(name) {
			continue
		}
		s, err := c.scannerOf(name)
		if err != nil {
			continue
		}
		covered := mark.coverage(name)
		holds := covered.holdsFor(name, s.source)
		if s.close(); !holds {
			return cmp.Or(s.outage(), ErrRewritten)
		} else if covered.size < s.file.Size() {
			sizes[name], total = s.file.Size(), total+s.file.Size()-covered.size
		}
	}
	if err := c.Refresh(); err != nil {
		return err
	}
	watch := c.Watch()
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		from := mark.coverage(name).size
		covered, err := c.followFile(ctx, name, from, sizes[name], func(capture *Capture) error {
			onProgress(done+capture.offset-from, total)
			return cmp.Or(each(capture), watch.Err())
		})
		if err != nil {
			return err
		}
		mark[name], done = covered.bytes(), done+sizes[name]-from
	}
	return nil
}

// followFile goes through a stretch of one file, by its index file if it has one, and returns how far it came.
func (c *Collection) followFile(ctx context.Context, name string, from, until int64, each func(*Capture) error) (coverage, error) {
	s, err := c.scannerOf(name)
	if err != nil {
		return coverage{}, err
	}
	defer s.close()
	if until < s.file.Size() {
		s.file, s.growing = io.NewSectionReader(s.source, 0, until), true
	}
	end, err := c.eachCapture(ctx, s, from, each)
	if err != nil {
		return coverage{}, err
	}
	return coverageAt(s.file, end)
}

func (b Bookmark) coverage(name string) coverage {
	if len(b[name]) != coverageSize {
		return coverage{}
	}
	return parseCoverage(b[name])
}

// eachCapture goes through one file from an offset, by its index file if it has one, and returns where it ended.
func (c *Collection) eachCapture(ctx context.Context, s *scanner, from int64, each func(*Capture) error) (int64, error) {
	listed, err := c.openIndexFile(s.name, s.source)
	if err != nil {
		return from, err
	}
	defer listed.close()
	if listed != nil && listed.covered.size <= s.file.Size() && !c.files.isConverted(s.name) {
		err := listed.each(idOfFile(s.name), func(capture *Capture, _ []byte) error {
			if capture.offset < from || ctx.Err() != nil {
				return ctx.Err()
			}
			return each(capture)
		})
		if from = max(from, listed.covered.size); err != nil {
			return from, err
		}
	}
	s.ctx, s.onCapture = ctx, func(x *Exchange, _, _ *scanned) error { return each(new(x.Capture)) }
	return s.run(from)
}
