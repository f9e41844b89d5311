package warcstore

import (
	"bufio"
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
)

// dateLayouts include the partial dates that WARC/1.1 allows, and ClueWeb's day of the year.
var dateLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15Z07:00",
	time.DateOnly, "2006-01", "2006", "20060102150405", "2006-01-002T15:04:05Z0700",
}

// parseDate gives the start of 1970 for a date that cannot be read.
func parseDate(text string) time.Time {
	for _, layout := range dateLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC().Truncate(time.Microsecond)
		}
	}
	return time.Unix(0, 0).UTC()
}

func hasScheme(url string, schemes ...string) bool {
	scheme, _, _ := strings.Cut(url, ":")
	return slices.Contains(schemes, strings.ToLower(scheme))
}

func isWebURL(url string) bool { return hasScheme(url, "http", "https") }

// unbracket allows for the angle brackets of WARC/1.0's grammar.
func unbracket(uri string) string {
	if strings.HasPrefix(uri, "<") {
		return strings.TrimSuffix(uri[1:], ">")
	}
	return uri
}

func targetURI(h fields) string { return unbracket(h.Get(fieldURI)) }

func recordType(h fields) string { return strings.ToLower(h.Get(fieldType)) }

// readHTTPHead reads the HTTP head at the start of a block, if it has one. The
// block decides, as tools give such blocks all manner of types.
func readHTTPHead(h fields, block *bufio.Reader) (Head, error) {
	switch kind := recordType(h); {
	case !isWebURL(targetURI(h)):
	case kind == "request":
		return readHead(block)
	case kind == "response" || kind == "revisit":
		if start, _ := block.Peek(16); strings.HasPrefix(strings.ToUpper(strings.TrimLeft(string(start), "\r\n")), "HTTP/") {
			return readHead(block)
		}
	}
	return "", nil
}

// impliedHead stands in for that of a resource record, or of an HTTP/0.9 response.
func impliedHead(h fields) Head {
	header := http.Header{}
	if contentType := h.Get(fieldContentType); contentType != "" && !strings.HasPrefix(contentType, "application/http") {
		header.Set("Content-Type", contentType)
	}
	return NewHead("HTTP/1.1 200 OK", header)
}

func identity(recordID string) uint64 { return xxhash.Sum64String(unbracket(recordID)) }

// captureOf is the inverse of [Exchange.header], and reads other tools' records
// too. It reports false for a record that is no capture.
func captureOf(h fields) (Capture, bool) {
	c := Capture{
		Method: cmp.Or(h.Get(fieldMethod), http.MethodGet),
		URL:    targetURI(h),
		Time:   parseDate(h.Get(fieldDate)),
		Role:   Role(h.Get(fieldRole)),
		Type:   h.Get(fieldResourceType),
		Cut:    Cut(h.Get(fieldCut)),
		Rule:   h.Get(fieldRule),
		Topic:  h.Get(fieldTopic),
		Digest: Digest(h.Get(fieldPayloadDigest)),
		id:     identity(h.Get(fieldID)),
	}
	microseconds, _ := strconv.ParseInt(h.Get(fieldElapsed), 10, 64)
	c.Elapsed = time.Duration(microseconds) * time.Microsecond
	if c.Recording, _ = ParseID(h.Get(fieldRecording)); !c.Recording.IsZero() {
		c.Visit, _ = ParseID(h.Get(fieldVisit))
		c.Previous, _ = ParseID(h.Get(fieldPrevious))
	}

	if recordType(h) == "resource" && isArtifactURL(c.URL) {
		c.Topic = c.URL
	}
	switch kind := recordType(h); {
	case c.Topic != "":
		c.Kind, c.Method, c.MIME, c.Digest = Note, "", h.Get(fieldContentType), Digest(h.Get(fieldBlockDigest))
	case !isWebURL(c.URL):
		return c, false
	case kind == "response" || kind == "resource":
		c.Kind = Response
		if c.Cut == Whole && h.Get(fieldTruncated)+h.Get("WARC-Segment-Number") != "" {
			c.Cut = CutOrigin
		}
	case kind == "revisit":
		c.Kind = Revisit
	case c.Rule != "":
		c.Kind = Drop
	case h.Get(fieldServedBy) != "":
		c.Kind = Served
	default:
		return c, false
	}
	return c, true
}

// A payload is indexed under each name by which a revisit may refer to it. What
// other tools state is kept apart, so that the recorder relies only on its own digests.

func ownDigestName(d Digest) string     { return "o" + d.sum() }
func foreignDigestName(d Digest) string { return "f" + d.sum() }
func recordName(id uint64) string       { return "i" + strconv.FormatUint(id, 36) }

func addressName(url string, t time.Time) string {
	return "a" + strconv.FormatUint(xxhash.Sum64String(url), 36) + " " + strconv.FormatInt(t.Unix(), 36)
}

func payloadNames(c *Capture) []string {
	switch {
	case c.Kind != Response || c.Cut != Whole:
		return nil
	case !c.Recording.IsZero():
		return []string{ownDigestName(c.Digest)}
	case c.Digest.sum() == "":
		return []string{recordName(c.id), addressName(c.URL, c.Time)}
	}
	return []string{foreignDigestName(c.Digest), recordName(c.id), addressName(c.URL, c.Time)}
}

func referredNames(revisit *Capture, h fields) []string {
	if !revisit.Recording.IsZero() {
		return []string{ownDigestName(revisit.Digest), foreignDigestName(revisit.Digest)}
	}
	var names []string
	// The digest of a 304's revisit is sometimes that of its own empty body.
	if revisit.Digest.sum() != "" && (!strings.HasSuffix(h.Get(fieldProfile), "server-not-modified") || h.Get(fieldRefersTo)+h.Get(fieldRefersToDate) == "") {
		names = append(names, foreignDigestName(revisit.Digest), ownDigestName(revisit.Digest))
	}
	if id := h.Get(fieldRefersTo); id != "" {
		names = append(names, recordName(identity(id)))
	}
	if date := h.Get(fieldRefersToDate); date != "" {
		names = append(names, addressName(cmp.Or(unbracket(h.Get(fieldRefersToURI)), revisit.URL), parseDate(date)))
	}
	return names
}
