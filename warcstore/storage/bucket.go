package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/singleflight"
)

const (
	// A bucket is listed again after this long, or after listRest times as long as the last listing took.
	listInterval = 2 * time.Second
	listRest     = 10
	// A failed read stands for the store's state for this long, unless a listing comes first.
	failureLife = 10 * time.Second
	// Marker is the empty object that makes a prefix a collection before it has any other.
	Marker = ".reprise"
)

// A Bucket is the [Storage] whose files move to S3 when they are kept. Until then
// they are read in its Dir, where each hides any object of the same name.
type Bucket struct {
	local  *Folder
	remote *remote
	cache  *cache
	// fetching has readers share the request that one of them has begun for a block.
	fetching singleflight.Group
	// only, if set, is the start of the names that are listed.
	only    string
	stop    context.CancelFunc
	listing sync.WaitGroup

	cachedBytes, fetchedBytes, fetches atomic.Uint64

	mu      sync.RWMutex
	objects map[string]object
	names   []string // of objects, in order; nil after a change
	// inDir has the files that were in Dir at the last look.
	inDir  map[string]bool
	status Status
	// failedAt is when a read last failed.
	failedAt time.Time
}

type object struct {
	Info
	id uint64
	// seen is when the store was asked.
	seen time.Time
}

// BucketOptions say which objects to open.
type BucketOptions struct {
	Bucket string
	// Prefix is empty, or ends in a slash. Only, if set, is the one file that is wanted there.
	Prefix, Only string
	// Create says that files will be written. A store that this machine has reached before may then be down.
	Create bool
}

// OpenBucket lists a bucket, and goes on doing so until it is closed. The environment says how to
// reach it, where its Dir is and how much may be cached.
func OpenBucket(options BucketOptions) (_ *Bucket, err error) {
	life, stop := context.WithCancel(context.Background())
	defer func() {
		if err != nil {
			stop()
		}
	}()
	b := &Bucket{only: options.Only, stop: stop, objects: map[string]object{}, inDir: map[string]bool{}}
	data, dataErr := dataFolder()
	size, sizeErr := cacheSize()
	if err = cmp.Or(dataErr, sizeErr); err != nil {
		return nil, err
	}
	if b.remote, err = connect(life, options.Bucket, options.Prefix); err != nil {
		return nil, err
	}
	b.local = NewFolder(filepath.Join(data, fmt.Sprintf("%s-%016x", options.Bucket, xxhash.Sum64String(b.remote.endpoint()+" "+options.Prefix))))
	if err = b.listObjects(true); err == nil && options.Create {
		err = b.remote.putEmpty(Marker) // which also shows that it can be written to
	}
	if _, unknown := os.Stat(b.Dir()); err != nil && (!options.Create || unknown != nil || errors.Is(err, ErrRefused)) {
		return nil, err
	}
	if err = os.MkdirAll(b.Dir(), FolderMode); err == nil {
		b.cache, err = newCache(b.Dir(), size)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; set REPRISE_DATA to a folder that can be written to", err)
	}
	b.listing.Go(func() { b.keepListing(life) })
	return b, nil
}

func (b *Bucket) keepListing(life context.Context) {
	for rest := listInterval; ; {
		select {
		case <-life.Done():
			return
		case <-time.After(rest):
		}
		began := time.Now()
		if rest = listInterval; b.listObjects(false) == nil {
			rest = max(rest, listRest*time.Since(began))
		}
	}
}

func newObject(name string, info Info, seen time.Time) object {
	return object{info, xxhash.Sum64String(name + "\x00" + info.Version), seen}
}

func (b *Bucket) listObjects(isFirst bool) error {
	began, found := time.Now(), map[string]object{}
	err := b.remote.list(b.only, isFirst, func(name string, info Info) { found[name] = newObject(name, info, began) })
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.status.Down, b.status.Failure = err, err; err != nil {
		return err
	}
	for name, known := range b.objects {
		if known.seen.After(began) {
			found[name] = known
		}
	}
	b.objects, b.names = found, nil
	return nil
}

// look asks the store for an object that the last listing may be too old to have.
func (b *Bucket) look(name string) (object, error) {
	info, err := b.remote.head(name)
	if err != nil {
		return object{}, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.objects[name], b.names = newObject(name, info, time.Now()), nil
	return b.objects[name], nil
}

func (b *Bucket) failRead(err error) error {
	if errors.Is(err, ErrUnavailable) {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.status.FailedReads++; !errors.Is(err, b.status.Failure) {
			b.status.Failure, b.failedAt = err, time.Now()
		}
	}
	return err
}

// recentSilence returns the error of a read that has just waited in vain, so that a page's other reads need not.
func (b *Bucket) recentSilence() error {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if errors.Is(b.status.Failure, errSilent) && time.Since(b.failedAt) < time.Second {
		return b.status.Failure
	}
	return nil
}

// find calls local for a file that may be in Dir. If it is not, it returns a reader of the object.
func (b *Bucket) find(name string, local func() error) (*objectReader, error) {
	b.mu.RLock()
	found, isListed := b.objects[name]
	wasInDir := b.inDir[name]
	b.mu.RUnlock()
	if wasInDir || !isListed {
		err := local()
		if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if found, err = b.look(name); err != nil {
			return nil, b.failRead(err)
		}
	}
	return &objectReader{bucket: b, name: name, object: found, end: found.Size}, nil
}

func (b *Bucket) leftDir(name string) {
	b.local.Drop(name)
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.inDir, name)
}

// Dir implements [Storage].
func (b *Bucket) Dir() string { return b.local.Dir() }

// List implements [Storage]. The objects are those of the last listing that worked.
func (b *Bucket) List() ([]string, error) {
	local, err := b.listDir()
	if err != nil {
		return nil, err
	}
	b.mu.RLock()
	known := slices.Collect(maps.Keys(b.inDir))
	b.mu.RUnlock()
	// Another process may have kept a file, which must not seem to be gone meanwhile.
	for _, name := range known {
		if _, isThere := slices.BinarySearch(local, name); !isThere {
			if info, err := b.Stat(name); info.Version != "" || errors.Is(err, fs.ErrNotExist) {
				b.leftDir(name)
			}
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.names == nil {
		b.names = slices.Sorted(maps.Keys(b.objects))
	}
	if len(b.inDir) == 0 {
		return b.names, nil
	}
	names := slices.AppendSeq(slices.Clone(b.names), maps.Keys(b.inDir))
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Stat implements [Storage].
func (b *Bucket) Stat(name string) (info Info, _ error) {
	r, err := b.find(name, func() (err error) {
		info, err = b.local.Stat(name)
		return err
	})
	if r != nil {
		return r.Info, nil
	}
	return info, err
}

// Open implements [Storage].
func (b *Bucket) Open(name string) (file *File, _ error) {
	r, err := b.find(name, func() (err error) {
		file, err = b.local.Open(name)
		return err
	})
	if r != nil {
		return &File{r, r.Info}, nil
	}
	return file, err
}

// OpenPart implements [Storage].
func (b *Bucket) OpenPart(name, version string, end int64) (part Reader, _ error) {
	r, err := b.find(name, func() (err error) {
		if version != "" {
			return fs.ErrNotExist // only an object has one
		}
		part, err = b.local.OpenPart(name, version, end)
		return err
	})
	switch {
	case errors.Is(err, fs.ErrNotExist) || r != nil && version != "" && r.Version != version:
		return nil, b.failRead(b.remote.failure("read", name, errReplaced))
	case r != nil:
		r.end = end
		return r, nil
	}
	return part, err
}

// Forget implements [Storage].
func (b *Bucket) Forget() { b.local.Forget() }

// Waiting implements [Storage].
func (b *Bucket) Waiting() []string {
	names, _ := b.listDir() // List reports that
	return names
}

func (b *Bucket) listDir() ([]string, error) {
	names, err := b.local.List()
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, name := range names {
		b.inDir[name] = true
	}
	return names, err
}

// Keep implements [Storage]. The files leave Dir only once the store says that it has the whole of each.
func (b *Bucket) Keep(names ...string) error {
	for _, name := range names {
		if err := b.upload(name); err != nil {
			return err
		}
	}
	for _, name := range slices.Backward(names) {
		b.local.Drop(name)
		if err := os.Remove(b.local.path(name)); err != nil {
			return err
		}
		b.leftDir(name)
	}
	return nil
}

func (b *Bucket) upload(name string) error {
	file, err := b.local.Open(name)
	if err != nil {
		return err
	}
	if err := cmp.Or(b.remote.put(name, file.Whole()), file.Close()); err != nil {
		return err
	}
	stored, err := b.look(name)
	if err == nil && stored.Size == file.Size || errors.Is(err, ErrUnavailable) {
		return err
	}
	return b.remote.failure("write", name, errors.New("the store took it, but does not have it"))
}

// SetAside implements [Storage].
func (b *Bucket) SetAside(name, as string) (string, error) {
	file, err := b.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return b.remote.url(as), b.remote.put(as, file.Whole())
}

// Status implements [Storage].
func (b *Bucket) Status() Status {
	b.mu.RLock()
	defer b.mu.RUnlock()
	status := b.status
	if status.Failure != nil && time.Since(b.failedAt) > failureLife {
		status.Failure = status.Down
	}
	status.CachedBytes, status.FetchedBytes, status.Fetches = b.cachedBytes.Load(), b.fetchedBytes.Load(), b.fetches.Load()
	return status
}

// Close implements [Storage].
func (b *Bucket) Close() error {
	b.stop()
	b.listing.Wait()
	return errors.Join(b.local.Close(), b.cache.close())
}
