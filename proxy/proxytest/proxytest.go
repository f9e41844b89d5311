// Package proxytest starts recorders and replayers for tests, as
// [net/http/httptest] starts servers.
package proxytest

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/fetchset"
)

// A Server is a recorder or replayer on a free loopback port, with a certificate authority of its own.
type Server struct {
	// URL is the proxy's, for a browser or for HTTPS_PROXY.
	URL string
	// CAFile is the path of the certificate that clients must trust, in PEM.
	CAFile string
	Proxy  *proxy.Proxy

	client   *http.Client
	mu       sync.Mutex
	requests []fetchset.Request
	problems []error
}

// NewRecorder starts recording into a collection, which is made if need be.
// Unlike the command, it may reach loopback servers. It panics if it cannot start.
func NewRecorder(collection string, changes ...func(*proxy.RecordOptions)) *Server {
	s := new(Server)
	options := proxy.RecordOptions{Options: proxy.Options{Collection: collection}}
	options.Origins.AllowedHosts = []string{"localhost", "127.0.0.1", "::1"}
	for _, change := range changes {
		change(&options)
	}
	s.listenTo(&options.Options)
	return s.started(proxy.Record(options))
}

// NewReplayer starts replaying a collection, or one archive file. It panics if it cannot start.
func NewReplayer(collection string, changes ...func(*proxy.ReplayOptions)) *Server {
	s := new(Server)
	options := proxy.ReplayOptions{Options: proxy.Options{Collection: collection}}
	for _, change := range changes {
		change(&options)
	}
	s.listenTo(&options.Options)
	return s.started(proxy.Replay(options))
}

func (s *Server) listenTo(options *proxy.Options) {
	callers := options.OnFetch
	options.OnFetch = func(fetch proxy.Fetch) {
		if callers != nil {
			callers(fetch)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests = append(s.requests, fetchset.RequestOf(fetch))
	}
	if options.OnProblem == nil {
		options.OnProblem = func(err error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.problems = append(s.problems, err)
		}
	}
}

func (s *Server) started(p *proxy.Proxy, err error) *Server {
	if err != nil {
		panic("proxytest: " + err.Error())
	}
	folder, err := os.MkdirTemp("", "reprise-ca-")
	if err == nil {
		s.CAFile = filepath.Join(folder, "ca.pem")
		err = os.WriteFile(s.CAFile, p.Authority().PEM(), 0o600)
	}
	if err != nil {
		panic("proxytest: " + errors.Join(err, p.Close()).Error())
	}
	s.Proxy, s.URL, s.client = p, p.URL().String(), p.Client()
	return s
}

// Client returns a client that goes through the proxy and trusts it.
func (s *Server) Client() *http.Client { return s.client }

// Fetches returns the requests so far, in the order in which they began.
func (s *Server) Fetches() []fetchset.Request {
	s.Proxy.AwaitExchanges()
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedStableFunc(slices.Values(s.requests), func(a, b fetchset.Request) int { return a.Time.Compare(b.Time) })
}

// Differences compares the requests so far with the whole collection, as reprise diff does.
// Given kinds, it returns only those. Call it before Close.
func (s *Server) Differences(kinds ...proxy.Outcome) (found []fetchset.Difference) {
	run := fetchset.NewRun(s.Fetches())
	if err := s.Proxy.Collection().Refresh(); err != nil {
		panic("proxytest: " + err.Error())
	}
	for _, c := range fetchset.Compare(fetchset.OfCollection(s.Proxy.Collection()), run, fetchset.Options{Always: kinds}) {
		found = append(found, c.Differences...)
	}
	return slices.DeleteFunc(found, func(d fetchset.Difference) bool { return len(kinds) > 0 && !slices.Contains(kinds, d.Kind) })
}

// Check returns an error that lists the [Server.Differences], if there are any. It also
// fails if no request came, as when the code under test did not use the proxy.
func (s *Server) Check(kinds ...proxy.Outcome) error {
	if fetchset.NewRun(s.Fetches()).IsEmpty(nil) {
		return fmt.Errorf("no request came through the proxy at %s", s.URL)
	}
	var errs []error
	for _, d := range s.Differences(kinds...) {
		errs = append(errs, errors.New(d.String()))
	}
	return errors.Join(errs...)
}

// Close stops the proxy. It returns any failure to write, and any damage that was met.
func (s *Server) Close() error {
	s.client.CloseIdleConnections()
	err := errors.Join(s.Proxy.Close(), os.RemoveAll(filepath.Dir(s.CAFile)))
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(append(s.problems, err)...)
}
