package warcstore

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/reprise-archive/reprise/warcstore/storage"
)

const warcSuffix = ".warc.gz"

// fileID stands for a WARC's name in the index.
type fileID uint64

func idOfFile(name string) fileID { return fileID(xxhash.Sum64String(name)) }

var (
	ownFileName    = regexp.MustCompile(`^reprise-\d{14}-\d+-([0-9a-f]{12})\.warc\.gz$`)
	importFileName = regexp.MustCompile(`^import-[0-9a-f]{20}-.*\.warc\.gz$`)
	archiveName    = regexp.MustCompile(`(?i)^[^.].*\.((warc|arc|har)(\.gz)?|wacz)$`)
)

// recordingOfFile returns the short ID of the recording that a name of ours holds.
func recordingOfFile(name string) (string, bool) {
	if match := ownFileName.FindStringSubmatch(filepath.Base(name)); match != nil {
		return match[1], true
	}
	return "", false
}

func isOwnFile(name string) bool { return ownFileName.MatchString(name) }

// HasArchiveName reports whether a file in a collection's folder would count as part of it.
func HasArchiveName(path string) bool { return archiveName.MatchString(filepath.Base(path)) }

// listFiles returns names in order, among which are those of the collection's archives. Do not change them.
func (c *Collection) listFiles() ([]string, error) {
	if c.loneFile != "" {
		return []string{c.loneFile}, nil
	}
	return c.storage.List()
}

func (c *Collection) isArchive(name string) bool { return name == c.loneFile || HasArchiveName(name) }

// listArchives returns the names of the collection's archives, in order.
func (c *Collection) listArchives() ([]string, error) {
	names, err := c.listFiles()
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !c.isArchive(name) }), err
}

// fileSet knows the archives that the index speaks of, and where their records are.
type fileSet struct {
	storage storage.Storage
	// copies has those of archives whose records cannot be read where they are.
	copies *storage.Folder

	mu    sync.RWMutex
	known map[fileID]knownFile
}

type knownFile struct {
	name string
	own  bool // this process writes it, and indexes it as it goes
	// version, if set, is the only one whose records are where the index says.
	version string
	// isConverted says that it has a copy with a gzip member for each record.
	isConverted bool
}

func newFileSet(files storage.Storage, indexDir string) *fileSet {
	return &fileSet{storage: files, copies: storage.NewFolder(indexDir), known: map[fileID]knownFile{}}
}

// change makes a file known, and has edit change what is known of it.
func (s *fileSet) change(name string, edit func(*knownFile)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	file := s.known[idOfFile(name)]
	file.name = name
	edit(&file)
	s.known[idOfFile(name)] = file
}

// useCopy says whether a file's records are read from a copy, which may be new.
func (s *fileSet) useCopy(name string, isConverted bool) {
	s.change(name, func(file *knownFile) { file.isConverted = isConverted })
	s.copies.Drop(copyName(name))
}

func (s *fileSet) get(id fileID) knownFile {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.known[id]
}

func (s *fileSet) isConverted(name string) bool { return s.get(idOfFile(name)).isConverted }

func (s *fileSet) name(id fileID) string { return s.get(id).name }

// holder returns where a file's records are read, and under what name.
func (s *fileSet) holder(file knownFile) (storage.Storage, string) {
	if file.isConverted {
		return s.copies, copyName(file.name)
	}
	return s.storage, file.name
}

func (s *fileSet) holderOf(name string) (storage.Storage, string) {
	return s.holder(knownFile{name: name, isConverted: s.isConverted(name)})
}

func (s *fileSet) openRecord(at location) (storage.Reader, error) {
	known := s.get(at.file)
	if known.name == "" {
		return nil, fs.ErrNotExist
	}
	holder, name := s.holder(known)
	return holder.OpenPart(name, known.version, at.offset+at.length)
}

// forget lets go of the open files.
func (s *fileSet) forget() {
	s.storage.Forget()
	s.copies.Forget()
}
