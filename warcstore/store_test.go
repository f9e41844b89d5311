package warcstore_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reprise-archive/reprise/warcstore"
)

// urlKeyer keys a capture by its method, URL and body.
type urlKeyer struct{}

func (urlKeyer) Version() string         { return "test" }
func (urlKeyer) Place(url string) string { return url }
func (urlKeyer) Keys(x *warcstore.Exchange) ([]warcstore.Key, string) {
	return []warcstore.Key{keyOf(x.Method, x.URL, x.RequestBody)}, x.Response.Get("Vary")
}

func keyOf(method, url string, body []byte) warcstore.Key {
	sum := sha256.Sum256([]byte(method + url + string(body)))
	return warcstore.Key(sum[:16])
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// store is an open collection that remembers its problems.
type store struct {
	*warcstore.Collection
	close func()

	mu       sync.Mutex
	problems []error
}

func open(t testing.TB, dir string) *store {
	t.Helper()
	s := new(store)
	s.Collection = must(warcstore.Open(dir, warcstore.Options{Keyer: urlKeyer{}, Create: true, OnProblem: func(err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.problems = append(s.problems, err)
	}}))
	s.close = sync.OnceFunc(func() { check(s.Close()) })
	t.Cleanup(func() { s.close() })
	return s
}

func get(url string) warcstore.Exchange {
	return warcstore.Exchange{
		Capture:  warcstore.Capture{Method: "GET", URL: url, Time: time.Now()},
		Request:  "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n",
		Response: "HTTP/1.1 200 OK\r\ncontent-TYPE: text/plain\r\n\r\n",
	}
}

func item(n int) string { return fmt.Sprintf("https://a.test/%03d", n) }

// record writes a recording in which each payload stands at item(its position).
func record(t testing.TB, dir string, options warcstore.WriterOptions, payloads ...string) {
	t.Helper()
	s := open(t, dir)
	w := must(s.NewWriter(options))
	for i, payload := range payloads {
		check(w.Append(get(item(i)), []byte(payload)))
	}
	check(w.Close())
	s.close()
}

// payloads returns those of all captures that can be read, by URL.
func (s *store) payloads() []string {
	var all []string
	for c := range s.Captures() {
		if payload, err := s.ReadAll(c); err == nil {
			all = append(all, string(payload))
		}
	}
	return all
}

func (s *store) find(url string) *warcstore.Capture {
	found, _ := s.Lookup(url, keyOf("GET", url, nil), time.Now(), 1)
	return found[0]
}

func warcs(dir string) []string { return must(filepath.Glob(filepath.Join(dir, "*.warc.gz"))) }

func keepOnlyWARCs(dir string) {
	for _, entry := range must(os.ReadDir(dir)) {
		if !strings.HasSuffix(entry.Name(), ".warc.gz") {
			check(os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
}

func noise(seed uint64, size int) string {
	var key [32]byte
	copy(key[:], fmt.Sprint(seed))
	return string(must(io.ReadAll(io.LimitReader(rand.NewChaCha8(key), int64(size)))))
}

func expectPayloads(t *testing.T, s *store, want ...string) {
	t.Helper()
	if got := s.payloads(); !slices.Equal(got, want) {
		t.Fatalf("got %d payloads %.30q, want %d %.30q", len(got), got, len(want), want)
	}
}
