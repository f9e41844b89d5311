package assess

import (
	"net/http"
	"slices"
	"strings"

	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/warcstore"
)

// A Variation is something that can make the page act differently from one load to the next.
type Variation struct {
	Source string `json:"source"`
	// Pinned says that replay gives the page the same again.
	Pinned bool   `json:"pinned"`
	Detail string `json:"detail,omitempty"`
}

func (e *evidence) variation() []Variation {
	found := []Variation{}
	for _, reading := range stored.Readings(e.collection, e.page.Visit) {
		found = append(found, Variation{reading.Source, reading.Pinned, some(reading.Subjects)})
	}
	for _, traffic := range []struct {
		source string
		is     func(*warcstore.Capture) bool
	}{
		{"WebSockets", func(c *warcstore.Capture) bool { return c.Type == "websocket" }},
		{"event streams", func(c *warcstore.Capture) bool { return c.MIME == "text/event-stream" }},
		{"service workers", func(c *warcstore.Capture) bool { return c.Type == "serviceworker" }},
		{"requests with a body", func(c *warcstore.Capture) bool {
			return c.Kind.HasResponse() && !slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, c.Method)
		}},
	} {
		var urls []string
		for _, c := range e.captures {
			if traffic.is(c) {
				url, _, _ := strings.Cut(c.URL, "?")
				urls = append(urls, url)
			}
		}
		if urls != nil {
			found = append(found, Variation{traffic.source, true, some(urls)})
		}
	}
	return found
}
