package warcstore

import (
	"cmp"
	"encoding/binary"
	"iter"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/gofrs/flock"
	"github.com/reprise-archive/reprise/warcstore/internal/sorter"
)

// indexVersion covers the entry encoding, and so index files too. tablesVersion covers only the tables below.
const (
	indexFormat   = "reprise-index-"
	indexVersion  = indexFormat + "2"
	tablesVersion = 1
)

// The first byte of a Badger key names its table. Keys in the first six end
// in a position: the capture's time and id. Only the first has values. It must sort before
// all others: new entries go at its end, and a compaction rewrites all that lies between two new keys.
const (
	entries   = 'e' // to a file and an entry
	byKey     = 'k' // place, NUL, key
	byVisit   = 'v' // visit
	byTopic   = 't' // topic, NUL
	bySortKey = 's' // sort key, NUL
	pages     = 'n'
	payloads  = 'p' // a payload's name, to the location of its record
	coverages = 'w' // file name, to its coverage and version

	positionSize = 16
	batchSize    = 1024
	maxPlaceSize = 512
)

// index is one process's Badger database over a collection.
type index struct {
	dir string
	// temporary, if set, holds dir and goes when the index is closed.
	temporary     string
	version       string
	keyer         Keyer
	lock          *flock.Flock
	db            *badger.DB
	stopReleasing func()
	// generation counts the batches written.
	generation atomic.Uint64
	// hasWithholding says that one has been added since they were last loaded.
	hasWithholding atomic.Bool
	// hasStrays says that entries have been swept away from under other keys.
	hasStrays atomic.Bool
	// idle keeps iterators for reuse, since making one costs more than a seek.
	idle chan *cursor

	mu      sync.Mutex
	pending []*badger.Entry
	// pendingPayloads lets a repeat be found before its original's batch is written.
	pendingPayloads map[string]location
	// filling, if set, takes the batches in place of Badger.
	filling *sorter.Sorter
	failure error
}

func appendPosition(key []byte, t time.Time, id uint64) []byte {
	const signBit = 1 << 63 // flipped, so that times before 1970 sort first
	key = binary.BigEndian.AppendUint64(key, uint64(t.UnixMicro())^signBit)
	return binary.BigEndian.AppendUint64(key, id)
}

func textPrefix(table byte, text string) []byte {
	text = text[:min(len(text), maxPlaceSize)]
	key := make([]byte, 0, 2+len(text)+len(Key{})+positionSize)
	return append(append(append(key, table), text...), 0)
}

func (x *index) keyPrefix(url string, key Key) []byte {
	return append(textPrefix(byKey, x.keyer.Place(url)), key[:]...)
}

func visitPrefix(visit ID) []byte { return append([]byte{byVisit}, visit[:]...) }

func payloadKey(name string) []byte { return append([]byte{payloads}, name...) }

// add queues a capture for the next batch.
func (x *index) add(c *Capture, entry []byte) error {
	prefixes := make([][]byte, 0, 5)
	for _, key := range c.Keys {
		prefixes = append(prefixes, x.keyPrefix(c.URL, key))
	}
	switch {
	case c.Kind == Note:
		prefixes = append(prefixes, textPrefix(byTopic, c.Topic))
	case !c.Visit.IsZero():
		prefixes = append(prefixes, visitPrefix(c.Visit))
	}
	if c.SortKey != "" {
		prefixes = append(prefixes, textPrefix(bySortKey, c.SortKey))
	}
	if c.Role.IsNavigation() || c.likelyPage {
		prefixes = append(prefixes, []byte{pages})
	}
	value := append(binary.BigEndian.AppendUint64(make([]byte, 0, 8+len(entry)), uint64(c.file)), entry...)
	names := payloadNames(c)

	x.mu.Lock()
	defer x.mu.Unlock()
	x.pending = append(x.pending, badger.NewEntry(appendPosition([]byte{entries}, c.Time, c.id), value))
	for _, prefix := range prefixes {
		x.pending = append(x.pending, badger.NewEntry(appendPosition(prefix, c.Time, c.id), nil))
	}
	for _, name := range names {
		x.pendingPayloads[name] = c.location
		where := binary.BigEndian.AppendUint64(make([]byte, 0, 24), uint64(c.file))
		where = binary.BigEndian.AppendUint64(where, uint64(c.offset))
		x.pending = append(x.pending, badger.NewEntry(payloadKey(name), binary.BigEndian.AppendUint64(where, uint64(c.length))))
	}
	if c.Topic == withholdingTopic {
		x.hasWithholding.Store(true)
	}
	if len(x.pending) < batchSize {
		return x.failure
	}
	return x.writePending()
}

// cover notes that all captures in the covered part of a file have been added.
func (x *index) cover(name string, covered coverage) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.pending = append(x.pending, badger.NewEntry(append([]byte{coverages}, name...), append(covered.bytes(), covered.version...)))
}

func (x *index) flush() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.filling != nil {
		x.failure = cmp.Or(x.failure, x.endFilling())
	}
	return x.writePending()
}

func (x *index) writePending() error {
	if len(x.pending) > 0 && x.failure == nil {
		x.failure = x.writeBatch()
		x.generation.Add(1)
		x.closeIdle()
	}
	clear(x.pending)
	clear(x.pendingPayloads)
	x.pending = x.pending[:0]
	return x.failure
}

func (x *index) writeBatch() error {
	if err := checkRoom(x.dir, 0); err != nil {
		return err
	}
	if x.filling != nil {
		return x.sortPending()
	}
	batch := x.db.NewWriteBatch()
	defer batch.Cancel()
	for _, entry := range x.pending {
		if err := batch.SetEntry(entry); err != nil {
			return err
		}
	}
	return batch.Flush()
}

// payload returns the location of a record that holds the payload with this name.
func (x *index) payload(name string) (at location, ok bool) {
	x.mu.Lock()
	at, ok = x.pendingPayloads[name]
	x.mu.Unlock()
	if ok {
		return at, true
	}
	c := x.takeCursor()
	defer x.release(c)
	item, err := c.txn.Get(payloadKey(name))
	if err != nil {
		return at, false
	}
	err = item.Value(func(where []byte) error {
		if len(where) != 24 {
			return errBadEntry
		}
		number := func(i int) uint64 { return binary.BigEndian.Uint64(where[8*i:]) }
		at = location{file: fileID(number(0)), offset: int64(number(1)), length: int64(number(2))}
		return nil
	})
	return at, err == nil
}

func (x *index) coverages() iter.Seq2[string, coverage] {
	return func(yield func(string, coverage) bool) {
		prefix := []byte{coverages}
		for _, item := range x.items(prefix, prefix, forward) {
			value, err := item.ValueCopy(nil)
			if err == nil && len(value) >= coverageSize && !yield(string(item.Key()[1:]), parseCoverage(value)) {
				return
			}
		}
	}
}

func (x *index) close() error {
	defer os.RemoveAll(x.temporary) // which does nothing for ""
	defer x.lock.Close()
	if x.db == nil { // a reset has failed
		return nil
	}
	x.stopReleasing()
	if err := x.flush(); err != nil {
		// Closing Badger writes to mapped files, which is fatal on a full disk.
		// An index that is left unsealed is rebuilt.
		return err
	}
	x.closeIdle()
	if checkRoom(x.dir, 0) != nil {
		return nil
	}
	if err := x.db.Close(); err != nil || x.hasStrays.Load() {
		return err
	}
	return x.seal()
}
