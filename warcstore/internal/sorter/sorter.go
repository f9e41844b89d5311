// Package sorter puts any number of key and value pairs in order, in bounded memory.
package sorter

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"
)

const (
	// A pair is stored behind the lengths of its key and its value.
	lengthsSize = 8
	bufferSize  = 32 << 10
)

// A Sorter orders pairs bytewise by key, and then as they were added. The caller closes it.
type Sorter struct {
	// Dir holds its temporary file. Memory is how many bytes of pairs it sorts at a time, and it holds twice that.
	Dir    string
	Memory int

	filling, spilling run
	background        errgroup.Group
	file              *os.File
	// runEnds has where each sorted run ends in the file.
	runEnds []int64
	size    int64
}

type pair []byte

func (p pair) key() []byte { return p[lengthsSize:][:binary.LittleEndian.Uint32(p)] }

func (p pair) value() []byte { return p[lengthsSize+len(p.key()) : p.size()] }

func (p pair) size() int {
	return lengthsSize + int(binary.LittleEndian.Uint32(p)) + int(binary.LittleEndian.Uint32(p[4:]))
}

type run struct {
	pairs pair
	items []item
}

// item has its key's first bytes, which settle most comparisons without a look at the pair.
type item struct {
	start  uint64
	offset int
}

// Add copies a pair.
func (s *Sorter) Add(key, value []byte) error {
	r := &s.filling
	var start [8]byte
	copy(start[:], key)
	r.items = append(r.items, item{binary.BigEndian.Uint64(start[:]), len(r.pairs)})
	r.pairs = binary.LittleEndian.AppendUint32(r.pairs, uint32(len(key)))
	r.pairs = binary.LittleEndian.AppendUint32(r.pairs, uint32(len(value)))
	if r.pairs = append(append(r.pairs, key...), value...); len(r.pairs) < s.Memory {
		return nil
	}
	return s.spill()
}

// Size returns about how many bytes have been added.
func (s *Sorter) Size() int64 { return s.size + int64(len(s.filling.pairs)) }

// spill has the pairs so far sorted and written on another core.
func (s *Sorter) spill() error {
	err := s.background.Wait()
	if err == nil && s.file == nil {
		s.file, err = os.CreateTemp(s.Dir, "*.tmp")
	}
	if err != nil {
		return err
	}
	s.filling, s.spilling = run{s.spilling.pairs[:0], s.spilling.items[:0]}, s.filling
	s.size += int64(len(s.spilling.pairs))
	s.runEnds = append(s.runEnds, s.size)
	s.background.Go(func() error { return s.spilling.writeSorted(s.file) })
	return nil
}

func (r *run) writeSorted(w io.Writer) error {
	slices.SortFunc(r.items, func(a, b item) int {
		if a.start != b.start {
			return cmp.Compare(a.start, b.start)
		}
		return cmp.Or(bytes.Compare(r.pairs[a.offset:].key(), r.pairs[b.offset:].key()), a.offset-b.offset)
	})
	out := bufio.NewWriterSize(w, 8*bufferSize)
	for _, item := range r.items {
		next := r.pairs[item.offset:]
		_, _ = out.Write(next[:next.size()]) // Flush returns any error
	}
	return out.Flush()
}

// Drain calls each with every pair in order. A pair's bytes last until each returns.
func (s *Sorter) Drain(each func(key, value []byte) error) error {
	if err := cmp.Or(s.spill(), s.background.Wait()); err != nil {
		return err
	}
	s.filling, s.spilling = run{}, run{}
	var runs merge
	var start int64
	for i, end := range s.runEnds {
		if end > start {
			next := &source{order: i, reader: bufio.NewReaderSize(io.NewSectionReader(s.file, start, end-start), bufferSize)}
			if err := next.advance(); err != nil {
				return err
			}
			heap.Push(&runs, next)
		}
		start = end
	}
	for len(runs) > 0 {
		least := runs[0]
		if err := each(least.key, least.pair.value()); err != nil {
			return err
		}
		switch err := least.advance(); {
		case errors.Is(err, io.EOF):
			heap.Pop(&runs)
		case err != nil:
			return err
		default:
			heap.Fix(&runs, 0)
		}
	}
	return nil
}

// Close removes the temporary file.
func (s *Sorter) Close() {
	if _ = s.background.Wait(); s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

// source reads one sorted run.
type source struct {
	order  int
	reader *bufio.Reader
	pair   pair
	key    []byte
}

func (s *source) advance() error {
	lengths, err := s.reader.Peek(lengthsSize)
	if err != nil {
		return err
	}
	size := pair(lengths).size()
	s.pair = slices.Grow(s.pair[:0], size)[:size]
	_, err = io.ReadFull(s.reader, s.pair)
	s.key = s.pair.key()
	return err
}

// merge is a heap of runs, by their next pairs.
type merge []*source

func (m merge) Len() int      { return len(m) }
func (m merge) Swap(i, j int) { m[i], m[j] = m[j], m[i] }
func (m *merge) Push(s any)   { *m = append(*m, s.(*source)) }

func (m merge) Less(i, j int) bool {
	return cmp.Or(bytes.Compare(m[i].key, m[j].key), m[i].order-m[j].order) < 0
}

func (m *merge) Pop() any {
	last := (*m)[len(*m)-1]
	*m = (*m)[:len(*m)-1]
	return last
}
