package warcstore

import (
	"context"
	"errors"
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
	var scanners []*scanner
	var done, total int64
	for _, name := range names {
		s, err := c.scannerOf(name)
		if err != nil || !c.isIndexed(name) {
			continue
		}
		covered := mark.coverage(name)
		if !covered.holdsFor(s.file) {
			return ErrRewritten
		} else if covered.size < s.file.Size() {
			scanners, total = append(scanners, s), total+s.file.Size()-covered.size
		}
	}
	if err := c.Refresh(); err != nil {
		return err
	}
	for _, s := range scanners {
		from := mark.coverage(s.name).size
		end, err := c.eachCapture(ctx, s, from, func(capture *Capture) error {
			onProgress(done+capture.offset-from, total)
			return each(capture)
		})
		if err != nil {
			return err
		}
		covered, err := coverageAt(s.file, end)
		if err != nil {
			return err
		}
		mark[s.name], done = covered.bytes(), done+s.file.Size()-from
	}
	return nil
}

func (b Bookmark) coverage(name string) coverage {
	if len(b[name]) != coverageSize {
		return coverage{}
	}
	return parseCoverage(b[name])
}

// eachCapture goes through one file from an offset, by its index file if it has one, and returns where it ended.
func (c *Collection) eachCapture(ctx context.Context, s *scanner, from int64, each func(*Capture) error) (int64, error) {
	if listed, ok := c.openIndexFile(s.name, s.file); ok && !c.files.isConverted(s.name) {
		defer listed.Close()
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
