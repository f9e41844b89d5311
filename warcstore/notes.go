package warcstore

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"io"
	"iter"
	"strings"
)

// Subject names what a note is about: a realm, or a WebSocket.
type Subject [16]byte

// NewSubject hashes parts into a Subject.
func NewSubject(parts ...[]byte) Subject {
	sum := sha256.Sum256(bytes.Join(parts, nil))
	return Subject(sum[:])
}

// Subject returns the name of the realm or WebSocket that the capture began. It
// leaves out the path and query, which redaction may change.
func (c *Capture) Subject() Subject {
	_, rest, _ := strings.Cut(c.URL, "://")
	host, _, _ := strings.Cut(rest, "/")
	return NewSubject(c.Recording[:], binary.BigEndian.AppendUint64(nil, uint64(c.Time.UnixMicro())), []byte(host))
}

func (s Subject) String() string { return hex.EncodeToString(s[:]) }

// JournalTopic returns the topic of a realm's journal.
func (s Subject) JournalTopic() string { return "journal " + s.String() }

// ConversationTopic returns the topic of a WebSocket's messages.
func (s Subject) ConversationTopic() string { return "conversation " + s.String() }

// AnnotationTopic returns the topic of the annotations on a page, given its [Capture.PageID].
func AnnotationTopic(page string) string { return "annotation " + page }

// ConversationType is the media type of a WebSocket's messages.
const ConversationType = `application/jsonl; format="cdp"`

// Message is one line of a WebSocket's conversation.
type Message struct {
	Seconds float64 `json:"ts"`   // since the handshake
	Type    string  `json:"type"` // "send" from the client, "recv" from the origin
	Opcode  byte    `json:"opcode"`
	Mask    bool    `json:"mask"`
	Data    string  `json:"payloadData"` // base64, unless it is text
}

// Messages yields a conversation's messages up to the first that cannot be read, as a crash may have torn the last line.
func Messages(conversation io.Reader) iter.Seq[Message] {
	return func(yield func(Message) bool) {
		for lines := json.NewDecoder(conversation); ; {
			var m Message
			if lines.Decode(&m) != nil || !yield(m) {
				return
			}
		}
	}
}
