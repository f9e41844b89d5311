package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/cmd/internal/console"
	"github.com/reprise-archive/reprise/cmd/internal/metrics"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/ca"
	"github.com/spf13/cobra"
)

// serving is what record and replay share: a listening proxy, and perhaps a browser on it.
type serving struct {
	operating
	terminal *terminal
	tally    tally
	console  *console.Console
	metrics  *metrics.Metrics
	windows  windows
	// proxy is set before the console is served.
	proxy  *proxy.Proxy
	names  []string
	public bool

	listen, auth, fetchLogPath string
	open, asJSON, askNames     bool
	fetchLog                   *fetchLog
	// urls are the pages to open.
	urls []string
}

func (s *serving) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&s.listen, "listen", "127.0.0.1:8080", "listen on `ADDRESS`; port 0 takes a free one")
	flags.BoolVar(&s.open, "open", false, "open a browser even without a URL")
	flags.StringVar(&s.windows.name, "browser", "", "open `NAME`: "+strings.Join(browser.Names(), ", ")+", a program's path, or none")
	flags.BoolVar(&s.windows.headless, "headless", false, "open the browser without a window")
	flags.StringVar(&s.auth, "auth", "", "require `USER:PASSWORD` of clients; @FILE reads it from a file (default $REPRISE_AUTH)")
	flags.StringSliceVar(&s.names, "public-name", nil, "also serve the console under the host `NAME`")
	flags.BoolVar(&s.askNames, "ask-names", false, "ask each client for a proxy user name, to tell parallel browsers apart")
	flags.StringVar(&s.fetchLogPath, "fetch-log", "", "write every request to `FILE`, as JSON Lines, for reprise diff")
	flags.BoolVar(&s.asJSON, "json", false, "print the proxy's address and the CA's path as JSON")
	flags.SortFlags = false
	_ = command.RegisterFlagCompletionFunc("browser", cobra.FixedCompletions(append(browser.Names(), "none"), cobra.ShellCompDirectiveDefault))
	command.ValidArgsFunction = completeCollection
}

// options checks all that can be checked before anything is created.
func (s *serving) options(collection string) (proxy.Options, error) {
	listen := s.listen
	if !strings.Contains(listen, ":") {
		listen = "127.0.0.1:" + listen
	}
	_, port, _ := net.SplitHostPort(listen)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return proxy.Options{}, usageProblem(fmt.Errorf("%q is not an address to listen on", s.listen), "write it as HOST:PORT, such as 127.0.0.1:8080")
	}
	auth, err := parseAuth(s.auth)
	if err != nil {
		return proxy.Options{}, err
	}
	if s.windows.name != "" && s.windows.name != "none" {
		if _, err := browser.Find(s.windows.name); err != nil {
			return proxy.Options{}, err
		}
	}
	if s.public && auth == "" {
		return proxy.Options{}, usageProblem(errors.New("--public has no effect without --auth"), "")
	}
	balancers, err := s.parseBalancers()
	if err != nil {
		return proxy.Options{}, err
	}
	s.console, s.metrics = s.newConsole(collection), metrics.New(version())
	authority, err := loadAuthority()
	if err == nil && s.fetchLogPath != "" {
		s.fetchLog, err = createFetchLog(s.fetchLogPath)
	}
	return proxy.Options{
		Collection: collection, Listen: listen, Auth: auth, Public: s.public, Names: s.hostNames(), AskNames: s.askNames, Authority: authority,
		Balancers: balancers, Metrics: s.metrics, OnFetch: s.onFetch, OnProblem: s.terminal.warn, OnIndexing: s.terminal.progress("Indexing"),
	}, err
}

// hostNames adds the machine's own name, which no page can give to another address.
func (s *serving) hostNames() []string {
	own, _ := os.Hostname()
	return append(s.names, own)
}

func (s *serving) newConsole(collection string) *console.Console {
	path, _ := filepath.Abs(collection) // else its name is left empty; a URL keeps its last part
	options := console.Options{Name: filepath.Base(path), Version: version(), OnProblem: s.terminal.warn}
	if s.windows.name != "none" {
		options.Browser = s.windows.name
	}
	if s.windows.name != "none" && browser.HasDisplay() {
		options.OpenBrowser = func(url string, reader proxy.PortOptions) error {
			_, err := s.windows.open(context.Background(), s.proxy, []string{url}, reader)
			return err
		}
	}
	return console.New(options)
}

func loadAuthority() (*ca.Authority, error) {
	home, err := ca.Home()
	if err != nil {
		return nil, failed(err, "set REPRISE_HOME to a folder for reprise's certificate authority")
	}
	authority, err := ca.Load(home)
	if err != nil {
		return nil, failed(fmt.Errorf("cannot load the certificate authority: %w", err),
			"delete its files in "+home+" to have a new one made, or set REPRISE_HOME to another folder")
	}
	return authority, nil
}

func (s *serving) onFetch(fetch proxy.Fetch) {
	s.console.OnFetch(fetch)
	s.metrics.Add(fetch)
	if s.tally.add(fetch); s.fetchLog != nil && fetch.Outcome != proxy.Unkept {
		s.fetchLog.Add(fetch)
	}
	if s.terminal.events != nil {
		s.terminal.logFetch(fetch)
		return
	}
	switch fetch.Outcome { //nolint:exhaustive // the rest are only counted
	case proxy.Missed:
		s.terminal.say("missed: %s %s", fetch.Method, fetch.URL)
		if len(fetch.Nearest) == 0 || len(fetch.Nearest[0].Differences) == 0 {
			s.terminal.say("  %s", fetch.Detail)
		}
		describeNearest(s.terminal.say, fetch.Nearest[:min(len(fetch.Nearest), 2)])
	case proxy.Failed, proxy.Inexact, proxy.Skipped:
		s.terminal.say("%s: %s %s: %s", fetch.Outcome, fetch.Method, fetch.URL, fetch.Detail)
	}
}

// run keeps the proxy up until a signal comes or its browser is closed, and then stops it.
func (s *serving) run(ctx context.Context, p *proxy.Proxy, collection string) error {
	t := s.terminal
	s.proxy = p
	s.console.Attach(p)
	s.metrics.Attach(p)
	wasTerminated := watchTermination()
	if s.asJSON {
		if err := t.printJSON(map[string]string{"address": p.Addr().String(), "proxy": p.URL().String(), "ca": p.Authority().Path, "console": consoleURL(p)}); err != nil {
			return errors.Join(err, p.Close())
		}
	}
	title := map[proxy.Mode]string{proxy.RecordMode: "Recording to", proxy.PauseMode: "Paused before recording to", proxy.PatchMode: "Patching", proxy.ReplayMode: "Replaying"}
	t.say("%s %s on %s. The console is at %s", title[p.Mode()], collection, p.URL().Host, consoleURL(p))
	opened, began := s.openBrowser(ctx, p), time.Now()
	var exited <-chan struct{}
	if opened != nil {
		exited = opened.Exited()
		t.say("Close the browser, or press Ctrl-C, to stop.")
	} else if t.events == nil {
		s.explainSetup(p)
	}
	redraw := time.NewTicker(200 * time.Millisecond)
	defer redraw.Stop()
	for stopping := false; !stopping; {
		select {
		case <-redraw.C:
			t.setStatus(s.tally.describeMode(p.Mode()))
		case <-ctx.Done():
			stopping = true
		case <-exited:
			// One that ends at once has failed, or has handed over to another process.
			const shortestSession = 3 * time.Second
			if err := opened.Err(); err != nil {
				t.report(failed(fmt.Errorf("the browser stopped: %w", err), "try another with --browser, or set up your own"))
				s.explainSetup(p)
			} else {
				stopping = time.Since(began) > shortestSession
			}
			exited = nil
		}
	}
	t.setStatus("Stopping…")
	defer t.setStatus("")
	if wasTerminated() {
		s.drainProxy(t, p)
	}
	if err := s.windows.close(); err != nil {
		t.warn(err)
	}
	s.console.Stop()
	p.Stop()
	return errors.Join(s.console.Close(), s.fetchLog.close(p.Collection()), p.Close())
}

// openBrowser returns nil if none is wanted or none starts. The proxy is of use either way.
func (s *serving) openBrowser(ctx context.Context, p *proxy.Proxy) *browser.Browser {
	if s.windows.name == "none" || len(s.urls) == 0 && !s.open {
		return nil
	}
	s.terminal.say("Opening a browser on a throwaway profile.")
	opened, err := s.windows.open(ctx, p, s.urls, proxy.PortOptions{})
	if err != nil && ctx.Err() == nil {
		s.terminal.warn(err)
	}
	return opened
}

func (s *serving) explainSetup(p *proxy.Proxy) {
	s.terminal.say(`
  Browser:  set its HTTP and HTTPS proxy to %s, and trust the certificate
            (reprise ca says how), or run this command again with --open
  curl:     curl --proxy %s --cacert %s https://example.com/

Press Ctrl-C to stop.`, p.URL().Host, p.URL(), shellWord(p.Authority().Path))
}
