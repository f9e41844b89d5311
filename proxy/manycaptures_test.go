package proxy_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/warcstore"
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
