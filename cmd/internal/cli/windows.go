package cli

import (
	"context"
	"errors"
	"sync"

	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/proxy"
)

// findVisible returns a browser that can be opened here.
func findVisible(name string, headless bool) (browser.Program, error) {
	program, err := browser.Find(name)
	if err == nil && !headless && !browser.HasDisplay() {
		err = failed(errors.New("there is no display to open a browser on"), "add --headless to load the page without a window")
	}
	return program, err
}

// windows are the browsers that a run has opened on its own proxy.
type windows struct {
	name     string
	headless bool

	mu     sync.Mutex
	opened []*browser.Browser
}

// open shows the pages, with the console beside them.
func (w *windows) open(ctx context.Context, p *proxy.Proxy, urls []string, reader proxy.PortOptions) (*browser.Browser, error) {
	program, err := findVisible(w.name, w.headless)
	if err != nil {
		return nil, err
	}
	reader.Attended = true
	port, err := p.OpenPort(reader)
	if err != nil {
		return nil, err
	}
	if !w.headless {
		urls = append(urls, consoleURL(p))
	}
	opened, err := program.Launch(ctx, browser.Options{Proxy: port.URL(), Trust: p.Trust(), URLs: urls, Headless: w.headless})
	if err != nil {
		return nil, errors.Join(err, port.Close())
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.opened = append(w.opened, opened)
	return opened, nil
}

func consoleURL(p *proxy.Proxy) string { return p.URL().String() + proxy.ConsoleFolder }

func (w *windows) close() (errs error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, opened := range w.opened {
		errs = errors.Join(errs, opened.Close())
	}
	return errs
}
