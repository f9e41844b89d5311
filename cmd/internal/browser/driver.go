package browser

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"
)

const (
	startTimeout = time.Minute
	closeTimeout = 10 * time.Second
)

// A Screen is the device that a tab poses as.
type Screen struct {
	Width, Height int
	Scale         float64
	Mobile        bool
}

// The usual screens. The desktop is the one that other crawlers take their screenshots on.
var (
	Desktop = Screen{Width: 1920, Height: 1080, Scale: 1}
	Phone   = Screen{Width: 390, Height: 844, Scale: 3, Mobile: true}
)

// TabOptions describe a tab, which shares no cookies, storage or connections with any other.
type TabOptions struct {
	// Proxy is where the tab sends everything. If it is nil, the tab goes straight to the web.
	Proxy  *url.URL
	Screen Screen
	// LastActive, if set, says when the tab last had a request in progress.
	LastActive func() time.Time
}

// protocol is how one family of browsers is driven.
type protocol interface {
	openPage(context.Context, TabOptions) (page, error)
}

// page is a tab, as its protocol drives it.
type page interface {
	// navigate returns once the new document has begun.
	navigate(ctx context.Context, url string) error
	// evaluate awaits an expression that gives a string, among the page's own globals or apart from them.
	evaluate(ctx context.Context, expression string, apart bool) (string, error)
	screenshot(context.Context) ([]byte, error)
	point(ctx context.Context, x, y float64, click bool) error
	press(context.Context, key) error
	close(context.Context) error
}

// A Driver runs a browser unseen, and starts it again if it crashes. It is safe for concurrent use.
type Driver struct {
	Program Program
	options Options

	mu       sync.Mutex
	browser  *Browser
	conn     *connection
	protocol protocol
}

// Drive starts the browser. The caller closes the driver.
func (p Program) Drive(ctx context.Context, options Options) (*Driver, error) {
	options.Headless, options.extraArgs = true, devToolsArgs
	if p.IsFirefox() {
		options.extraArgs = bidiArgs
	}
	d := &Driver{Program: p, options: options}
	_, err := d.running(ctx)
	return d, err
}

func (d *Driver) running(ctx context.Context) (_ protocol, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.browser != nil {
		select {
		case <-d.conn.ended:
			_ = d.stop() // only its profile could be left
		default:
			return d.protocol, nil
		}
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	b, err := d.Program.Launch(ctx, d.options)
	if err != nil {
		return nil, err
	}
	attach := attachDevTools
	if d.Program.IsFirefox() {
		attach = attachBiDi
	}
	if d.conn, d.protocol, err = attach(ctx, b); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot drive %s: %w", d.Program.Name, err), b.Close())
	}
	d.browser = b
	return d.protocol, nil
}

// NewTab opens a blank tab. The caller closes it.
func (d *Driver) NewTab(ctx context.Context, options TabOptions) (*Tab, error) {
	for tries := 0; ; tries++ {
		running, err := d.running(ctx)
		if err != nil {
			return nil, err
		}
		opening, cancel := context.WithTimeout(ctx, startTimeout)
		opened, err := running.openPage(opening, options)
		cancel()
		if err == nil {
			return &Tab{page: opened, lastActive: options.LastActive}, nil
		} else if !errors.Is(err, ErrGone) || tries == 2 {
			return nil, fmt.Errorf("cannot open a tab in %s: %w", d.Program.Name, err)
		}
		Pause(ctx, 100*time.Millisecond) // for the connection's end to be noticed
	}
}

func (d *Driver) stop() error {
	b := d.browser
	if d.browser = nil; b == nil {
		return nil
	}
	_ = d.conn.socket.Close()
	killAll(b.command.Process) // its tabs have nothing left to save
	return b.Close()
}

// Close ends the browser and deletes its profile.
func (d *Driver) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.stop()
}

// Pause waits for a time, and reports false if ctx ends first.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
