package warcstore

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/warcstore/cdx"
)

const withholdingTopic = "withholding"

// A Withholding hides captures, and the notes about them, from every lookup and
// export. It names exactly one of a page, a URL prefix and a host.
type Withholding struct {
	// Page is as [Capture.PageID] gives it.
	Page string `json:"page,omitempty"`
	// Prefix holds for either scheme, with or without "www.", in any letter case.
	Prefix string `json:"prefix,omitempty"`
	// Host holds for its subdomains too.
	Host string `json:"host,omitempty"`

	Reason string    `json:"reason,omitempty"`
	Time   time.Time `json:"time"`
	// Lifted ends an earlier withholding of the same thing.
	Lifted bool `json:"lifted,omitempty"`

	prefixKey string
}

// IsOf reports whether two withholdings name the same thing.
func (w Withholding) IsOf(other Withholding) bool {
	return w.Page == other.Page && w.Host == other.Host && cdx.SURT(w.Prefix) == cdx.SURT(other.Prefix)
}

// subjectURL returns the URL that a capture or a note such as urn:view:URL is about.
func subjectURL(target string) string {
	if at := strings.Index(target, ":http"); strings.HasPrefix(target, "urn:") && at >= 0 {
		return target[at+1:]
	} else if isSocketURL(target) {
		return "http" + target[len("ws"):]
	}
	return target
}

func (w Withholding) coversURL(target string) bool {
	switch target = subjectURL(target); {
	case !isWebURL(target):
		return false
	case w.Host != "":
		origin := strings.SplitN(target, "/", 4)
		parsed, err := url.Parse(strings.Join(origin[:min(len(origin), 3)], "/"))
		return err == nil && strings.HasSuffix("."+strings.TrimSuffix(strings.ToLower(parsed.Hostname()), "."), "."+w.Host)
	case w.Prefix == "":
		return false
	}
	// A sort key has lost the final slash that tells a folder from the start of a name.
	rest, ok := strings.CutPrefix(cdx.SURT(target), w.prefixKey)
	return ok && (rest == "" || !strings.HasSuffix(w.Prefix, "/") || strings.HasSuffix(w.prefixKey, "/") || rest[0] == '/' || rest[0] == '?')
}

// Covers reports whether the withholding hides a capture or note.
func (w Withholding) Covers(c *Capture) bool {
	if w.Page == "" {
		return w.coversURL(c.URL)
	}
	return c.PageID() == w.Page || c.Kind == Note && c.Topic == AnnotationTopic(w.Page)
}

// AppendWithholding stores a withholding, or its lifting. It holds from the next refresh.
func (w *Writer) AppendWithholding(withholding Withholding) error {
	withholding.Time = time.Now().UTC()
	data, err := json.Marshal(withholding)
	if err != nil {
		return err
	}
	note := Capture{Kind: Note, URL: "urn:reprise:withholding", Topic: withholdingTopic, MIME: "application/json", Time: withholding.Time}
	return w.Append(Exchange{Capture: note}, data)
}

// Withholdings returns those in force, oldest first. Do not change them.
func (c *Collection) Withholdings() []Withholding {
	if all := c.withholdings.Load(); all != nil {
		return *all
	}
	return nil
}

// loadWithholdings changes nothing in an outage, and is then called again by the next refresh.
func (c *Collection) loadWithholdings() error {
	var all []Withholding
	for note := range c.Notes(withholdingTopic) {
		var w Withholding
		data, err := c.ReadAll(note)
		if err == nil {
			err = json.Unmarshal(data, &w)
		}
		if isOutage(err) {
			c.index.hasWithholding.Store(true)
			return err
		} else if err != nil {
			c.onProblem(c.damageAt(note.location, err))
			continue
		}
		if all = slices.DeleteFunc(all, w.IsOf); !w.Lifted {
			w.prefixKey = cdx.SURT(w.Prefix)
			all = append(all, w)
		}
	}
	c.withholdings.Store(&all)
	c.index.generation.Add(1)
	return nil
}

// WithWithheld returns a view of the same collection that hides nothing. Close only the original.
func (c *Collection) WithWithheld() *Collection { return &Collection{c.store, true} }

// IsWithheld reports whether any withholding covers a capture, whichever view it came from.
func (c *Collection) IsWithheld(capture *Capture) bool {
	return slices.ContainsFunc(c.Withholdings(), func(w Withholding) bool { return w.Covers(capture) })
}

func (c *Collection) hides(capture *Capture) bool { return !c.showsWithheld && c.IsWithheld(capture) }

// hidesFromExport also hides the withholdings themselves, and the notes about a page that is withheld.
func (c *Collection) hidesFromExport(capture *Capture) bool {
	switch {
	case c.showsWithheld || capture.Topic != withholdingTopic && len(c.Withholdings()) == 0:
		return false
	case capture.Topic == withholdingTopic || c.hides(capture):
		return true
	case capture.Kind != Note:
		return false
	case capture.Visit.IsZero():
		// Another tool's screenshot or metadata names its page only by URL.
		url := subjectURL(capture.URL)
		found := c.WithWithheld().LookupSorted(cdx.SURT(url), capture.Time, 4)
		return isWebURL(url) && slices.ContainsFunc(found, func(page *Capture) bool {
			return c.hides(page) && capture.Time.Sub(page.Time).Abs() <= artifactDelay
		})
	}
	for other := range c.WithWithheld().Visit(capture.Visit) {
		if other.Role.IsNavigation() && other.Status/100 != 3 {
			return c.hides(other)
		}
	}
	return false
}
