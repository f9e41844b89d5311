package stored

import (
	"errors"
	"io"
	"iter"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/proxy/match"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
)

// ServiceWorkerSubject names a service worker's realm, which lasts for a whole recording.
func ServiceWorkerSubject(script *warcstore.Capture) warcstore.Subject {
	parts := rewrite.SplitURL(script.URL)
	return warcstore.NewSubject(script.Recording[:], []byte(parts.Authority+parts.Path))
}

// IsFrame reports whether what was taken for a top-level page said that it was
// in a frame. Over plain HTTP the request does not tell.
func IsFrame(collection *warcstore.Collection, page *warcstore.Capture) bool {
	if page.Previous.IsZero() {
		return false
	}
	note := collection.FirstNote(page.Subject().JournalTopic())
	if note == nil {
		return false
	}
	chunk, _ := readChunk(collection, note)
	return chunk.Framed
}

// Journal returns the chunks of a realm's first life. With an error, it returns those that could be read.
func Journal(collection *warcstore.Collection, of warcstore.Subject) (chunks inject.Journal, errs error) {
	var size int64
	for note := range collection.Notes(of.JournalTopic()) {
		if size += note.Size; size > inject.MaxJournalSize {
			break
		}
		if chunk, err := readChunk(collection, note); err != nil {
			errs = errors.Join(errs, err)
		} else if len(chunks) == 0 || chunk.Life == chunks[0].Life {
			chunks = append(chunks, chunk)
		}
	}
	return chunks, errs
}

// CheckNote reports whether a note can be used as its type promises.
func CheckNote(collection *warcstore.Collection, note *warcstore.Capture) error {
	if note.MIME != inject.JournalType {
		return nil
	}
	_, err := readChunk(collection, note)
	return err
}

func readChunk(collection *warcstore.Collection, note *warcstore.Capture) (inject.Chunk, error) {
	content, err := collection.Open(note)
	if err != nil {
		return inject.Chunk{}, err
	}
	defer content.Close()
	data, err := io.ReadAll(io.LimitReader(content, inject.MaxJournalSize))
	if err != nil {
		return inject.Chunk{}, err
	}
	return inject.ParseChunk(data)
}

// journalsOf yields the journals of a recorded visit's pages, frames and workers, as far as they can be read.
func journalsOf(collection *warcstore.Collection, visit warcstore.ID) iter.Seq[inject.Journal] {
	realmTypes := []string{"document", "iframe", "frame", "embed", "object", "worker", "sharedworker", "serviceworker"}
	return func(yield func(inject.Journal) bool) {
		for c := range collection.Visit(visit) {
			if !slices.Contains(realmTypes, c.Type) {
				continue
			}
			subject := c.Subject()
			if c.Type == "serviceworker" {
				subject = ServiceWorkerSubject(c)
			}
			if journal, _ := Journal(collection, subject); !yield(journal) {
				return
			}
		}
	}
}

// Incidents returns what went wrong in a recorded visit.
func Incidents(collection *warcstore.Collection, visit warcstore.ID) (incidents []inject.Incident) {
	for journal := range journalsOf(collection, visit) {
		incidents = append(incidents, journal.Incidents()...)
	}
	return incidents
}

// NeedOf returns the name under which a journal says that its page may need a URL.
func NeedOf(url string) string { return strconv.FormatUint(xxhash.Sum64String(match.URLKey(url)), 36) }

// Needs returns those names for all that a visit's scripts have set.
func Needs(collection *warcstore.Collection, visit warcstore.ID) (needs []string) {
	for journal := range journalsOf(collection, visit) {
		for _, chunk := range journal {
			needs = append(needs, chunk.Needs...)
		}
	}
	return needs
}

// Readings returns the sources of variation that a recorded visit drew on.
func Readings(collection *warcstore.Collection, visit warcstore.ID) []inject.Reading {
	return slices.Concat(slices.Collect(journalsOf(collection, visit))...).Readings()
}
