package inject

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/rewrite/redact"
)

const (
	// JournalType is the media type of a stored chunk.
	JournalType = "application/vnd.reprise.journal+json"
	// MaxJournalSize is the size at which a realm's journal stops growing.
	MaxJournalSize = 16 << 20
	// A crypto draw of this many bytes may be a key.
	secretDrawSize = 32
	// A run takes at least two bytes, so none in a journal can lie further on.
	maxRuns = MaxJournalSize / 2
)

// A Chunk is one upload of a realm's journal. A journal is the union of its
// chunks, which may overlap and come in any order.
type Chunk struct {
	// Life tells apart the runs of a realm that is started again. Only the first is replayed.
	Life string `json:"life"`
	// Seed, with a cause's name, seeds that cause's Math.random.
	Seed uint32 `json:"seed"`
	// Start is the realm's time origin, in Unix milliseconds.
	Start float64    `json:"start"`
	Logs  []LogPiece `json:"logs"`

	Framed   bool `json:"framed,omitempty"`   // the realm is not a top-level page
	Withheld bool `json:"withheld,omitempty"` // crypto draws that may be keys were left out
	Full     bool `json:"full,omitempty"`     // the journal reached MaxJournalSize

	// Wanted is acted on. What is stored is Needs, which has a hash of each URL.
	Wanted *Wanted  `json:"wanted,omitempty"`
	Needs  []string `json:"needs,omitempty"`
}

// A LogPiece is part of a run-length coded log of readings.
type LogPiece struct {
	Name string `json:"name"`
	// From is the number of runs before this piece.
	From int `json:"from"`
	// Values has each run's value: a string, number, boolean or null.
	Values []any `json:"values"`
	// Repeats has pairs of an index into Values and a count, for counts other than 1.
	Repeats []int64 `json:"repeats,omitempty"`
	// Deltas says that each value after the first is a difference from the one before.
	Deltas bool `json:"deltas,omitempty"`
}

// Wanted is what scripts have set that another device may fetch.
type Wanted struct {
	Base    string   `json:"base"`
	Srcsets []string `json:"srcsets"`
	Styles  []string `json:"styles"`
}

// Candidates lists the resources that w names.
func (w *Wanted) Candidates() []rewrite.Candidate {
	var found []rewrite.Candidate
	for _, srcset := range w.Srcsets {
		found = append(found, rewrite.SrcsetCandidates(srcset, w.Base)...)
	}
	for _, style := range w.Styles {
		found = append(found, rewrite.StyleCandidates([]byte(style), w.Base)...)
	}
	return found
}

// ParseChunk reads a chunk, which may come straight from a page.
func ParseChunk(data []byte) (Chunk, error) {
	var chunk Chunk
	if err := json.Unmarshal(data, &chunk); err != nil {
		return Chunk{}, fmt.Errorf("not a journal chunk: %w", err)
	}
	if chunk.Logs == nil {
		return Chunk{}, errors.New("not a journal chunk: it has no logs")
	}
	for _, piece := range chunk.Logs {
		if err := piece.check(); err != nil {
			return Chunk{}, fmt.Errorf("log %.40q: %w", piece.Name, err)
		}
	}
	return chunk, nil
}

func (p *LogPiece) check() error {
	if p.From < 0 || p.From > maxRuns || len(p.Repeats)%2 != 0 || p.Values == nil {
		return errors.New("its runs are not valid")
	}
	for i := 0; i < len(p.Repeats); i += 2 {
		if p.Repeats[i] < 0 || p.Repeats[i] >= int64(len(p.Values)) || p.Repeats[i+1] < 0 {
			return errors.New("its repeats are not valid")
		}
	}
	for _, value := range p.Values {
		switch value.(type) {
		case float64:
		case string, bool, nil:
			if p.Deltas {
				return errors.New("a difference is not a number")
			}
		default:
			return errors.New("a value is not plain")
		}
	}
	return nil
}

// Redact applies a rule to the stored state in the chunk, and reports whether that changed anything.
func (c *Chunk) Redact(rule redact.Rule) (changed bool) {
	for _, piece := range c.Logs {
		kind, subject, _ := strings.Cut(piece.Name, " ")
		for i, value := range piece.Values {
			text, ok := value.(string)
			if !ok {
				continue
			}
			kept := text
			switch kind {
			case "cookies":
				kept = rule.Cookies(text)
			case "crypto":
				// The shim has already withheld these, unless the recording kept its secrets.
				if len(text) >= 2*secretDrawSize && rule(redact.InSecret, "", text) != text {
					kept, c.Withheld = "", true
				}
			case stepsLog:
				kept = edited(text, func(step *Step) { redactStep(step, rule) })
			case incidentsLog:
				kept = edited(text, func(incident *Incident) { redactIncident(incident, rule) })
			case "referrer":
				kept = rule.URL(text)
			case "storage":
				_, key, _ := strings.Cut(subject, " ")
				kept = rule.Stored(key, text)
			}
			piece.Values[i], changed = kept, changed || kept != text
		}
	}
	return changed
}
