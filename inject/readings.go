package inject

import (
	"slices"
	"strings"
)

// A Reading is one source of variation that a realm has drawn on.
type Reading struct {
	Source string
	// Pinned says that replay gives the same values.
	Pinned bool
	// Subjects are the traits, queries or keys that were read, if the source has such.
	Subjects []string
}

// sources names the source of each kind of log, and says whether the rest of a log's name is a subject.
var sources = []struct {
	name       string
	kinds      []string
	hasSubject bool
}{
	{"Math.random", []string{"random"}, false},
	{"crypto values", []string{"crypto"}, false},
	{"the date and time", []string{"date", "lastModified"}, false},
	{"timers and timings", []string{"performance", "idle", "timing", "entry"}, false},
	{"the browser and screen", []string{"trait", "clientWidth", "clientHeight"}, true},
	{"media queries", []string{"media"}, true},
	{"cookies", []string{"cookies"}, false},
	{"stored state", []string{"storage"}, true},
	{"the referrer", []string{"referrer"}, false},
}

// wasRead reports false for a value that was only kept in reserve.
func (p LogPiece) wasRead() bool {
	unread := 0
	for i := 1; i < len(p.Repeats); i += 2 {
		if p.Repeats[i] == 0 {
			unread++
		}
	}
	return unread < len(p.Values)
}

// Readings returns what the page drew on. The chunks may be those of several realms.
func (j Journal) Readings() (readings []Reading) {
	for _, source := range sources {
		reading, used := Reading{Source: source.name, Pinned: true}, false
		for _, chunk := range j {
			for _, piece := range chunk.Logs {
				kind, subject, _ := strings.Cut(piece.Name, " ")
				if !slices.Contains(source.kinds, kind) || !piece.wasRead() {
					continue
				}
				if used = true; source.hasSubject && subject != "" {
					reading.Subjects = append(reading.Subjects, strings.TrimPrefix(subject, "."))
				}
			}
		}
		if slices.Sort(reading.Subjects); used {
			reading.Subjects = slices.Compact(reading.Subjects)
			readings = append(readings, reading)
		}
	}
	if slices.ContainsFunc(j, func(chunk Chunk) bool { return chunk.Withheld }) {
		readings = append(readings, Reading{Source: "crypto draws that may be keys"})
	}
	return readings
}
