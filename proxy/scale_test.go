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

// BenchmarkScale times a start, a lookup in the index alone, and a whole request, each for a random
// capture. It does so with the index that the recorder left, and with one rebuilt from the index files.
func BenchmarkScale(b *testing.B) {
	folder := *scaleFolder
	if folder == "" {
		folder = b.TempDir()
	}
	for _, size := range []scale{{"distinct", 10_000, distinctURL}, {"distinct", *manyCaptures, distinctURL}, {"one", 10_000, oneURL}, {"one", 100_000, oneURL}} {
		name := fmt.Sprint(size.name, "-", size.captures)
		dir := filepath.Join(folder, name)
		fill(dir, size.captures, size.urlOf)
		b.Run(name+"/recorded", func(b *testing.B) { size.time(b, dir) })
		b.Run(name+"/rebuilt", func(b *testing.B) {
			links := dir + "-rebuilt"
			check(os.Mkdir(links, 0o700))
			defer os.RemoveAll(links)
			for _, path := range must(filepath.Glob(filepath.Join(dir, "reprise-*"))) {
				check(os.Link(path, filepath.Join(links, filepath.Base(path))))
			}
			b.Run("fill", func(b *testing.B) {
				for b.Loop() {
					check(os.RemoveAll(filepath.Join(links, ".index")))
					check(must(proxy.OpenCollection(proxy.Options{Collection: links}, false)).Close())
				}
			})
			size.time(b, links)
		})
	}
}

// readAll brings a collection's tables and WARCs into the system's cache, so that the disk is not what is timed.
func readAll(dir string) {
	for _, pattern := range []string{".index/*/*.sst", "*.warc.gz"} {
		for _, path := range must(filepath.Glob(filepath.Join(dir, pattern))) {
			if file, err := os.Open(path); err == nil { // else a compaction has removed it
				must(io.Copy(io.Discard, file))
				check(file.Close())
			}
		}
	}
}

type scale struct {
	name     string
	captures int
	urlOf    func(int) string
}

func (size scale) time(b *testing.B, dir string) {
	options, random := proxy.ReplayOptions{Options: proxy.Options{Collection: dir}, At: scaleStart}, rand.New(rand.NewPCG(8, 8))
	check(must(proxy.Replay(options)).Close()) // which fills the index, if it is empty
	b.Run("start", func(b *testing.B) {
		readAll(dir)
		for b.Loop() {
			p := must(proxy.Replay(options))
			b.StopTimer()
			check(p.Close())
			b.StartTimer()
		}
	})
	p := must(proxy.Replay(options))
	defer func() { check(p.Close()) }()
	b.Run("lookup", func(b *testing.B) {
		readAll(dir)
		index := p.Collection().WithWithheld() // which remembers no lookup
		for b.Loop() {
			i := random.IntN(size.captures)
			url := size.urlOf(i)
			if found, _ := index.Lookup(url, match.Request{Method: http.MethodGet, URL: url}.Keys().Exact, scaleStart.Add(time.Duration(i)*time.Second), 8); len(found) == 0 {
				b.Fatal("no capture of", url)
			}
		}
	})
	b.Run("request", func(b *testing.B) {
		readAll(dir)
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
}
