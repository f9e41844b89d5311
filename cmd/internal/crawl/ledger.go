package crawl

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/warcstore"
)

// ledger keeps a crawl's progress in the collection, as notes. Each follows the
// captures that it speaks of, so after a crash it claims no page that is not there.
type ledger struct {
	recorder  *proxy.Proxy
	planTopic string
	mark      mark
	mu        sync.Mutex
}

// A mark says that a crawl has begun or ended.
type mark struct {
	Crawl    string `json:"crawl"`
	Finished bool   `json:"finished,omitempty"`
	// Limit is the one at which it ended with pages left.
	Limit int `json:"limit,omitempty"`
}

// An entry says that a page has been recorded, and what it added to the queue.
type entry struct {
	URL     string   `json:"url"`
	Final   string   `json:"final"`
	Depth   int      `json:"depth"`
	Folders []folder `json:"folders"`
	Links   []string `json:"links"`
	// Withheld has the links that redaction changed. Only the page itself can give them again.
	Withheld []string `json:"withheld,omitempty"`
	visit    warcstore.ID
}

// openLedger fills a frontier with the seeds, or with what an unfinished crawl of the same plan has left.
func openLedger(recorder *proxy.Proxy, options Options, seeds []target, f *frontier) (*ledger, error) {
	plan, err := json.Marshal(options.Plan)
	if err != nil {
		return nil, err
	}
	l := &ledger{recorder: recorder, planTopic: fmt.Sprintf("crawl %.16x", sha256.Sum256(plan))}
	var last mark
	for _, last = range stored.ReadJSON[mark](recorder.Collection(), l.planTopic) { //nolint:revive // only the last is wanted
	}
	goesFurther := last.Limit > 0 && (options.Limit == 0 || options.Limit > last.Limit)
	if l.mark.Crawl = last.Crawl; last.Crawl == "" || last.Finished && !goesFurther || options.Restart {
		l.mark.Crawl = warcstore.NewID().String()
	}
	for _, t := range l.resume(f, seeds) {
		f.add(t)
	}
	if f.done > 0 && options.OnResume != nil {
		options.OnResume(f.done)
	}
	err = l.write(l.planTopic, warcstore.ID{}, l.mark)
	l.mark.Limit = options.Limit
	return l, err
}

func (l *ledger) entriesTopic() string { return "crawled " + l.mark.Crawl }

// resume covers the pages that are done, and returns the targets that may be left, by depth.
func (l *ledger) resume(f *frontier, targets []target) []target {
	var entries []entry
	for note, e := range stored.ReadJSON[entry](l.recorder.Collection().WithWithheld(), l.entriesTopic()) {
		e.visit = note.Visit
		entries = append(entries, e)
	}
	// A page whose withheld links are not all done is crawled again. Those links came after it.
	for _, e := range slices.Backward(entries) {
		if !slices.ContainsFunc(e.Withheld, func(link string) bool { return !f.isCovered(link) }) {
			if f.cover(e.URL) {
				f.done++
			}
			f.cover(e.Final)
		}
	}
	for _, e := range entries {
		for _, link := range e.Links {
			targets = append(targets, target{link, e.Depth + 1, e.Folders, e.visit})
		}
	}
	slices.SortStableFunc(targets, func(a, b target) int { return cmp.Compare(a.Depth, b.Depth) })
	return targets
}

func (l *ledger) write(topic string, visit warcstore.ID, value any) error {
	return stored.WriteJSON(l.recorder.Writer(), warcstore.Capture{URL: "urn:reprise:crawl", Topic: topic, Time: time.Now(), Visit: visit}, value)
}

// add notes a page that has been recorded, with the links that queue says it was the first to find.
// The two are one step, so that no later entry leaves out a link which a crash could then lose.
func (l *ledger) add(t target, seen sighting, queue func() []string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	secrets := l.recorder.Redactor().Rule
	e := entry{URL: secrets.URL(t.URL), Final: secrets.URL(seen.URL), Depth: t.Depth, Folders: t.Folders}
	for _, link := range queue() {
		if kept := secrets.URL(link); kept == link {
			e.Links = append(e.Links, link)
		} else {
			e.Withheld = append(e.Withheld, kept)
		}
	}
	return l.write(l.entriesTopic(), seen.visit, e)
}

func (l *ledger) finish(atLimit bool) error {
	if l.mark.Finished = true; !atLimit {
		l.mark.Limit = 0
	}
	return l.write(l.planTopic, warcstore.ID{}, l.mark)
}
