package console

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/cmd/internal/catalog"
)

const (
	// indexPatience is how long a search waits for the catalog to catch up.
	indexPatience = 80 * time.Millisecond
	// While the proxy is at work, the indexer rests this many times as long as it has worked.
	restFactor = 9
	workSlice  = 10 * time.Millisecond
)

// indexer keeps the catalog up to date, but only when somebody searches.
type indexer struct {
	background
	console *Console
	percent atomic.Int64

	opening sync.Mutex
	catalog *catalog.Catalog
}

func (x *indexer) open() (_ *catalog.Catalog, err error) {
	x.opening.Lock()
	defer x.opening.Unlock()
	if x.catalog == nil {
		opened, err := catalog.Open(x.console.proxy.Collection())
		if err != nil {
			return nil, err
		}
		x.catalog = opened
	}
	return x.catalog, nil
}

func (x *indexer) closeCatalog() (err error) {
	x.opening.Lock()
	defer x.opening.Unlock()
	if x.catalog != nil {
		err, x.catalog = x.catalog.Close(), nil
	}
	return err
}

// current returns the catalog, and whether it is still behind the collection.
func (x *indexer) current() (_ *catalog.Catalog, isBehind bool, _ error) {
	select {
	case <-x.wake(x.update):
	case <-time.After(indexPatience):
		isBehind = true
	}
	opened, err := x.open()
	return opened, isBehind, err
}

func (x *indexer) update(ctx context.Context) {
	opened, err := x.open()
	if err != nil {
		return // the search that asked for it says so
	}
	fetches, began := x.console.live.fetches.Load(), time.Now()
	err = opened.Update(ctx, func(done, total int64) {
		x.percent.Store(100 * done / max(total, 1))
		if worked := time.Since(began); worked > workSlice {
			if now := x.console.live.fetches.Load(); now != fetches {
				fetches = now
				browser.Pause(ctx, restFactor*worked)
			}
			began = time.Now()
		}
	})
	if err != nil && ctx.Err() == nil {
		x.console.options.OnProblem(err)
	}
}
