package robots

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestRules(t *testing.T) {
	for _, c := range []struct{ text, allowed, forbidden string }{
		{"", "/ /a", ""},
		{"User-agent: *\nDisallow:", "/a", ""},
		{"\ufeffUSER-AGENT : * # all\r\ndisallow:/a\rAllow: /a/b", "/ /A /a/b/c", "/a /ab /a/c"},
		{"Disallow: /\nnonsense\nUser-agent: other\nDisallow: /", "/a", ""},
		{"User-agent: *\nDisallow: /\n\nUser-agent: other\n\nUser-agent: Reprise/2\nDisallow: /a\nUser-agent: reprise\nDisallow: /b", "/c", "/a /b"},
		{"User-agent: *\nDisallow: /\nUser-agent: reprise\nAllow:", "/a", ""},
		{"User-agent: *\nDisallow: /*.pdf$\nDisallow: /*?sort=", "/a.pdf?x /apdf /a?x&sort=1", "/x/a.pdf /a?sort=1 /a.pdf#2"},
		{"User-agent: *\nDisallow: /a\nAllow: /a", "/a", ""},
		{"User-agent: *\nDisallow: /café\nDisallow: /%7Ex\nDisallow: /a%2fb", "/a/b", "/caf%c3%a9 /~x /a%2Fb"},
	} {
		rules := Parse(c.text)
		for want, paths := range map[bool]string{true: c.allowed, false: c.forbidden} {
			for path := range strings.FieldsSeq(paths) {
				if rules.Allows("https://a.test"+path) != want {
					t.Errorf("%q is wrong about %s", c.text, path)
				}
			}
		}
	}
	if rules := Parse("Sitemap: https://a.test/s.xml\nUser-agent: *\nCrawl-delay: 1.5\nCrawl-delay: soon"); rules.Delay != 1500*time.Millisecond || len(rules.Sitemaps) != 1 {
		t.Errorf("%+v", rules)
	}
}

func TestAServerErrorForbidsOnlyWhileItLasts(t *testing.T) {
	statuses := []int{503, 404}
	cache := NewCache(func(context.Context, string) (*http.Response, error) {
		status := statuses[0]
		statuses = statuses[1:]
		return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader("User-agent: *\nDisallow: /"))}, nil
	})
	for i := range 3 {
		if rules, err := cache.For(t.Context(), "https://a.test/x"); (err != nil) != (i == 0) || !rules.Allows("https://a.test/x") {
			t.Errorf("call %d: %+v, %v", i, rules, err)
		}
	}
}
