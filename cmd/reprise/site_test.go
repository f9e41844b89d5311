package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"io"
	"mime"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/warcstore"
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

func needChromium(t testing.TB) browser.Program {
	t.Helper()
	program, err := browser.Find("")
	if err != nil || program.IsFirefox() {
		if os.Getenv("CI") != "" {
			t.Fatal("CI must have Chromium installed")
		}
		t.Skip("none of Chrome, Chromium and Edge is installed")
	}
	return program
}

// site serves texts by path, typed by their extensions. A text "-> PATH" is a
// redirect, and every path that ends in .png is a picture.
type site struct {
	*httptest.Server
	mu       sync.Mutex
	texts    map[string]string
	handlers map[string]http.HandlerFunc
	hits     []string
}

func newSite(t testing.TB, texts map[string]string) *site {
	s := &site{texts: texts, handlers: map[string]http.HandlerFunc{}}
	s.Server = httptest.NewUnstartedServer(s) // its handler reads s.URL
	s.Start()
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

func (s *site) handle(path string, handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[path] = handler
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.hits = append(s.hits, strings.TrimPrefix(r.Method+" ", "GET ")+r.RequestURI)
	text, known := s.texts[r.URL.Path]
	handler := s.handlers[r.URL.Path]
	s.mu.Unlock()
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if kind := mime.TypeByExtension(path.Ext(r.URL.Path)); kind != "" {
		w.Header().Set("Content-Type", kind)
	}
	switch target, redirects := strings.CutPrefix(text, "-> "); {
	case handler != nil:
		handler(w, r)
	case redirects:
		http.Redirect(w, r, target, http.StatusSeeOther)
	case known:
		_, _ = io.WriteString(w, strings.ReplaceAll(text, "$SITE", s.URL))
	case path.Ext(r.URL.Path) == ".png":
		size := image.Pt(1200, 600)
		if strings.Contains(r.URL.Path, "small") {
			size = image.Pt(16, 16)
		}
		picture := image.NewRGBA(image.Rectangle{Max: size})
		draw.Draw(picture, picture.Bounds(), image.NewUniform(color.RGBA{30, 110, byte(len(r.URL.Path) * 16), 255}), image.Point{}, draw.Src)
		_ = png.Encode(w, picture)
	default:
		http.NotFound(w, r)
	}
}

// takeHits returns the requests since the last call, each as its target, after its method unless that is GET.
func (s *site) takeHits() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	hits := s.hits
	s.hits = nil
	return hits
}

func (s *site) countHits(target string) (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(s.hits), func(hit string) bool { return hit != target }))
}

// command gives a browser's own traffic nowhere to go.
func command(t testing.TB, args ...string) *exec.Cmd {
	c := exec.Command("reprise", args...)
	c.Env = append(os.Environ(), "REPRISE_HOME="+t.TempDir(), "HTTP_PROXY=http://127.0.0.1:1", "HTTPS_PROXY=http://127.0.0.1:1")
	return c
}

// reprise runs a command that must end with a status, and returns its stdout and stderr.
func reprise(t testing.TB, status int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, log strings.Builder
	c := command(t, args...)
	c.Stdout, c.Stderr = &out, &log
	if err := c.Run(); c.ProcessState == nil || c.ProcessState.ExitCode() != status {
		t.Fatalf("reprise %s: %v, want status %d\n%s%s", strings.Join(args, " "), err, status, &out, &log)
	}
	return out.String(), log.String()
}

func repriseJSON[T any](t testing.TB, status int, args ...string) (result T) {
	t.Helper()
	out, _ := reprise(t, status, append(args, "--json")...)
	check(json.Unmarshal([]byte(out), &result))
	return result
}

func writeFile(t testing.TB, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func expectIn(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, part := range wanted {
		if bare, absent := strings.CutPrefix(part, "!"); strings.Contains(text, bare) == absent {
			t.Errorf("%q fails in:\n%.3000s", part, text)
		}
	}
}

// warcText returns the collection's records, less the captures whose URLs end in any of the suffixes.
func warcText(t testing.TB, dir string, without ...string) []byte {
	collection := must(proxy.OpenCollection(proxy.Options{Collection: dir}, false))
	var text bytes.Buffer
	_, err := collection.ExportWARC(t.Context(), &text, "all.warc", false, warcstore.ExportOptions{
		Select: func(c *warcstore.Capture) bool {
			return !slices.ContainsFunc(without, func(suffix string) bool { return strings.HasSuffix(c.URL, suffix) })
		},
		SelectOther: func(string) bool { return true },
	})
	check(errors.Join(err, collection.Close()))
	return text.Bytes()
}

// withHoles returns a copy of a collection that lacks some captures.
func withHoles(t testing.TB, dir string, suffixes ...string) string {
	return filepath.Dir(writeFile(t, "holed.warc", string(warcText(t, dir, suffixes...))))
}
