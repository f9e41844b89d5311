package browser

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/inject"
)

const (
	// QuietTime is how long a page must make no request before it counts as loaded.
	QuietTime = 400 * time.Millisecond
	// maxSettling ends the wait for a page that never rests.
	maxSettling  = 10 * time.Second
	pollInterval = 25 * time.Millisecond
	// maxScrolls bounds how often a page may grow when it is scrolled to its end.
	maxScrolls = 10
)

// ErrNoDocument means that a URL gave no page, as a download or an empty answer does.
var ErrNoDocument = errors.New("it is no page")

// scriptFailure is an exception that an evaluated script threw.
type scriptFailure string

func (f scriptFailure) Error() string {
	first, _, _ := strings.Cut(string(f), "\n")
	return first
}

// Script is the source of function declarations for [Tab.Call].
type Script string

//go:embed page.js
var pageScript Script

// A Tab is a page under a driver's control. It is not safe for concurrent use.
type Tab struct {
	page       page
	lastActive func() time.Time
}

// Call runs one of a script's functions in the page's document, and decodes what it gives into result,
// unless that is nil. The script is out of the page's sight, and sees neither its globals nor the shim's.
// If the page gives way to another meanwhile, the function runs again there.
func (t *Tab) Call(ctx context.Context, script Script, function string, result any, args ...any) error {
	for tries := 1; ; tries++ {
		err := t.callOnce(ctx, script, function, result, args...)
		if _, threw := errors.AsType[scriptFailure](err); err == nil || threw || errors.Is(err, ErrGone) || tries == 20 || !Pause(ctx, 2*pollInterval) {
			return err
		}
	}
}

func (t *Tab) callOnce(ctx context.Context, script Script, function string, result any, args ...any) error {
	arguments, err := json.Marshal(append([]any{}, args...))
	if err != nil {
		return err
	}
	text, err := t.page.evaluate(ctx, fmt.Sprintf("(async () => {%s\nreturn JSON.stringify(await %s(...%s) ?? null)})()", script, function, arguments), true)
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal([]byte(text), result)
}

// Open loads a URL, and returns once the page has loaded and gone quiet.
func (t *Tab) Open(ctx context.Context, url string) error {
	err := t.page.navigate(ctx, url)
	if errors.Is(err, ErrNoDocument) {
		for t.isBusy(2*pollInterval) && Pause(ctx, pollInterval) { //nolint:revive // the condition waits
		}
	}
	if err != nil || ctx.Err() != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	return t.Settle(ctx, QuietTime)
}

func (t *Tab) isBusy(quiet time.Duration) bool {
	return t.lastActive != nil && time.Since(t.lastActive()) < quiet
}

// Settle waits for the page to load, then for at least a time, and until no request
// has been in progress for [QuietTime]. It follows a page that goes on to another.
func (t *Tab) Settle(ctx context.Context, least time.Duration) error {
	var before, after float64
	for err := t.Call(ctx, pageScript, "whenLoaded", &after); before != after || err != nil; err = t.Call(ctx, pageScript, "whenLoaded", &after) {
		if before = after; err != nil {
			return err
		}
		for began := time.Now(); time.Since(began) < least || t.isBusy(QuietTime) && time.Since(began) < maxSettling; {
			if !Pause(ctx, pollInterval) {
				return context.Cause(ctx)
			}
		}
	}
	return nil
}

// ScrollThrough scrolls to the page's end, and on through what that adds.
func (t *Tab) ScrollThrough(ctx context.Context) error {
	for range maxScrolls {
		var moved bool
		if err := t.Call(ctx, pageScript, "scrollToEnd", &moved); err != nil || !moved {
			return err
		}
		if err := t.Settle(ctx, 4*pollInterval); err != nil {
			return err
		}
	}
	return nil
}

// Screenshot returns a PNG of what is in view.
func (t *Tab) Screenshot(ctx context.Context) ([]byte, error) { return t.page.screenshot(ctx) }

// Text returns the text that the page shows.
func (t *Tab) Text(ctx context.Context) (text string, err error) {
	err = t.Call(ctx, pageScript, "shownText", &text)
	return text, err
}

// FlushJournal returns once the recorder has the page's journal, if it has a shim.
func (t *Tab) FlushJournal(ctx context.Context) error {
	_, err := t.page.evaluate(ctx, inject.Flush, false)
	if _, lacksShim := errors.AsType[scriptFailure](err); lacksShim {
		return nil
	}
	return err
}

// Close closes the tab, with its popups, cookies and storage. One that has crashed needs it too.
func (t *Tab) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = t.page.close(ctx) // if that fails, the tab goes with the browser
}
