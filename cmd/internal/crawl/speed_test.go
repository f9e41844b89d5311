package crawl

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/proxytest"
)

// BenchmarkCrawl takes 100 pages of the Python manual through the same browser and the same work on
// each page: once in a crawl, and once with no proxy, with the browser's cache on and nothing stored.
func BenchmarkCrawl(b *testing.B) {
	const manual, pages, workers = "/usr/share/doc/python3/html", 100, 4
	files, _ := filepath.Glob(manual + "/*/*.html")
	program, err := browser.Find("chromium")
	if err != nil || len(files) < pages {
		b.Skip("it needs Debian's chromium and python3-doc")
	}
	origin := httptest.NewServer(http.FileServer(http.Dir(manual)))
	defer origin.Close()
	var urls []string
	for i := range pages {
		urls = append(urls, origin.URL+strings.TrimSuffix(strings.TrimPrefix(files[i*len(files)/pages], manual), "index.html"))
	}
	measure := func(name string, work func(*proxy.Proxy, *browser.Driver) error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				recorder := proxytest.NewRecorder(b.TempDir(), func(o *proxy.RecordOptions) {
					o.Origins.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
						return new(net.Dialer).DialContext(ctx, network, origin.Listener.Addr().String())
					}
				})
				driver, err := program.Drive(b.Context(), browser.Options{Proxy: recorder.Proxy.URL(), Trust: recorder.Proxy.Trust()})
				if err != nil {
					b.Fatal(err)
				}
				if err := errors.Join(work(recorder.Proxy, driver), driver.Close(), recorder.Close()); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(pages*b.N)/b.Elapsed().Minutes(), "pages/min")
		})
	}
	measure("direct", func(_ *proxy.Proxy, driver *browser.Driver) error {
		queue := make(chan string, pages)
		for _, url := range urls {
			queue <- url
		}
		close(queue)
		var tabs sync.WaitGroup
		var errs [workers]error
		for i := range workers {
			tabs.Go(func() {
				tab, err := driver.NewTab(b.Context(), browser.TabOptions{Screen: browser.Desktop})
				for url := range queue {
					if err == nil {
						_, err = look(b.Context(), tab, url, newStepList(nil), time.Minute)
					}
				}
				errs[i] = err
			})
		}
		tabs.Wait()
		return errors.Join(errs[:]...)
	})
	measure("recorded", func(recorder *proxy.Proxy, driver *browser.Driver) error {
		_, err := Run(b.Context(), recorder, driver, Options{Plan: Plan{Seeds: urls}, Workers: workers, Timeout: time.Minute, OnPage: func(page Page, _ Progress) {
			if page.Outcome != Recorded {
				b.Error(page)
			}
		}})
		return err
	})
}
