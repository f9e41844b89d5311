package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// The test binary is also the reprise on the tests' PATH.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"reprise": main}) }

// server is a running reprise record or reprise replay.
type server struct {
	*exec.Cmd
	log     sharedBuffer
	address string
	client  *http.Client
}

// sharedBuffer can be read while a process writes to it.
type sharedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *sharedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *sharedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func startServer(dir string, env []string, args ...string) (*server, error) {
	s := &server{Cmd: exec.Command("reprise", append(args, "--listen", "127.0.0.1:0", "--json")...)}
	s.Dir, s.Env, s.Stderr = dir, append(os.Environ(), env...), &s.log
	out, err := s.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := s.Start(); err != nil {
		return nil, err
	}
	var started struct{ Address string }
	line, _ := bufio.NewReader(out).ReadBytes('\n')
	if err := json.Unmarshal(line, &started); err != nil {
		return nil, errors.Join(err, s.Wait(), errors.New(s.log.String()))
	}
	s.address = started.Address
	s.client = &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: started.Address})}}
	return s, nil
}

func (s *server) stop() error { return errors.Join(s.Process.Signal(os.Interrupt), s.Wait()) }

func (s *server) fetch(method, url, body string, header http.Header) (string, error) {
	request, err := http.NewRequestWithContext(context.Background(), method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	maps.Copy(request.Header, header)
	response, err := s.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return strconv.Itoa(response.StatusCode) + " " + string(text), err
}

func needSignals(t *testing.T) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send a process Ctrl-C")
	}
}

// Scripts have these commands besides testscript's own:
//
//	status N ARGS...   runs reprise, and expects that exit status
//	start ARGS...      starts a recorder or replayer, and sets $ADDRESS
//	halt               interrupts it; its log becomes stderr
//	get URL [BODY]     asks through it; the status and body become stdout
//	visit URL          likewise, as a browser's navigation
//	first-id           sets $ID from the JSON on stdout
//	tear COLLECTION    cuts the end off its first WARC
func TestScripts(t *testing.T) {
	needSignals(t)
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(w, "live "+r.URL.Path)
	}))
	t.Cleanup(origin.Close)
	type key struct{}
	running := func(ts *testscript.TestScript) **server { return ts.Value(key{}).(**server) }
	ask := func(header http.Header) func(*testscript.TestScript, bool, []string) {
		return func(ts *testscript.TestScript, _ bool, args []string) {
			text, err := (*running(ts)).fetch([]string{"GET", "POST"}[len(args)-1], args[0], strings.Join(args[1:], ""), header)
			ts.Check(err)
			_, _ = io.WriteString(ts.Stdout(), text)
		}
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("REPRISE_HOME", filepath.Join(env.WorkDir, ".home"))
			env.Setenv("ORIGIN", origin.URL)
			env.Values[key{}] = new(*server)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": func(ts *testscript.TestScript, _ bool, args []string) {
				status := 0
				if exit, ok := errors.AsType[*exec.ExitError](ts.Exec("reprise", args[1:]...)); ok {
					status = exit.ExitCode()
				}
				if strconv.Itoa(status) != args[0] {
					ts.Fatalf("the exit status is %d", status)
				}
			},
			"start": func(ts *testscript.TestScript, _ bool, args []string) {
				s, err := startServer(ts.MkAbs("."), []string{"REPRISE_HOME=" + ts.Getenv("REPRISE_HOME")}, args...)
				ts.Check(err)
				ts.Defer(func() { _ = s.Process.Kill() })
				ts.Setenv("ADDRESS", s.address)
				*running(ts) = s
			},
			"halt": func(ts *testscript.TestScript, mustFail bool, _ []string) {
				if err := (*running(ts)).stop(); (err != nil) != mustFail {
					ts.Fatalf("it ended with: %v", err)
				}
				_, _ = io.WriteString(ts.Stderr(), (*running(ts)).log.String())
			},
			"first-id": func(ts *testscript.TestScript, _ bool, _ []string) {
				ts.Setenv("ID", regexp.MustCompile(`"id":"([^"]+)"`).FindStringSubmatch(ts.ReadFile("stdout"))[1])
			},
			"get":   ask(nil),
			"visit": ask(http.Header{"Accept": {"text/html"}, "Cookie": {"session=CANARY-1234"}}),
			"tear": func(ts *testscript.TestScript, _ bool, args []string) {
				files, _ := filepath.Glob(ts.MkAbs(args[0] + "/*.warc.gz"))
				ts.Check(os.Truncate(files[0], int64(len(ts.ReadFile(files[0]))-20)))
			},
		},
	})
}
