package storage

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"

	lru "github.com/hashicorp/golang-lru/v2"
)

const maxOpenFiles = 128

// A Folder is the [Storage] in which files stay where they are written.
type Folder struct {
	dir string
	// An evicted file may still be in use, so the garbage collector closes it.
	opened *lru.Cache[string, sharedFile]
}

// NewFolder does not look at dir.
func NewFolder(dir string) *Folder {
	opened, _ := lru.New[string, sharedFile](maxOpenFiles) // fails only for a size below 1
	return &Folder{dir, opened}
}

type localFile struct{ *os.File }

func (localFile) Err() error { return nil }

// sharedFile stays open for other readers.
type sharedFile struct{ localFile }

func (sharedFile) Close() error { return nil }

// OpenPath opens any file on this machine.
func OpenPath(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &File{localFile{file}, Info{Size: size}}, nil
}

// SyncFolder makes the names in a folder last through a crash.
func SyncFolder(dir string) error {
	if runtime.GOOS == "windows" { // folders cannot be synced there
		return nil
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func (f *Folder) path(name string) string { return filepath.Join(f.dir, filepath.FromSlash(name)) }

// Dir implements [Storage].
func (f *Folder) Dir() string { return f.dir }

// List implements [Storage].
func (f *Folder) List() (names []string, _ error) {
	entries, err := os.ReadDir(f.dir)
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// Stat implements [Storage].
func (f *Folder) Stat(name string) (Info, error) {
	info, err := os.Stat(f.path(name))
	if err != nil {
		return Info{}, err
	}
	return Info{Size: info.Size()}, nil
}

// Open implements [Storage].
func (f *Folder) Open(name string) (*File, error) { return OpenPath(f.path(name)) }

// OpenPart implements [Storage]. It keeps the most used files open.
func (f *Folder) OpenPart(name, _ string, _ int64) (Reader, error) {
	if file, ok := f.opened.Get(name); ok {
		return file, nil
	}
	file, err := os.Open(f.path(name))
	if err != nil {
		return nil, err
	}
	shared := sharedFile{localFile{file}}
	if earlier, raced, _ := f.opened.PeekOrAdd(name, shared); raced {
		return earlier, file.Close()
	}
	return shared, nil
}

// Drop has a file opened anew for the next read. Reads in progress go on.
func (f *Folder) Drop(name string) { f.opened.Remove(name) }

// Forget implements [Storage].
func (f *Folder) Forget() {
	for _, file := range f.opened.Values() {
		_ = file.File.Close() // only read from
	}
	f.opened.Purge()
}

// Waiting implements [Storage].
func (*Folder) Waiting() []string { return nil }

// Keep implements [Storage].
func (*Folder) Keep(...string) error { return nil }

// SetAside implements [Storage]. Where the disk has hard links, the name is never without a file.
func (f *Folder) SetAside(name, as string) (string, error) {
	target := f.path(as)
	err := os.MkdirAll(filepath.Dir(target), FolderMode)
	if err == nil && os.Link(f.path(name), target) != nil {
		err = os.Rename(f.path(name), target)
	}
	if err != nil {
		return "", err
	}
	return target, SyncFolder(filepath.Dir(target))
}

// Status implements [Storage].
func (*Folder) Status() Status { return Status{} }

// Close implements [Storage].
func (f *Folder) Close() error {
	f.Forget()
	return nil
}
