package warcstore

import (
	"bytes"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/dgraph-io/badger/v4"
)

// Generation grows whenever lookups may begin to give other results.
func (c *Collection) Generation() uint64 { return c.index.generation.Load() }

func (c *Collection) captures(prefix, from []byte, towards direction) iter.Seq[*Capture] {
	return func(yield func(*Capture) bool) {
		for cursor, item := range c.index.items(prefix, from, towards) {
			if capture := c.shownAt(cursor, item); capture != nil && !yield(capture) {
				return
			}
		}
	}
}

// shownAt returns the capture that an item names, or nil if it is damaged or hidden.
func (c *Collection) shownAt(cursor *cursor, item *badger.Item) *Capture {
	capture, err := cursor.captureAt(item)
	if err != nil {
		if !errors.Is(err, badger.ErrKeyNotFound) || !c.index.hasStrays.Load() {
			c.onProblem(err)
		}
		return nil
	}
	if c.hides(capture) {
		return nil
	}
	return capture
}

func appendUpTo(found []*Capture, limit int, more iter.Seq[*Capture]) []*Capture {
	limit += len(found)
	for capture := range more {
		if found = append(found, capture); len(found) == limit {
			break
		}
	}
	return found
}

// Lookup returns, oldest first, the captures of url that have the key. If there
// are too many, it returns the n before t and the n from t on, and complete is
// false. So its cost does not grow with their number.
func (c *Collection) Lookup(url string, key Key, t time.Time, n int) (found []*Capture, complete bool) {
	generation := c.Generation()
	if found, ok := c.recent.get(key, generation); ok && len(found) <= n && !c.showsWithheld {
		return found, true
	}
	if found, complete = c.window(c.index.keyPrefix(url, key), t, n); complete && len(found) <= min(n, maxRecentOfKey) && !c.showsWithheld {
		c.recent.put(key, generation, found)
	}
	return found, complete
}

// LookupSorted is like Lookup, for the captures that have a sort key.
func (c *Collection) LookupSorted(sortKey string, t time.Time, n int) []*Capture {
	found, _ := c.window(textPrefix(bySortKey, sortKey), t, n)
	return slices.DeleteFunc(found, func(capture *Capture) bool { return capture.SortKey != sortKey })
}

// A SortedRange is the captures whose sort keys begin with Prefix, in a span of time.
type SortedRange struct {
	// Prefix is a whole key if it ends in NUL. Captures outside the span then cost nothing.
	Prefix string
	// From and Until may be zero. Until is not included.
	From, Until time.Time
	Reverse     bool
}

// Sorted yields a range's captures by key and then time, or in reverse.
func (c *Collection) Sorted(r SortedRange) iter.Seq[*Capture] {
	table := append([]byte{bySortKey}, r.Prefix[:min(len(r.Prefix), maxPlaceSize)]...)
	isOneKey := table[len(table)-1] == 0
	start, towards, edge := slices.Clone(table), forward, r.From
	if r.Reverse {
		towards, edge = backward, r.Until
	}
	if isOneKey && !edge.IsZero() {
		start = appendPosition(start, edge, 0)
	} else if r.Reverse {
		start = append(start, 0xff)
	}
	return func(yield func(*Capture) bool) {
		for capture := range c.captures(table, start, towards) {
			isEarly, isLate := !r.From.IsZero() && capture.Time.Before(r.From), !r.Until.IsZero() && !capture.Time.Before(r.Until)
			if isOneKey && (r.Reverse && isEarly || !r.Reverse && isLate) {
				return
			}
			if !isEarly && !isLate && strings.HasPrefix(capture.SortKey+"\x00", r.Prefix) && !yield(capture) {
				return
			}
		}
	}
}

func (c *Collection) window(prefix []byte, t time.Time, n int) (found []*Capture, complete bool) {
	// Keys are cheap to count, and captures dear to load.
	count := 0
	for cursor, item := range c.index.items(prefix, prefix, forward) {
		if count++; count > n {
			break
		} else if count == 1 {
			if first := c.shownAt(cursor, item); first != nil {
				found = append(found, first)
			}
		}
	}
	if count <= 1 {
		return found, true
	} else if count <= n {
		return appendUpTo(found[:0], n+1, c.captures(prefix, prefix, forward)), true
	}
	from := appendPosition(prefix, t, 0)
	found = appendUpTo(found[:0], n, c.captures(prefix, from[:len(prefix)+8], backward))
	before := len(found)
	slices.Reverse(found)
	found = appendUpTo(found, n, c.captures(prefix, from, forward))
	return found, before < n && len(found)-before < n
}

// Neighbours returns one capture for each of up to n keys that sort before
// url's place, and likewise from that place on.
func (c *Collection) Neighbours(url string, n int) []*Capture {
	var found []*Capture
	table := []byte{byKey}
	for _, towards := range []direction{forward, backward} {
		from := textPrefix(byKey, c.keyer.Place(url))
		for range n {
			var capture *Capture
			for cursor, item := range c.index.items(table, from, towards) {
				if capture, _ = cursor.captureAt(item); capture != nil {
					from = item.KeyCopy(nil)
					break
				}
			}
			if capture == nil {
				break
			}
			if !c.hides(capture) && !slices.ContainsFunc(found, func(other *Capture) bool { return other.Compare(capture) == 0 }) {
				found = append(found, capture)
			}
			// Step over the key's other captures.
			if from = from[:len(from)-positionSize]; towards == forward {
				from = append(from, bytes.Repeat([]byte{0xff}, positionSize)...)
			}
		}
	}
	return found
}

// Captures yields every exchange and drop once, ordered by place.
func (c *Collection) Captures() iter.Seq[*Capture] {
	return func(yield func(*Capture) bool) {
		table := []byte{byKey}
		for cursor, item := range c.index.items(table, table, forward) {
			key := item.Key()
			if capture := c.shownAt(cursor, item); capture != nil && bytes.HasSuffix(key[:len(key)-positionSize], capture.Keys[0][:]) && !yield(capture) {
				return
			}
		}
	}
}

// Visit yields the captures of a visit, in the order in which they were requested.
func (c *Collection) Visit(id ID) iter.Seq[*Capture] {
	prefix := visitPrefix(id)
	return c.captures(prefix, prefix, forward)
}

// Notes yields the notes on a topic, oldest first. Only a topic's first 512 bytes count.
func (c *Collection) Notes(topic string) iter.Seq[*Capture] {
	prefix := textPrefix(byTopic, topic)
	return c.captures(prefix, prefix, forward)
}

// FirstNote returns the oldest note on a topic, or nil.
func (c *Collection) FirstNote(topic string) *Capture {
	for note := range c.Notes(topic) {
		return note
	}
	return nil
}
