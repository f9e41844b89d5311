package proxy_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/warcstore/storage/storagetest"
)

// direct asks the proxy's own address, and returns the status.
func (c client) direct(path string, headers ...string) int {
	c.Client = new(http.Client)
	return c.with(headers...).ask(c.proxy.URL().String() + path).status
}

func newBucketRig(t *testing.T, handler http.HandlerFunc) (*rig, *storagetest.Store) {
	s3, g := storagetest.Start(t), newRig(struct{ testing.TB }{t}, handler)
	g.dir = storagetest.Collection
	return g, s3
}

func TestAnOutageIsNeverAMiss(t *testing.T) {
	g, s3 := newBucketRig(t, inTurn("warm", "first", "second", "<p>page"))
	g.record(func(c client) {
		c.expect("/warm", "warm", "/news", "first", "/news", "second")
		c.logValue(c.navigating().ask("/page"), "drawn")
	}, func(options *proxy.RecordOptions) { options.MaxFileSize = 1 })
	s3.OnNewMachine()
	g.replay(func(c client) {
		c.expect("/warm", "warm", "/page", "<p>page", "/absent", miss)
		s3.Fail(storagetest.Down)
		for what, r := range map[string]reply{"a cold record": c.ask("/news"), "an unknown URL": c.ask("/absent"), "a page without its journal": c.navigating().with("User-Agent: other").ask("/page")} {
			if r.status != http.StatusServiceUnavailable || r.header.Get("Retry-After") == "" || r.header.Get("Reprise-Match") != "" || strings.Contains(r.body, "s3://") {
				t.Errorf("%s got %d, %v, %q", what, r.status, r.header, r.body)
			}
		}
		c.expect("/warm", "warm")
		same(t, "a memento", c.direct("/20300101000000/"+site+"/news"), http.StatusServiceUnavailable)
		s3.Await("it is unhealthy", func() bool { return c.direct(proxy.HealthPath) == http.StatusServiceUnavailable })
		s3.Fail(nil)
		s3.Await("it is healthy", func() bool { return c.direct(proxy.HealthPath) == http.StatusOK })
		c.expect("/news", "first", "/news", "second", "/absent", miss)
		same(t, "the journal", c.navigating().ask("/page").loggedValue(), "drawn")
	})
}

func TestAnOutageIsNoHoleToPatch(t *testing.T) {
	g, s3 := newBucketRig(t, fresh)
	g.record(func(c client) { c.ask("/a") })
	web := g.recordOptions()
	g.hits = nil
	g.run(must(proxy.Start(proxy.PatchMode, proxy.ReplayOptions{Options: g.options()}, &web)), func(c client) {
		s3.Fail(storagetest.Down)
		same(t, "the status", c.ask("/a").status, http.StatusServiceUnavailable)
		s3.Fail(nil)
	})
	same(t, "requests to the web", len(g.hits), 0)
}

// through returns a client that comes by way of a balancer, which names it by an address.
func (c client) through(address string) client {
	c.Client = c.proxy.Client()
	c.Transport.(*http.Transport).DialContext = func(ctx context.Context, network, to string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, to)
		if err == nil {
			_, err = fmt.Fprintf(conn, "PROXY TCP4 %s 192.0.2.100 40000 8080\r\n", address)
		}
		return conn, err
	}
	return c
}

func behind(balancers string) func(*proxy.ReplayOptions) {
	return func(options *proxy.ReplayOptions) {
		options.Balancers = []netip.Prefix{netip.MustParsePrefix(balancers)}
	}
}

type curatorCheck struct{}

func (curatorCheck) ServeConsole(w http.ResponseWriter, _ *http.Request, client proxy.Client) {
	if !client.IsCurator {
		w.WriteHeader(http.StatusForbidden)
	}
}

func TestReadersBehindANamedBalancerStayApart(t *testing.T) {
	g := newRig(t, inTurn("first", "second"))
	g.record(func(c client) { c.expect("/a", "first", "/a", "second") })
	g.replay(func(c client) {
		c.through("192.0.2.1").expect("/a", "first")
		c.through("192.0.2.2").expect("/a", "first")
		c.through("192.0.2.1").expect("/a", "second")
		same(t, "health with no header", c.direct(proxy.HealthPath), http.StatusOK)
		c.proxy.SetConsole(curatorCheck{})
		same(t, "a change from the balancer's machine", c.direct(proxy.ConsoleFolder), http.StatusForbidden)
	}, behind("127.0.0.0/8"))
	g.replay(func(c client) {
		same(t, "an answer after a header from another address", c.through("192.0.2.1").ask("/a").status == http.StatusOK, false)
	}, behind("192.0.2.0/24"))
	options := g.recordOptions()
	options.Balancers = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
	if _, err := proxy.Record(options); !errors.Is(err, proxy.ErrNeedsAuth) {
		t.Errorf("a recorder behind a balancer started with %v", err)
	}
}

func TestOnlyHealthNeedsNoCredentials(t *testing.T) {
	g := newRig(t, echo)
	g.record(func(c client) { c.ask("/a") })
	g.replay(func(c client) {
		same(t, "health", c.direct(proxy.HealthPath), http.StatusOK)
		same(t, "metrics", c.direct(proxy.MetricsPath), http.StatusUnauthorized)
		same(t, "metrics with credentials", c.direct(proxy.MetricsPath, "Authorization: Basic YTpi"), http.StatusOK)
	}, func(options *proxy.ReplayOptions) {
		options.Auth, options.Public, options.Metrics = "a:b", true, http.HandlerFunc(echo)
	})
}

func TestADrainWaitsForAnswersThatHaveAnEnd(t *testing.T) {
	release := make(chan struct{})
	g := newRig(t, func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Content-Type", r.URL.RawQuery); r.URL.Path == "/stream" {
			defer func() { <-r.Context().Done() }()
		}
		_, _ = w.Write(make([]byte, 300_000))
		w.(http.Flusher).Flush()
		<-release
		_, _ = io.WriteString(w, "end")
	})
	g.record(func(c client) {
		stream, download := must(c.open("/stream?text/event-stream")), must(c.open("/download?video/mp4"))
		defer stream.Body.Close()
		defer download.Body.Close()
		go func() { _, _ = io.Copy(io.Discard, stream.Body) }()
		drained := make(chan struct{})
		go func() {
			c.proxy.Drain(t.Context())
			close(drained)
		}()
		for c.direct(proxy.HealthPath) == http.StatusOK { //nolint:revive // the condition waits
		}
		select {
		case <-drained:
			t.Error("the drain ended during a download")
		default:
		}
		close(release)
		same(t, "the download's size", len(must(io.ReadAll(download.Body))), 300_003)
		<-drained
	})
}
