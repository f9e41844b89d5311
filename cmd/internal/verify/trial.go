package verify

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/fetchset"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/warcstore"
)

const (
	// maxLateness is how long after a page began its timers' requests are still waited for.
	maxLateness = 10 * time.Second
	// narrowestDesktop is the least width at which a recording's own window serves as the desktop.
	narrowestDesktop = 700
	maxTrialRequests = 20_000
)

//go:embed probe.js
var probeScript browser.Script

// trial is one replay of one page.
type trial struct {
	Job
	Options
	through    *proxy.Proxy
	collection *warcstore.Collection
	journal    inject.Journal
	reference  *reference // nil if there is no screenshot for this screen
	port       *proxy.Port
	tab        *browser.Tab
	result     Result
	layout     *layout // nil until it has been measured

	mu        sync.Mutex
	requests  []fetchset.Request
	incidents []inject.Incident
	// isOver says that the tab has gone on to a page which is not this trial's.
	isOver bool
}

func newTrial(through *proxy.Proxy, job Job, options Options) *trial {
	t := &trial{Job: job, Options: options, through: through, collection: through.Collection()}
	t.journal, _ = stored.Journal(t.collection, job.Page.Subject()) // the proxy reports damage
	t.result = Result{
		URL: through.Redactor().Rule.URL(job.Page.URL), Title: stored.Title(t.collection, job.Page.Page), Recorded: job.Page.Time,
		Visit: job.Page.Visit.String(), Browser: job.Driver.Program.Name, Screen: job.Screen,
	}
	return t
}

func (t *trial) noteFetch(fetch proxy.Fetch) {
	if t.onPatch != nil {
		t.onPatch(fetch)
	}
	request := fetchset.RequestOf(fetch)
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.isOver && len(t.requests) < maxTrialRequests && !t.Ignore.Match(fetch.URL) {
		t.requests = append(t.requests, request)
	}
}

func (t *trial) noteIncident(incident inject.Incident) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.isOver && len(t.incidents) < maxTrialRequests && !t.Ignore.Match(incident.URL) {
		t.incidents = append(t.incidents, incident)
	}
}

func (t *trial) observed() ([]fetchset.Request, []inject.Incident) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.requests), slices.Clone(t.incidents)
}

// screen returns the device to pose as, and whether it is another than the recording's.
func (t *trial) screen() (screen browser.Screen, isOther bool) {
	width, _ := t.journal.Trait(".innerWidth").(float64)
	height, _ := t.journal.Trait(".innerHeight").(float64)
	scale, _ := t.journal.Trait(".devicePixelRatio").(float64)
	switch {
	case t.Screen == Phone:
		return browser.Phone, true
	case t.reference != nil && t.journal == nil:
		return browser.Screen{Width: t.reference.size.X, Height: t.reference.size.Y, Scale: 1}, true
	case width >= narrowestDesktop && height > 0:
		return browser.Screen{Width: int(min(width, maxScreenSize)), Height: int(min(height, maxScreenSize)), Scale: min(max(scale, 1), 3)}, false
	}
	return browser.Desktop, true
}

// run returns the page's own trouble, or an error if no page can be verified.
func (t *trial) run(ctx context.Context) (trouble, err error) {
	if t.Page.Opening == nil {
		t.result.Skipped = "it is the answer to a form, so it has no address to open"
		return nil, nil
	} else if !t.Page.IsDocument() {
		t.result.Skipped = "it is a file, and not a page"
		return nil, nil
	}
	if t.Screen == Desktop && !t.Driver.Program.IsFirefox() {
		t.reference = referenceOf(t.collection, t.Page)
	}
	options := proxy.PortOptions{Mode: proxy.ReplayMode, Visit: t.Page.Visit, At: t.Page.Time, OnlyGET: true, OnFetch: t.noteFetch, OnIncident: t.noteIncident}
	if t.onPatch != nil {
		options.Mode = proxy.PatchMode
	}
	if t.port, err = t.through.OpenPort(options); err != nil {
		return nil, err
	}
	defer t.port.Close()
	screen, isOther := t.screen()
	if t.tab, err = t.Driver.NewTab(ctx, browser.TabOptions{Proxy: t.port.URL(), Screen: screen, LastActive: t.port.LastActive}); err != nil {
		return nil, err
	}
	defer t.tab.Close()
	trouble = t.replay(ctx, isOther)
	t.judgeCompleteness() // before the tab's closing makes requests of its own
	if t.onPatch != nil {
		_ = t.within(ctx, t.tab.FlushJournal) // a frame that was patched in has one
	}
	return trouble, nil
}

func (t *trial) within(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	return work(ctx)
}

func (t *trial) replay(ctx context.Context, isOtherScreen bool) error {
	began := time.Now()
	loadErr := t.within(ctx, func(ctx context.Context) error { return t.tab.Open(ctx, t.Page.Opening.URL) })
	if errors.Is(loadErr, browser.ErrNoDocument) {
		t.result.Skipped = "it is a file, and not a page"
		return nil
	} else if errors.Is(loadErr, browser.ErrGone) {
		return loadErr
	}
	if err := cmp.Or(t.within(ctx, t.judgeLooks), loadErr); err != nil {
		return err
	}
	steps := t.journal.Steps()
	// What must be seen of the page is seen before a last step that leaves it.
	staying := len(steps)
	if staying > 0 && steps[staying-1].Effect == inject.Left {
		staying--
	}
	p := performer{trial: t, isOtherScreen: isOtherScreen}
	if err := p.perform(ctx, steps[:staying]); err != nil {
		return err
	}
	if t.journal == nil { // nothing tells what the curator did, but any reader scrolls
		if err := t.within(ctx, t.tab.ScrollThrough); err != nil {
			return err
		}
	}
	if !p.hasLeft {
		t.awaitLateRequests(ctx, began)
		if err := t.within(ctx, t.measureLayout); err != nil {
			return err
		}
	}
	if t.onPatch != nil {
		return nil
	}
	return p.perform(ctx, steps[staying:])
}

// awaitLateRequests gives the page's timers as long as they had in the recording.
func (t *trial) awaitLateRequests(ctx context.Context, began time.Time) {
	recorded := fetchset.OfVisit(t.collection, t.Page.Visit)
	for {
		asked, _ := t.observed()
		isDue := func(d fetchset.Difference) bool {
			after := d.Request.Time.Sub(t.Page.Time)
			return d.Kind == proxy.Unused && (d.Request.Type == "script" || d.Request.Type == "empty") && after < maxLateness && time.Since(began) < after+time.Second
		}
		if !slices.ContainsFunc(fetchset.CompareSets(recorded, asked, fetchset.Options{}).Differences, isDue) || !browser.Pause(ctx, browser.QuietTime) {
			return
		}
	}
}

// isOnOwnPage reports whether the tab still shows the document that the trial opened.
func (t *trial) isOnOwnPage(ctx context.Context) (bool, error) {
	var url string
	if err := t.tab.Call(ctx, probeScript, "loadedFrom", &url); err != nil {
		return false, err
	}
	requests, _ := t.observed()
	first := slices.IndexFunc(requests, func(r fetchset.Request) bool { return r.Role.IsNavigation() })
	return first < 0 || requests[first].Visit == t.port.VisitAt(url).String(), nil
}

func (t *trial) conclude(trouble error) Result {
	if errors.Is(trouble, context.DeadlineExceeded) {
		t.result.Failure = fmt.Sprintf("the page did not finish in %s", t.Timeout)
	} else if trouble != nil {
		t.result.Failure = trouble.Error()
	}
	t.result.Passed = len(t.result.Problems()) == 0
	t.result.pictures = t.result.pictures.encoded(t.result)
	return t.result
}
