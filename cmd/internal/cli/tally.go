package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/fetchset"
	"github.com/reprise-archive/reprise/rewrite"
)

const maxListedSites = 200

// tally counts a run's fetches, for the status line and the summary.
type tally struct {
	mu       sync.Mutex
	outcomes map[proxy.Outcome]int
	pages    int
	size     int64
	// asked and missed count only what pages and clients wanted, and not their browsers.
	asked, missed int
	// sites says of each site that was kept whether it was seen logged in.
	sites     map[string]bool
	moreSites bool
	firstPage string
}

func (t *tally) add(fetch proxy.Fetch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.outcomes == nil {
		t.outcomes, t.sites = map[proxy.Outcome]int{}, map[string]bool{}
	}
	t.outcomes[fetch.Outcome]++
	if !(fetchset.Request{Role: fetch.Role, Outcome: fetch.Outcome}).IsApart() {
		if t.asked++; fetch.Outcome == proxy.Missed {
			t.missed++
		}
	}
	if fetch.Outcome != proxy.Recorded && fetch.Outcome != proxy.Exact && fetch.Outcome != proxy.Inexact {
		return
	}
	t.size += fetch.Size
	isPage := fetch.Role.IsNavigation()
	if isPage && fetch.Status/100 != 3 {
		if t.pages++; t.firstPage == "" && fetch.Method == "GET" {
			t.firstPage = fetch.URL
		}
	}
	if fetch.Outcome == proxy.Recorded && (isPage || fetch.Visit.IsZero() || fetch.LoggedIn) {
		site := rewrite.SplitURL(fetch.URL).Host()
		if loggedIn, listed := t.sites[site]; listed || len(t.sites) < maxListedSites {
			t.sites[site] = loggedIn || fetch.LoggedIn
		} else {
			t.moreSites = true
		}
	}
}

func (t *tally) countOf(outcome proxy.Outcome) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.outcomes[outcome]
}

func (t *tally) verdict() (asked, missed int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.asked, t.missed
}

var outcomeNames = map[proxy.Outcome]string{
	proxy.Unkept: "not kept", proxy.BrowserTraffic: "of the browser's own left out", proxy.Skipped: "skipped in the background",
}

// describe gives the pages, the count of the first outcome, and those of the others that occurred.
func (t *tally) describe(first string, outcomes ...proxy.Outcome) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	parts := []string{count(t.pages, "page"), fmt.Sprintf("%s (%s)", count(t.outcomes[outcomes[0]], first), byteSize(t.size))}
	for _, outcome := range outcomes[1:] {
		if n := t.outcomes[outcome]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, cmp.Or(outcomeNames[outcome], string(outcome))))
		}
	}
	return strings.Join(parts, ", ")
}

func (t *tally) describeReplay() string {
	return t.describe("exact answer", proxy.Exact, proxy.Inexact, proxy.Missed, proxy.Filtered, proxy.Recorded, proxy.Failed)
}

// describeMode is a status line.
func (t *tally) describeMode(mode proxy.Mode) string {
	switch mode {
	case proxy.RecordMode:
		return "● Recording: " + t.describe("capture", proxy.Recorded, proxy.Filtered, proxy.Failed, proxy.Unkept)
	case proxy.PauseMode:
		return "‖ Paused: nothing is kept"
	case proxy.PatchMode:
		return "◐ Patching: " + t.describeReplay()
	default:
		return "▶ Replaying: " + t.describeReplay()
	}
}

// listSites may be called once the proxy has stopped.
func (t *tally) listSites() (kept, loggedIn string) {
	all := slices.Sorted(maps.Keys(t.sites))
	if kept = strings.Join(all, ", "); t.moreSites {
		kept += " and more"
	}
	return kept, strings.Join(slices.DeleteFunc(all, func(site string) bool { return !t.sites[site] }), ", ")
}
