package proxy_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/export"
	"github.com/reprise-archive/reprise/warcstore"
	"github.com/reprise-archive/reprise/warcstore/cdx"
)

func TestBareURLOpensTheLastVisitHoweverFarItIs(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g, random, at := newRig(t, echo), rand.New(rand.NewPCG(seed, 8)), scaleStart
			collection := must(proxy.OpenCollection(g.options(), true))
			lastOf := map[time.Time]string{} // by the start of each recording
			for recording := range 3 {
				writer, start := must(collection.NewWriter(warcstore.WriterOptions{})), at
				for i := range 1 + random.IntN(400) {
					lastOf[start] = fmt.Sprint(recording, "/", i)
					check(writer.Append(visitTo(oneURL(i), at), []byte(lastOf[start])))
					at = at.Add(time.Millisecond << random.IntN(30))
				}
				check(writer.Close())
			}
			check(collection.Close())
			for start, last := range lastOf {
				g.replay(func(c client) { c.navigating().expect(oneURL(0), last) }, func(o *proxy.ReplayOptions) { o.At = start })
			}
		})
	}
}

func visitTo(url string, at time.Time) warcstore.Exchange {
	return warcstore.Exchange{
		Capture:  warcstore.Capture{Method: http.MethodGet, URL: url, Time: at, Visit: warcstore.NewID(), Role: warcstore.Navigation, Type: "document"},
		Response: warcstore.NewHead("HTTP/1.1 200 OK", nil),
	}
}

func TestCDXSearchForOneURLAgreesWithAFullScan(t *testing.T) {
	g, random, at := newRig(t, echo), rand.New(rand.NewPCG(8, 8)), scaleStart
	collection := must(proxy.OpenCollection(g.options(), true))
	writer := must(collection.NewWriter(warcstore.WriterOptions{}))
	for i := range 150 {
		check(writer.Append(visitTo(oneURL(i), at), fmt.Append(nil, i)))
		at = at.Add(time.Duration(random.IntN(1500)) * time.Millisecond)
	}
	check(errors.Join(writer.Close(), collection.Close()))
	g.replay(func(c client) {
		for range 300 {
			query := fmt.Sprint("http://", c.proxy.Addr(), "/c/cdx?url=site.test/&limit=", random.IntN(6), []string{"", "&sort=reverse"}[random.IntN(2)])
			for _, name := range []string{"from", "to", "closest"} {
				if random.IntN(2) == 0 {
					query += "&" + name + "=" + cdx.Timestamp(scaleStart.Add(time.Duration(random.IntN(140)-10)*time.Second))
				}
			}
			scanned := c.ask(query + "&matchType=prefix")
			same(t, "status", scanned.status, http.StatusOK)
			same(t, query, c.text(query), scanned.body)
		}
	})
}

func TestChosenPageTakesWhatOtherRecordingsHoldForIt(t *testing.T) {
	g := newRig(t, smallSite)
	g.record(func(c client) { c.ask("/narrow.png") })
	g.record(func(c client) { c.ask("/unrelated") })
	g.record(func(c client) { c.ask("/s.css") })
	g.record(func(c client) { c.navigating().ask("/one") })
	path, _ := g.export("a.warc.gz", export.Options{Choice: export.Choice{Pages: [][]string{{site + "/one"}}}})
	g.importAnew(path)
	g.replay(func(c client) {
		c.expect("/narrow.png", logo, "/s.css", "p{background:url(/narrow.png)}", "/unrelated", miss)
	})
}
