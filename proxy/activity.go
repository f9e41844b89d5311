package proxy

import (
	"sync"
	"time"
)

// activity counts the exchanges in progress.
type activity struct {
	mu     sync.Mutex
	count  int
	ending bool
}

// begin reports false once the activity is ending. Otherwise, call done.
func (a *activity) begin() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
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

func (a *activity) isIdle() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.count == 0
}

func (a *activity) wait(limit time.Duration) {
	for deadline := time.Now().Add(limit); !a.isIdle() && time.Now().Before(deadline); {
		time.Sleep(2 * time.Millisecond)
	}
}

// end refuses further work, and waits for the rest.
func (a *activity) end() {
	a.mu.Lock()
	a.ending = true
	a.mu.Unlock()
	a.wait(time.Hour)
}
