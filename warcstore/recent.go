package warcstore

import (
	"encoding/binary"
	"sync"
)

const (
	maxRecentSize  = 10 << 20
	maxRecentOfKey = 16
	// recentOverhead is what the map spends on a key.
	recentOverhead = 64
	// Each entry stands behind its length and its file.
	entryStart = 4 + 8
)

// recentLookups remembers the keys that have few captures, until the index changes. It holds
// entries, which the garbage collector need not look into. It forgets at random, so that
// a run which asks for more than it holds still finds some.
type recentLookups struct {
	mu         sync.Mutex
	generation uint64
	entries    map[Key][]byte
	size       int
}

func (r *recentLookups) get(key Key, generation uint64) (found []*Capture, ok bool) {
	r.mu.Lock()
	rest, ok := r.entries[key]
	ok = ok && r.generation == generation
	r.mu.Unlock()
	for ok && len(rest) > 0 {
		end := entryStart + binary.BigEndian.Uint32(rest)
		capture, _ := parseEntry(rest[entryStart:end], fileID(binary.BigEndian.Uint64(rest[4:]))) // put wrote it
		found, rest = append(found, capture), rest[end:]
	}
	return found, ok
}

func (r *recentLookups) put(key Key, generation uint64, found []*Capture) {
	var scratch [1024]byte
	var entries []byte
	for _, c := range found {
		entry := c.appendEntry(scratch[:entryStart])
		binary.BigEndian.PutUint32(entry, uint32(len(entry)-entryStart))
		binary.BigEndian.PutUint64(entry[4:], uint64(c.file))
		entries = append(entries, entry...)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.entries == nil || generation > r.generation {
		r.generation, r.entries, r.size = generation, map[Key][]byte{}, 0
	}
	if _, known := r.entries[key]; known || generation != r.generation {
		return
	}
	if r.size > maxRecentSize {
		for other, old := range r.entries {
			delete(r.entries, other)
			if r.size -= len(old) + recentOverhead; r.size < maxRecentSize*63/64 {
				break
			}
		}
	}
	r.entries[key], r.size = entries, r.size+len(entries)+recentOverhead
}
