package inject

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/reprise-archive/reprise/rewrite/redact"
)

// These logs say how a realm fared, and what a person did in it. Replay does not play them.
const (
	stepsLog     = "steps"
	effectsLog   = "effects"
	incidentsLog = "incidents"
)

// Action is the kind of a [Step].
type Action string

// What a person can do to a page.
const (
	Click  Action = "click"
	Hover  Action = "hover"
	Scroll Action = "scroll"
	Press  Action = "press"
	Type   Action = "type"
	Choose Action = "choose" // an option of a select element
)

// A Step is one thing that a person did to a top-level page.
type Step struct {
	// At is in milliseconds from the realm's start.
	At     float64 `json:"at"`
	Action Action  `json:"action"`
	// Path has a selector for each shadow tree down to the element. It is empty for the page itself.
	Path []string `json:"path,omitempty"`
	// Tag and Label find the element again if its path has changed, and name it in a report.
	Tag   string `json:"tag,omitempty"`
	Label string `json:"label,omitempty"`
	// X and Y are fractions: of the element's box for a click, and of how far it can go for a scroll.
	X float64 `json:"x,omitempty"`
	Y float64 `json:"y,omitempty"`
	// Top is where a scroll ended, in pixels.
	Top float64 `json:"top,omitempty"`
	// Value is the key, the option's position, or the field's new text. It is nil for text that was not recorded.
	Value *string `json:"value,omitempty"`
	// Names are those of the field that was typed in. The proxy judges the text by them, and stores none.
	Names []string `json:"names,omitempty"`
	// Effect is what followed at once. It is logged apart from the step.
	Effect Effect `json:"-"`
}

// Effect is how a page responded to a step.
type Effect string

// The effects of a step.
const (
	NoEffect  Effect = ""
	Responded Effect = "responded" // its content changed, or a script made a request
	Left      Effect = "left"      // it gave way to another page
)

// IncidentKind says what went wrong in an [Incident].
type IncidentKind string

// The kinds of incident.
const (
	ScriptError IncidentKind = "error"
	Rejection   IncidentKind = "rejection"
	Blocked     IncidentKind = "blocked" // the page did not get a resource, for whatever reason
)

// An Incident is a script error or a failed load, as a realm saw it.
type Incident struct {
	Kind IncidentKind `json:"kind"`
	// URL is the resource's, or the script's.
	URL  string `json:"url,omitempty"`
	Line int    `json:"line,omitempty"`
	// Hash stands for the message. A journal has only that, as a message may quote a secret.
	Hash    uint32 `json:"hash,omitempty"`
	Message string `json:"message,omitempty"`
}

// Journal is a realm's chunks.
type Journal []Chunk

// Values returns the value of each run of a log that is not coded as differences.
func (j Journal) Values(name string) []any {
	runs := map[int]any{}
	for _, chunk := range j {
		for _, piece := range chunk.Logs {
			for i := 0; piece.Name == name && i < len(piece.Values); i++ {
				runs[piece.From+i] = piece.Values[i]
			}
		}
	}
	values := make([]any, 0, len(runs))
	for len(values) < len(runs) {
		value, ok := runs[len(values)]
		if !ok { // a chunk was lost
			break
		}
		values = append(values, value)
	}
	return values
}

func decoded[T any](j Journal, name string) (all []T) {
	for _, value := range j.Values(name) {
		var one T
		if text, _ := value.(string); json.Unmarshal([]byte(text), &one) == nil {
			all = append(all, one)
		}
	}
	return all
}

// Trait returns the first value that was logged for a trait such as "navigator.userAgent" or ".innerWidth".
func (j Journal) Trait(name string) any {
	if values := decoded[struct{ Value any }](j, "trait "+name); len(values) > 0 {
		return values[0].Value
	}
	return nil
}

// Incidents returns what went wrong in the realm.
func (j Journal) Incidents() []Incident { return decoded[Incident](j, incidentsLog) }

// Steps returns what a person did, in order, with the effect of each.
func (j Journal) Steps() []Step {
	steps := decoded[Step](j, stepsLog)
	for _, after := range decoded[struct {
		Step   int
		Effect Effect
	}](j, effectsLog) {
		if after.Step >= 0 && after.Step < len(steps) {
			steps[after.Step].Effect = after.Effect
		}
	}
	return steps
}

// Played returns the journal without the logs that replay has no use for.
func (j Journal) Played() Journal {
	played := slices.Clone(j)
	for i, chunk := range played {
		played[i].Needs = nil
		played[i].Logs = slices.DeleteFunc(slices.Clone(chunk.Logs), func(piece LogPiece) bool {
			return piece.Name == stepsLog || piece.Name == effectsLog || piece.Name == incidentsLog
		})
	}
	return played
}

// edited returns the JSON text of a value after a change. Text that is no such value is dropped.
func edited[T any](text string, change func(*T)) string {
	var value T
	if json.Unmarshal([]byte(text), &value) != nil {
		return "{}"
	}
	before, _ := json.Marshal(value) // it has just been read
	change(&value)
	if after, _ := json.Marshal(value); !bytes.Equal(before, after) {
		return string(after)
	}
	return text
}

var secretAutocomplete = regexp.MustCompile(`(^| )(cc-|one-time-code)`)

// redactStep withholds a credential even from a recording that keeps its secrets.
func redactStep(step *Step, rule redact.Rule) {
	step.Label = rule.Text(redact.InResponse, step.Label)
	if step.Action == Type && step.Value != nil {
		typed := *step.Value
		for _, name := range append(step.Names, "") {
			if redact.Named(redact.InRequest, name, typed) != typed || redact.IsCredentialName(name) || secretAutocomplete.MatchString(name) {
				step.Value = new(redact.Constant)
			}
		}
	}
	step.Names = nil
}

func redactIncident(incident *Incident, rule redact.Rule) {
	incident.URL, incident.Message = rule.URL(incident.URL), ""
}
