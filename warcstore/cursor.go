package warcstore

import (
	"bytes"
	"encoding/binary"
	"iter"

	"github.com/dgraph-io/badger/v4"
)

// cursor is a snapshot of the index, with iterators that are made when first needed.
type cursor struct {
	generation uint64
	txn        *badger.Txn
	iterators  [2]*badger.Iterator
}

type direction int

const (
	forward direction = iota
	backward
)

func (x *index) takeCursor() *cursor {
	generation := x.generation.Load()
	for {
		select {
		case c := <-x.idle:
			if c.generation == generation {
				return c
			}
			c.close()
		default:
			return &cursor{generation: generation, txn: x.db.NewTransaction(false)}
		}
	}
}

func (x *index) release(c *cursor) {
	select {
	case x.idle <- c:
	default:
		c.close()
	}
}

func (x *index) closeIdle() {
	for {
		select {
		case c := <-x.idle:
			c.close()
		default:
			return
		}
	}
}

func (c *cursor) close() {
	for _, it := range c.iterators {
		if it != nil {
			it.Close()
		}
	}
	c.txn.Discard()
}

// items yields the items under prefix, beginning at the key from, with the cursor that they belong to.
func (x *index) items(prefix, from []byte, towards direction) iter.Seq2[*cursor, *badger.Item] {
	return func(yield func(*cursor, *badger.Item) bool) {
		c := x.takeCursor()
		defer x.release(c)
		if c.iterators[towards] == nil {
			c.iterators[towards] = c.txn.NewIterator(badger.IteratorOptions{Reverse: towards == backward})
		}
		it := c.iterators[towards]
		for it.Seek(from); it.Valid(); it.Next() {
			if item := it.Item(); !bytes.HasPrefix(item.Key(), prefix) || !yield(c, item) {
				return
			}
		}
	}
}

// captureAt returns the capture that an item's position names.
func (c *cursor) captureAt(item *badger.Item) (capture *Capture, err error) {
	if key := item.Key(); key[0] != entries {
		if item, err = c.txn.Get(append([]byte{entries}, key[max(len(key)-positionSize, 0):]...)); err != nil {
			return nil, err
		}
	}
	err = item.Value(func(value []byte) (err error) {
		if len(value) < 8 {
			return errBadEntry
		}
		capture, err = parseEntry(value[8:], fileID(binary.BigEndian.Uint64(value)))
		return err
	})
	return capture, err
}
