package rewrite

import (
	"bytes"
	"cmp"
	"html"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/css"
)

// A Candidate is a resource that a browser fetches or not, by its screen and abilities.
type Candidate struct {
	URL  string
	Type string // "image", "icon", "style" or "font"; "" for a resource that is no candidate
}

type candidateList struct {
	base  string
	found []Candidate
}

func (l *candidateList) add(kind, ref string) {
	if ref = strings.TrimSpace(ref); ref == "" || ref[0] == '#' || strings.HasPrefix(ref, "data:") {
		return
	}
	if url, ok := Resolve(l.base, ref); ok {
		l.found = append(l.found, Candidate{url, kind})
	}
}

// PageCandidates lists what a page's markup and inline styles may make some browser fetch.
func PageCandidates(markup []byte, pageURL string) []Candidate {
	return pageLinks(markup, pageURL, false)
}

// PageResources lists the candidates, and also what every browser fetches for the markup.
func PageResources(markup []byte, pageURL string) []Candidate {
	return pageLinks(markup, pageURL, true)
}

// Title returns the title of a page in UTF-8. It reports false if the markup ends before one.
func Title(markup []byte) (string, bool) {
	for t := range tokens(markup) {
		if t.name == "title" || t.name == "svg" {
			return strings.Join(strings.Fields(html.UnescapeString(string(t.rawText))), " "), true
		}
	}
	return "", false
}

func pageLinks(markup []byte, pageURL string, all bool) []Candidate {
	list := candidateList{base: pageURL}
	hasBase, afterSource := false, false
	for t := range tokens(markup) {
		if t.kind != startTag {
			continue
		}
		value := func(name string) string { return t.attribute(name).value() }
		switch t.name {
		case "base":
			if base, ok := Resolve(pageURL, value("href")); ok && !hasBase {
				list.base, hasBase = base, true
			}
		case "img":
			if value("srcset") != "" || value("loading") != "" || afterSource {
				list.add("image", value("src"))
			}
		case "link":
			list.addLink(strings.Fields(strings.ToLower(value("rel"))), value("href"))
		case "style":
			list.addStyle(t.rawText)
		}
		if all {
			for _, name := range []string{"src", "poster", "data", "background", "data-src"} {
				list.add("", value(name))
			}
			if rel := strings.ToLower(value("rel")); t.name == "use" || t.name == "link" && (strings.Contains(rel, "preload") || rel == "manifest") {
				list.add("", cmp.Or(value("href"), value("xlink:href")))
			}
		}
		for _, name := range []string{"srcset", "imagesrcset"} {
			list.addSrcset(value(name))
		}
		if style := value("style"); style != "" {
			list.addStyle([]byte(style))
		}
		afterSource = t.name == "source"
	}
	return list.found
}

func (l *candidateList) addLink(relations []string, ref string) {
	switch {
	case slices.Contains(relations, "stylesheet"):
		l.add("style", ref)
	case slices.Contains(relations, "icon"), slices.Contains(relations, "apple-touch-icon"):
		l.add("icon", ref)
	}
}

// SrcsetCandidates lists the images of a srcset attribute.
func SrcsetCandidates(srcset, base string) []Candidate {
	list := candidateList{base: base}
	list.addSrcset(srcset)
	return list.found
}

// addSrcset allows for URLs that themselves hold commas.
func (l *candidateList) addSrcset(srcset string) {
	const space = " \t\r\n\f"
	for {
		if srcset = strings.TrimLeft(srcset, space+","); srcset == "" {
			return
		}
		url := srcset
		if end := strings.IndexAny(srcset, space); end >= 0 {
			url = srcset[:end]
		}
		if srcset = srcset[len(url):]; !strings.HasSuffix(url, ",") {
			_, srcset, _ = strings.Cut(srcset, ",") // the descriptors
		}
		l.add("image", strings.TrimRight(url, ","))
	}
}

// StyleCandidates lists what a style sheet may make some browser fetch.
func StyleCandidates(sheet []byte, sheetURL string) []Candidate {
	list := candidateList{base: sheetURL}
	list.addStyle(sheet)
	return list.found
}

// obsoleteFont matches formats that no current browser loads.
var obsoleteFont = regexp.MustCompile(`(?i)\.(eot|svg)([?#]|$)`)

func (l *candidateList) addStyle(sheet []byte) {
	if !bytes.ContainsAny(sheet, "(@") {
		return
	}
	var (
		rule      string   // the at-rule whose prelude or, for a font, whose block this is
		functions []string // those that are open
		face      []string
		subset    bool
	)
	for lexer := css.NewLexer(parse.NewInputBytes(slices.Clone(sheet))); ; {
		kind, text := lexer.Next()
		ref := ""
		switch kind { //nolint:exhaustive // the rest hold no URL
		case css.ErrorToken:
			return
		case css.AtKeywordToken:
			rule = strings.ToLower(string(text))
		case css.FunctionToken, css.LeftParenthesisToken:
			functions = append(functions, strings.ToLower(string(text)))
		case css.RightParenthesisToken:
			functions = functions[:max(len(functions)-1, 0)]
		case css.URLToken:
			ref = cssText(bytes.TrimSuffix(text[bytes.IndexByte(text, '(')+1:], []byte(")")))
		case css.StringToken:
			if rule == "@import" && len(functions) == 0 || len(functions) > 0 && strings.HasSuffix(functions[len(functions)-1], "image-set(") {
				ref = cssText(text)
			}
		case css.IdentToken:
			subset = subset || rule == "@font-face" && bytes.EqualFold(text, []byte("unicode-range"))
		case css.SemicolonToken, css.LeftBraceToken:
			if rule != "@font-face" {
				rule = ""
			}
		case css.RightBraceToken:
			// The page's text, not the device, decides which of a font's many subsets load.
			if !subset || len(face) > 1 {
				for _, source := range face {
					l.add("font", source)
				}
			}
			rule, face, subset = "", nil, false
		}
		switch {
		case ref == "" || rule == "@namespace" || rule == "@supports":
		case rule == "@import":
			l.add("style", ref)
		case rule != "@font-face":
			l.add("image", ref)
		case !obsoleteFont.MatchString(ref):
			face = append(face, ref)
		}
	}
}

var cssEscape = regexp.MustCompile(`\\([0-9a-fA-F]{1,6}\s?|(?s:.))`)

// cssText returns the value of a string or of the inside of url().
func cssText(raw []byte) string {
	text := strings.TrimSpace(string(raw))
	if len(text) >= 2 && (text[0] == '"' || text[0] == '\'') {
		text = text[1 : len(text)-1]
	}
	if !strings.Contains(text, `\`) {
		return text
	}
	return cssEscape.ReplaceAllStringFunc(text, func(escape string) string {
		if code, err := strconv.ParseInt(strings.TrimSpace(escape[1:]), 16, 32); err == nil {
			return string(rune(code))
		}
		return strings.TrimPrefix(escape[1:], "\n")
	})
}
