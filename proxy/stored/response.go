package stored

import (
	"bytes"
	"io"
	"strings"

	"github.com/reprise-archive/reprise/proxy/match"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
	"golang.org/x/net/html/charset"
)

// Open is [warcstore.Collection.Open], with a head that agrees with the payload.
// Some tools decode a body and keep its Content-Encoding.
func Open(collection *warcstore.Collection, capture *warcstore.Capture) (*warcstore.Content, error) {
	content, err := collection.Open(capture)
	if err != nil || !capture.Recording.IsZero() || capture.Range != "" {
		return content, err
	}
	if coding := content.Head.Get("Content-Encoding"); coding != "" && !rewrite.LooksEncoded(content.Peek(), coding) {
		content.Head = content.Head.Renamed("Content-Encoding")
	}
	return content, nil
}

// Request returns what a capture's key was made from, and its referrer.
func Request(collection *warcstore.Collection, capture *warcstore.Capture) (asked match.Request, referrer string) {
	x, _ := collection.Request(capture) // one that cannot be read has neither
	return match.RequestOf(x), x.Request.Get("Referer")
}

// Decoded returns up to limit bytes of a capture's payload, without its content coding.
func Decoded(collection *warcstore.Collection, capture *warcstore.Capture, limit int64) (warcstore.Head, []byte) {
	content, err := Open(collection, capture)
	if err != nil {
		return "", nil
	}
	defer content.Close()
	plain, _ := rewrite.DecodeAll(content, content.Head.Get("Content-Encoding"), limit)
	return content.Head, plain
}

// Title returns a page's title, or "".
func Title(collection *warcstore.Collection, page warcstore.Page) string {
	if page.Title != "" || !strings.Contains(page.MIME, "html") {
		return page.Title
	}
	// Most titles come early, and decoding is most of the cost.
	for _, limit := range []int64{4 << 10, 512 << 10} {
		markup, isWhole := inUTF8(collection, page.Capture, limit)
		if found, ok := rewrite.Title(markup); ok || isWhole {
			return found
		}
	}
	return ""
}

func inUTF8(collection *warcstore.Collection, capture *warcstore.Capture, limit int64) (text []byte, isWhole bool) {
	head, data := Decoded(collection, capture, limit)
	if reader, err := charset.NewReader(bytes.NewReader(data), head.Get("Content-Type")); err == nil {
		text, _ = io.ReadAll(reader) // it reads from memory
	}
	return text, int64(len(data)) < limit
}

// Text returns what a page's markup or a text file says, or "".
func Text(collection *warcstore.Collection, capture *warcstore.Capture) string {
	isMarkup := strings.Contains(capture.MIME, "html") || capture.MIME == "" && capture.Kind.HasResponse()
	if !isMarkup && !strings.HasPrefix(capture.MIME, "text/") {
		return ""
	}
	text, _ := inUTF8(collection, capture, maxScannedSize)
	if isMarkup {
		return rewrite.Text(text)
	}
	return string(text)
}
