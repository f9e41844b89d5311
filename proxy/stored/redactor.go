// Package stored reads and edits stored exchanges with what package rewrite
// knows of HTTP: their secrets, their content codings and their titles.
package stored

import (
	"bytes"
	"encoding/json"
	"net/http"
	"regexp"
	"strings"

	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/rewrite/redact"
	"github.com/reprise-archive/reprise/warcstore"
)

// maxRedactedResponse bounds, once decoded, the responses that are searched for secrets.
const maxRedactedResponse = 1 << 20

// Redactor is the one place where an exchange is made fit to store or to hand
// on. It is a [warcstore.Editor], and marks what it changes as redacted.
type Redactor struct{ Rule redact.Rule }

// NewRedactor returns a Redactor that remembers the tokens that it meets.
func NewRedactor() warcstore.Editor { return Redactor{redact.Remembering()} }

// Exchange implements [warcstore.Editor].
func (r Redactor) Exchange(x *warcstore.Exchange, payload []byte) []byte {
	r.Heads(x)
	return r.Payload(x, payload)
}

// Heads redacts all but the response's payload.
func (r Redactor) Heads(x *warcstore.Exchange) {
	request, response, body, url := x.Request, x.Response, x.RequestBody, x.URL
	field := func(name, value string) (string, string) { return name, r.Rule.Header(name, value) }
	// Headers come first, so that a token in one is known if the URL repeats it.
	x.Response, x.Request = response.Edit(field), request.Edit(field)
	x.RequestBody, x.URL = r.Rule.RequestBody(request.Get("Content-Type"), body), r.Rule.URL(url)
	if words := strings.Split(request.StartLine(), " "); x.URL != url && len(words) >= 2 {
		words[1] = r.Rule.URL(words[1])
		x.Request = x.Request.WithStartLine(strings.Join(words, " "))
	}
	if !bytes.Equal(x.RequestBody, body) {
		x.Request = x.Request.WithBody(len(x.RequestBody))
	}
	x.Redacted = x.Redacted || x.Request != request || x.Response != response || x.URL != url
}

// Payload redacts a small response that is data, or a note.
func (r Redactor) Payload(x *warcstore.Exchange, payload []byte) []byte {
	var kept []byte
	switch {
	case len(payload) == 0:
	case x.Kind != warcstore.Note:
		kept = r.response(x, payload)
	case x.MIME == inject.JournalType:
		if chunk, err := inject.ParseChunk(payload); err == nil && chunk.Redact(r.Rule) {
			kept, _ = json.Marshal(chunk) // it was JSON before
		}
	case x.MIME == warcstore.ConversationType:
		kept = r.conversation(payload)
	case x.MIME == "application/json":
		if text := r.Text(string(payload)); text != string(payload) {
			kept = []byte(text)
		}
	}
	if kept == nil {
		return payload
	}
	x.Redacted = true
	return kept
}

// response returns nil if it finds no secret.
func (r Redactor) response(x *warcstore.Exchange, payload []byte) []byte {
	contentType := strings.ToLower(x.Response.Get("Content-Type"))
	// Scripts parse what they fetch whatever its type, and some token endpoints answer with a form.
	isData := strings.Contains(contentType, "json") || strings.Contains(contentType, "x-www-form-urlencoded") ||
		x.Type == "empty" && (contentType == "" || strings.HasPrefix(contentType, "text/plain"))
	if !isData || x.Response.Status() == http.StatusPartialContent {
		return nil
	}
	if x.Response.Get("Transfer-Encoding") != "" {
		payload = warcstore.Unchunked(payload)
	}
	if coding := x.Response.Get("Content-Encoding"); coding != "" && rewrite.LooksEncoded(payload, coding) {
		if payload, _ = rewrite.DecodeAll(bytes.NewReader(payload), coding, maxRedactedResponse); len(payload) > maxRedactedResponse {
			return nil
		}
	}
	text := string(payload)
	kept := r.Rule.Response(text)
	if kept == text {
		return nil
	}
	x.Response = x.Response.WithBody(len(kept))
	return []byte(kept)
}

// Message redacts a WebSocket's text message.
func (r Redactor) Message(m warcstore.Message) warcstore.Message {
	const text = 1
	if place := redact.InResponse; m.Opcode == text {
		if m.Type == "send" {
			place = redact.InRequest
		}
		m.Data = r.Rule.Text(place, m.Data)
	}
	return m
}

// conversation returns nil if it finds no secret.
func (r Redactor) conversation(payload []byte) []byte {
	var kept bytes.Buffer
	changed := false
	for m := range warcstore.Messages(bytes.NewReader(payload)) {
		redacted := r.Message(m)
		changed = changed || redacted != m
		_ = json.NewEncoder(&kept).Encode(redacted) // it was JSON before
	}
	if !changed {
		return nil
	}
	return kept.Bytes()
}

var (
	urlInText    = regexp.MustCompile(`(?:https?|wss?)://[^\s"'<>\\]+`)
	headerInText = regexp.MustCompile(`(?i)\b(cookie|authorization): *([^\r\n"']+)`)
)

// Text implements [warcstore.Editor]. Crawlers' logs and metadata repeat URLs, and their command lines hold headers.
func (r Redactor) Text(text string) string {
	if !strings.Contains(text, ":") || !strings.Contains(text, "://") && !strings.Contains(text, " ") {
		return text
	}
	return headerInText.ReplaceAllStringFunc(urlInText.ReplaceAllStringFunc(text, r.Rule.URL), func(field string) string {
		parts := headerInText.FindStringSubmatch(field)
		return strings.TrimSuffix(field, parts[2]) + r.Rule.Header(parts[1], parts[2])
	})
}
