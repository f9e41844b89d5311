package crawl

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"image/png"
	"slices"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/cmd/internal/picture"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/warcstore"
)

// graceTime is how long a page that has run out of time gets to show what it has.
const graceTime = 10 * time.Second

//go:embed content.js
var contentScript browser.Script

// content is what content.js reads of a page.
type content struct {
	// URL is the one that the document was loaded from.
	URL   string
	Links []string
}

// sighting is what a tab showed for one URL.
type sighting struct {
	content
	Text            string
	view, thumbnail []byte
	timedOut        bool

	// visit is zero for a file that is no page.
	visit      warcstore.ID
	navigation proxy.Fetch
	fetches    []proxy.Fetch
}

// look loads a page, and does all that a crawl does to one.
func look(ctx context.Context, tab *browser.Tab, url string, steps *stepList, timeout time.Duration) (seen sighting, err error) {
	timed, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	graced, cancel := context.WithTimeout(ctx, timeout+graceTime)
	defer cancel()
	// A stage may run out of time, or lose its page to another, without spoiling the rest.
	survives := func(err error) bool {
		seen.timedOut = timed.Err() != nil
		return !errors.Is(err, browser.ErrGone) && graced.Err() == nil
	}
	read := func() error {
		var now content
		err := tab.Call(graced, contentScript, "readContent", &now)
		if seen.Links = append(seen.Links, now.Links...); seen.URL == "" || now.URL == seen.URL {
			text, textErr := tab.Text(graced)
			seen.URL, seen.Text, err = now.URL, text, cmp.Or(err, textErr)
		}
		return err
	}
	if err := tab.Open(timed, url); !survives(err) || err != nil && !seen.timedOut {
		return seen, err
	}
	if seen.view, err = tab.Screenshot(graced); err != nil {
		return seen, err
	}
	view, err := png.Decode(bytes.NewReader(seen.view))
	if err != nil {
		return seen, err
	}
	seen.thumbnail = picture.JPEG(view, picture.ThumbnailWidth)
	if err := cmp.Or(read(), tab.ScrollThrough(timed)); !survives(err) {
		return seen, err
	}
	if err := read(); err != nil {
		return seen, err
	}
	for _, step := range steps.forPage(seen.URL) {
		if timed.Err() != nil {
			break
		}
		if err := cmp.Or(steps.perform(timed, tab, step), read()); !survives(err) {
			return seen, err
		}
	}
	return seen, tab.FlushJournal(graced)
}

// see looks at a URL through the recorder. After an error, the tab is replaced.
func (w *worker) see(ctx context.Context, url string) (sighting, error) {
	w.takeFetches()
	began := time.Now()
	seen, err := look(ctx, w.tab, url, w.steps, w.Timeout)
	seen.fetches, seen.visit = w.takeFetches(), w.port.VisitAt(seen.URL)
	navigations := slices.DeleteFunc(slices.Clone(seen.fetches), func(f proxy.Fetch) bool { return !f.Role.IsNavigation() || f.Time.Before(began) })
	slices.SortFunc(navigations, func(a, b proxy.Fetch) int { return a.Time.Compare(b.Time) })
	for _, fetch := range navigations {
		if fetch.Visit == cmp.Or(seen.visit, navigations[0].Visit) {
			seen.navigation = fetch
		}
	}
	switch {
	case seen.navigation.Outcome == proxy.Failed:
		err = errors.New(seen.navigation.Detail)
	case seen.navigation.Outcome == proxy.Skipped:
		return seen, fmt.Errorf("%w: %s", errRedirectRefused, seen.navigation.Detail)
	case errors.Is(err, browser.ErrNoDocument) && !seen.timedOut:
		seen.URL, seen.visit = cmp.Or(seen.navigation.URL, url), warcstore.ID{}
		return seen, nil
	case errors.Is(err, context.DeadlineExceeded), seen.timedOut && seen.visit.Time().Before(began.Add(-time.Millisecond)):
		err = fmt.Errorf("it gave no usable page in %s", w.Timeout)
	}
	if err != nil || seen.timedOut {
		w.closeTab()
	}
	return seen, err
}
