package storage

import (
	"errors"
	"os"
	"sync"
)

// blockSize is the unit in which objects are fetched and cached. A record's
// neighbours are often of the same page, so they are worth fetching with it.
const blockSize = 32 << 10

type blockID struct {
	object uint64 // a hash of its name and version
	number int64
}

// cache keeps blocks in the slots of one file, which lasts as long as the process. A
// block that has been read again is passed over once when a slot is needed.
type cache struct {
	file     *os.File
	maxSlots int

	mu     sync.Mutex
	slotOf map[blockID]int
	slots  []slot
	hand   int
}

type slot struct {
	block blockID
	// turn counts the blocks that the slot has been given to.
	turn               uint32
	wasRead, isWriting bool
}

func newCache(dir string, size int64) (*cache, error) {
	file, err := os.CreateTemp(dir, ".cache-*")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // where an open file can be removed, even a kill leaves nothing
	return &cache{file: file, maxSlots: int(size / blockSize), slotOf: map[blockID]int{}}, nil
}

// read reports whether it could fill p from an offset in a block.
func (c *cache) read(block blockID, p []byte, offset int64) bool {
	c.mu.Lock()
	i, ok := c.slotOf[block]
	if !ok {
		c.mu.Unlock()
		return false
	}
	turn := c.slots[i].turn
	c.slots[i].wasRead = true
	c.mu.Unlock()
	_, err := c.file.ReadAt(p, int64(i)*blockSize+offset)
	c.mu.Lock()
	defer c.mu.Unlock()
	return err == nil && c.slots[i].turn == turn
}

// put does without a block that the disk has no room for.
func (c *cache) put(block blockID, data []byte) {
	i, ok := c.claim(block)
	if !ok {
		return
	}
	_, err := c.file.WriteAt(data, int64(i)*blockSize)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.slots[i].isWriting = false; err == nil {
		c.slotOf[block] = i
	} else {
		c.maxSlots = len(c.slots)
	}
}

func (c *cache) claim(block blockID) (i int, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.slotOf[block]; known {
		return 0, false
	}
	if len(c.slots) < c.maxSlots {
		c.slots = append(c.slots, slot{block: block, isWriting: true})
		return len(c.slots) - 1, true
	}
	for range 2 * len(c.slots) {
		c.hand = (c.hand + 1) % len(c.slots)
		s := &c.slots[c.hand]
		if !s.wasRead && !s.isWriting {
			if c.slotOf[s.block] == c.hand {
				delete(c.slotOf, s.block)
			}
			*s = slot{block: block, turn: s.turn + 1, isWriting: true}
			return c.hand, true
		}
		s.wasRead = false
	}
	return 0, false
}

func (c *cache) close() error {
	err := c.file.Close()
	if removeErr := os.Remove(c.file.Name()); !errors.Is(removeErr, os.ErrNotExist) {
		return errors.Join(err, removeErr)
	}
	return err
}
