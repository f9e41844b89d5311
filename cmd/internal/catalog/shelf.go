package catalog

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/warcstore"
)

// A Shelf holds what replays of a page have shown. It is no part of the archive, and is shared by processes.
type Shelf string

// An Item is a kind of thing on a shelf.
type Item string

// The items.
const (
	Thumbnail    Item = "thumbnails"
	ShownText    Item = "texts"
	Verification Item = "verifications"
)

// ShelfOf returns a collection's.
func ShelfOf(collection *warcstore.Collection) Shelf {
	_, shared := collection.DerivedFolders()
	return Shelf(shared)
}

func (s Shelf) path(item Item, page *warcstore.Capture) string {
	return filepath.Join(string(s), string(item), page.PageID())
}

// Get returns nil if the shelf has no such thing.
func (s Shelf) Get(item Item, page *warcstore.Capture) []byte {
	data, _ := os.ReadFile(s.path(item, page))
	return data
}

// Put replaces an item in one step.
func (s Shelf) Put(item Item, page *warcstore.Capture, data []byte) error {
	path := s.path(item, page)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return cmp.Or(os.WriteFile(path+".tmp", data, 0o600), os.Rename(path+".tmp", path))
}

// Clear removes all that the shelf has of a page.
func (s Shelf) Clear(page *warcstore.Capture) (errs error) {
	for _, item := range []Item{Thumbnail, ShownText, Verification} {
		for _, path := range []string{s.path(item, page), s.path(item, page) + ".tmp"} {
			if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
				errs = errors.Join(errs, err)
			}
		}
	}
	return errs
}

// textsSince returns the IDs of the pages whose texts were put since a time.
func (s Shelf) textsSince(t time.Time) (ids []string) {
	folder := filepath.Join(string(s), string(ShownText))
	if info, err := os.Stat(folder); err != nil || info.ModTime().Before(t) {
		return nil
	}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && !info.ModTime().Before(t) && !strings.Contains(entry.Name(), ".") {
			ids = append(ids, entry.Name())
		}
	}
	return ids
}
