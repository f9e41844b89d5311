package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/crawl"
)

func crawlPages(t *testing.T, s *site, status int, args ...string) string {
	t.Helper()
	var rows []string
	for _, page := range repriseJSON[[]crawl.Page](t, status, append([]string{"crawl", "--delay", "0"}, args...)...) {
		rows = append(rows, strings.TrimSuffix(fmt.Sprintf("%s %s", strings.TrimPrefix(page.URL, s.URL), page.Outcome), " recorded"))
	}
	slices.Sort(rows)
	return strings.Join(rows, ", ")
}

func links(targets ...string) (markup string) {
	for _, target := range targets {
		markup += `<a href="` + target + `">link</a> `
	}
	return "<!doctype html><title>Page</title>" + markup
}

func expectText(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("\ngot  %s\nwant %s", got, want)
	}
}

func TestCrawlKeepsToItsScope(t *testing.T) {
	needChromium(t)
	const lazy = `<div style="height:5000px"></div><img loading=lazy src=late.png width=9 height=9><div id=end>end</div><script>
		new IntersectionObserver(([seen]) => seen.isIntersecting && !window.grown && fetch('more.txt').then(r => r.text()).then(text => {
			window.grown = true;
			document.body.insertAdjacentHTML('beforeend', '<div style="height:3000px"></div>' + text);
		})).observe(end)</script>`
	s := newSite(t, map[string]string{
		"/robots.txt":     "User-agent: *\nDisallow: /docs/private",
		"/docs":           "-> /docs/",
		"/docs/":          links("a#part", "a", "../outside", "private", "detour", "tag/x", "file.zip", "lazy", "mailto:x@example.com"),
		"/docs/a":         links("b") + "<script>alert('hello')</script>",
		"/docs/b":         links("c"),
		"/docs/detour":    "-> /docs/private/2",
		"/docs/file.zip":  strings.Repeat("zip ", 1<<20),
		"/docs/lazy":      links() + lazy,
		"/docs/more.txt":  `<a href="found">added by scrolling</a>`,
		"/docs/found":     links(),
		"/docs/private/2": links(),
	})
	dir := t.TempDir()
	expectText(t, crawlPages(t, s, 0, dir, s.URL+"/docs", "--depth", "2", "--exclude", "/tag/*"),
		"/docs, /docs/a, /docs/b, /docs/detour disallowed, /docs/file.zip, /docs/found, /docs/lazy, /docs/private disallowed")
	expectIn(t, strings.Join(s.takeHits(), "\n"), "/docs/late.png", "!/outside", "!private", "!/tag/", "!/docs/c")
	stored := string(warcText(t, dir))
	for _, kind := range []string{"view", "thumbnail", "text", "pageinfo"} {
		expectIn(t, stored, "WARC-Target-URI: urn:"+kind+":"+s.URL+"/docs/lazy\r\n")
	}
	expectIn(t, stored, "end\nadded by scrolling", `/docs/late.png":{"status":200,"mime":"image/png","type":"image"}`, s.texts["/docs/file.zip"])
	reprise(t, 0, "check", dir)
	out, _ := reprise(t, 0, "verify", dir, s.URL+"/docs/lazy", s.URL+"/docs/file.zip", s.URL+"/docs")
	expectIn(t, out, "Verified 3 pages: 2 passed, 0 fell short, 1 not replayed.")
}

func TestCrawlTakesSitemapsAndSteps(t *testing.T) {
	needChromium(t)
	s := newSite(t, map[string]string{
		"/sitemap.xml": `<sitemapindex><sitemap><loc>$SITE/part.xml</loc></sitemap></sitemapindex>`,
		"/part.xml":    `<urlset><url><loc> $SITE/shop </loc></url><url><loc>http://elsewhere.example/</loc></url></urlset>`,
		"/plain":       links(),
		"/shop": links() + `<button onclick="fetch('/clicked')">Load   more</button><p id=menu onmouseover="fetch('/hovered')">Menu</p>
			<form onsubmit="fetch('/find?q=' + q.value); setTimeout(() => late.hidden = false, 900); return false"><input id=q></form>
			<p id=late hidden onclick="fetch('/late')">Late</p>`,
	})
	steps := writeFile(t, "steps.txt", "\ufeffon /shop\r\nClick “load more”\r\nhover #menu\r\n\r\ntype \"tea\" into #q\r\npress enter\r\nwait #late\r\nclick #late\r\nclick #never\r\n")
	seeds := writeFile(t, "seeds.txt", "# pages\n"+s.URL+"/plain\n")
	_, log := reprise(t, 0, "crawl", t.TempDir(), "--seeds", seeds, "--sitemap", s.URL+"/sitemap.xml", "--steps", steps)
	expectIn(t, log, "Crawled 2 pages", "The step on line 9 of", "!line 8 of")
	expectIn(t, strings.Join(s.takeHits(), "\n"), "/plain", "/clicked", "/hovered", "/find?q=tea", "/late")

	_, log = reprise(t, 1, "crawl", t.TempDir(), s.URL, "--steps", writeFile(t, "steps.txt", "click Load more!"))
	expectIn(t, log, `line 1 of the steps: "Load more!" is not a CSS selector`)
}

func TestCrawlOutlastsBadPages(t *testing.T) {
	needChromium(t)
	s := newSite(t, map[string]string{"/": links("slow", "broken", "gone"), "/slow": links("behind") + "<img src=never>", "/behind": links()})
	s.handle("/never", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	s.handle("/broken", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	expectText(t, crawlPages(t, s, 1, t.TempDir(), s.URL, "--timeout", "4"), "/, /behind, /broken failed, /gone, /slow timed-out")
}

// chain is a site whose pages lead from one to the next. Asking for /3 calls interrupt, once.
func chain(t *testing.T, interrupt func()) *site {
	s := newSite(t, map[string]string{"/": links("1"), "/1": links("2"), "/2": links("3?access_token=CANARY-0123456789"), "/4": links()})
	var once sync.Once
	s.handle("/3", func(w http.ResponseWriter, r *http.Request) {
		if once.Do(interrupt); r.FormValue("access_token") == "CANARY-0123456789" {
			_, _ = io.WriteString(w, links("4"))
		}
	})
	return s
}

func TestCrawlResumes(t *testing.T) {
	needChromium(t)
	needSignals(t)
	for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
		t.Run(signal.String(), func(t *testing.T) {
			reached, stopped := make(chan struct{}), make(chan struct{})
			s, dir := chain(t, func() { close(reached); <-stopped }), t.TempDir()
			first := command(t, "crawl", dir, s.URL)
			first.Env = append(first.Env, "TMPDIR="+shortTempDir(t))
			check(first.Start())
			<-reached
			check(first.Process.Signal(signal))
			if first.Wait() == nil {
				t.Error("an unfinished crawl passed for a finished one")
			}
			close(stopped)
			// The link from /2 has a secret, so only that page can give it again.
			expectText(t, strings.Split(crawlPages(t, s, 0, dir, s.URL), "?")[0], "/2, /3")
			if s.countHits("/1") != 1 || s.countHits("/4") != 1 {
				t.Errorf("the site was asked for %v", s.takeHits())
			}
			if n := strings.Count(string(warcText(t, dir)), "CANARY"); n > 2 { // the page that shows it, twice at most
				t.Errorf("the token is stored %d times", n)
			}
		})
	}
}

func TestCrawlGoesPastALimitOrBeginsAgain(t *testing.T) {
	needChromium(t)
	s, dir := chain(t, func() {}), t.TempDir()
	expectText(t, crawlPages(t, s, 0, dir, s.URL, "--limit", "1"), "/")
	expectText(t, crawlPages(t, s, 0, dir, s.URL, "--limit", "2"), "/1")
	expectText(t, crawlPages(t, s, 0, dir, s.URL, "--limit", "2"), "/, /1")
}

// shortTempDir is for a browser's profile, which holds a socket whose path must be short.
func shortTempDir(t *testing.T) string {
	dir := must(os.MkdirTemp("", "")) //nolint:usetesting // its paths are too long
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func TestCrawlSurvivesABrowserCrash(t *testing.T) {
	needChromium(t)
	if runtime.GOOS != "linux" {
		t.Skip("it finds the browser in /proc")
	}
	started := make(chan *exec.Cmd, 1)
	s := chain(t, func() {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", (<-started).Process.Pid))
		for _, list := range lists {
			children, _ := os.ReadFile(list)
			for child := range strings.FieldsSeq(string(children)) {
				check(must(os.FindProcess(must(strconv.Atoi(child)))).Kill())
			}
		}
		time.Sleep(200 * time.Millisecond)
	})
	var log strings.Builder
	c := command(t, "crawl", t.TempDir(), s.URL, "--delay", "0")
	c.Stderr = &log
	check(c.Start())
	started <- c
	if err := c.Wait(); err != nil || s.countHits("/3?access_token=CANARY-0123456789") != 2 {
		t.Errorf("%v, after %v", err, s.takeHits())
	}
	expectIn(t, log.String(), "Crawled 5 pages", "!CANARY")
}
