package console_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"html"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/console"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/stored"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// rig is a recorder with a console, on a web whose every host serves texts by their URLs.
type rig struct {
	t     *testing.T
	dir   string
	proxy *proxy.Proxy
	// web goes through the proxy, and follows no redirect.
	web *http.Client

	mu    sync.Mutex
	texts map[string]string
}

func stay(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

func newRig(t *testing.T, changes ...func(*proxy.Options)) *rig {
	t.Parallel()
	g := &rig{t: t, dir: t.TempDir(), texts: map[string]string{}}
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		defer g.mu.Unlock()
		types := map[string]string{".css": "text/css", ".png": "image/png", ".pdf": "application/pdf"}
		w.Header().Set("Content-Type", cmp.Or(types[filepath.Ext(r.URL.Path)], "text/html; charset=utf-8"))
		_, _ = io.WriteString(w, g.texts["http://"+r.Host+r.RequestURI])
	}))
	t.Cleanup(origin.Close)
	c := console.New(console.Options{Name: "news", Browser: "no such browser", OnProblem: func(err error) { t.Error(err) }})
	options := proxy.ReplayOptions{Options: proxy.Options{Collection: g.dir, OnFetch: c.OnFetch, OnProblem: func(err error) { t.Error(err) }}}
	for _, change := range changes {
		change(&options.Options)
	}
	web := new(proxy.RecordOptions)
	web.Origins.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, origin.Listener.Addr().String())
	}
	g.proxy = must(proxy.Start(proxy.RecordMode, options, web))
	c.Attach(g.proxy)
	t.Cleanup(func() {
		c.Stop()
		g.proxy.Stop()
		check(errors.Join(c.Close(), g.proxy.Close()))
	})
	g.web = g.proxy.Client()
	g.web.CheckRedirect = stay
	return g
}

func (g *rig) serve(url, text string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.texts[url] = text
}

// send takes headers as "Name: value", and returns the status and the body.
func send(client *http.Client, method, url, body string, headers ...string) (int, string) {
	request := must(http.NewRequestWithContext(context.Background(), method, url, strings.NewReader(body)))
	for _, field := range headers {
		name, value, _ := strings.Cut(field, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	response := must(client.Do(request))
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

// visit loads a page and its resources, and returns the page's ID. A text that is not "" is what the site says now.
func (g *rig) visit(url, text string, resources ...string) (id string) {
	if text != "" {
		g.serve(url, text)
	}
	send(g.web, http.MethodGet, url, "", "Accept: text/html")
	for _, resource := range resources {
		send(g.web, http.MethodGet, resource, "", "Referer: "+url)
	}
	g.proxy.AwaitExchanges()
	g.proxy.AwaitBackground(g.t.Context())
	check(g.proxy.Collection().Refresh())
	for page := range stored.Pages(g.proxy.Collection(), nil) {
		id = page.PageID()
	}
	return id
}

func (g *rig) address() string { return g.proxy.URL().String() }

// get returns a screen, once any search behind it is up to date.
func (g *rig) get(path string) string {
	for {
		if _, text := send(g.web, http.MethodGet, g.address()+"/-/"+path, ""); !strings.Contains(text, "catching up") {
			return text
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// post sends a form as the console's own page would, and expects it to be taken.
func (g *rig) post(path string, fields ...string) string {
	g.t.Helper()
	form := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		form.Set(fields[i], fields[i+1])
	}
	status, text := send(g.web, http.MethodPost, g.address()+"/-/"+path, form.Encode(), "Origin: "+g.address(), "Content-Type: application/x-www-form-urlencoded")
	if status >= http.StatusBadRequest {
		g.t.Fatalf("%s: %d\n%s", path, status, text)
	}
	return text
}

var resultTitle = regexp.MustCompile(`<h2 dir="auto"><a [^>]*>([^<]*)`)

// found returns the titles that a search finds, in order.
func (g *rig) found(query string) string {
	var titles []string
	for _, match := range resultTitle.FindAllStringSubmatch(g.get("pages?"+query), -1) {
		titles = append(titles, html.UnescapeString(match[1]))
	}
	return strings.Join(titles, ", ")
}

// everything returns all that the collection's folder holds, with the WARCs unpacked.
func (g *rig) everything() string {
	var all bytes.Buffer
	check(filepath.WalkDir(g.dir, func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		if strings.HasSuffix(path, ".gz") {
			data = must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(data)))))
		}
		all.Write(bytes.TrimRight(data, "\x00"))
		return nil
	}))
	return all.String()
}

func (g *rig) expect(text string, wanted ...string) {
	g.t.Helper()
	for _, part := range wanted {
		if bare, absent := strings.CutPrefix(part, "!"); strings.Contains(text, bare) == absent {
			g.t.Errorf("%q fails in:\n%.2000q", part, text[max(strings.Index(text, bare)-200, 0):])
		}
	}
}

func (g *rig) same(what string, got, want any) {
	g.t.Helper()
	if got != want {
		g.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// replays returns the status and body that replay gives a URL.
func (g *rig) replays(url string) (int, string) {
	check(g.proxy.SetMode(proxy.ReplayMode))
	return send(g.web, http.MethodGet, url, "")
}
