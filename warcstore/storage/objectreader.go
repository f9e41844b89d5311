package storage

import (
	"fmt"
	"io"
	"sync"
)

// maxPassedBlocks is how much is read and not asked for, sooner than end a request or begin another.
const maxPassedBlocks = 16

var blocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

// objectReader reads an object through the cache. At the first block that is not there it asks
// for all the rest of its stretch, so that a stretch of any length costs one request.
type objectReader struct {
	bucket *Bucket
	name   string
	object
	// end is where the stretch ends.
	end int64
	err error

	// body, unless it is nil, is at the start of block next, and ends before block last.
	body       io.ReadCloser
	next, last int64
	// held, unless it is nil, has the block before next.
	held *[blockSize]byte
}

func (r *objectReader) Err() error { return r.err }

func (r *objectReader) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) && r.err == nil {
		at := offset + int64(n)
		if at >= r.Size || at < 0 {
			return n, io.EOF
		}
		number, within := at/blockSize, at%blockSize
		part := p[n:][:min(int64(len(p)-n), blockSize-within, r.Size-at)]
		if err := r.readBlock(number, part, within); err != nil {
			r.err = r.bucket.failRead(err)
			break
		}
		n += len(part)
	}
	return n, r.err
}

func (r *objectReader) readBlock(number int64, p []byte, offset int64) error {
	block := blockID{r.id, number}
	isHeld := func() bool { return r.held != nil && number == r.next-1 }
	isCached := func() bool {
		ok := r.bucket.cache.read(block, p, offset)
		if ok {
			r.bucket.cachedBytes.Add(uint64(len(p)))
		}
		return ok
	}
	if !isHeld() && isCached() {
		return nil
	}
	var err error
	if r.body == nil {
		// A page's resources are asked for together, and often lie in one block.
		_, err, _ = r.bucket.fetching.Do(fmt.Sprint(block), func() (any, error) { return nil, r.hold(number) })
		if err == nil && !isHeld() && isCached() {
			return nil
		}
	}
	if err == nil && !isHeld() {
		err = r.hold(number)
	}
	if err == nil {
		copy(p, r.held[offset:])
	}
	return err
}

// hold fetches a block. A request that has been open for a while may have been dropped, and is then made again.
func (r *objectReader) hold(number int64) (err error) {
	if r.body != nil && number >= r.next && number < min(r.last, r.next+maxPassedBlocks) && r.readThrough(number) == nil {
		return nil
	}
	r.release()
	if err := r.bucket.recentSilence(); err != nil {
		return err
	}
	r.next, r.last = number, max(number+1, (min(r.end, r.Size)+blockSize-1)/blockSize)
	if r.body, err = r.bucket.remote.get(r.name, r.Version, number*blockSize, min(r.last*blockSize, r.Size)); err != nil {
		return err
	}
	r.bucket.fetches.Add(1)
	return r.readThrough(number)
}

func (r *objectReader) readThrough(number int64) error {
	if r.held == nil {
		r.held = blocks.Get().(*[blockSize]byte)
	}
	for ; r.next <= number; r.next++ {
		block := r.held[:min(blockSize, r.Size-r.next*blockSize)]
		if _, err := io.ReadFull(r.body, block); err != nil {
			r.release()
			return r.bucket.remote.failure("read", r.name, err)
		}
		r.bucket.fetchedBytes.Add(uint64(len(block)))
		r.bucket.cache.put(blockID{r.id, r.next}, block)
	}
	return nil
}

func (r *objectReader) release() {
	if r.body != nil {
		_ = r.body.Close() // only read from
	}
	if r.held != nil {
		blocks.Put(r.held)
	}
	r.body, r.held = nil, nil
}

// Close ends any request. The reader can still be used.
func (r *objectReader) Close() error {
	if r.body != nil && r.last-r.next <= maxPassedBlocks {
		_ = r.readThrough(r.last - 1) // nobody has asked for it yet
	}
	r.release()
	return nil
}
