package proxy_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/fetchset"
)

// logged replays, and returns the fetch log.
func (g *rig) logged(use func(client), changes ...func(*proxy.ReplayOptions)) string {
	var text bytes.Buffer
	log := fetchset.NewLog(&text)
	g.replay(func(c client) {
		use(c)
		c.proxy.Stop()
		check(log.Finish(c.proxy.Collection()))
	}, append(changes, func(o *proxy.ReplayOptions) { o.OnFetch = log.Add })...)
	return text.String()
}

func runOf(log string) *fetchset.Run { return must(fetchset.ReadLog(strings.NewReader(log))) }

func differences(a, b *fetchset.Run) string {
	var found []string
	for _, c := range fetchset.Compare(a, b, fetchset.Options{}) {
		for _, d := range c.Differences {
			found = append(found, fmt.Sprintf("%s %s", d.Kind, strings.ReplaceAll(d.Request.String(), site, "")))
		}
	}
	return strings.Join(found, ", ")
}

func (g *rig) differencesFrom(log string) string {
	collection := must(proxy.OpenCollection(g.options(), false))
	defer collection.Close()
	found := differences(fetchset.OfCollection(collection), runOf(log))
	same(g.t, "the other way round", differences(runOf(log), fetchset.OfCollection(collection)), found)
	return found
}

// visit opens a page, and makes requests for it as a script would.
func (c client) visit(page string, lines ...string) {
	c.navigating().ask(page)
	for _, line := range lines {
		destination := "empty"
		if strings.HasSuffix(line, ".js") {
			destination = "script"
		} else if strings.HasSuffix(line, ".ico") || strings.HasSuffix(line, ".png") {
			destination = "image"
		}
		c.from(page, destination).ask(line)
	}
}

func TestDifferencesFromACollection(t *testing.T) {
	g := newRig(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/down":
			panic(http.ErrAbortHandler)
		case "/poll":
			fresh(w, r)
		default:
			page(`<link rel=icon href=/tab.png>`)(w, r)
		}
	})
	const tracker = "https://www.google-analytics.com/analytics.js"
	all := []string{"/same", "/same", "/poll", "/poll", "POST /buy 1", "/x?_=123", "/down", tracker}
	g.record(func(c client) {
		c.visit("/", append(all, "/favicon.ico", "/tab.png")...)
		c.visit("/other", "/elsewhere", "/logo.png")
	})
	without := func(i int) []string { return slices.Delete(slices.Clone(all), i, i+1) }
	for _, c := range []struct {
		want  string
		lines []string
	}{
		{"", all},
		{"", without(0)},
		{"", append(without(0), "/poll", "/favicon.ico", "/logo.png")},
		{"unused /poll", without(2)},
		{"unused " + tracker, without(7)},
		{"missed POST /buy, unused POST /buy", append(without(4), "POST /buy 2")},
		{"added POST /buy", append(without(0), "POST /buy 1")},
		{"added /elsewhere", append(without(0), "/elsewhere")},
		{"inexact /x?_=456", append(without(5), "/x?_=456")},
	} {
		log := g.logged(func(client client) {
			client.visit("/", c.lines...)
			client.visit("/other", "/elsewhere", "/logo.png")
		})
		same(t, fmt.Sprint(c.lines), g.differencesFrom(log), c.want)
		same(t, "a log against itself", differences(runOf(log), runOf(log)), "")
		same(t, "unused lines", strings.Count(log, `"outcome":"unused"`), strings.Count(c.want, "unused"))
	}
	log := g.logged(func(c client) {
		c.ask("/stray?password=CANARY")
		c.visit("/", all...)
	})
	same(t, "a page left out", g.differencesFrom(log), "unused /other, missed /stray?password=redacted")
	same(t, "the cause", strings.Contains(log, `"type":"script","cause":"`+site+`/","outcome":"filtered"`), true)
}

func TestAReplayThatAsksTheSameInAnyOrderHasNoDifference(t *testing.T) {
	g, random := newRig(t, echo), rand.New(rand.NewPCG(6, 6))
	var lines []string
	for range 40 {
		lines = append(lines, fmt.Sprintf([]string{"/a?n=%d", "POST /b %d", "PUT /c?k=%d x"}[random.IntN(3)], random.IntN(8)))
	}
	ask := func(c client) {
		for _, line := range lines {
			c.ask(line)
		}
	}
	g.record(ask)
	first := g.logged(ask)
	for range 5 {
		random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		same(t, "shuffled", g.differencesFrom(g.logged(ask)), "")
	}
	gone := lines[0]
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == gone })
	log := g.logged(ask)
	same(t, "one left out", strings.HasPrefix(g.differencesFrom(log), "unused "), true)
	same(t, "one more", strings.HasPrefix(differences(runOf(log), runOf(first)), "added "), true)
}

func TestNamedReadersGetSeparateFetchSets(t *testing.T) {
	g := newRig(t, fresh)
	g.record(func(c client) { c.visit("/", "/poll", "/poll") })
	log := g.logged(func(c client) {
		var readers []client
		for _, name := range []string{"", "ann", "bo"} {
			through := c.proxy.URL()
			if name != "" {
				through.User = url.User(name)
			}
			transport := c.Transport.(*http.Transport).Clone()
			transport.Proxy = http.ProxyURL(through)
			readers = append(readers, client{t, c.proxy, &http.Client{Transport: transport}, nil})
		}
		same(t, "no name", readers[0].ask("http://site.test/").status, http.StatusProxyAuthRequired)
		for _, step := range []func(client){
			func(c client) { c.visit("/") }, func(c client) { c.from("/", "empty").ask("/poll") }, func(c client) { c.from("/", "empty").ask("/poll") },
		} {
			step(readers[1])
			step(readers[2])
		}
	}, func(o *proxy.ReplayOptions) { o.AskNames = true })
	same(t, "differences", g.differencesFrom(log), "")
	same(t, "one reader's lines", strings.Count(log, `"user":"bo"`), 3)
}

func (g *rig) patch(use func(client)) {
	g.hits, g.fetches = nil, nil
	g.run(must(proxy.Start(proxy.PatchMode, proxy.ReplayOptions{Options: g.options()}, new(g.recordOptions()))), use)
}

func TestPatchingFillsOnlyItsOwnRecordingsHoles(t *testing.T) {
	g := newRig(t, page("old"))
	g.record(func(c client) { c.visit("/before", "/shared") })
	g.serve(page("recorded"))
	g.record(func(c client) { c.visit("/", "/kept") })
	g.serve(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/login-only" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		page("live")(w, r)
	})
	g.patch(func(c client) {
		c.navigating().expect("/", "recorded")
		c.from("/", "empty").expect("/kept", "recorded", "/hole", "live", "/shared", "live")
		same(t, "an error that only the patch met", c.from("/", "empty").ask("/login-only").status, http.StatusBadGateway)
		added := c.navigating().ask("/new")
		same(t, "a new page's shim", added.config().Mode, "record")
		c.logValue(added, "drawn")
		c.from("/new", "empty").expect("/kept", "live")
	})
	same(t, "what the site was asked", strings.ReplaceAll(strings.Join(g.hits, " "), "site.test", ""), "/hole /shared /login-only /new /kept")
	log := g.logged(func(c client) {
		c.navigating().expect("/", "recorded")
		c.from("/", "empty").expect("/kept", "recorded", "/hole", "live", "/shared", "live", "/login-only", miss)
		same(t, "the new page's journal", c.navigating().ask("/new").loggedValue(), "drawn")
		c.from("/new", "empty").expect("/kept", "live")
		c.navigating().expect("/before", "old")
		c.from("/before", "empty").expect("/shared", "old")
	})
	same(t, "differences", g.differencesFrom(log), "missed /login-only")
}
