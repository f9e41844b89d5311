// Package catalog finds a collection's pages and files by their words. All that
// it keeps can be made again, and nothing else waits for it.
package catalog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/blevesearch/bleve/v2"
	"github.com/reprise-archive/reprise/warcstore"
)

const (
	// version changes with the fields, or with how terms are made.
	version  = 1
	stateKey = "state"

	batchEntries = 1000
	batchBytes   = 2 << 20
)

// A Catalog is one process's search index over a collection. It is safe for concurrent use.
type Catalog struct {
	// Searches see the collection, and the index is made from everything.
	collection, everything *warcstore.Collection
	dir                    string

	// mu guards the replacing of index.
	mu    sync.RWMutex
	index bleve.Index

	updating sync.Mutex
	state    state
}

// state says how far the index has come.
type state struct {
	Version  int
	Bookmark warcstore.Bookmark
	Shelf    time.Time
}

// Open opens the catalog, which may be out of date. One that cannot be read is begun again.
func Open(collection *warcstore.Collection) (*Catalog, error) {
	c := &Catalog{collection: collection, everything: collection.WithWithheld()}
	c.dir, _ = collection.DerivedFolders()
	if index, err := bleve.Open(c.dir); err == nil {
		c.index = index
		if data, _ := index.GetInternal([]byte(stateKey)); json.Unmarshal(data, &c.state) == nil && c.state.Version == version {
			return c, nil
		}
	}
	return c, c.reset()
}

func (c *Catalog) reset() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.index != nil {
		_ = c.index.Close() // its files go anyway
	}
	c.state = state{Version: version, Bookmark: warcstore.Bookmark{}}
	if err = os.RemoveAll(c.dir); err == nil {
		mapping := bleve.NewIndexMapping()
		mapping.ScoringModel = "bm25"
		c.index, err = bleve.New(c.dir, mapping)
	}
	if err != nil {
		return fmt.Errorf("cannot create a search index in %s: %w", c.dir, err)
	}
	return nil
}

// Close waits for searches in progress. No update may be running.
func (c *Catalog) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.index.Close()
}

// Update adds what is new in the collection. onProgress hears of bytes of WARC, often, and may wait.
func (c *Catalog) Update(ctx context.Context, onProgress func(done, total int64)) error {
	c.updating.Lock()
	defer c.updating.Unlock()
	err := c.update(ctx, onProgress)
	if errors.Is(err, warcstore.ErrRewritten) {
		return cmp.Or(c.reset(), c.update(ctx, onProgress))
	}
	return err
}

// update is one pass, with the entries that it has not yet written.
type update struct {
	*Catalog
	batch *bleve.Batch
	// seen has the pages that the pass has entered. It saw all their notes.
	seen map[warcstore.Identity]bool
}

func (c *Catalog) update(ctx context.Context, onProgress func(done, total int64)) error {
	u := update{c, c.index.NewBatch(), map[warcstore.Identity]bool{}}
	// File times are coarser than the clock.
	began, before := time.Now().Add(-50*time.Millisecond), c.state.Shelf
	next := state{Version: version, Bookmark: maps.Clone(c.state.Bookmark), Shelf: before}
	err := c.collection.Follow(ctx, next.Bookmark, u.add, onProgress)
	if err == nil {
		for _, id := range ShelfOf(c.collection).textsSince(before) {
			err = cmp.Or(err, u.addPage(id))
		}
		next.Shelf = began
	}
	if err != nil && ctx.Err() == nil {
		return err
	}
	if u.batch.Size() == 0 && len(u.seen) == 0 && maps.EqualFunc(next.Bookmark, c.state.Bookmark, bytes.Equal) {
		return err
	}
	data, _ := json.Marshal(next) // it is plain data
	u.batch.SetInternal([]byte(stateKey), data)
	if err := c.index.Batch(u.batch); err != nil {
		return err
	}
	c.state = next
	return err
}

func (u update) addPage(id string) error {
	if page := u.everything.PageByID(id); page != nil {
		return u.add(page)
	}
	return nil
}

func (u update) add(capture *warcstore.Capture) error {
	if capture.Kind == warcstore.Note {
		if id, ok := strings.CutPrefix(capture.Topic, warcstore.AnnotationTopic("")); ok {
			return u.addPage(id)
		} else if !capture.Visit.IsZero() && strings.HasPrefix(capture.URL, "urn:"+string(warcstore.Text)+":") {
			return u.addPage(capture.PageID())
		}
		return nil
	}
	_, isPage := u.everything.AsPage(capture)
	kind := kindOf(capture, isPage)
	if kind == "" || u.seen[capture.Identity()] {
		return nil
	} else if isPage {
		u.seen[capture.Identity()] = true
	}
	if err := u.batch.IndexAdvanced(u.entryOf(capture, kind, isPage)); err != nil || u.batch.Size() < batchEntries && u.batch.TotalDocsSize() < batchBytes {
		return err
	}
	defer u.batch.Reset()
	return u.index.Batch(u.batch)
}
