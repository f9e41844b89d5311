package cli

import (
	"cmp"
	"errors"
	"time"

	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/match"
	"github.com/reprise-archive/reprise/warcstore"
)

const dateLayout = time.DateTime

// readCollection opens a collection for the length of work.
func readCollection(t *terminal, path string, onProblem func(error), work func(*warcstore.Collection) error) error {
	collection, err := proxy.OpenCollection(proxy.Options{Collection: path, OnProblem: onProblem, OnIndexing: t.progress("Indexing")}, false)
	if err != nil {
		return collectionProblem(err, path)
	}
	// What was printed in an outage may lack something.
	watch := collection.Watch()
	err = work(collection)
	return errors.Join(cmp.Or(watch.Err(), err), collection.Close())
}

func collectionProblem(err error, path string) error {
	if errors.Is(err, warcstore.ErrNoCollection) {
		return failed(err, "check the path, or to create it, run: reprise record "+shellWord(path))
	}
	if errors.Is(err, warcstore.ErrNotArchive) {
		return failed(err, "name a collection's folder, or a WARC, ARC, WACZ or HAR file")
	}
	return err
}

// captureRow is a capture as ls and explain print it.
type captureRow struct {
	Time        time.Time `json:"time"`
	Method      string    `json:"method"`
	URL         string    `json:"url"`
	Status      int       `json:"status,omitempty"`
	MIME        string    `json:"mime,omitempty"`
	Type        string    `json:"type,omitempty"`
	Size        int64     `json:"size"`
	Digest      string    `json:"digest,omitempty"`
	Revisit     bool      `json:"revisit,omitempty"`
	CutBy       string    `json:"cutBy,omitempty"`
	Rule        string    `json:"rule,omitempty"`
	Background  bool      `json:"background,omitempty"`
	Visit       string    `json:"visit,omitempty"`
	Recording   string    `json:"recording,omitempty"`
	Differences []string  `json:"differences,omitempty"`
}

func rowOf(c *warcstore.Capture) captureRow {
	return captureRow{
		Time: c.Time, Method: c.Method, URL: c.URL, Status: c.Status, MIME: c.MIME, Type: c.Type, Size: c.Size, Digest: string(c.Digest),
		Revisit: c.Kind == warcstore.Revisit, CutBy: string(c.Cut), Rule: c.Rule, Background: c.Role == warcstore.Background,
		Visit: c.Visit.String(), Recording: c.Recording.String(),
	}
}

// describeNearest writes the captures near a miss, through print or say.
func describeNearest(write func(string, ...any), nearest []match.Near) {
	for _, near := range nearest {
		write("  nearest: %s %s (%s)", near.Method, near.URL, near.Time.Format(dateLayout))
		for _, difference := range near.Differences {
			write("    %s", difference)
		}
	}
}
