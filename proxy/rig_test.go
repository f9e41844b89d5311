package proxy_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/ca"
)

const site = "https://site.test"

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// rig is a mock web, on which every host is one handler, and a collection.
type rig struct {
	t             testing.TB
	dir           string
	roots         *ca.Authority
	plain, secure *httptest.Server

	mu       sync.Mutex
	handler  http.HandlerFunc
	hits     []string
	fetches  []proxy.Fetch
	problems []error
}

// echo answers with the request's target and body.
func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.Header().Set("Content-Type", "text/plain")
	_, _ = w.Write(append([]byte(r.RequestURI), body...))
}

// fresh never answers twice alike.
func fresh(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "text "+rand.Text()) }

func newRig(t testing.TB, handler http.HandlerFunc) *rig {
	t.Helper()
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	g := &rig{t: t, dir: filepath.Join(t.TempDir(), "collection"), roots: must(ca.New()), handler: handler}
	serve := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		g.hits = append(g.hits, r.Host+r.RequestURI)
		handler := g.handler
		g.mu.Unlock()
		handler(w, r)
	})
	g.plain, g.secure = httptest.NewServer(serve), httptest.NewUnstartedServer(serve)
	g.secure.EnableHTTP2, g.secure.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	g.secure.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		return g.roots.Leaf(strings.Replace(hello.ServerName, "impostor", "other", 1))
	}}
	g.secure.StartTLS()
	t.Cleanup(g.plain.Close)
	t.Cleanup(g.secure.Close)
	return g
}

func (g *rig) serve(handler http.HandlerFunc) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.handler = handler
}

func (g *rig) options() proxy.Options {
	return proxy.Options{
		Collection: g.dir,
		OnFetch: func(fetch proxy.Fetch) {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.fetches = append(g.fetches, fetch)
		},
		OnProblem: func(err error) {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.problems = append(g.problems, err)
		},
	}
}

func (g *rig) recordOptions() proxy.RecordOptions {
	options := proxy.RecordOptions{Options: g.options()}
	options.Origins.Roots = g.roots.Pool()
	options.Origins.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		server := g.secure
		if strings.HasSuffix(address, ":80") {
			server = g.plain
		}
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}
	return options
}

// record runs one recording, for the length of use.
func (g *rig) record(use func(client), changes ...func(*proxy.RecordOptions)) {
	options := g.recordOptions()
	for _, change := range changes {
		change(&options)
	}
	g.run(must(proxy.Record(options)), use)
}

// replay runs one replay, and checks that it does not reach the web.
func (g *rig) replay(use func(client), changes ...func(*proxy.ReplayOptions)) {
	options := proxy.ReplayOptions{Options: g.options()}
	for _, change := range changes {
		change(&options)
	}
	g.hits, g.fetches = nil, nil
	if g.run(must(proxy.Replay(options)), use); len(g.hits) > 0 {
		g.t.Errorf("replay reached the origin: %v", g.hits)
	}
}

func (g *rig) run(p *proxy.Proxy, use func(client)) {
	c := client{g.t, p, p.Client(), nil}
	c.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c.Transport.(*http.Transport).DisableCompression = true
	c.Timeout = time.Minute
	defer func() { check(p.Close()) }()
	use(c)
}

// stored returns all that the collection's files hold, with the WARCs unpacked.
func (g *rig) stored() string {
	var all bytes.Buffer
	check(filepath.WalkDir(g.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data := must(os.ReadFile(path))
		if strings.HasSuffix(path, ".gz") {
			data = must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(data)))))
		}
		all.Write(data)
		return nil
	}))
	return all.String()
}

// expectStored takes texts that the collection must hold, or with a leading "!" must not.
func (g *rig) expectStored(texts ...string) {
	g.t.Helper()
	stored := g.stored()
	for _, text := range texts {
		if bare, absent := strings.CutPrefix(text, "!"); strings.Contains(stored, bare) == absent {
			g.t.Errorf("the collection fails %q", text)
		}
	}
}

type client struct {
	t     testing.TB
	proxy *proxy.Proxy
	*http.Client
	headers []string
}

// with returns a client that also sends these headers, each as "Name: value".
func (c client) with(headers ...string) client {
	c.headers = slices.Concat(c.headers, headers)
	return c
}

func (c client) navigating() client {
	return c.with("Accept: text/html,*/*", "Sec-Fetch-Mode: navigate", "Sec-Fetch-Dest: document", "Sec-Fetch-User: ?1")
}

// from returns a client that asks, for a destination, on behalf of a page.
func (c client) from(page, destination string) client {
	return c.with("Referer: "+absolute(page), "Sec-Fetch-Dest: "+destination)
}

func absolute(url string) string {
	if strings.HasPrefix(url, "/") {
		return site + url
	}
	return url
}

// open takes a URL, perhaps with a method before it and a body after it, each set off by a space.
func (c client) open(line string) (*http.Response, error) {
	if strings.HasPrefix(line, "/") || strings.HasPrefix(line, "http") {
		line = "GET " + line
	}
	words := append(strings.SplitN(line, " ", 3), "")
	request := must(http.NewRequestWithContext(c.t.Context(), words[0], absolute(words[1]), strings.NewReader(words[2])))
	for _, field := range c.headers {
		name, value, _ := strings.Cut(field, ": ")
		request.Header.Set(name, value)
	}
	return c.Do(request)
}

type reply struct {
	status int // 0 if the exchange broke off
	header http.Header
	body   string
}

func (c client) ask(line string) reply {
	response, err := c.open(line)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{0, response.Header, string(body)}
	}
	return reply{response.StatusCode, response.Header, string(body)}
}

var shimTag = regexp.MustCompile(`<script [^>]*data-config='([^']*)'></script>`)

const miss = "(miss)"

// text returns the body without the shim's tag, or miss.
func (c client) text(line string) string {
	r := c.ask(line)
	if r.header.Get("Reprise-Match") == "missed" && r.status == http.StatusNotFound {
		return miss
	}
	return shimTag.ReplaceAllString(r.body, "")
}

// expect takes pairs of a request and the text that must answer it.
func (c client) expect(pairs ...string) {
	c.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := c.text(pairs[i]); got != pairs[i+1] {
			c.t.Errorf("request %d, %.80s: got %.200q, want %.200q", i/2+1, pairs[i], got, pairs[i+1])
		}
	}
}

// config returns what the shim in a page was started with.
func (r reply) config() (config inject.Config) {
	check(json.Unmarshal([]byte(shimTag.FindStringSubmatch(r.body)[1]), &config))
	return config
}

// logValue does for a page what its shim would.
func (c client) logValue(page reply, value string) reply {
	return c.ask("POST " + page.config().Endpoint + `journal {"life":"a","logs":[{"name":"n","values":["` + value + `"]}]}`)
}

func (r reply) loggedValue() any {
	if journal := r.config().Journal; len(journal) > 0 {
		return journal[0].Logs[0].Values[0]
	}
	return nil
}

func page(markup string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, markup)
	}
}

// inTurn answers each request with the next of its pages.
func inTurn(pages ...string) http.HandlerFunc {
	var mu sync.Mutex
	return func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		page(pages[0])(w, r)
		pages = pages[1:]
	}
}

func same[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300s, want %.300s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}
