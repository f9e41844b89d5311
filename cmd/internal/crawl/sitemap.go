package crawl

import (
	"bufio"
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/rewrite"
	"golang.org/x/net/html/charset"
)

// The first is the sitemap protocol's own limit.
const (
	maxSitemapSize  = 50 << 20
	maxSitemaps     = 1000
	maxSitemapPages = 2_000_000
	sitemapTimeout  = 2 * time.Minute
)

type getFunc func(ctx context.Context, url string) (*http.Response, error)

// readSitemap returns the pages of a sitemap, and of those that it indexes. source is a URL or a path.
func readSitemap(ctx context.Context, get getFunc, source string) (pages []string, err error) {
	queue, met := []string{source}, map[string]bool{source: true}
	for ; len(queue) > 0; queue = queue[1:] {
		listed, isIndex, err := readOneSitemap(ctx, get, queue[0])
		if err != nil {
			return nil, fmt.Errorf("cannot read the sitemap %s: %w", queue[0], err)
		}
		for _, text := range listed {
			switch url, ok := rewrite.Resolve(queue[0], strings.TrimSpace(text)); {
			case !ok || met[url]:
			case isIndex:
				met[url], queue = true, append(queue, url)
			default:
				pages = append(pages, url)
			}
		}
		if len(met) > maxSitemaps || len(pages) > maxSitemapPages {
			return nil, fmt.Errorf("%s has more than %d sitemaps or %d pages; name some of its parts", source, maxSitemaps, maxSitemapPages)
		}
	}
	return pages, nil
}

func openSitemap(ctx context.Context, get getFunc, source string) (io.ReadCloser, error) {
	if !isWebURL(source) {
		return os.Open(source)
	}
	response, err := get(ctx, source)
	if err != nil {
		return nil, err
	} else if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("the site answered %d", response.StatusCode)
	}
	return response.Body, nil
}

func readOneSitemap(ctx context.Context, get getFunc, source string) (listed []string, isIndex bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, sitemapTimeout)
	defer cancel()
	file, err := openSitemap(ctx, get, source)
	if err != nil {
		return nil, false, err
	}
	defer file.Close()
	buffered, coding := bufio.NewReader(file), ""
	if start, _ := buffered.Peek(16); rewrite.LooksEncoded(start, "gzip") {
		coding = "gzip"
	}
	plain := rewrite.Decode(buffered, coding)
	defer plain.Close()
	data, err := io.ReadAll(io.LimitReader(plain, maxSitemapSize+1))
	switch {
	case err != nil:
		return nil, false, err
	case len(data) > maxSitemapSize:
		return nil, false, fmt.Errorf("it is larger than %d MB", maxSitemapSize>>20)
	case !bytes.HasPrefix(bytes.TrimLeft(data, "\ufeff \t\r\n"), []byte("<")):
		listed, err = ReadSeeds("its text", bytes.NewReader(data))
		return listed, false, err
	}
	var document struct {
		XMLName  xml.Name
		Pages    []string `xml:"url>loc"`
		Sitemaps []string `xml:"sitemap>loc"`
	}
	decoder := xml.NewDecoder(bytes.NewReader(data))
	decoder.Strict, decoder.CharsetReader = false, charset.NewReaderLabel // many have a bare "&"
	switch err = decoder.Decode(&document); document.XMLName.Local {
	case "urlset":
		return document.Pages, false, err
	case "sitemapindex":
		return document.Sitemaps, true, err
	}
	return nil, false, errors.New("it has neither a urlset nor a sitemapindex")
}
