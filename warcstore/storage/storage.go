// Package storage is where a collection's files are kept: a folder, or a prefix of an S3 bucket.
package storage

import (
	"errors"
	"io"
)

// Collections may hold what a curator saw while logged in, so they are private.
const (
	FolderMode = 0o700
	FileMode   = 0o600
)

// ErrUnavailable means that the store did not give or take something. It says nothing about the file.
var ErrUnavailable = errors.New("the storage is unavailable")

// A Storage holds files by name. Each is written in its Dir, can be read from
// the start, and is safe once it has been kept. It is safe for concurrent use.
type Storage interface {
	// Dir returns the folder on this machine in which files are written.
	Dir() string
	// List returns the names of all files, in order. Do not change them.
	List() ([]string, error)
	Stat(name string) (Info, error)
	// Open returns a file as far as it has been written. The caller closes it.
	Open(name string) (*File, error)
	// OpenPart is for reading a short stretch, which ends at end, of the given version of a file, or of any for "".
	OpenPart(name, version string, end int64) (Reader, error)
	// Forget lets go of the files that are open, so that they can be replaced.
	Forget()

	// Waiting returns the files in Dir that have not been kept, in order.
	Waiting() []string
	// Keep makes finished files in Dir safe, in order. If it fails, all of them are still waiting.
	Keep(names ...string) error
	// SetAside saves a file as it is now under a path with slashes, before it is replaced. It returns where that is.
	SetAside(name, as string) (string, error)

	Status() Status
	Close() error
}

// Info describes a file.
type Info struct {
	Size int64
	// Version is set for a file that cannot grow. It changes when the file is replaced.
	Version string
}

// A Reader reads one file, for one goroutine at a time.
type Reader interface {
	io.ReaderAt
	io.Closer
	// Err returns the [ErrUnavailable] that a read has met, if any. All later reads fail too.
	Err() error
}

// A File is open from its start to the size that it then had.
type File struct {
	Reader
	Info
}

// Whole returns a new reader of all of the file.
func (f *File) Whole() *io.SectionReader { return io.NewSectionReader(f, 0, f.Size) }

// Status is how a store is doing. That of a folder is zero.
type Status struct {
	// Down is why the files could not be listed at the last attempt.
	Down error
	// Failure is Down, or a read that has failed in the last few seconds.
	Failure error
	// FailedReads only grows.
	FailedReads uint64
	// The bytes that reads took from the cache and from the store, and in how many requests.
	CachedBytes, FetchedBytes, Fetches uint64
}
