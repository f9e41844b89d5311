package export

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
	"github.com/reprise-archive/reprise/warcstore/har"
)

// maxTextSize bounds the bodies that are written as text. A larger one streams as base64.
const maxTextSize = 4 << 20

// writeHAR goes by way of a WARC, so that choosing and editing work as for the other formats.
func writeHAR(ctx context.Context, collection *warcstore.Collection, w io.Writer, version string, what warcstore.ExportOptions) (warcstore.ExportReport, error) {
	written := 0
	report, err := collection.ExportVia(ctx, what, func(exported *warcstore.Collection, captures iter.Seq[*warcstore.Capture]) error {
		var pages []har.Page
		listed := map[warcstore.ID]bool{}
		for page := range exported.Pages() {
			if !page.Visit.IsZero() && !listed[page.Visit] {
				listed[page.Visit] = true
				pages = append(pages, har.Page{ID: page.Visit.String(), Title: cmp.Or(stored.Title(exported, page), page.URL), Started: page.Time.Format(time.RFC3339Nano)})
			}
		}
		out := har.NewWriter(w, version, pages)
		for c := range captures {
			// HAR cannot say that a body is only a part.
			if !c.Kind.HasResponse() || c.Cut != warcstore.Whole {
				continue
			}
			entry := &har.Entry{Started: c.Time.Format(time.RFC3339Nano), Milliseconds: c.Elapsed.Seconds() * 1000, ResourceType: c.Type}
			if listed[c.Visit] {
				entry.PageID = c.Visit.String()
			}
			if err := writeEntry(out, exported, c, entry); errors.Is(err, warcstore.ErrNoOriginal) {
				continue
			} else if err != nil {
				return err
			}
			written++
		}
		return out.Close()
	})
	report.Captures = written
	return report, err
}

func headOf(head warcstore.Head, bodySize int64) har.Head {
	h := har.Head{Version: "HTTP/1.1", Headers: []har.Pair{}, Cookies: []har.Pair{}, HeadersSize: -1, BodySize: float64(bodySize)}
	for name, value := range head.Fields() {
		h.Headers = append(h.Headers, har.Pair{Name: name, Value: value})
	}
	return h
}

func requestOf(c *warcstore.Capture, head warcstore.Head, body []byte) har.Request {
	r := har.Request{Method: c.Method, URL: rewrite.EscapeURL(c.URL), Head: headOf(head, int64(len(body))), Query: []har.Pair{}}
	values, _ := url.ParseQuery(rewrite.SplitURL(c.URL).Query) // what cannot be read is still in the URL
	for _, name := range slices.Sorted(maps.Keys(values)) {
		for _, value := range values[name] {
			r.Query = append(r.Query, har.Pair{Name: name, Value: value})
		}
	}
	if len(body) > 0 {
		if r.Body = (&har.PostData{Type: head.Get("Content-Type"), Text: string(body)}); !utf8.Valid(body) {
			r.Body.Text, r.Body.Encoding = base64.StdEncoding.EncodeToString(body), "base64"
		}
	}
	return r
}

func writeEntry(out *har.Writer, collection *warcstore.Collection, c *warcstore.Capture, entry *har.Entry) error {
	x, err := collection.Request(c)
	request, requestBody := x.Request, x.RequestBody
	if err != nil {
		return err
	}
	content, err := stored.Open(collection, c)
	if err != nil {
		return err
	}
	defer content.Close()
	status := content.Head.Status()
	entry.Timings.Wait, entry.Request, entry.Messages = entry.Milliseconds, requestOf(c, request, requestBody), messagesOf(collection, c)
	entry.Response = har.Response{
		Status: har.Status(status), StatusText: http.StatusText(status), Head: headOf(content.Head, content.Size),
		RedirectURL: content.Head.Get("Location"), Content: har.Content{Type: content.Head.Get("Content-Type")},
	}
	body := rewrite.Decode(content, content.Head.Get("Content-Encoding"))
	defer body.Close()
	start, err := io.ReadAll(io.LimitReader(body, maxTextSize))
	// Readers take text for UTF-8, so any other text must keep its bytes.
	isASCII := !bytes.ContainsFunc(start, func(r rune) bool { return r >= utf8.RuneSelf || r == 0 })
	isUTF8 := utf8.Valid(start) && (strings.Contains(strings.ToLower(entry.Response.Content.Type), "utf-8") || strings.Contains(c.MIME, "json"))
	switch {
	case err != nil: // a body that cannot be decoded is one that readers know to be missing
		entry.Response.Content.File = "(undecodable)"
		return out.Write(entry, nil)
	case len(start) < maxTextSize && (isASCII || isUTF8):
		entry.Response.Content.Text = string(start)
		return out.Write(entry, nil)
	}
	return out.Write(entry, io.MultiReader(bytes.NewReader(start), body))
}

func messagesOf(collection *warcstore.Collection, handshake *warcstore.Capture) (messages []har.Message) {
	if handshake.Status != http.StatusSwitchingProtocols {
		return nil
	}
	note := collection.FirstNote(handshake.Subject().ConversationTopic())
	if note == nil {
		return nil
	}
	conversation, _ := collection.ReadAll(note) // the entry then has no messages
	for m := range warcstore.Messages(bytes.NewReader(conversation)) {
		messages = append(messages, har.Message{
			Type: strings.Replace(m.Type, "recv", "receive", 1), Seconds: float64(handshake.Time.UnixMicro())/1e6 + m.Seconds, Opcode: int(m.Opcode), Data: m.Data,
		})
	}
	return messages
}
