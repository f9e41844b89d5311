package crawl

import (
	"bytes"
	"cmp"
	"encoding/json"
	"time"

	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/warcstore"
)

// pageInfo is Browsertrix's record of what a page loaded.
type pageInfo struct {
	ID     string                  `json:"pageid"`
	URL    string                  `json:"url"`
	Time   time.Time               `json:"ts"`
	Status int                     `json:"tsStatus"`
	URLs   map[string]resourceInfo `json:"urls"`
	Counts struct {
		Errors int `json:"jsErrors"`
	} `json:"counts"`
}

type resourceInfo struct {
	Status int    `json:"status"`
	MIME   string `json:"mime,omitempty"`
	Type   string `json:"type"`
	Error  string `json:"error,omitempty"`
}

// devToolsTypes has the names that differ from those of Sec-Fetch-Dest.
var devToolsTypes = map[string]string{"": "other", "empty": "fetch", "style": "stylesheet", "iframe": "document", "frame": "document", "video": "media", "audio": "media"}

func (w *worker) describe(seen sighting, url string) ([]byte, error) {
	info := pageInfo{ID: seen.visit.String(), URL: url, Time: seen.visit.Time().UTC(), Status: seen.navigation.Status, URLs: map[string]resourceInfo{}}
	collection := w.recorder.Collection()
	if err := collection.Refresh(); err != nil {
		return nil, err
	}
	types := map[string]string{}
	for c := range collection.Visit(seen.visit) {
		types[c.URL] = c.MIME
	}
	for _, fetch := range seen.fetches {
		if resource := (resourceInfo{fetch.Status, types[fetch.URL], cmp.Or(devToolsTypes[fetch.Type], fetch.Type), fetch.Detail}); fetch.Visit == seen.visit {
			if fetch.Outcome != proxy.Recorded {
				resource.Status = 0
			}
			info.URLs[fetch.URL] = resource
		}
	}
	for _, incident := range stored.Incidents(collection, seen.visit) {
		if incident.Kind != inject.Blocked {
			info.Counts.Errors++
		}
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(info)
	return text.Bytes(), err
}

func (w *worker) storeArtifacts(seen sighting) error {
	url := cmp.Or(seen.navigation.URL, w.recorder.Redactor().Rule.URL(seen.URL))
	if seen.navigation.Capture != nil {
		url = seen.navigation.Capture.URL
	}
	info, err := w.describe(seen, url)
	store := func(kind warcstore.Artifact, data []byte) error {
		return w.recorder.Writer().AppendArtifact(kind, seen.visit, url, data)
	}
	return cmp.Or(err, store(warcstore.View, seen.view), store(warcstore.Thumbnail, seen.thumbnail), store(warcstore.Text, []byte(seen.Text)), store(warcstore.PageInfo, info))
}
