package stored

import (
	"time"

	"github.com/reprise-archive/reprise/warcstore"
)

// Failure is a request of a visit that got no response while it was recorded.
type Failure struct {
	Time   time.Time `json:"time"`
	Method string    `json:"method"`
	URL    string    `json:"url"`
	Body   string    `json:"body,omitempty"` // its digest
	Type   string    `json:"type,omitempty"`
	Cause  string    `json:"cause"`
}

func failureTopic(visit warcstore.ID) string { return "failure " + visit.String() }

// Store files the failure under a visit.
func (f Failure) Store(writer *warcstore.Writer, visit warcstore.ID) error {
	return WriteJSON(writer, warcstore.Capture{URL: "urn:reprise:failure", Topic: failureTopic(visit), Time: f.Time, Visit: visit}, f)
}

// Failures returns a visit's failures, oldest first.
func Failures(collection *warcstore.Collection, visit warcstore.ID) (failures []Failure) {
	for _, failure := range ReadJSON[Failure](collection, failureTopic(visit)) {
		failures = append(failures, failure)
	}
	return failures
}
