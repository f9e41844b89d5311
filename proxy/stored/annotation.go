package stored

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/reprise-archive/reprise/warcstore"
)

const (
	annotationContext = "http://www.w3.org/ns/anno.jsonld"
	// AnnotationType is the media type of a stored annotation.
	AnnotationType = `application/ld+json; profile="` + annotationContext + `"`
	// A deletion is an activity whose object is an annotation.
	deletionContext, deletionType = "https://www.w3.org/ns/activitystreams", "Delete"
)

// An Annotation is a W3C Web Annotation of a page: a label, or a comment on it or on some of its text.
type Annotation struct {
	Context    string      `json:"@context"`
	ID         string      `json:"id"`
	Type       string      `json:"type"`
	Motivation string      `json:"motivation,omitempty"`
	Created    time.Time   `json:"created,omitzero"`
	Body       textualBody `json:"body,omitzero"`
	Target     target      `json:"target,omitzero"`
	Object     string      `json:"object,omitempty"`
}

type textualBody struct {
	Type    string `json:"type"`
	Value   string `json:"value"`
	Purpose string `json:"purpose"`
}

type target struct {
	Source   string    `json:"source"`
	State    timeState `json:"state"`
	Selector *Quote    `json:"selector,omitempty"`
}

type timeState struct {
	Type       string    `json:"type"`
	SourceDate time.Time `json:"sourceDate"`
}

// A Quote selects text by what it says, and by what stands around it.
type Quote struct {
	Type   string `json:"type"`
	Exact  string `json:"exact"`
	Prefix string `json:"prefix,omitempty"`
	Suffix string `json:"suffix,omitempty"`
}

func newAnnotation(page *warcstore.Capture, purpose, text string) Annotation {
	return Annotation{
		Context: annotationContext, ID: "urn:uuid:" + warcstore.NewID().String(), Type: "Annotation", Motivation: purpose, Created: time.Now().UTC().Truncate(time.Second),
		Body: textualBody{"TextualBody", text, purpose}, Target: target{Source: page.URL, State: timeState{"TimeState", page.Time}},
	}
}

// NewLabel returns a label for a page.
func NewLabel(page *warcstore.Capture, label string) Annotation {
	return newAnnotation(page, "tagging", label)
}

// NewComment returns a comment on a page, or on a quote from it if that is not empty.
func NewComment(page *warcstore.Capture, text string, quote Quote) Annotation {
	a := newAnnotation(page, "commenting", text)
	if quote.Exact != "" {
		quote.Type, a.Target.Selector = "TextQuoteSelector", &quote
	}
	return a
}

// NewDeletion returns what takes back an annotation.
func NewDeletion(id string) Annotation {
	return Annotation{Context: deletionContext, ID: "urn:uuid:" + warcstore.NewID().String(), Type: deletionType, Object: id}
}

// IsLabel reports whether the annotation is a label.
func (a Annotation) IsLabel() bool { return a.Motivation == "tagging" }

// Store files the annotation under a page.
func (a Annotation) Store(writer *warcstore.Writer, page *warcstore.Capture) error {
	return WriteJSON(writer, warcstore.Capture{
		URL: "urn:reprise:annotation:" + page.URL, Topic: warcstore.AnnotationTopic(page.PageID()), MIME: AnnotationType, Time: time.Now(), Visit: page.Visit,
	}, a)
}

// Annotations returns a page's labels and comments, oldest first.
func Annotations(collection *warcstore.Collection, page *warcstore.Capture) []Annotation {
	return annotationsOn(collection, warcstore.AnnotationTopic(page.PageID()))
}

func annotationsOn(collection *warcstore.Collection, topic string) (all []Annotation) {
	for _, a := range ReadJSON[Annotation](collection, topic) {
		if a.Type == deletionType {
			all = slices.DeleteFunc(all, func(earlier Annotation) bool { return earlier.ID == a.Object })
		} else {
			all = append(all, a)
		}
	}
	return all
}

// IsRetracted reports whether a note is an annotation that has been deleted, or a deletion.
func IsRetracted(collection *warcstore.Collection, note *warcstore.Capture) bool {
	if note.Kind != warcstore.Note || note.MIME != AnnotationType {
		return false
	}
	var own Annotation
	data, _ := collection.ReadAll(note) // one that is damaged is not among those that stand
	return json.Unmarshal(data, &own) != nil || !slices.ContainsFunc(annotationsOn(collection, note.Topic), func(a Annotation) bool { return a.ID == own.ID })
}
