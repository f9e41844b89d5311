// Command manypages writes a collection of many visits, and times the console's screens on it.
//
//	go run ./testdata/acceptance/manypages [-pages N] [-write] COLLECTION
//
// It needs reprise on PATH. A collection that exists is used as it is.
package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/warcstore"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// write makes pages of 500 words with a natural spread, each with a style sheet and a picture. Every tenth is the same front page.
func write(dir string, pages int) {
	collection := must(proxy.OpenCollection(proxy.Options{Collection: dir}, true))
	writer, random := must(collection.NewWriter(warcstore.WriterOptions{})), rand.New(rand.NewPCG(7, 7))
	words, at, previous := rand.NewZipf(random, 1.1, 2, 200_000), time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC), warcstore.ID{}
	for i := range pages {
		visit, site := warcstore.NewID(), fmt.Sprintf("https://site%d.example", i%200)
		add := func(url, kind, mime, body string, role warcstore.Role) {
			at = at.Add(5 * time.Minute)
			x := warcstore.Exchange{
				Capture:  warcstore.Capture{Method: http.MethodGet, URL: url, Time: at, Visit: visit, Role: role, Type: kind},
				Request:  warcstore.NewHead("GET / HTTP/1.1", nil),
				Response: warcstore.NewHead("HTTP/1.1 200 OK", http.Header{"Content-Type": {mime}}),
			}
			if role.IsNavigation() && i%5 > 0 {
				x.Previous = previous
			}
			check(writer.Append(x, []byte(body)))
		}
		var markup strings.Builder
		fmt.Fprintf(&markup, "<!doctype html><title>word%d word%d</title><p>", words.Uint64(), words.Uint64())
		for range 500 {
			fmt.Fprintf(&markup, "word%d ", words.Uint64())
		}
		url := fmt.Sprintf("%s/story/%d", site, i)
		if i%10 == 0 {
			url = "https://front.example/"
			markup.WriteString("frontpage")
		}
		add(url, "document", "text/html", markup.String(), warcstore.Navigation)
		add(site+"/site.css", "style", "text/css", "p{margin:0}", warcstore.Subresource)
		add(fmt.Sprintf("%s/photo-%d.jpg", site, i), "image", "image/jpeg", strconv.Itoa(i)+strings.Repeat(".", 2000), warcstore.Subresource)
		previous = visit
	}
	check(writer.Close())
	check(collection.Close())
}

func main() {
	pages, onlyWrite := flag.Int("pages", 100_000, "how many pages to write"), flag.Bool("write", false, "only write the collection")
	flag.Parse()
	dir := flag.Arg(0)
	if _, err := os.Stat(dir); err != nil {
		write(dir, *pages)
	}
	if *onlyWrite {
		return
	}
	replay := exec.Command("reprise", "replay", dir, "--listen", "127.0.0.1:0", "--json")
	out, began := must(replay.StdoutPipe()), time.Now()
	check(replay.Start())
	var started struct{ Console string }
	check(json.Unmarshal(must(bufio.NewReader(out).ReadBytes('\n')), &started))
	fmt.Printf("ready in %d ms\n", time.Since(began).Milliseconds())
	get := func(path string) string {
		response := must(http.Get(started.Console + path))
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			log.Fatalf("%s: %s", path, response.Status)
		}
		return string(must(io.ReadAll(response.Body)))
	}
	for began = time.Now(); strings.Contains(get("pages?q=nothing"), "catching up"); {
		time.Sleep(time.Second)
	}
	fmt.Printf("search index up to date after %.0f s\n", time.Since(began).Seconds())

	ids := regexp.MustCompile(`name="capture" value="(\w+)"`).FindAllStringSubmatch(get("timeline?url=front.example&until=2024-06-01"), 2)
	visit := "visit/" + ids[0][1]
	fmt.Println("median ms\tworst ms\tscreen")
	for _, path := range []string{
		"", "pages", "pages?before=" + ids[0][1], "graph", "manage", "timeline?url=front.example", visit, visit + "/text", visit + "/graph",
		"compare?capture=" + ids[0][1] + "&capture=" + ids[1][1],
		"pages?q=word0", "pages?q=word0+word1+word2", "pages?q=word5000", "pages?q=frontpage", "pages?q=%22word3+word4%22", "pages?q=%22word20+word21+word22%22",
		"pages?q=word0&skip=480", "pages?q=word1&host=site7.example", "pages?q=word1&from=2024-03-01&to=2026-01-01",
		"pages?type=page", "pages?type=image", "pages?from=2024-03-01", "pages?host=front.example", "pages?label=none",
	} {
		var times []time.Duration
		for range 7 {
			began := time.Now()
			get(path)
			times = append(times, time.Since(began))
		}
		slices.Sort(times)
		fmt.Printf("%d\t%d\t/%.50s\n", times[3].Milliseconds(), times[6].Milliseconds(), path)
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", replay.Process.Pid))
	fmt.Println(strings.Join(regexp.MustCompile(`(VmHWM|RssAnon):.*`).FindAllString(string(status), -1), "\n"))
	check(replay.Process.Signal(os.Interrupt))
	check(replay.Wait())
}
