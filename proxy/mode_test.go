package proxy_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/reprise-archive/reprise/proxy"
)

func TestModesSwitchWithNoRestart(t *testing.T) {
	g := newRig(t, page("first"))
	g.record(func(c client) {
		kept := c.navigating().ask("/kept")
		check(c.proxy.SetMode(proxy.PauseMode))
		g.serve(page("UNKEPT"))
		paused := c.navigating().ask("/paused")
		same(t, "a paused page", paused.body+paused.header.Get("Cache-Control"), "UNKEPTno-store")
		c.from("/kept", "empty").expect("/during", "UNKEPT")
		same(t, "an earlier page's journal", c.logValue(kept, "UNKEPT").status, http.StatusNotFound)

		check(c.proxy.SetMode(proxy.RecordMode))
		c.from("/paused", "empty").expect("/orphan", "UNKEPT")
		g.serve(page("second"))
		c.from("/kept", "empty").expect("/after", "second")

		check(c.proxy.SetMode(proxy.ReplayMode))
		g.serve(page("third"))
		c.navigating().expect("/paused", miss, "/kept", "first")
		c.from("/kept", "empty").expect("/after", "second", "/during", miss)
		check(c.proxy.SetMode(proxy.PatchMode))
		c.from("/kept", "empty").expect("/during", "third")
	})
	g.expectStored("!UNKEPT", "!/orphan", "!/paused", "third")
	g.replay(func(c client) {
		same(t, "leaving a proxy that only replays", errors.Is(c.proxy.SetMode(proxy.PatchMode), proxy.ErrNoWeb), true)
	})
}

func TestAPauseEndsStreamsAndDropsLongPolls(t *testing.T) {
	arrived, paused := make(chan struct{}), make(chan struct{})
	g := newRig(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/events" {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, "data: before\n\n")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
			return
		}
		close(arrived)
		<-paused
		_, _ = io.WriteString(w, "UNKEPT")
	})
	g.record(func(c client) {
		stream := must(c.open("/events"))
		defer stream.Body.Close()
		must(stream.Body.Read(make([]byte, 1)))
		go func() {
			<-arrived
			check(c.proxy.SetMode(proxy.PauseMode))
			close(paused)
		}()
		c.expect("/poll", "UNKEPT")
		_, err := io.ReadAll(stream.Body)
		same(t, "the stream was broken off", err != nil, true)
	})
	g.expectStored("data: before", "Reprise-Cut-By: recorder", "!UNKEPT")
}

func TestAnExemptedScriptIsPatchedIn(t *testing.T) {
	const script = "https://www.google-analytics.com/analytics.js"
	g := newRig(t, page("real"))
	g.record(func(c client) { c.visit("/", script) })
	g.patch(func(c client) {
		c.visit("/")
		same(t, "before", c.from("/", "script").ask(script).header.Get("Reprise-Match"), "filtered")
		check(c.proxy.Exempt(script + "?v=1"))
		c.from("/", "script").expect(script, "real")
	})
	g.replay(func(c client) {
		c.visit("/")
		c.from("/", "script").expect(script, "real")
	})
}

func TestPublicReadersNeverReachTheWeb(t *testing.T) {
	g := newRig(t, page("live"))
	g.record(func(c client) { c.visit("/") })
	options := proxy.ReplayOptions{Options: g.options()}
	options.Auth, options.Public = "ann:secret", true
	g.run(must(proxy.Start(proxy.PatchMode, options, new(g.recordOptions()))), func(curator client) {
		transport := curator.Transport.(*http.Transport).Clone()
		transport.Proxy = http.ProxyURL(curator.proxy.URL())
		reader := client{t, curator.proxy, &http.Client{Transport: transport}, nil}
		reader.expect("/", "live", "/hole", miss, "http://site.test/hole", miss)
		curator.expect("/hole", "live")
	})
	same(t, "requests to the site", strings.Count(strings.Join(g.hits, " "), "/hole"), 1)
}
