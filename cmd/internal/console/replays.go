package console

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"image/png"
	"slices"
	"sync"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/cmd/internal/catalog"
	"github.com/reprise-archive/reprise/cmd/internal/picture"
	"github.com/reprise-archive/reprise/cmd/internal/verify"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/warcstore"
)

const (
	maxWaitingReplays = 100
	verifyTimeout     = time.Minute
	pictureTimeout    = 15 * time.Second
	// A visit younger than this may still be loading.
	settlingTime = 3 * time.Second
	// The browser stays for a moment, as one thumbnail is seldom wanted alone.
	browserLinger = 3 * time.Second
)

var thumbnailScreen = browser.Screen{Width: 1280, Height: 720, Scale: 1}

// A task is a reason to replay a page unseen.
type task string

const (
	picturing task = "picturing"
	verifying task = "verifying"
	patching  task = "patching"
)

type replayJob struct {
	task task
	page *warcstore.Capture
}

// replays does the console's tasks in a browser of its own, one at a time.
type replays struct {
	background
	console *Console

	queueing sync.Mutex
	// queue begins with the job in progress.
	queue []replayJob
	// remarks has what the latest verifying or patching of a page has to add to its results.
	remarks     map[string]string
	noBrowserAt time.Time
}

// add queues a job, unless the like is waiting. A curator's go before the thumbnails. It reports false if the job will not be done.
func (r *replays) add(job replayJob) bool {
	r.queueing.Lock()
	defer r.queueing.Unlock()
	switch {
	case slices.ContainsFunc(r.queue, func(other replayJob) bool { return other.task == job.task && other.page.PageID() == job.page.PageID() }):
	case job.task != picturing:
		r.queue = slices.Insert(r.queue, min(len(r.queue), 1), job)
	case len(r.queue) >= maxWaitingReplays || time.Since(r.noBrowserAt) < time.Minute:
		return false
	default:
		r.queue = append(r.queue, job)
	}
	r.wake(r.work)
	return true
}

// stateOf returns the curator's task that a page is waiting for, or else the last one's remark.
func (r *replays) stateOf(page *warcstore.Capture) (waitingFor task, remark string) {
	r.queueing.Lock()
	defer r.queueing.Unlock()
	if at := slices.IndexFunc(r.queue, func(job replayJob) bool { return job.task != picturing && job.page.PageID() == page.PageID() }); at >= 0 {
		return r.queue[at].task, ""
	}
	return "", r.remarks[page.PageID()]
}

func (r *replays) first() (replayJob, bool) {
	r.queueing.Lock()
	defer r.queueing.Unlock()
	if len(r.queue) == 0 {
		return replayJob{}, false
	}
	return r.queue[0], true
}

func (r *replays) next(ctx context.Context) (replayJob, bool) {
	for began := time.Now(); time.Since(began) < browserLinger && browser.Pause(ctx, 50*time.Millisecond); {
		if job, ok := r.first(); ok {
			return job, browser.Pause(ctx, min(time.Until(job.page.Time.Add(settlingTime)), settlingTime))
		}
	}
	return replayJob{}, false
}

func (r *replays) finish(job replayJob, remark string, err error) {
	r.queueing.Lock()
	defer r.queueing.Unlock()
	r.queue = slices.DeleteFunc(r.queue, func(other replayJob) bool { return other == job })
	if err != nil {
		remark = "That did not work: " + err.Error() + "."
	}
	if job.task != picturing {
		if len(r.remarks) == 0 || len(r.remarks) >= maxWaitingReplays {
			r.remarks = map[string]string{}
		}
		r.remarks[job.page.PageID()] = remark
	} else if err != nil {
		r.noBrowserAt = time.Now()
	}
}

// clear forgets the jobs, whose captures a removal has moved.
func (r *replays) clear() {
	r.queueing.Lock()
	defer r.queueing.Unlock()
	r.queue = nil
}

func (r *replays) work(ctx context.Context) {
	if _, ok := r.first(); !ok {
		return
	}
	p := r.console.proxy
	var driver *browser.Driver
	// The browser's own traffic gets nowhere.
	port, err := p.OpenPort(proxy.PortOptions{Mode: proxy.ReplayMode})
	if err == nil {
		defer port.Close()
	}
	for job, ok := r.next(ctx); ok; job, ok = r.next(ctx) {
		if driver == nil && err == nil {
			var program browser.Program
			if program, err = browser.Find(r.console.options.Browser); err == nil {
				driver, err = program.Drive(ctx, browser.Options{Proxy: port.URL(), Trust: p.Trust()})
			}
			if err == nil {
				defer driver.Close()
			}
		}
		switch {
		case err != nil:
			r.finish(job, "", err)
		case job.task == picturing:
			r.finish(job, "", r.picture(ctx, driver, job.page))
		default:
			remark, err := r.verify(ctx, driver, job)
			r.finish(job, remark, err)
		}
	}
}

func pageOf(collection *warcstore.Collection, capture *warcstore.Capture) stored.Page {
	listed, _ := collection.AsPage(capture)
	page, _ := stored.PageOf(collection, listed)
	return page
}

// picture shelves the thumbnail and the text of a page's replay. One that cannot be had is shelved empty.
func (r *replays) picture(ctx context.Context, driver *browser.Driver, capture *warcstore.Capture) error {
	p := r.console.proxy
	port, err := p.OpenPort(proxy.PortOptions{Mode: proxy.ReplayMode, Visit: capture.Visit, At: capture.Time})
	if err != nil {
		return err
	}
	defer port.Close()
	tab, err := driver.NewTab(ctx, browser.TabOptions{Proxy: port.URL(), Screen: thumbnailScreen, LastActive: port.LastActive})
	if err != nil {
		return err
	}
	defer tab.Close()
	loading, cancel := context.WithTimeout(ctx, pictureTimeout)
	defer cancel()
	looking, cancel := context.WithTimeout(ctx, 2*pictureTimeout)
	defer cancel()
	shelf, thumbnail := catalog.ShelfOf(p.Collection()), []byte{}
	if err := tab.Open(loading, pageOf(p.Collection(), capture).Opening.URL); err == nil || errors.Is(err, context.DeadlineExceeded) {
		shot, _ := tab.Screenshot(looking)
		if view, err := png.Decode(bytes.NewReader(shot)); err == nil {
			thumbnail = picture.JPEG(view, picture.ThumbnailWidth)
		}
		// A replay that shows less than the markup says would only lose words.
		if text, err := tab.Text(looking); err == nil && len(text) > len(stored.Text(p.Collection(), capture)) {
			if err := shelf.Put(catalog.ShownText, capture, []byte(text)); err != nil {
				return err
			}
		}
	}
	if ctx.Err() != nil {
		return nil // it is tried again when it is next wanted
	}
	return shelf.Put(catalog.Thumbnail, capture, thumbnail)
}

func (r *replays) verify(ctx context.Context, driver *browser.Driver, job replayJob) (remark string, _ error) {
	p := r.console.proxy
	page := pageOf(p.Collection(), job.page)
	jobs := []verify.Job{{Page: page, Screen: verify.Desktop, Driver: driver}, {Page: page, Screen: verify.Phone, Driver: driver}}
	options := verify.Options{Workers: len(jobs), Timeout: verifyTimeout, MinVisual: verify.DefaultMinVisual}
	results, err := verify.Run(ctx, p, jobs, options)
	if err == nil && job.task == patching {
		var done verify.Patching
		done, err = verify.Patch(ctx, p, jobs, results, options)
		if remark = "Patched in " + count(done.Added, "capture") + "."; len(done.Failures) > 0 {
			remark += " The web did not give " + count(len(done.Failures), "other") + ": " + done.Failures[0].Detail + "."
		}
		if done.Added > 0 {
			err = cmp.Or(err, catalog.ShelfOf(p.Collection()).Clear(job.page))
		}
	}
	if err != nil {
		return "", err
	}
	return remark, verify.Remember(p.Collection(), jobs, results)
}
