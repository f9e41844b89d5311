package assess

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/rewrite/redact"
	"github.com/reprise-archive/reprise/warcstore"
	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/css"
)

// A response that takes the first of these is quick, and one that takes the second has no credit left.
const quickResponse, slowResponse = 500 * time.Millisecond, 5 * time.Second

// either is a finding that passes or fails.
func either(check string, weight int, passes bool, good, bad string) Finding {
	if passes {
		return Finding{check, 1, weight, good}
	}
	return Finding{check, 0, weight, bad}
}

// share is a finding by how many of some things are faulty. It names the first few.
func share(check string, weight, total int, faulty []string, good, bad string) Finding {
	if len(faulty) == 0 {
		return Finding{check, 1, weight, good}
	}
	return Finding{check, max(1-float64(len(faulty))/float64(total), 0), weight, fmt.Sprintf("%d of %d %s: %s", len(faulty), total, bad, some(faulty))}
}

func some(names []string) string {
	const shown = 3
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

func (e *evidence) accessibility() []Finding {
	d := e.document
	forbidden := "robots.txt forbids crawlers this page"
	if e.robotsErr != nil {
		forbidden = "crawlers will keep away, as " + e.robotsErr.Error()
	}
	var failed []string
	for _, fetch := range e.fetches {
		if fetch.Outcome == proxy.Failed || fetch.Status >= http.StatusBadRequest {
			failed = append(failed, fetch.URL)
		}
	}
	directives := strings.ToLower(d.Meta["robots"] + e.head.Get("X-Robots-Tag"))
	inMarkup := min(float64(utf8.RuneCountInString(strings.Join(strings.Fields(rewrite.Text(e.markup)), "")))/float64(max(d.TextSize, 1)), 1)
	if d.TextSize == 0 {
		inMarkup = 1
	}
	speed := Finding{
		"response time", min(max(1-float64(e.page.Elapsed-quickResponse)/float64(slowResponse-quickResponse), 0), 1), medium,
		fmt.Sprintf("the page came in %d ms", e.page.Elapsed.Milliseconds()),
	}
	if e.timedOut {
		speed.Score, speed.Detail = 0, "the page did not finish loading"
	}
	findings := []Finding{
		either("robots.txt", high, e.robotsErr == nil && e.robots.Allows(d.URL), "crawlers may fetch this page", forbidden),
		either("robots directives", low, !strings.Contains(directives, "noarchive"), "none asks archives to keep away", "the page asks not to be archived"),
		either("sitemap", medium, e.hasSitemap, "the site lists its pages", "there is none, so pages are found only by their links"),
		speed,
		share("resources", high, len(e.fetches), failed, "all of them load", "do not load"),
		{"text in the markup", inMarkup, high, fmt.Sprintf("about %.0f%% of the text is there without scripts", 100*inMarkup)},
		either("login", medium, !d.HasLogin, "the page asks for no password", "the page asks for a password, so some content may need a curator to log in"),
	}
	if e.triedLinks > 0 {
		findings = append(findings, share("links", high, e.triedLinks, e.brokenLinks, fmt.Sprintf("all %d that were tried work", e.triedLinks), "that were tried are broken"))
	}
	if all := len(d.Links) + d.ScriptLinks; all > 0 {
		findings = append(findings, Finding{"script links", float64(len(d.Links)) / float64(all), medium, fmt.Sprintf("%d of %d links can be followed only by script", d.ScriptLinks, all)})
	}
	return findings
}

var (
	declaredCharset = regexp.MustCompile(`(?i)charset\s*=`)
	closedFormat    = regexp.MustCompile(`(?i)flash|shockwave|silverlight|java-archive|java-applet|realmedia|quicktime|x-ms-|\.(swf|flv|xap|jar|wmv|wma|rm|mov)["'?\s>]`)
	embedded        = regexp.MustCompile(`(?i)<(?:object|embed|applet|param|video|audio|source)\b[^>]*>`)
)

// wantedTypes has, for each type of request, what a fitting media type holds.
var wantedTypes = map[string]string{"script": "script", "style": "text/css", "image": "image/", "document": "ml", "iframe": "/"}

func (e *evidence) standards() []Finding {
	d := e.document
	var mislabelled, faultySheets, closed []string
	labelled, sheets := 0, 0
	for _, c := range e.captures {
		if !c.Kind.HasResponse() || c.Status != http.StatusOK {
			continue
		}
		if labelled++; c.MIME == "" || !strings.Contains(c.MIME, wantedTypes[c.Type]) {
			mislabelled = append(mislabelled, c.URL+" ("+cmp.Or(c.MIME, "no type")+")")
		}
		if c.Type == "style" {
			if sheets++; !e.parsesAsCSS(c) {
				faultySheets = append(faultySheets, c.URL)
			}
		}
	}
	for _, tag := range embedded.FindAll(e.markup, -1) {
		if format := closedFormat.Find(tag); format != nil {
			closed = append(closed, strings.Trim(strings.ToLower(string(format)), "\"'?> \t\r\n"))
		}
	}
	errors := slices.DeleteFunc(stored.Incidents(e.collection, e.page.Visit), func(i inject.Incident) bool { return i.Kind == inject.Blocked })
	hasCharset := declaredCharset.MatchString(e.head.Get("Content-Type")) || declaredCharset.Match(e.markup[:min(len(e.markup), 1024)]) || bytes.HasPrefix(e.markup, []byte("\ufeff"))
	findings := []Finding{
		either("doctype", medium, !d.IsQuirky, "the page is in standards mode", "the page is in quirks mode"),
		either("character encoding", medium, hasCharset, "it is declared as "+d.Charset, "it is not declared, so browsers guess"),
		either("obsolete elements", low, len(d.Obsolete) == 0, "there are none", "the page uses "+some(d.Obsolete)),
		either("element IDs", low, len(d.RepeatedIDs) == 0, "each is unique", "these are repeated: "+some(d.RepeatedIDs)),
		share("media types", medium, labelled, mislabelled, "each resource is served as what it is used for", "are not served as what they are used for"),
		either("open formats", high, len(closed) == 0, "nothing needs a plug-in or a closed format", "the page embeds "+some(closed)),
		either("script errors", medium, len(errors) == 0, "there are none", fmt.Sprintf("the live page has %d", len(errors))),
	}
	if sheets > 0 {
		findings = append(findings, share("style sheets", medium, sheets, faultySheets, "all of them parse", "have syntax errors"))
	}
	return findings
}

// parsesAsCSS looks only at tokens and brackets, which is all that holds for every level of CSS.
func (e *evidence) parsesAsCSS(c *warcstore.Capture) bool {
	_, sheet := stored.Decoded(e.collection, c, maxReadSize)
	for lexer, depth := css.NewLexer(parse.NewInputBytes(sheet)), 0; depth >= 0; {
		switch kind, _ := lexer.Next(); kind {
		case css.ErrorToken:
			return depth == 0
		case css.BadStringToken, css.BadURLToken:
			return false
		case css.LeftBraceToken, css.LeftParenthesisToken, css.FunctionToken:
			depth++
		case css.RightBraceToken, css.RightParenthesisToken:
			depth--
		default:
		}
	}
	return false
}

func (e *evidence) cohesion() []Finding {
	site := func(url string) string { return rewrite.Site(rewrite.SplitURL(url).Host()) }
	var findings []Finding
	others := map[string]bool{}
	for _, group := range []struct {
		name   string
		weight int
		types  []string
	}{
		{"scripts", high, []string{"script", "worker", "sharedworker"}}, {"style sheets", high, []string{"style"}},
		{"data", high, []string{"empty", "websocket"}}, {"images", medium, []string{"image"}},
		{"media and frames", medium, []string{"video", "audio", "iframe", "frame", "embed", "object"}}, {"fonts", low, []string{"font"}},
	} {
		total, remote := 0, []string(nil)
		for _, fetch := range e.fetches {
			if !slices.Contains(group.types, fetch.Type) || fetch.Outcome == proxy.Filtered {
				continue
			}
			if total++; site(fetch.URL) != site(e.page.URL) {
				remote, others[site(fetch.URL)] = append(remote, rewrite.SplitURL(fetch.URL).Host()), true
			}
		}
		if total > 0 {
			findings = append(findings, share(group.name, group.weight, total, remote, "all come from the site itself", "come from other sites"))
		}
	}
	dependence := Finding{"other sites", max(1-float64(len(others))/10, 0), medium, "the page needs no other"}
	if len(others) > 0 {
		dependence.Detail = "the page needs " + some(slices.Collect(maps.Keys(others)))
	}
	return append(findings, dependence)
}

func (e *evidence) metadata() []Finding {
	d := e.document
	given := func(check string, weight int, values ...string) Finding {
		value := cmp.Or(values...)
		return either(check, weight, value != "", value, "none is given")
	}
	meta := func(names ...string) string {
		for _, name := range names {
			if d.Meta[name] != "" {
				return d.Meta[name]
			}
		}
		return ""
	}
	return []Finding{
		given("title", high, d.Title),
		given("description", medium, meta("description", "og:description", "dc.description")),
		given("language", medium, d.Language, e.head.Get("Content-Language")),
		given("author", low, meta("author", "article:author", "dc.creator", "dcterms.creator", "citation_author")),
		given("date", low, meta("article:published_time", "datepublished", "date", "dc.date", "dcterms.created", "citation_publication_date", "time")),
		given("canonical address", low, redact.Rule(redact.Named).URL(meta("canonical", "og:url"))),
		either("structured data", low, d.HasStructuredData || meta("og:title", "dc.title") != "", "the page describes itself to machines", "there is none"),
		given("content type header", medium, e.head.Get("Content-Type")),
		given("version header", low, e.head.Get("Last-Modified"), e.head.Get("ETag")),
	}
}
