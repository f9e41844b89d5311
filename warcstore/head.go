package warcstore

import (
	"bufio"
	"bytes"
	"errors"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// maxHeadSize bounds an HTTP head that is read from a file.
const maxHeadSize = 2 << 20

// Head is the start line, header fields and closing blank line of an HTTP
// message, byte for byte. It keeps the order and case that [http.Header] loses.
type Head string

// NewHead renders a head whose wire form is unknown, with its fields sorted.
func NewHead(startLine string, header http.Header) Head {
	var b strings.Builder
	b.Grow(512)
	b.WriteString(startLine)
	b.WriteString("\r\n")
	names := slices.AppendSeq(make([]string, 0, len(header)), maps.Keys(header))
	slices.Sort(names)
	for _, name := range names {
		for _, value := range header[name] {
			writeField(&b, name, value)
		}
	}
	b.WriteString("\r\n")
	return Head(b.String())
}

func writeField(b *strings.Builder, name, value string) {
	b.WriteString(name)
	b.WriteString(": ")
	b.WriteString(value)
	b.WriteString("\r\n")
}

// readHead reads up to and including the first blank line, or to the end.
func readHead(r *bufio.Reader) (Head, error) {
	var scratch [2 << 10]byte
	head, lineStart := scratch[:0], true
	for len(head) <= maxHeadSize {
		line, err := r.ReadSlice('\n')
		head = append(head, line...)
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			lineStart = false
		case err != nil:
			return Head(head), ignoreEOF(err)
		case lineStart && len(head) > len(line) && len(bytes.TrimLeft(line, "\r")) == 1:
			return Head(head), nil
		default:
			lineStart = true
		}
	}
	return "", errors.New("HTTP head is too large")
}

// StartLine returns the request line or the status line.
func (h Head) StartLine() string {
	line, _, _ := strings.Cut(string(h), "\n")
	return strings.TrimRight(line, "\r")
}

// WithStartLine returns the head with another first line.
func (h Head) WithStartLine(line string) Head {
	return Head(line) + h[len(h.StartLine()):]
}

// isClosed reports whether the head ends in its blank line.
func (h Head) isClosed() bool {
	rest, ok := strings.CutSuffix(string(h), "\n")
	return ok && strings.HasSuffix(strings.TrimRight(rest, "\r"), "\n")
}

// unfolded returns the head with each field on one line that ends as it should.
func (h Head) unfolded() Head {
	if !strings.Contains(string(h), "\n ") && !strings.Contains(string(h), "\n\t") && !strings.Contains(string(h), "\r\r") {
		return h
	}
	return NewHead(h.StartLine(), h.Header())
}

// WithField returns the head with this as its only field of that name. An empty value leaves none.
func (h Head) WithField(name, value string) Head {
	if h.Get(name) == value {
		return h
	}
	h = h.Edit(func(other, otherValue string) (string, string) {
		if strings.EqualFold(other, name) {
			return "", ""
		}
		return other, otherValue
	})
	if value == "" {
		return h
	}
	return Head(strings.TrimRight(string(h), "\r\n") + "\r\n" + name + ": " + escapeControls(value) + "\r\n\r\n")
}

// Renamed returns the head with [RenamedPrefix] before these names.
func (h Head) Renamed(names ...string) Head {
	return h.Edit(func(name, value string) (string, string) {
		if slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) }) {
			name = RenamedPrefix + name
		}
		return name, value
	})
}

// WithBody returns the head for a new body that has no coding. The old length
// is not kept, since it might give away that of a password.
func (h Head) WithBody(length int) Head {
	return h.Renamed("Content-Encoding", "Transfer-Encoding").WithField("Content-Length", strconv.Itoa(length))
}

// Status returns a response's status code, or 0 if it has none.
func (h Head) Status() int {
	_, rest, _ := strings.Cut(Head(strings.TrimLeft(string(h), "\r\n")).StartLine(), " ")
	code, _, _ := strings.Cut(strings.TrimLeft(rest, " "), " ")
	status, _ := strconv.Atoi(code)
	return status
}

// lines yields what follows the start line, with a folded field as one line.
func (h Head) lines() iter.Seq[string] {
	return func(yield func(string) bool) {
		_, rest, _ := strings.Cut(string(h), "\n")
		for rest != "" {
			end := 0
			for end == 0 || end < len(rest) && (rest[end] == ' ' || rest[end] == '\t') {
				if i := strings.IndexByte(rest[end:], '\n'); i >= 0 {
					end += i + 1
				} else {
					end = len(rest)
				}
			}
			if !yield(rest[:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}

func splitField(line string) (name, value string, ok bool) {
	name, value, ok = strings.Cut(line, ":")
	value = strings.TrimSpace(value)
	if strings.IndexByte(value, '\n') >= 0 {
		value = strings.Join(strings.Fields(value), " ")
	}
	return strings.TrimSpace(name), value, ok
}

// Fields yields each field's name, in its own case, and its unfolded value.
func (h Head) Fields() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for line := range h.lines() {
			if name, value, ok := splitField(line); ok && !yield(name, value) {
				return
			}
		}
	}
}

// Get returns the values of the fields called name, joined by commas.
func (h Head) Get(name string) string {
	var joined string
	for line := range h.lines() {
		if len(line) <= len(name) || line[len(name)] != ':' || !strings.EqualFold(line[:len(name)], name) {
			continue
		}
		if joined != "" {
			joined += ", "
		}
		_, value, _ := splitField(line)
		joined += value
	}
	return joined
}

// Header returns the fields as a new map.
func (h Head) Header() http.Header {
	count := strings.Count(string(h), "\n")
	header := make(http.Header, count+3) // replay adds a few
	values := make([]string, 0, count)
	for name, value := range h.Fields() {
		name = http.CanonicalHeaderKey(name)
		if earlier, repeated := header[name]; repeated {
			header[name] = append(earlier, value)
			continue
		}
		values = append(values, value)
		header[name] = slices.Clip(values[len(values)-1:])
	}
	return header
}

// Edit returns the head with each field passed through edit. Fields that come
// back unchanged keep their exact bytes, and those without a name go.
func (h Head) Edit(edit func(name, value string) (newName, newValue string)) Head {
	var b strings.Builder
	copied, at := 0, strings.IndexByte(string(h), '\n')+1
	for line := range h.lines() {
		if name, value, ok := splitField(line); ok {
			if newName, newValue := edit(name, value); newName != name || newValue != value {
				b.WriteString(string(h[copied:at]))
				if newName != "" {
					writeField(&b, newName, newValue)
				}
				copied = at + len(line)
			}
		}
		at += len(line)
	}
	if copied == 0 {
		return h
	}
	return Head(b.String()) + h[copied:]
}
