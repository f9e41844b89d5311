package fetchset

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/warcstore"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxLineSize = 16 << 20

// A Log writes a run's fetch sets as JSON Lines, each request as it ends. It is safe for concurrent use.
type Log struct {
	mu    sync.Mutex
	lines *json.Encoder
	err   error
	// loads has what each replayed visit has asked for, so that the rest can be listed as unused.
	loads map[warcstore.ID]*load
	order []*load
}

type load struct {
	user           string
	visit, replays warcstore.ID
	asked          map[key]int
}

// NewLog returns a log that writes each line to w in one call.
func NewLog(w io.Writer) *Log {
	l := &Log{lines: json.NewEncoder(w), loads: map[warcstore.ID]*load{}}
	l.lines.SetEscapeHTML(false)
	return l
}

// Add is for [proxy.Options.OnFetch].
func (l *Log) Add(fetch proxy.Fetch) {
	r := RequestOf(fetch)
	k := r.key()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err = cmp.Or(l.err, l.lines.Encode(r)); fetch.Replays.IsZero() {
		return
	}
	if l.loads[fetch.Visit] == nil {
		l.loads[fetch.Visit] = &load{fetch.User, fetch.Visit, fetch.Replays, map[key]int{}}
		l.order = append(l.order, l.loads[fetch.Visit])
	}
	l.loads[fetch.Visit].asked[k]++
}

// Finish adds the unused requests of each replayed visit, once the proxy has
// stopped. It returns the first failure to write.
func (l *Log) Finish(collection *warcstore.Collection) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	recordedSets := map[warcstore.ID][]Request{}
	for _, v := range l.order {
		if len(recordedSets) > 64 {
			clear(recordedSets)
		}
		if recordedSets[v.replays] == nil {
			recordedSets[v.replays] = OfVisit(collection, v.replays)
		}
		for _, d := range unused(recordedSets[v.replays], func(k key) int { return v.asked[k] }) {
			r := d.Request
			r.User, r.Visit, r.Replays, r.Outcome, r.Detail = v.user, v.visit.String(), v.replays.String(), proxy.Unused, d.Why
			l.err = cmp.Or(l.err, l.lines.Encode(r))
		}
	}
	return l.err
}

// ReadLog reads what a [Log] wrote.
func ReadLog(r io.Reader) (*Run, error) {
	var requests []Request
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLineSize)
	for number := 1; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		var request Request
		err := json.Unmarshal(lines.Bytes(), &request)
		if err == nil && (request.Method == "" || request.URL == "" || request.Outcome == "") {
			err = errors.New("it lacks a method, url or outcome")
		}
		if err != nil {
			return nil, fmt.Errorf("line %d is not a request: %w", number, err)
		}
		requests = append(requests, request)
	}
	return NewRun(requests), lines.Err()
}
