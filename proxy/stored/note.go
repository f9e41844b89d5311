package stored

import (
	"bytes"
	"cmp"
	"encoding/json"
	"iter"

	"github.com/reprise-archive/reprise/warcstore"
)

// WriteJSON stores a value as a note. The caller gives the note's URL, topic, time and any visit.
func WriteJSON(writer *warcstore.Writer, note warcstore.Capture, value any) error {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false) // so that an export can find and redact URLs
	if err := encoder.Encode(value); err != nil {
		return err
	}
	note.Kind, note.MIME = warcstore.Note, cmp.Or(note.MIME, "application/json")
	return writer.Append(warcstore.Exchange{Capture: note}, data.Bytes())
}

// ReadJSON yields the notes on a topic with their values, oldest first. It passes
// over one that is damaged, which a check of the collection reports.
func ReadJSON[T any](collection *warcstore.Collection, topic string) iter.Seq2[*warcstore.Capture, T] {
	return func(yield func(*warcstore.Capture, T) bool) {
		for note := range collection.Notes(topic) {
			var value T
			if data, err := collection.ReadAll(note); err == nil && json.Unmarshal(data, &value) == nil && !yield(note, value) {
				return
			}
		}
	}
}
