package warcstore

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise-archive/reprise/warcstore/storage"
)

// refreshInterval is how often a collection looks for what other processes wrote.
const refreshInterval = 400 * time.Millisecond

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

// A Collection is a folder of WARC files, here or in a bucket. It is safe for concurrent use. It sees what
// other processes add within a second, and what other machines have kept within a few.
type Collection struct {
	*store
	showsWithheld bool
}

// store is what the views of a collection share.
type store struct {
	storage  storage.Storage
	isRemote bool
	// dir is where files are written, and indexes kept.
	dir string
	// loneFile, if set, is the only file that belongs to the collection.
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
	stopKeeping func()

	refreshing  sync.Mutex
	isOpen      bool // the first refresh is over
	progress    map[string]*fileProgress
	hasOutdated bool // some progress has an outdatedAt
}

// Open opens the collection in a folder or at s3://bucket/prefix, and brings its index up to date. It
// rebuilds an index that is missing, stale or damaged, and recovers what a crashed recorder left.
// The place may be read-only. It may also be one archive file, which is then read where it is.
func Open(name string, options Options) (*Collection, error) {
	c := &Collection{store: &store{keyer: options.Keyer, redactor: options.Redactor, onProblem: options.OnProblem}}
	if c.onProblem == nil {
		c.onProblem = func(error) {}
	}
	err := c.openStorage(name, options.Create)
	if err == nil {
		err = c.openIndex(options.OnProgress)
	}
	if err != nil {
		return nil, errors.Join(err, c.closeStorage())
	}
	if err := c.recoverSpools(); err != nil {
		c.onProblem(err)
	}
	report := onChange(c.onProblem)
	c.stopRefresh = every(refreshInterval, func() { report(cmp.Or(c.Refresh(), c.Outage())) })
	c.stopKeeping = c.keepInBackground()
	return c, nil
}

// IsFile reports whether the collection is one archive file, which is never written to.
func (c *Collection) IsFile() bool { return c.loneFile != "" }

// Close has the finished files kept, or returns a [*WaitingError], and releases the
// collection. A folder that Open created is removed again if nothing was written to it.
func (c *Collection) Close() error {
	c.stopRefresh()
	c.stopKeeping()
	err := errors.Join(c.keepFinished(), c.index.close())
	c.files.forget()
	return errors.Join(err, c.closeStorage())
}

// onChange returns a function that passes on the errors of repeated work, but not
// the same one twice in a row, nor more than one of an outage in a minute.
func onChange(report func(error)) func(error) {
	var last string
	var quietUntil time.Time
	return func(err error) {
		switch {
		case err == nil:
			last = ""
		case err.Error() != last && (!isOutage(err) || time.Now().After(quietUntil)):
			if last = err.Error(); isOutage(err) {
				quietUntil = time.Now().Add(time.Minute)
			}
			report(err)
		}
	}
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
