package warcstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// refreshInterval is how often a collection looks for what other processes wrote.
const refreshInterval = 400 * time.Millisecond

// ErrNoCollection means that a path holds no collection.
var ErrNoCollection = errors.New("no collection")

// Options say how to open a collection.
type Options struct {
	Keyer Keyer // required
	// Redactor, if set, edits what is read from HAR files, which hold credentials that their owners never meant to keep.
	Redactor func() Editor
	// Create allows a folder that does not exist yet, or holds no WARC.
	Create bool
	// OnProblem, if set, hears of trouble that does not stop the work, such as a [*Damage].
	OnProblem func(error)
	// OnProgress, if set, hears how many bytes of WARC have been indexed during Open.
	OnProgress func(done, total int64)
}

// A Collection is a folder of WARC files. It is safe for concurrent use, and
// sees what other processes add within a second.
type Collection struct {
	*store
	showsWithheld bool
}

// store is what the views of a collection share.
type store struct {
	dir string
	// loneFile, if set, is the only file in dir that belongs to the collection.
	loneFile     string
	redactor     func() Editor
	keyer        Keyer
	files        *fileSet
	index        *index
	onProblem    func(error)
	recent       recentLookups
	pageLists    pageLists
	withholdings atomic.Pointer[[]Withholding]
	// made lists the folders that Open created, innermost first.
	made        []string
	stopRefresh func()

	refreshing sync.Mutex
	isOpen     bool // the first refresh is over
	progress   map[string]*fileProgress
}

// Open opens the collection in dir, and brings its index up to date. It
// rebuilds an index that is missing, stale or damaged, and recovers what a
// crashed recorder left. The folder may be read-only. dir may also be one
// archive file, which is then read where it is.
func Open(dir string, options Options) (*Collection, error) {
	c := &Collection{store: &store{dir: dir, keyer: options.Keyer, redactor: options.Redactor, onProblem: options.OnProblem}}
	if c.onProblem == nil {
		c.onProblem = func(error) {}
	}
	err := c.findFolder(options.Create)
	c.files = newFileSet(c.dir)
	if err == nil {
		err = c.openIndex(options.OnProgress)
	}
	if err != nil {
		c.files.close()
		c.removeIfUnused()
		return nil, err
	}
	if err := c.recoverSpools(); err != nil {
		c.onProblem(err)
	}
	var lastProblem string
	c.stopRefresh = every(refreshInterval, func() {
		if err := c.Refresh(); err != nil && err.Error() != lastProblem {
			lastProblem = err.Error()
			c.onProblem(err)
		}
	})
	return c, nil
}

func (c *Collection) findFolder(create bool) error {
	info, err := os.Stat(c.dir)
	switch {
	case err == nil && !info.IsDir() && !create:
		c.dir, c.loneFile = filepath.Dir(c.dir), filepath.Base(c.dir)
		return nil
	case err == nil && !info.IsDir():
		return fmt.Errorf("%w at %q: it is a file, and a collection is a folder", ErrNoCollection, c.dir)
	case create:
		for dir := filepath.Clean(c.dir); errors.Is(err, fs.ErrNotExist); _, err = os.Stat(dir) {
			c.made, dir = append(c.made, dir), filepath.Dir(dir)
		}
		if err := os.MkdirAll(filepath.Join(c.dir, spoolFolder), folderMode); err != nil {
			return &WriteError{err}
		}
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w at %q", ErrNoCollection, c.dir)
	}
	names, err := c.listArchives()
	if _, spoolErr := os.Stat(filepath.Join(c.dir, spoolFolder)); err == nil && len(names) == 0 && spoolErr != nil {
		return fmt.Errorf("%w at %q: the folder has no WARC, ARC, WACZ or HAR files", ErrNoCollection, c.dir)
	}
	return err
}

// removeIfUnused takes back the folders that Open made, if nobody has put anything there.
func (c *Collection) removeIfUnused() {
	if names, _ := c.listArchives(); len(c.made) == 0 || len(names) > 0 {
		return
	}
	spools, _ := os.ReadDir(filepath.Join(c.dir, spoolFolder))
	indexes, _ := os.ReadDir(filepath.Join(c.dir, indexFolder))
	locks := slices.DeleteFunc(indexes, func(entry fs.DirEntry) bool { return !strings.HasSuffix(entry.Name(), lockSuffix) })
	if len(spools) > 1 || len(locks) > 1 {
		return
	}
	_ = os.RemoveAll(filepath.Join(c.dir, spoolFolder))
	_ = os.RemoveAll(filepath.Join(c.dir, indexFolder))
	for _, dir := range c.made {
		_ = os.Remove(dir) // fails, as it should, if the folder is not empty
	}
}

// IsFile reports whether the collection is one archive file, which is never written to.
func (c *Collection) IsFile() bool { return c.loneFile != "" }

// Close releases the collection. A folder that Open created is removed again
// if nothing was written to it.
func (c *Collection) Close() error {
	c.stopRefresh()
	err := c.index.close()
	c.files.close()
	c.removeIfUnused()
	return err
}

// every calls work at each interval. The function it returns stops that, and
// waits for a call in progress.
func every(interval time.Duration, work func()) (stop func()) {
	quit := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-quit:
				return
			case <-ticker.C:
				work()
			}
		}
	})
	return sync.OnceFunc(func() {
		close(quit)
		running.Wait()
	})
}
