package warcstore

import (
	"bytes"
	"cmp"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/ristretto/v2/z"
	"github.com/reprise-archive/reprise/warcstore/internal/sorter"
)

// An empty index is filled by sorting its keys and writing Badger's last level at once, which
// saves every compaction. Few, large tables with no Bloom filters keep the start short.
const (
	sortMemory      = 16 << 20
	filledTableSize = 16 << 20
	fillChunkSize   = 1 << 20
)

// beginFilling holds back what is added until the next flush, if the index is empty.
// Nothing may read the index meanwhile.
func (x *index) beginFilling() {
	for range x.items(nil, nil, forward) {
		return
	}
	x.filling = &sorter.Sorter{Dir: x.dir, Memory: sortMemory}
}

func (x *index) sortPending() error {
	for _, entry := range x.pending {
		if err := x.filling.Add(entry.Key, entry.Value); err != nil {
			return err
		}
	}
	return nil
}

// endFilling leaves less than a batch to be written as usual.
func (x *index) endFilling() error {
	defer func() {
		x.filling.Close()
		x.filling = nil
	}()
	if x.filling.Size() == 0 {
		return nil
	}
	if err := cmp.Or(x.writePending(), checkRoom(x.dir, x.filling.Size())); err != nil {
		return err
	}
	if err := x.reopen(x.settings().WithBaseTableSize(filledTableSize).WithBloomFalsePositive(0)); err != nil {
		return err
	}
	return cmp.Or(x.writeSorted(), x.reopen(x.settings()))
}

func (x *index) writeSorted() error {
	tables := x.db.NewStreamWriter()
	defer tables.Cancel()
	if err := tables.Prepare(); err != nil {
		return err
	}
	chunk := z.NewBuffer(2*fillChunkSize, "index")
	defer chunk.Release() //nolint:errcheck // it is only memory
	// A pair is held until the next, since the last value of a key is the one that counts.
	held := &pb.KV{Version: 1}
	err := x.filling.Drain(func(key, value []byte) (err error) {
		if held.Key != nil && !bytes.Equal(key, held.Key) {
			badger.KVToBuffer(held, chunk)
		}
		held.Key, held.Value = append(held.Key[:0], key...), append(held.Value[:0], value...)
		if chunk.LenNoPadding() >= fillChunkSize {
			err = tables.Write(chunk)
			chunk.Reset()
		}
		return err
	})
	if err != nil {
		return err
	}
	badger.KVToBuffer(held, chunk)
	return cmp.Or(tables.Write(chunk), tables.Flush())
}
