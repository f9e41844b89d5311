package proxy_test

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/match"
	"github.com/reprise-archive/reprise/warcstore"
)

var (
	manyCaptures = flag.Int("captures", 100_000, "the size of the larger collection in BenchmarkScale")
	scaleFolder  = flag.String("keep", "", "a folder in which BenchmarkScale keeps its collections")
	scaleStart   = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
)

func distinctURL(i int) string { return fmt.Sprintf("http://site%d.test/story/%d", i/100, i) }
func oneURL(int) string        { return "http://site.test/" }

// fill writes pages a second apart in one recording, unless the collection exists.
func fill(dir string, captures int, urlOf func(int) string) {
	if _, err := os.Stat(dir); err == nil {
		return
	}
	collection := must(proxy.OpenCollection(proxy.Options{Collection: dir}, true))
	writer := must(collection.NewWriter(warcstore.WriterOptions{}))
	for i := range captures {
		exchange := visitTo(urlOf(i), scaleStart.Add(time.Duration(i)*time.Second))
		if urlOf(0) != urlOf(1) {
			exchange.Capture = warcstore.Capture{Method: http.MethodGet, URL: urlOf(i), Time: exchange.Time}
		}
		check(writer.Append(exchange, fmt.Append(nil, i)))
	}
	check(writer.Close())
	check(collection.Close())
}

// BenchmarkScale times a start, a lookup in the index alone, and a whole request, each for a random capture.
func BenchmarkScale(b *testing.B) {
	folder := *scaleFolder
	if folder == "" {
		folder = b.TempDir()
	}
	for _, size := range []struct {
		name     string
		captures int
		urlOf    func(int) string
	}{{"distinct", 10_000, distinctURL}, {"distinct", *manyCaptures, distinctURL}, {"one", 10_000, oneURL}, {"one", 100_000, oneURL}} {
		name, random := fmt.Sprint(size.name, "-", size.captures), rand.New(rand.NewPCG(8, 8))
		options := proxy.ReplayOptions{Options: proxy.Options{Collection: filepath.Join(folder, name)}, At: scaleStart}
		fill(options.Collection, size.captures, size.urlOf)
		b.Run(name+"/start", func(b *testing.B) {
			for b.Loop() {
				p := must(proxy.Replay(options))
				b.StopTimer()
				check(p.Close())
				b.StartTimer()
			}
		})
		p := must(proxy.Replay(options))
		b.Run(name+"/lookup", func(b *testing.B) {
			index := p.Collection().WithWithheld() // which remembers no lookup
			for b.Loop() {
				i := random.IntN(size.captures)
				url := size.urlOf(i)
				if found, _ := index.Lookup(url, match.Request{Method: http.MethodGet, URL: url}.Keys().Exact, scaleStart.Add(time.Duration(i)*time.Second), 8); len(found) == 0 {
					b.Fatal("no capture of", url)
				}
			}
		})
		b.Run(name+"/request", func(b *testing.B) {
			client := p.Client()
			for b.Loop() {
				request := must(http.NewRequestWithContext(b.Context(), http.MethodGet, size.urlOf(random.IntN(size.captures)), nil))
				if size.name == "one" {
					request.Header.Set("Accept", "text/html")
				}
				response := must(client.Do(request))
				if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != http.StatusOK {
					b.Fatal(response.Status, err)
				}
				check(response.Body.Close())
			}
		})
		check(p.Close())
	}
}
