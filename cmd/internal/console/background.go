package console

import (
	"context"
	"sync"
)

// background runs one piece of work at a time, when it is wanted.
type background struct {
	mu          sync.Mutex
	cancel      context.CancelFunc // nil unless it is running
	done        chan struct{}
	again       bool
	isSuspended bool
}

// wake has work run, or run once more if it is running. The channel is closed when it has come to rest.
func (b *background) wake(work func(context.Context)) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.again = true; b.cancel != nil {
		return b.done
	}
	done := make(chan struct{})
	if b.isSuspended {
		close(done)
		return done
	}
	var ctx context.Context
	ctx, b.cancel = context.WithCancel(context.Background())
	b.done = done
	go func() {
		defer close(done)
		for b.isWanted() {
			work(ctx)
		}
	}()
	return done
}

func (b *background) isWanted() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	wanted := b.again && !b.isSuspended
	if b.again = false; !wanted {
		b.cancel()
		b.cancel = nil
	}
	return wanted
}

// suspend ends the work, and starts none until resume.
func (b *background) suspend() {
	b.mu.Lock()
	cancel, done := b.cancel, b.done
	b.isSuspended = true
	b.mu.Unlock()
	if cancel != nil {
		cancel()
		<-done
	}
}

func (b *background) resume() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.isSuspended = false
}
