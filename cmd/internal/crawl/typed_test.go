package crawl

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// spellings returns a text as people and programs save it.
func spellings(text string) []string {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return []string{
		text, "\ufeff" + text, wide, strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"),
		strings.ReplaceAll(text, "\n", " \t\n\n  "), strings.TrimSpace(text),
	}
}

func TestSeeds(t *testing.T) {
	for _, text := range spellings("# news\nExample.COM/a  # the first\n\"http://example.com/b,c\"\nlocalhost:8000\nhttps://bücher.example/#top\n") {
		seeds, err := ReadSeeds("f", strings.NewReader(text))
		if got := fmt.Sprint(seeds, err); got != "[https://example.com/a http://example.com/b,c http://localhost:8000/ https://xn--bcher-kva.example/#top] <nil>" {
			t.Errorf("%q gave %s", text, got)
		}
	}
	for _, line := range []string{"URL", "My seeds", "example.com,Home page", "example.com\tHome", "ftp://example.com", "example.com/caf\xe9"} {
		if _, err := ReadSeeds("f", strings.NewReader("example.com\n"+line)); err == nil || !strings.HasPrefix(err.Error(), "f, line 2: ") {
			t.Errorf("%q gave %v", line, err)
		}
	}
}

func TestSteps(t *testing.T) {
	for _, text := range spellings("CLICK \"Accept  all\"\non /shop/*\nhover nav > a\ntype “a into b” into #q\npress Enter\nwait 1.5 s\nwait 'Done'\nscroll\n") {
		steps, err := ReadSteps("f", strings.NewReader(text))
		var got []string
		for _, s := range steps {
			got = append(got, fmt.Sprintf("%s|%s|%s%v|%s|%s", s.On, s.Action, s.Label, s.Path, *cmp.Or(s.Value, new("")), s.Pause))
		}
		want := "|click|Accept all[]||0s /shop/*|hover|[nav > a]||0s /shop/*|type|[#q]|a into b|0s /shop/*|press|[]|Enter|0s " +
			"/shop/*|wait|[]||1.5s /shop/*|wait|Done[]||0s /shop/*|scroll|[]||0s"
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for _, line := range []string{"tap #a", "click", `click ""`, "type #q hello", "press F13", "wait 2", "wait", "scroll down", "on", "on (a"} {
		if _, err := ReadSteps("f", strings.NewReader("scroll\n"+line)); err == nil || !strings.HasPrefix(err.Error(), "f, line 2: ") {
			t.Errorf("%q gave %v", line, err)
		}
	}
}

func TestSitemaps(t *testing.T) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, _ = io.WriteString(zipper, `<?xml version="1.0" encoding="ISO-8859-1"?><urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">`+
		"<url><loc>https://a.test/caf\xe9?x=1&y=2</loc><image:image><image:loc>https://a.test/i.png</image:loc></image:image></url></urlset>")
	_ = zipper.Close()
	files := map[string]string{
		"https://a.test/index.xml": "\ufeff\n<sitemapindex><sitemap><loc>https://a.test/index.xml</loc></sitemap><sitemap><loc>/1.xml.gz</loc></sitemap>" +
			"<sitemap><loc><![CDATA[https://a.test/2.txt]]></loc></sitemap></sitemapindex>",
		"https://a.test/1.xml.gz": packed.String(), "https://a.test/2.txt": "https://a.test/two\r\n", "https://a.test/page": "<!doctype html><html></html>",
	}
	get := func(_ context.Context, url string) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(files[url]))}, nil
	}
	if pages, err := readSitemap(t.Context(), get, "https://a.test/index.xml"); fmt.Sprint(pages, err) != "[https://a.test/caf%C3%A9?x=1&y=2 https://a.test/two] <nil>" {
		t.Error(pages, err)
	}
	if _, err := readSitemap(t.Context(), get, "https://a.test/page"); err == nil {
		t.Error("a page passed for a sitemap")
	}
}

func TestScope(t *testing.T) {
	for _, c := range []struct{ seed, final, include, admitted, refused string }{
		{"https://a.test/docs/x.html", "", "", "http://www.a.test/docs/y/z", "https://a.test/docs2/ https://b.a.test/docs/ https://a.test:8/docs/"},
		{"https://a.test/docs", "https://a.test/docs/", "", "https://a.test/docs/y", "https://a.test/blog"},
		{"https://a.test/", "https://en.a.test/home/start", "", "https://en.a.test/news https://a.test/x", "https://de.a.test/"},
		{"https://a.test/", "https://login.test/form/x", "", "https://a.test/x", "https://login.test/"},
		{"https://a.test/docs/", "", "/blog/*", "https://a.test/blog/1", "https://b.test/blog/1 https://a.test/docs/1"},
		{"https://a.test/", "", `^https://\w+\.a\.test/`, "https://b.a.test/1", "https://a.test/1"},
		{"https://a.test/", "", "a.test", "https://b.a.test/1", "https://share.test/?u=https://a.test/"},
	} {
		s, _ := newScope(strings.Fields(c.include), nil)
		for url := range strings.FieldsSeq(c.admitted + " " + c.refused) {
			if s.admits(url, foldersOfSeed(c.seed, cmp.Or(c.final, c.seed))) != slices.Contains(strings.Fields(c.admitted), url) {
				t.Errorf("from %s with %q, the scope is wrong about %s", c.seed, c.include, url)
			}
		}
	}
}

func FuzzTypedFiles(f *testing.F) {
	f.Add("on /a\ntype \"x\" into #q\nwait 2s\nexample.com")
	f.Fuzz(func(t *testing.T, text string) {
		seeds, _ := ReadSeeds("f", strings.NewReader(text))
		if slices.ContainsFunc(seeds, func(seed string) bool { return !isWebURL(seed) }) {
			t.Error(seeds)
		}
		if steps, err := ReadSteps("f", strings.NewReader(text)); err == nil && len(steps) == 0 {
			t.Error("no steps, and no error")
		}
	})
}
