package catalog

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/blevesearch/bleve/v2/analysis"
	"github.com/blevesearch/bleve/v2/document"
	index "github.com/blevesearch/bleve_index_api"
	"github.com/cespare/xxhash/v2"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
	"github.com/reprise-archive/reprise/warcstore/cdx"
)

// The fields of an entry. Its ID is its fold key, and then its capture's position.
const (
	wordsField = "words"
	// titleField has the title's terms again, and the annotations', so that they count for more.
	titleField = "title"
	// pairsField has a short hash of each two terms in a row. It narrows a phrase to few pages, whose texts then decide.
	pairsField = "pairs"
	// tagField has exact values behind a prefix: the kind, each domain, each label, the fold key and the page before.
	tagField   = "tag"
	dateField  = "date"
	orderField = "order"
	textField  = "text"

	foldKeySize = 16
	// maxTextSize is how much of a page is searched.
	maxTextSize = 512 << 10
)

// Kind is what a search can be narrowed to.
type Kind string

// The kinds of thing that are catalogued.
const (
	Pages     Kind = "page"
	Images    Kind = "image"
	Video     Kind = "video"
	Audio     Kind = "audio"
	Documents Kind = "document"
)

// Kinds lists them all.
var Kinds = []Kind{Pages, Images, Video, Audio, Documents}

var documentType = regexp.MustCompile(`^application/(pdf|msword|rtf|epub|vnd\.(ms-(excel|powerpoint)|openxmlformats|oasis))|^text/(csv|markdown|rtf)`)

// kindOf returns "" for a capture that is not catalogued. An icon or a tracking pixel is no picture.
func kindOf(c *warcstore.Capture, isPage bool) Kind {
	const leastImageSize = 1 << 10
	isFile := c.Method == http.MethodGet && (c.Status == http.StatusOK || strings.HasPrefix(c.Range, "bytes 0-"))
	switch major, _, _ := strings.Cut(c.MIME, "/"); {
	case c.Status/100 == 3:
		return ""
	case isFile && major == "image" && (isPage || c.Role != warcstore.Browser && c.Kind == warcstore.Response && c.Size >= leastImageSize):
		return Images
	case isFile && (major == "video" && c.MIME != "video/mp2t" && c.MIME != "video/iso.segment" || major == "audio"):
		return Kind(major)
	case isFile && (documentType.MatchString(c.MIME) || c.MIME == "text/plain" && (isPage || c.Visit.IsZero() && strings.HasSuffix(c.URL, ".txt"))):
		return Documents
	case isPage:
		return Pages
	}
	return ""
}

var trackingParameter = regexp.MustCompile(`[?&](utm_\w+|fbclid|gclid|mc_[ce]id)=[^&]*`)

// foldKey is the same for the copies of one page.
func foldKey(url string) string {
	return fmt.Sprintf("%016x", xxhash.Sum64String(strings.Replace(trackingParameter.ReplaceAllString(cdx.SURT(url), ""), "&", "?", 1)))
}

func tag(name, value string) string { return name + ":" + value }

func labelTag(label string) string {
	return tag("label", folded(strings.Join(strings.Fields(label), " ")))
}

// tokenList is an analyzer whose result is known beforehand.
type tokenList analysis.TokenStream

func (l tokenList) Analyze([]byte) analysis.TokenStream { return analysis.TokenStream(l) }

func (l *tokenList) add(text string) {
	*l = append(*l, &analysis.Token{Term: []byte(text), Position: len(*l) + 1})
}

func wordsOf(texts ...string) (list tokenList) {
	for _, text := range texts {
		for t := range terms(text, false) {
			list.add(t.text)
		}
	}
	return list
}

// pairsOf returns the distinct hashes of the neighbours in a list of terms.
func pairsOf(words []string) (pairs []string) {
	const buckets = 1 << 16
	seen := map[uint64]bool{}
	for i := 1; i < len(words); i++ {
		if hash := (xxhash.Sum64String(words[i-1])*31 ^ xxhash.Sum64String(words[i])) % buckets; !seen[hash] {
			seen[hash], pairs = true, append(pairs, strconv.FormatUint(hash, 36))
		}
	}
	return pairs
}

// TitleOf returns a page's title, or a file's name.
func TitleOf(collection *warcstore.Collection, c *warcstore.Capture) string {
	page, _ := collection.AsPage(c)
	if title := stored.Title(collection, page); title != "" {
		return title
	}
	parts := rewrite.SplitURL(c.URL)
	if name, err := url.PathUnescape(path.Base(parts.Path)); err == nil && len(parts.Path) > 1 {
		return strings.ToValidUTF8(name, "?")
	}
	return parts.Authority
}

func bounded(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxTextSize)], "") }

// shownText returns what a browser showed of a page, in its crawl or else in a replay, or nil.
func shownText(collection *warcstore.Collection, c *warcstore.Capture) []byte {
	if _, isPage := collection.AsPage(c); !isPage {
		return nil
	} else if note := collection.ArtifactOf(warcstore.Text, c); note != nil {
		_, text := stored.Decoded(collection, note, maxTextSize)
		return text
	}
	return ShelfOf(collection).Get(ShownText, c)
}

// HasShownText reports whether [TextOf] has a page's text from a browser.
func HasShownText(collection *warcstore.Collection, c *warcstore.Capture) bool {
	return len(shownText(collection, c)) > 0
}

// MarkupTextOf returns what a page says without its scripts, or what a text file does.
func MarkupTextOf(collection *warcstore.Collection, c *warcstore.Capture) string {
	return bounded(stored.Text(collection, c))
}

// TextOf returns the text of a page or file that is searched.
func TextOf(collection *warcstore.Collection, c *warcstore.Capture) string {
	if text := shownText(collection, c); len(text) > 0 {
		return bounded(string(text))
	}
	return MarkupTextOf(collection, c)
}

func (c *Catalog) entryOf(capture *warcstore.Capture, kind Kind, isPage bool) *document.Document {
	var text, remarks string
	var tags tokenList
	fold := foldKey(capture.URL)
	if isPage {
		text = TextOf(c.everything, capture)
		for _, a := range stored.Annotations(c.everything, capture) {
			if remarks += a.Body.Value + "\n"; a.IsLabel() {
				tags.add(labelTag(a.Body.Value))
			}
		}
		if before := stored.PageBefore(c.everything, capture); before != nil {
			tags.add(tag("from", before.PageID()))
		}
	} else if kind == Documents {
		text = MarkupTextOf(c.everything, capture)
	}
	tags.add(tag("kind", string(kind)))
	tags.add(tag("fold", fold))
	for domain, more := rewrite.SplitURL(capture.URL).Host(), true; more; _, domain, more = strings.Cut(domain, ".") {
		tags.add(tag("host", strings.ToLower(domain)))
	}
	// A site's name finds its pages, and not each of its pictures.
	parts := rewrite.SplitURL(capture.URL)
	address := parts.Path
	if isPage {
		address = parts.Authority + parts.Path
	}
	if plain, err := url.PathUnescape(address); err == nil {
		address = plain
	}
	title, text := TitleOf(c.everything, capture), strings.TrimSpace(text+"\n"+remarks)

	const exact = index.IndexField | index.SkipFreqNorm
	var order, pairs tokenList
	for _, pair := range pairsOf(queryTerms(title + "\n" + text)) {
		pairs.add(pair)
	}
	order.add(capture.Position()[:16])
	return document.NewDocument(fold + capture.Position()).
		AddField(document.NewTextFieldCustom(wordsField, nil, nil, index.IndexField, wordsOf(title, address, text))).
		AddField(document.NewTextFieldCustom(titleField, nil, nil, index.IndexField, wordsOf(title, remarks))).
		AddField(document.NewTextFieldCustom(pairsField, nil, nil, exact, pairs)).
		AddField(document.NewTextFieldCustom(tagField, nil, nil, exact, tags)).
		AddField(document.NewTextFieldCustom(orderField, nil, nil, exact|index.DocValues, order)).
		AddField(document.NewTextFieldWithIndexingOptions(textField, nil, []byte(text), index.StoreField)).
		AddField(document.NewNumericFieldWithIndexingOptions(dateField, nil, float64(capture.Time.Unix()), exact))
}
