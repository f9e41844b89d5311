package warcstore

import (
	"encoding/binary"
	"encoding/hex"
	"strings"
	"time"

	"github.com/google/uuid"
)

// ID names a recording, a visit or a record. The zero ID means none.
type ID uuid.UUID

// NewID returns an unguessable ID that sorts by the time it was made.
func NewID() ID { return ID(uuid.Must(uuid.NewV7())) }

// ParseID reads an ID as [ID.String] writes it.
func ParseID(text string) (ID, error) {
	id, err := uuid.Parse(text)
	return ID(id), err
}

// IsZero reports whether the ID names nothing.
func (id ID) IsZero() bool { return id == ID{} }

// String returns the ID as a UUID, or "" for the zero ID.
func (id ID) String() string {
	if id.IsZero() {
		return ""
	}
	return uuid.UUID(id).String()
}

// Short returns twelve random hex digits of the ID, for file names and tables.
func (id ID) Short() string { return hex.EncodeToString(id[10:]) }

// IsNamed reports whether a person means this ID by text: the whole of it, or its short form.
func (id ID) IsNamed(text string) bool {
	text = strings.TrimSpace(text)
	return !id.IsZero() && (strings.EqualFold(text, id.Short()) || strings.EqualFold(text, id.String()))
}

// Time returns the millisecond in which [NewID] made the ID.
func (id ID) Time() time.Time {
	return time.UnixMilli(int64(binary.BigEndian.Uint64(id[:8]) >> 16))
}
