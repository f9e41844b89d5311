package warcstore

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/reprise-archive/reprise/warcstore/cdx"
	"github.com/reprise-archive/reprise/warcstore/internal/sorter"
)

// ExportWARC writes one WARC, which has a gzip member for each record if compressed is set.
func (c *Collection) ExportWARC(ctx context.Context, w io.Writer, name string, compressed bool, options ExportOptions) (report ExportReport, err error) {
	write := func(w io.Writer) error {
		report, err = c.exportWARC(ctx, w, name, options, nil)
		return err
	}
	if compressed {
		err = buffered(write)(w)
		return report, err
	}
	members, sink := io.Pipe()
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		sink.CloseWithError(buffered(write)(sink))
	}()
	plain, copyErr := gzip.NewReader(members)
	if copyErr == nil {
		copyErr = copyOf(plain)(w)
	}
	members.CloseWithError(copyErr)
	<-finished
	return report, cmp.Or(err, copyErr)
}

// Description is what a WACZ says of itself.
type Description struct {
	Title, Software string
	// Pages are the pages to list, with their titles.
	Pages iter.Seq[Page]
}

// ExportWACZ writes a WACZ 1.1.1 of one WARC, its index and a page list.
func (c *Collection) ExportWACZ(ctx context.Context, w io.Writer, about Description, options ExportOptions) (report ExportReport, err error) {
	const name = "data.warc.gz"
	wacz, lines := &waczWriter{zip: zip.NewWriter(w)}, &sorter.Sorter{Dir: c.index.dir, Memory: sortMemory}
	defer lines.Close()
	// A page is listed under its URL as it was written.
	urls := map[Identity]string{}
	err = wacz.add("archive/"+name, zip.Store, func(w io.Writer) error {
		report, err = c.exportWARC(ctx, w, name, options, func(x *Exchange) error {
			if x.Role.IsNavigation() || x.likelyPage {
				urls[x.Identity()] = x.URL
			}
			return lines.Add([]byte(x.indexLine(name, cdx.Timestamp(x.Time)+x.Time.Format(".000")[1:]).CDXJ()), nil)
		})
		return err
	})
	if err != nil {
		return report, err
	}
	listPages := func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		err := encoder.Encode(map[string]string{"format": "json-pages-1.0", "id": "pages", "title": "All pages"})
		for page := range about.Pages {
			if url, written := urls[page.Identity()]; written && err == nil {
				err = encoder.Encode(listedPage{ID: fmt.Sprintf("%016x", page.id), URL: url, Time: page.Time.Format("2006-01-02T15:04:05.000Z"), Title: page.Title})
			}
		}
		return err
	}
	return report, cmp.Or(wacz.add("indexes/index.cdxj", zip.Deflate, sortedLines(lines)), wacz.add("pages/pages.jsonl", zip.Deflate, listPages), wacz.close(about.Title, about.Software))
}

// indexLine returns the exchange's line in a CDX index.
func (x *Exchange) indexLine(fileName, timestamp string) cdx.Line {
	mime, status := cmp.Or(x.MIME, "unk"), "-"
	if x.Kind == Revisit {
		mime = "warc/revisit"
	}
	if x.Status != 0 {
		status = strconv.Itoa(x.Status)
	}
	line := cdx.Line{
		{Name: "urlkey", Value: x.SortKey}, {Name: "timestamp", Value: timestamp}, {Name: "url", Value: x.URL},
		{Name: "mime", Value: mime}, {Name: "status", Value: status}, {Name: "digest", Value: strings.TrimPrefix(string(x.Digest), "sha1:")},
		{Name: "length", Value: strconv.FormatInt(x.length, 10)}, {Name: "offset", Value: strconv.FormatInt(x.offset, 10)},
		{Name: "filename", Value: fileName},
	}
	if x.Method != http.MethodGet {
		line = append(line, cdx.Field{Name: "method", Value: x.Method}, cdx.Field{Name: "requestBody", Value: x.bodyQuery()})
	}
	return line
}

// IndexLine returns a capture's line in a CDX index of the collection's own files. editor may be nil.
func (c *Collection) IndexLine(capture *Capture, editor Editor) cdx.Line {
	x := Exchange{Capture: *capture}
	if x.Method != http.MethodGet {
		stored, _ := c.Request(capture) // the line then lacks only the body
		x.Request, x.RequestBody = stored.Request, stored.RequestBody
	}
	if editor != nil {
		editor.Exchange(&x, nil)
		x.SortKey = cdx.Key(x.Method, x.URL, x.bodyQuery())
	}
	file := c.files.get(capture.file)
	line := x.indexLine(file.name, cdx.Timestamp(x.Time))
	if file.isConverted { // the offsets are those of a copy
		return slices.DeleteFunc(line, func(f cdx.Field) bool { return f.Name == "offset" || f.Name == "length" })
	}
	return line
}

// ExportCDXJ writes a sorted index of the collection's own files.
func (c *Collection) ExportCDXJ(ctx context.Context, w io.Writer, options ExportOptions) (report ExportReport, err error) {
	lines := &sorter.Sorter{Dir: c.index.dir, Memory: sortMemory}
	defer lines.Close()
	for capture := range c.Sorted(SortedRange{}) {
		if options.Select != nil && !options.Select(capture) {
			continue
		}
		if err := cmp.Or(ctx.Err(), lines.Add([]byte(c.IndexLine(capture, options.Editor).CDXJ()), nil)); err != nil {
			return report, err
		}
		report.Captures++
	}
	return report, sortedLines(lines)(w)
}

// ExportVia exports to a temporary WARC, and has use read that as a collection.
// use is also given its captures in the order in which they were stored.
func (c *Collection) ExportVia(ctx context.Context, options ExportOptions, use func(*Collection, iter.Seq[*Capture]) error) (ExportReport, error) {
	file, err := os.CreateTemp(c.index.dir, "*.tmp")
	if err != nil {
		return ExportReport{}, err
	}
	defer os.Remove(file.Name())
	report, err := c.ExportWARC(ctx, file, "", true, options)
	if err = errors.Join(err, file.Close()); err != nil {
		return report, err
	}
	exported, err := Open(file.Name(), Options{Keyer: c.keyer})
	if err != nil {
		return report, err
	}
	defer exported.Close()
	s, err := exported.scannerOf(exported.loneFile)
	if err != nil {
		return report, err
	}
	defer s.close()
	var scanErr error
	errStop := errors.New("stopped")
	err = use(exported, func(yield func(*Capture) bool) {
		s.ctx, s.onCapture = ctx, func(x *Exchange, _, _ *scanned) error {
			if !yield(&x.Capture) {
				return errStop
			}
			return nil
		}
		_, scanErr = s.run(0)
	})
	return report, cmp.Or(err, scanErr)
}

// sortedLines returns what writes a sorter's keys, one to a line.
func sortedLines(lines *sorter.Sorter) func(io.Writer) error {
	return buffered(func(w io.Writer) error {
		return lines.Drain(func(line, _ []byte) error {
			_, err := fmt.Fprintf(w, "%s\n", line)
			return err
		})
	})
}
