package proxy

import (
	"sync"
	"sync/atomic"
	"time"
)

// activity counts the exchanges in progress.
type activity struct {
	mu     sync.Mutex
	count  int
	ending bool
	// held, unless it is nil, is closed when work may begin again.
	held chan struct{}
	// endless counts those that last for as long as their clients like.
	endless atomic.Int32
}

// begin waits while the activity is held, and reports false once it is ending. Otherwise, call done.
func (a *activity) begin() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	for a.held != nil {
		held := a.held
		a.mu.Unlock()
		<-held
		a.mu.Lock()
	}
	if !a.ending {
		a.count++
	}
	return !a.ending
}

func (a *activity) done() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.count--
}

func (a *activity) hold() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.held = make(chan struct{})
}

func (a *activity) release() {
	a.mu.Lock()
	defer a.mu.Unlock()
	close(a.held)
	a.held = nil
}

func (a *activity) inProgress() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.count
}

// waitFor reports whether the count fell to most within a time.
func (a *activity) waitFor(most int, limit time.Duration) bool {
	for deadline := time.Now().Add(limit); a.inProgress() > most && time.Now().Before(deadline); {
		time.Sleep(2 * time.Millisecond)
	}
	return a.inProgress() <= most
}

// end refuses further work, and waits for the rest.
func (a *activity) end() {
	a.mu.Lock()
	a.ending = true
	a.mu.Unlock()
	a.waitFor(0, time.Hour)
}
