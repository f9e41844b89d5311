package match

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/rewrite/redact"
	"github.com/reprise-archive/reprise/warcstore"
)

const (
	neighbourCount = 40
	maxDifferences = 6
)

// Near is a capture that resembles a request.
type Near struct {
	*warcstore.Capture
	// Differences say, with secrets redacted, why the capture does not answer the request.
	Differences []string
	distance    int
}

// Nearest returns up to n captures of the request's host, the most similar first.
func Nearest(collection *warcstore.Collection, r Request, n int) []Near {
	named := redact.Rule(redact.Named)
	r.URL, r.Body = named.URL(r.URL), named.RequestBody(r.ContentType, r.Body)
	bareHost := func(url string) string { return strings.TrimPrefix(rewrite.SplitURL(url).Host(), "www.") }
	var found []Near
	for _, capture := range collection.Neighbours(r.URL, neighbourCount) {
		if capture.Kind == warcstore.Served || bareHost(capture.URL) != bareHost(r.URL) {
			continue
		}
		near := Near{Capture: capture}
		near.compareURLs(r.URL, named.URL(capture.URL))
		if capture.Method != r.Method {
			near.differ(3, "the method is %s, not %s", capture.Method, r.Method)
		} else if near.distance < pathDistance && r.Method != http.MethodGet {
			x, _ := collection.Request(capture)
			head, body := x.Request, x.RequestBody
			near.compareBodies(r, Request{ContentType: head.Get("Content-Type"), Body: named.RequestBody(head.Get("Content-Type"), body)})
		}
		if near.distance == 0 {
			near.explainSameKey()
		}
		found = append(found, near)
	}
	slices.SortStableFunc(found, func(a, b Near) int { return cmp.Compare(a.distance, b.distance) })
	if len(found) > 0 && found[0].distance < pathDistance { // other paths are of interest only where this one has nothing
		found = slices.DeleteFunc(found, func(near Near) bool { return near.distance >= pathDistance })
	}
	return found[:min(n, len(found))]
}

func (n *Near) differ(distance int, format string, args ...any) {
	if n.distance += distance; len(n.Differences) < maxDifferences {
		n.Differences = append(n.Differences, fmt.Sprintf(format, args...))
	}
}

// pathDistance outweighs the differences of any ordinary query.
const pathDistance = 1000

func (n *Near) compareURLs(askedURL, recordedURL string) {
	asked, recorded := rewrite.SplitURL(askedURL), rewrite.SplitURL(recordedURL)
	if asked.Scheme != recorded.Scheme {
		n.differ(1, "the scheme is %s, not %s", recorded.Scheme, asked.Scheme)
	}
	if asked.Authority != recorded.Authority {
		n.differ(1, "the host is %s, not %s", recorded.Authority, asked.Authority)
	}
	switch {
	case asked.Path == recorded.Path:
	case strings.EqualFold(strings.TrimSuffix(asked.Path, "/"), strings.TrimSuffix(recorded.Path, "/")):
		n.differ(1, "the path is %s, not %s", recorded.Path, asked.Path)
	default:
		shared := sharedLength(asked.Path, recorded.Path)
		n.differ(pathDistance*(1+len(asked.Path)-shared)+len(recorded.Path)-shared, "the path differs")
		return
	}
	if asked.Query != recorded.Query && !n.compareFields("parameter", queryFields(asked.Query), queryFields(recorded.Query)) {
		n.differ(1, "the query has the same parameters in another order or spelling")
	}
}

func (n *Near) compareBodies(asked, recorded Request) {
	if string(asked.Body) != string(recorded.Body) && !n.compareFields("body field", asked.fields(), recorded.fields()) {
		n.differ(1, "the body differs (%d bytes, not %d)", len(recorded.Body), len(asked.Body))
	}
}

// compareFields reports whether it found a difference.
func (n *Near) compareFields(noun string, asked, recorded map[string]string) bool {
	before := n.distance
	all := maps.Clone(asked)
	maps.Copy(all, recorded)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		now, isAsked := asked[name]
		then, isRecorded := recorded[name]
		switch {
		case !isAsked:
			n.differ(3, "it has the %s %.60q", noun, name)
		case !isRecorded:
			n.differ(3, "it lacks the %s %.60q", noun, name)
		case now != then:
			then, now = fromFirstDifference(then, now)
			n.differ(2, "the %s %.60q is %.60q, not %.60q", noun, name, then, now)
		}
	}
	return n.distance > before
}

// fromFirstDifference leaves out most of a long start that two values share.
func fromFirstDifference(a, b string) (string, string) {
	const context = 24
	if shared := sharedLength(a, b); shared > 2*context {
		return "…" + strings.ToValidUTF8(a[shared-context:], ""), "…" + strings.ToValidUTF8(b[shared-context:], "")
	}
	return a, b
}

func sharedLength(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// explainSameKey says why a capture with the right key may still not answer.
func (n *Near) explainSameKey() {
	switch {
	case n.Status == http.StatusPartialContent:
		n.differ(0, "it holds only %s", cmp.Or(n.Range, "some ranges"))
	case n.Status == http.StatusNotModified:
		n.differ(0, "it is a 304, with no content")
	case n.Status == http.StatusSwitchingProtocols:
		n.differ(0, "it is a WebSocket")
	case n.Variant != "":
		var names []string
		for word := range strings.FieldsSeq(n.Variant) {
			name, _, _ := strings.Cut(word, "=")
			names = append(names, name)
		}
		n.differ(0, "it varies on the request headers %s", strings.Join(names, ", "))
	}
}

func queryFields(query string) map[string]string {
	values, _ := url.ParseQuery(strings.ReplaceAll(query, ";", "%3B")) // what cannot be read is left out
	fields := map[string]string{}
	for name, list := range values {
		fields[name] = strings.Join(list, ", ")
	}
	return fields
}

// fields returns the values of a JSON, multipart or form body, by their paths.
func (r Request) fields() map[string]string {
	fields := map[string]string{}
	mediaType, _, _ := mime.ParseMediaType(r.ContentType)
	decoder := json.NewDecoder(bytes.NewReader(r.Body))
	decoder.UseNumber()
	var tree any
	switch {
	case r.boundary() != "":
		if form, err := multipart.NewReader(bytes.NewReader(r.Body), r.boundary()).ReadForm(2 * warcstore.MaxRequestBody); err == nil {
			return queryFields(url.Values(form.Value).Encode())
		}
	case json.Valid(r.Body) && decoder.Decode(&tree) == nil:
		flatten(fields, "", tree)
	case mediaType == "application/x-www-form-urlencoded":
		return queryFields(string(r.Body))
	}
	return fields
}

func flatten(fields map[string]string, path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, child := range value {
			flatten(fields, strings.TrimPrefix(path+"."+name, "."), child)
		}
	case []any:
		for i, child := range value {
			flatten(fields, fmt.Sprintf("%s[%d]", path, i), child)
		}
	default:
		fields[path] = fmt.Sprint(value)
	}
}
