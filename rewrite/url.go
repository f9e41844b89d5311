package rewrite

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"unicode"

	whatwg "github.com/nlnwa/whatwg-url/url"
	"golang.org/x/net/publicsuffix"
)

// URLParts are the pieces of an absolute URL, exactly as it spells them.
type URLParts struct {
	Scheme, Authority, Path string
	Query                   string // without the "?"
}

// SplitURL cuts a URL into its parts without decoding or checking anything.
func SplitURL(url string) URLParts {
	var p URLParts
	url, _, _ = strings.Cut(url, "#")
	url, p.Query, _ = strings.Cut(url, "?")
	p.Scheme, p.Authority, _ = strings.Cut(url, "://")
	if slash := strings.IndexByte(p.Authority, '/'); slash >= 0 {
		p.Authority, p.Path = p.Authority[:slash], p.Authority[slash:]
	}
	return p
}

// Origin returns the scheme, host and port.
func (p URLParts) Origin() string { return p.Scheme + "://" + p.Authority }

// Host returns the host's name or address, without port or brackets.
func (p URLParts) Host() string {
	host := p.Authority[strings.LastIndexByte(p.Authority, '@')+1:]
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		host = host[:colon]
	}
	return strings.Trim(host, "[]")
}

// Site returns the registrable domain of a host, or the host if it has none.
func Site(host string) string {
	if _, err := netip.ParseAddr(host); err == nil {
		return host
	}
	if site, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil {
		return site
	}
	return host
}

// InDomain reports whether host is domain or lies under it.
func InDomain(host, domain string) bool {
	rest, ok := strings.CutSuffix(host, domain)
	return ok && (rest == "" || strings.HasSuffix(rest, "."))
}

// Resolve returns the URL that a browser would request for ref in a document at
// base. It reports false unless that is an http or https URL.
func Resolve(base, ref string) (string, bool) {
	url, err := whatwg.ParseRef(base, ref)
	if err != nil || url.Scheme() != "http" && url.Scheme() != "https" {
		return "", false
	}
	url.SetUsername("")
	url.SetPassword("")
	return url.Href(true), true
}

// hasScheme tells "mailto:x" from "localhost:8000".
var hasScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*:($|\D)`)

// TypedURLs returns the URLs that a person may mean by text, the likeliest
// first. Without a scheme there are two, and https comes first unless the text
// names another port than 443.
func TypedURLs(text string) ([]string, error) {
	text = strings.TrimSpace(text)
	candidates := []string{text}
	if !hasScheme.MatchString(text) {
		text = strings.TrimPrefix(text, "//")
		candidates = []string{"https://" + text, "http://" + text}
	}
	for i, candidate := range candidates {
		url, err := whatwg.Parse(candidate)
		if err != nil || url.Scheme() != "http" && url.Scheme() != "https" {
			return nil, fmt.Errorf("%q is not an http or https URL", text)
		}
		candidates[i] = url.Href(false)
	}
	if first := SplitURL(candidates[0]); len(candidates) == 2 && !strings.HasSuffix(strings.TrimSuffix(first.Authority, "]"), first.Host()) {
		candidates[0], candidates[1] = candidates[1], candidates[0]
	}
	return candidates, nil
}

// TypedHost returns the host that a person means by a name or a whole URL, less any "*." before it.
func TypedHost(text string) (string, error) {
	urls, err := TypedURLs(strings.TrimLeft(strings.TrimSpace(text), "*."))
	if err != nil {
		return "", fmt.Errorf("%q is not a host name", text)
	}
	return SplitURL(urls[0]).Host(), nil
}

// EscapeURL percent-encodes the bytes that some browsers and crawlers send as they are and others do not.
func EscapeURL(url string) string {
	isOdd := func(r rune) bool { return r <= ' ' || r >= 0x7f || strings.ContainsRune("\"'<>^`{|}", r) }
	if !strings.ContainsFunc(url, isOdd) {
		return url
	}
	var escaped []byte
	for _, c := range []byte(url) {
		if isOdd(rune(c)) {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

// AsSent returns a URL from an archive as a client would ask for it: without
// user, default port or fragment, with a path, and with odd bytes escaped.
func AsSent(url string) string {
	p := SplitURL(url)
	if p.Path == "" || strings.ContainsFunc(p.Scheme, unicode.IsUpper) || strings.ContainsAny(url, "#\\") || strings.Contains(p.Path, "/.") ||
		strings.ContainsFunc(p.Authority, func(r rune) bool { return r == '@' || r == ':' || r > unicode.MaxASCII || unicode.IsUpper(r) }) {
		// Bytes that are not UTF-8 must be escaped before the parser replaces them.
		origin := len(p.Origin())
		if resolved, ok := Resolve("http://invalid/", url[:min(origin, len(url))]+EscapeURL(url[min(origin, len(url)):])); ok {
			url = resolved
		}
	}
	return EscapeURL(url)
}
