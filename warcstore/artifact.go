package warcstore

import (
	"strings"
	"time"
)

// An Artifact is something that a crawler made of a page. It is a note, stored
// as Browsertrix stores it: in a resource record at urn:ARTIFACT:URL.
type Artifact string

// The artifacts of a page.
const (
	View      Artifact = "view"      // a PNG of the first screen
	Thumbnail Artifact = "thumbnail" // a small JPEG of it
	Text      Artifact = "text"      // the text that was shown
	PageInfo  Artifact = "pageinfo"  // JSON: what the page loaded
)

var artifactTypes = map[Artifact]string{View: "image/png", Thumbnail: "image/jpeg", Text: "text/plain", PageInfo: "application/json"}

// artifactDelay is how long after a page another tool may have made an artifact of it.
const artifactDelay = 10 * time.Minute

func (a Artifact) urn(pageURL string) string { return "urn:" + string(a) + ":" + pageURL }

func isArtifactURL(url string) bool {
	rest, ok := strings.CutPrefix(url, "urn:")
	kind, page, _ := strings.Cut(rest, ":")
	return ok && artifactTypes[Artifact(kind)] != "" && isWebURL(page)
}

// AppendArtifact stores an artifact of a visit's page.
func (w *Writer) AppendArtifact(kind Artifact, visit ID, pageURL string, data []byte) error {
	urn := kind.urn(pageURL)
	return w.Append(Exchange{Capture: Capture{Kind: Note, URL: urn, Topic: urn, MIME: artifactTypes[kind], Time: time.Now(), Visit: visit}}, data)
}

// ArtifactOf returns the note that holds an artifact of a page, or nil.
func (c *Collection) ArtifactOf(kind Artifact, page *Capture) *Capture {
	urn := kind.urn(page.URL)
	prefix := textPrefix(byTopic, urn)
	// Some tools date a page's artifacts to the whole second in which it began.
	for note := range c.captures(prefix, appendPosition(prefix, page.Time.Add(-time.Second), 0), forward) {
		if note.Time.Sub(page.Time) > artifactDelay {
			break
		}
		if note.URL == urn && note.Visit == page.Visit {
			return note
		}
	}
	return nil
}
