package warcstore

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

// FormatVersion is the version of reprise's own fields and notes. Each file's
// warcinfo record states it, and docs/format.md defines it.
const FormatVersion = 1

const (
	fieldType          = "WARC-Type"
	fieldID            = "WARC-Record-ID"
	fieldDate          = "WARC-Date"
	fieldURI           = "WARC-Target-URI"
	fieldPayloadDigest = "WARC-Payload-Digest"
	fieldBlockDigest   = "WARC-Block-Digest"
	fieldConcurrentTo  = "WARC-Concurrent-To"
	fieldAddress       = "WARC-IP-Address"
	fieldProfile       = "WARC-Profile"
	fieldRefersTo      = "WARC-Refers-To"
	fieldRefersToURI   = "WARC-Refers-To-Target-URI"
	fieldRefersToDate  = "WARC-Refers-To-Date"
	fieldTruncated     = "WARC-Truncated"
	fieldVisit         = "WARC-Page-ID"
	fieldResourceType  = "WARC-Resource-Type"
	fieldContentType   = "Content-Type"
	fieldLength        = "Content-Length"

	fieldFormat      = "Reprise-Format"
	fieldRecording   = "Reprise-Recording"
	fieldPrevious    = "Reprise-Previous-Visit"
	fieldRole        = "Reprise-Role"
	fieldElapsed     = "Reprise-Elapsed-Microseconds"
	fieldCut         = "Reprise-Cut-By"
	fieldRule        = "Reprise-Filter-Rule"
	fieldMethod      = "Reprise-Method"
	fieldServedBy    = "Reprise-Served-By"
	fieldTopic       = "Reprise-Topic"
	fieldOmittedBody = "Reprise-Omitted-Body-Digest"
	fieldRedacted    = "Reprise-Redacted"

	revisitProfile = "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest"
	dateLayout     = "2006-01-02T15:04:05.000000Z"
	responseType   = "application/http; msgtype=response"
)

// truncationReasons gives the WARC-Truncated value for each way of being cut short.
var truncationReasons = map[Cut]string{CutOrigin: "disconnect", CutClient: "disconnect", CutRecorder: "time"}

// recordHeader is a WARC record's header under construction.
type recordHeader []byte

func newRecordHeader(recordType, id string, date time.Time) recordHeader {
	h := append(make(recordHeader, 0, 768), "WARC/1.1\r\n"...)
	h.add(fieldType, recordType)
	h.add(fieldID, id)
	h.add(fieldDate, date.UTC().Format(dateLayout))
	return h
}

func newRecordID() string { return "<urn:uuid:" + uuid.NewString() + ">" }

// derivedRecordID gives a record that had no ID the same one each time it is converted.
func derivedRecordID(from []byte) string {
	return "<urn:uuid:" + uuid.NewSHA1(uuid.NameSpaceURL, from).String() + ">"
}

func isControl(r rune) bool { return r < ' ' || r == 0x7f }

// escapeControls percent-encodes control characters, so that no value can begin a new field.
func escapeControls(value string) string {
	if !strings.ContainsFunc(value, isControl) {
		return value
	}
	var escaped []byte
	for _, c := range []byte(value) {
		if isControl(rune(c)) {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

// add appends a field, unless its value is empty.
func (h *recordHeader) add(name, value string) {
	if value != "" {
		*h = append(append(append(append(*h, name...), ": "...), escapeControls(value)...), "\r\n"...)
	}
}

func (h *recordHeader) addIf(condition bool, name, value string) {
	if condition {
		h.add(name, value)
	}
}

// finish ends the header with the fields that describe the block.
func (h recordHeader) finish(contentType string, block Digest, length int64) []byte {
	h.addIf(length > 0, fieldContentType, contentType)
	h.add(fieldBlockDigest, string(block))
	h.add(fieldLength, strconv.FormatInt(length, 10))
	return append(h, "\r\n"...)
}

// header returns the unfinished header of the exchange's first record, and its block's type.
func (x *Exchange) header(id string) (h recordHeader, contentType string) {
	recordType, contentType := "response", responseType
	switch x.Kind {
	case Revisit:
		recordType = "revisit"
	case Drop, Served:
		recordType = "metadata"
	case Note:
		recordType, contentType = "metadata", x.MIME
		if isSocketURL(x.URL) || isArtifactURL(x.URL) {
			recordType = "resource"
		}
	case Response:
	}
	h = newRecordHeader(recordType, id, x.Time)
	h.add(fieldURI, x.URL)
	h.add(fieldAddress, x.Address)
	h.add("WARC-Protocol", x.Protocol)
	h.addIf(recordType != "metadata", fieldPayloadDigest, string(x.Digest))
	h.add(fieldTruncated, truncationReasons[x.Cut])
	h.add(fieldCut, string(x.Cut))
	h.add(fieldVisit, x.Visit.String())
	h.add(fieldResourceType, x.Type)
	h.add(fieldRecording, x.Recording.String())
	h.add(fieldPrevious, x.Previous.String())
	h.add(fieldRole, string(x.Role))
	h.addIf(x.Elapsed > 0, fieldElapsed, strconv.FormatInt(x.Elapsed.Microseconds(), 10))
	h.add(fieldRule, x.Rule)
	h.addIf(x.Kind == Drop, fieldMethod, x.Method)
	h.addIf(x.Kind == Served, fieldServedBy, "service-worker")
	h.addIf(x.Topic != x.URL, fieldTopic, x.Topic)
	h.addIf(x.Redacted, fieldRedacted, "true")
	h.addIf(x.Unverified, "Reprise-Certificate", "unverified")
	return h, contentType
}

// isSocketURL reports whether a note holds a WebSocket's messages, which other
// tools expect in a resource record.
func isSocketURL(url string) bool {
	return hasScheme(url, "ws", "wss")
}

// requestHeader returns the unfinished header of the exchange's request record.
func (x *Exchange) requestHeader(responseID string) recordHeader {
	h := newRecordHeader("request", newRecordID(), x.Time)
	h.add(fieldURI, x.URL)
	h.add(fieldConcurrentTo, responseID)
	h.add(fieldRecording, x.Recording.String())
	h.addIf(x.OmittedBody != "", fieldTruncated, "length")
	h.add(fieldOmittedBody, string(x.OmittedBody))
	h.addIf(x.Redacted, fieldRedacted, "true")
	return h
}
