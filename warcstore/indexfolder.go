package warcstore

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/gofrs/flock"
	"github.com/reprise-archive/reprise/warcstore/storage"
)

const (
	indexFolder   = ".index"
	lockSuffix    = ".lock"
	derivedSuffix = ".derived"
	sharedFolder  = "shared"
	// A seal lists an index's files as a clean stop left them. Without a
	// matching seal the index is not trusted, and is rebuilt.
	sealName = "SEAL"

	memTableSize = 4 << 20
	// indexRoom is the free space that Badger needs to flush and compact. Its
	// files are memory-mapped, so running out would kill the process.
	indexRoom = 32 << 20
)

// openIndex takes the first free index folder of a collection. One that cannot
// be written to gets its index in the user's cache folder, or else, like a lone file, in a temporary one.
func openIndex(collection string, isLoneFile bool, keyer Keyer) (*index, error) {
	x := &index{
		version:         indexVersion + " " + keyer.Version(),
		keyer:           keyer,
		idle:            make(chan *cursor, 16),
		pendingPayloads: map[string]location{},
	}
	var err error
	if !isLoneFile {
		if err = x.claimFolder(filepath.Join(collection, indexFolder)); err != nil {
			err = x.claimCacheFolder(collection)
		}
	}
	if isLoneFile || err != nil {
		err = x.claimTemporaryFolder()
	}
	if err != nil {
		return nil, fmt.Errorf("no place for an index: %w", err)
	}
	if !x.unseal() || x.openDB(x.settings()) != nil {
		if err := x.reset(); err != nil {
			return nil, errors.Join(err, x.lock.Close(), os.RemoveAll(x.temporary))
		}
	}
	return x, nil
}

func (x *index) claimCacheFolder(collection string) error {
	cache, cacheErr := os.UserCacheDir()
	path, pathErr := filepath.Abs(collection)
	if err := errors.Join(cacheErr, pathErr); err != nil {
		return err
	}
	return x.claimFolder(filepath.Join(cache, "reprise", fmt.Sprintf("%016x", idOfFile(path))))
}

func (x *index) claimTemporaryFolder() (err error) {
	if x.temporary, err = os.MkdirTemp("", "reprise-index-"); err != nil {
		return err
	}
	if err = x.claimFolder(x.temporary); err != nil {
		_ = os.RemoveAll(x.temporary)
	}
	return err
}

func (x *index) claimFolder(parent string) error {
	if err := os.MkdirAll(parent, storage.FolderMode); err != nil {
		return err
	}
	if err := checkRoom(parent, 0); err != nil {
		return err
	}
	for n := 0; ; n++ {
		x.dir = filepath.Join(parent, strconv.Itoa(n))
		x.lock = flock.New(x.dir+lockSuffix, flock.SetPermissions(storage.FileMode), flock.SetFlag(os.O_RDWR|os.O_CREATE))
		if free, err := x.lock.TryLock(); free || err != nil {
			return err
		}
	}
}

// checkRoom fails unless the index can grow by more bytes.
func checkRoom(dir string, more int64) error {
	if free, err := freeSpace(dir); err == nil && free < uint64(indexRoom+more) {
		return fmt.Errorf("the disk that holds %s is full", dir)
	}
	return nil
}

func (x *index) settings() badger.Options {
	settings := badger.DefaultOptions(x.dir).
		WithLogger(nil).
		WithMetricsEnabled(false).
		WithBypassLockGuard(true). // x.lock guards the folder
		WithDetectConflicts(false).
		WithMemTableSize(memTableSize).
		WithNumMemtables(2).
		WithNumCompactors(2).
		WithValueThreshold(256 << 10).
		WithValueLogFileSize(16 << 20).
		WithCompression(options.None).
		WithBlockCacheSize(0).
		WithChecksumVerificationMode(options.OnBlockRead)
	settings.TableSizeMultiplier = 1 // each table that is being built is held in memory
	return settings
}

func (x *index) openDB(settings badger.Options) (err error) {
	if x.db, err = badger.Open(settings); err == nil {
		x.stopReleasing = x.boundResidentTables()
	}
	return err
}

func (x *index) closeDB() error {
	if x.db == nil {
		return nil
	}
	x.stopReleasing()
	x.closeIdle()
	db := x.db
	x.db = nil
	return db.Close()
}

func (x *index) reopen(settings badger.Options) error {
	if err := x.closeDB(); err != nil {
		return err
	}
	return x.openDB(settings)
}

// reset leaves the index open and empty.
func (x *index) reset() error {
	_ = x.closeDB() // its files go anyway
	x.generation.Add(1)
	if err := os.RemoveAll(x.dir); err != nil {
		return err
	}
	if err := x.openDB(x.settings()); err != nil {
		return fmt.Errorf("cannot create an index in %s: %w", x.dir, err)
	}
	return nil
}

func (x *index) listing() string {
	var b strings.Builder
	fmt.Fprintln(&b, x.version, tablesVersion)
	entries, _ := os.ReadDir(x.dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && entry.Name() != sealName {
			fmt.Fprintln(&b, entry.Name(), info.Size(), info.ModTime().UnixNano())
		}
	}
	return b.String()
}

func (x *index) seal() error {
	return os.WriteFile(filepath.Join(x.dir, sealName), []byte(x.listing()), storage.FileMode)
}

// unseal reports whether the index is as a clean stop left it, and marks it as in use.
func (x *index) unseal() bool {
	path := filepath.Join(x.dir, sealName)
	seal, err := os.ReadFile(path)
	return err == nil && string(seal) == x.listing() && os.Remove(path) == nil
}

// copyName returns the name of an archive's converted copy, in the index's folder.
func copyName(name string) string { return fmt.Sprintf("%016x.copy", idOfFile(name)) }
