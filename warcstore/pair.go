package warcstore

import (
	"errors"
	"strings"
)

func isResponse(r *scanned) bool {
	kind := recordType(r.fields)
	return kind == "response" || kind == "revisit"
}

func isRequest(r *scanned) bool { return recordType(r.fields) == "request" }

// belongTogether reports whether two neighbours are the halves of one exchange, in either order.
func belongTogether(a, b *scanned) bool {
	if isRequest(a) == isRequest(b) || !isResponse(a) && !isResponse(b) {
		return false
	}
	linksOfA, linksOfB := a.fields.raw.Get(fieldConcurrentTo), b.fields.raw.Get(fieldConcurrentTo)
	names := func(links string, r *scanned) bool {
		id := unbracket(r.fields.Get(fieldID))
		return id != "" && strings.Contains(links, id)
	}
	if names(linksOfA, b) || names(linksOfB, a) {
		return true
	}
	return a.fields.Get(fieldRecording) == "" && targetURI(a.fields) == targetURI(b.fields) &&
		(linksOfA+linksOfB == "" || a.fields.Get(fieldDate) == b.fields.Get(fieldDate))
}

func (s *scanner) pair(r *scanned) error {
	if r.mismatch {
		s.onDamage(&Damage{File: s.name, Offset: r.offset, Err: ErrDigestMismatch})
	}
	if s.waiting != nil && belongTogether(s.waiting, r) {
		if isRequest(s.waiting) {
			s.waiting, r = r, s.waiting
		}
		return s.emit(r)
	}
	if err := s.emit(nil); err != nil {
		return err
	}
	if s.waiting = r; isResponse(r) || isRequest(r) {
		return nil
	}
	return s.emit(nil)
}

// ErrDigestMismatch means that a record is whole, but is not what its digest says.
var ErrDigestMismatch = errors.New("the record does not match its digest")

// emit reports the waiting record, with its request if there is one.
func (s *scanner) emit(request *scanned) error {
	r := s.waiting
	if err := s.outage(); r == nil || err != nil {
		return err
	}
	s.waiting = nil
	capture, ok := captureOf(r.fields)
	if !ok {
		// A request of ours whose response is lost would make no sense to a reader.
		if s.onOther == nil || isRequest(r) && !capture.Recording.IsZero() {
			return nil
		}
		err := s.onOther(r)
		if request != nil && err == nil {
			err = s.onOther(request)
		}
		return err
	}
	x := &Exchange{Capture: capture, Response: r.head}
	if x.Kind == Response && r.head == "" {
		x.Response = impliedHead(r.fields)
	}
	x.Size, x.location = r.size, location{file: idOfFile(s.name), offset: r.offset, length: r.length}
	if r.fields.Get(fieldID) == "" {
		x.id = uint64(x.file) + uint64(r.offset)
	}
	switch {
	case request != nil:
		x.Request, x.RequestBody = request.head, request.payload
		x.requestOffset, x.requestLength = request.offset, request.length
		if method, _, _ := strings.Cut(request.head.StartLine(), " "); isMethod(method) {
			x.Method = method
		}
		if x.OmittedBody = Digest(request.fields.Get(fieldOmittedBody)); request.size > MaxRequestBody {
			x.OmittedBody = request.digest
		}
	case x.Kind.HasResponse() && !x.Recording.IsZero():
		// Taking it for a GET could give a wrong answer.
		s.onDamage(&Damage{File: s.name, Offset: r.offset, Err: errNoRequest})
		return nil
	}
	x.derive(s.keyer)
	return s.onCapture(x, r, request)
}

func isMethod(word string) bool {
	return word != "" && !strings.ContainsFunc(word, func(r rune) bool { return (r < 'A' || r > 'Z') && r != '-' })
}
