package warcstore

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"iter"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise-archive/reprise/warcstore/cdx"
)

const (
	pageListTopic  = "pages"
	maxListedPages = 1_000_000
)

// listedPage is a line of a WACZ's page list, or of the note that keeps one.
type listedPage struct {
	ID    string `json:"id,omitempty"`
	URL   string `json:"url"`
	Time  any    `json:"ts,omitempty"`
	Title string `json:"title,omitempty"`
}

// addPageList keeps the archive's own list of its pages, as a note in the same file.
func (v *conversion) addPageList() error {
	var list bytes.Buffer
	for _, page := range v.pages {
		if err := json.NewEncoder(&list).Encode(page); err != nil {
			return err
		}
	}
	note := Exchange{Capture: Capture{Kind: Note, URL: "urn:reprise:pages", Topic: pageListTopic, MIME: "application/jsonl", Time: time.Now()}}
	return v.addRecords("the page list", func(emit func(record) error) error { return note.emitRecords(emit, list.Bytes()) })
}

// emitRecords is for an exchange whose payload is at hand.
func (x *Exchange) emitRecords(emit func(record) error, payload []byte) error {
	x.Size, x.Digest = int64(len(payload)), digestOf(payload)
	for _, r := range x.records(bytesSection(payload), digestOf(append([]byte(x.Response), payload...)), nil) {
		if err := emit(r); err != nil {
			return err
		}
	}
	return nil
}

// Page is a top-level load: a navigation of a visit, or a page that another tool captured.
type Page struct {
	*Capture
	// Title is what the archive's page list gave, if it had one.
	Title string
}

// PageID names the page that a capture is, or is part of: its visit, or for another tool's, its record.
func (c *Capture) PageID() string {
	if !c.Visit.IsZero() {
		return c.Visit.String()
	}
	return c.Position()
}

// ShortPageID returns the end of the PageID, for tables.
func (c *Capture) ShortPageID() string {
	id := c.PageID()
	return id[len(id)-len(c.Visit.Short()):]
}

// Position names the capture in hex digits that sort by its time. It is the same in every copy of the record.
func (c *Capture) Position() string { return hex.EncodeToString(appendPosition(nil, c.Time, c.id)) }

// PageByID returns the last navigation of a visit, or the capture, that a [Capture.PageID] or
// [Capture.Position] names. It is nil if there is none.
func (c *Collection) PageByID(id string) (page *Capture) {
	if position, err := hex.DecodeString(id); err == nil && len(position) == positionSize {
		key := append([]byte{entries}, position...)
		for page = range c.captures(key, key, forward) {
			if page.Kind == Note {
				return nil
			}
		}
	} else if visit, err := ParseID(id); err == nil {
		for capture := range c.WithWithheld().Visit(visit) {
			if capture.Role.IsNavigation() {
				page = capture
			}
		}
	}
	if page != nil && c.hides(page) {
		return nil
	}
	return page
}

// Pages yields the pages, oldest first. A visit's redirects are among them.
// Those of another tool are the ones that it listed, or else all that look like pages.
func (c *Collection) Pages() iter.Seq[Page] { return c.pagesFrom([]byte{pages}, forward) }

// PagesBefore yields the pages that are older than a capture, newest first. For nil it begins with the newest.
func (c *Collection) PagesBefore(later *Capture) iter.Seq[Page] {
	if later == nil {
		return c.pagesFrom([]byte{pages, 0xff}, backward)
	}
	return c.pagesFrom(appendPosition([]byte{pages}, later.Time, later.id-1), backward)
}

func (c *Collection) pagesFrom(from []byte, towards direction) iter.Seq[Page] {
	return func(yield func(Page) bool) {
		for capture := range c.captures([]byte{pages}, from, towards) {
			if page, ok := c.AsPage(capture); ok && !yield(page) {
				return
			}
		}
	}
}

// AsPage reports whether a capture is among the [Collection.Pages].
func (c *Collection) AsPage(capture *Capture) (Page, bool) {
	if !capture.likelyPage {
		return Page{Capture: capture}, capture.Role.IsNavigation()
	}
	list := c.pageList(capture.file)
	title, listed := list[capture.URL]
	return Page{capture, title}, listed || list == nil
}

// pageLists remembers the lists that have been read. A file's list is its last record, so
// that a file with none is looked at again whenever the index has grown.
type pageLists struct {
	mu         sync.Mutex
	generation uint64
	byFile     map[fileID]map[string]string
}

// pageList returns a file's titles by URL, or nil unless its list names a page that it has.
func (c *Collection) pageList(file fileID) map[string]string {
	lists := &c.pageLists
	lists.mu.Lock()
	defer lists.mu.Unlock()
	if generation := c.Generation(); lists.byFile == nil || generation != lists.generation {
		known := lists.byFile
		lists.generation, lists.byFile = generation, map[fileID]map[string]string{}
		for note := range c.Notes(pageListTopic) {
			list, ok := known[note.file]
			if watch := c.Watch(); !ok {
				if list = c.WithWithheld().readPageList(note); watch.Err() != nil {
					lists.generation = 0 // so that it is read again
					continue
				}
			}
			lists.byFile[note.file] = list
		}
	}
	return lists.byFile[file]
}

func (c *Collection) readPageList(note *Capture) (list map[string]string) {
	data, _ := c.ReadAll(note) // pages are found without it too
	for lines := json.NewDecoder(bytes.NewReader(data)); ; {
		var page listedPage
		if lines.Decode(&page) != nil {
			return list
		}
		if url := c.pageBehind(page.URL); url != "" {
			if list == nil {
				list = map[string]string{}
			}
			list[url] = page.Title
		}
	}
}

// pageBehind returns the URL of the page that a listed one is, or redirects to, or "".
func (c *Collection) pageBehind(listed string) string {
	for range 5 {
		found := c.LookupSorted(cdx.SURT(listed), time.Time{}, 16)
		if i := slices.IndexFunc(found, func(capture *Capture) bool { return capture.likelyPage }); i >= 0 {
			if url, _, _ := strings.Cut(listed, "#"); slices.ContainsFunc(found, func(capture *Capture) bool { return capture.likelyPage && capture.URL == url }) {
				return url
			}
			return found[i].URL
		}
		if len(found) == 0 {
			break
		}
		base, baseErr := url.Parse(found[0].URL)
		location, err := url.Parse(c.HeadOf(found[0]).Get("Location"))
		if baseErr != nil || err != nil {
			break
		}
		listed = base.ResolveReference(location).String()
	}
	return ""
}
