package warcstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise-archive/reprise/warcstore/storage"
)

// ErrNoCollection means that a path holds no collection.
var ErrNoCollection = errors.New("no collection")

// IsFile reports whether a collection's name is that of one archive file.
func IsFile(name string) bool {
	if storage.IsURL(name) {
		_, key, _ := storage.ParseURL(name)
		return HasArchiveName(key)
	}
	info, err := os.Stat(name)
	return err == nil && !info.IsDir()
}

// openStorage leaves c.storage set if there is something to close.
func (c *Collection) openStorage(name string, create bool) (err error) {
	isFile := IsFile(name)
	switch {
	case isFile && create:
		return fmt.Errorf("%w at %q: it is a file, and a collection is a folder", ErrNoCollection, name)
	case storage.IsURL(name):
		err = c.openBucket(name, isFile, create)
	case isFile:
		c.storage, c.loneFile = storage.NewFolder(filepath.Dir(name)), filepath.Base(name)
	default:
		c.storage = storage.NewFolder(name)
	}
	if err != nil {
		return err
	}
	if c.dir = c.storage.Dir(); create {
		return c.makeFolder()
	}
	names, err := c.listFiles()
	if isFile {
		_, err = c.storage.Stat(c.loneFile)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w at %q", ErrNoCollection, name)
	} else if err == nil && !slices.ContainsFunc(names, c.isArchive) && !c.wasRecordedTo(name, names) {
		return fmt.Errorf("%w at %q: there are no WARC, ARC, WACZ or HAR files directly in it", ErrNoCollection, name)
	}
	return err
}

// wasRecordedTo reports whether a place with no archive has been made a collection.
func (c *Collection) wasRecordedTo(name string, files []string) bool {
	if storage.IsURL(name) {
		return slices.Contains(files, storage.Marker)
	}
	_, err := os.Stat(filepath.Join(c.dir, spoolFolder))
	return err == nil
}

func (c *Collection) openBucket(url string, isFile, create bool) error {
	bucket, key, err := storage.ParseURL(url)
	if err != nil {
		return err
	}
	options := storage.BucketOptions{Bucket: bucket, Create: create}
	if isFile {
		options.Prefix, options.Only = path.Split(key)
	} else if key != "" {
		options.Prefix = key + "/"
	}
	opened, err := storage.OpenBucket(options)
	if err == nil {
		c.storage, c.loneFile, c.isRemote = opened, options.Only, true
	}
	return err
}

func (c *Collection) makeFolder() error {
	_, err := os.Stat(c.dir)
	for dir := filepath.Clean(c.dir); errors.Is(err, fs.ErrNotExist); _, err = os.Stat(dir) {
		c.made, dir = append(c.made, dir), filepath.Dir(dir)
	}
	if err := os.MkdirAll(filepath.Join(c.dir, spoolFolder), storage.FolderMode); err != nil {
		return &WriteError{err}
	}
	return nil
}

// closeStorage also takes back the folders that Open made, if nobody has put anything there.
func (c *Collection) closeStorage() error {
	if c.storage == nil {
		return nil
	}
	if len(c.made) > 0 && c.isUnused() {
		_ = os.RemoveAll(filepath.Join(c.dir, spoolFolder))
		_ = os.RemoveAll(filepath.Join(c.dir, indexFolder))
		for _, dir := range c.made {
			_ = os.Remove(dir) // fails, as it should, if the folder is not empty
		}
	}
	return c.storage.Close()
}

func (c *Collection) isUnused() bool {
	names, _ := c.listArchives()
	spools, _ := os.ReadDir(filepath.Join(c.dir, spoolFolder))
	indexes, _ := os.ReadDir(filepath.Join(c.dir, indexFolder))
	locks := slices.DeleteFunc(indexes, func(entry fs.DirEntry) bool { return !strings.HasSuffix(entry.Name(), lockSuffix) })
	return len(names) == 0 && len(spools) <= 1 && len(locks) <= 1
}
