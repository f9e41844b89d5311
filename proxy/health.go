package proxy

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/reprise-archive/reprise/warcstore"
	"github.com/reprise-archive/reprise/warcstore/storage"
)

// The paths for operators, on the proxy's own address.
const (
	HealthPath  = "/healthz"
	MetricsPath = "/metrics"
)

// retryAfter is how many seconds a client is asked to wait after a 503.
const retryAfter = "2"

// health returns why the proxy should be sent no clients, or nil. A recorder can do without its storage.
func (p *Proxy) health() error {
	switch writer := p.Writer(); {
	case p.isDraining.Load():
		return errors.New("draining")
	case writer != nil && writer.Err() != nil:
		return errors.New("recording has stopped")
	case (p.Mode() == ReplayMode || p.Mode() == PatchMode) && p.collection.Status().Down != nil:
		return storage.ErrUnavailable
	}
	return nil
}

func (p *Proxy) serveHealth(w http.ResponseWriter) {
	w.Header().Set("Cache-Control", "no-store")
	if err := p.health(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	} else {
		fmt.Fprintln(w, "ok")
	}
}

// outageGuard keeps a page of the proxy's own from passing off what could not be read as missing.
type outageGuard struct {
	http.ResponseWriter
	collection       *warcstore.Collection
	watch            warcstore.Watch
	begun, isRefused bool
}

// guarded leaves alone a request that changes something, whose answer must say whether it did.
func (p *Proxy) guarded(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return w
	}
	return &outageGuard{ResponseWriter: w, collection: p.collection, watch: p.collection.Watch()}
}

func (g *outageGuard) WriteHeader(status int) {
	if g.begun {
		return
	}
	g.begun, g.isRefused = true, g.watch.Err() != nil || status == http.StatusNotFound && g.collection.Outage() != nil
	if !g.isRefused {
		g.ResponseWriter.WriteHeader(status)
		return
	}
	clear(g.Header())
	g.Header().Set("Retry-After", retryAfter)
	http.Error(g.ResponseWriter, "reprise: "+storage.ErrUnavailable.Error()+"; try again in a moment", http.StatusServiceUnavailable)
}

func (g *outageGuard) Write(p []byte) (int, error) {
	if g.WriteHeader(http.StatusOK); g.isRefused {
		return len(p), nil
	}
	return g.ResponseWriter.Write(p)
}

// Unwrap is for [http.ResponseController].
func (g *outageGuard) Unwrap() http.ResponseWriter { return g.ResponseWriter }
