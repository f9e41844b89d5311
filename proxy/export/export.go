// Package export writes a collection, or chosen parts of it, in the formats that other tools open.
package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/rewrite/filter"
	"github.com/reprise-archive/reprise/rewrite/redact"
	"github.com/reprise-archive/reprise/warcstore"
)

// Extensions lists the endings by which a file's name chooses its format.
var Extensions = []string{".wacz", ".warc.gz", ".warc", ".cdxj", ".har", ".graphml"}

// ErrNothingChosen means that no capture meets the choice.
var ErrNothingChosen = errors.New("nothing in the collection matches")

// Extension returns the one of [Extensions] that a name has.
func Extension(name string) (string, bool) {
	i := slices.IndexFunc(Extensions, func(extension string) bool { return strings.HasSuffix(strings.ToLower(name), extension) })
	if i < 0 {
		return "", false
	}
	return Extensions[i], true
}

// Choice narrows an export. Each part that is set must hold. A chosen page brings all that it needs.
type Choice struct {
	// Pages has each page's possible URLs. Visits and Recordings have IDs, whole or short.
	Pages              [][]string
	Visits, Recordings []string
	// From and Until bound the time; Until is not included.
	From, Until time.Time
}

// Options say what is exported, and how.
type Options struct {
	Choice
	KeepSecrets bool
	// Prune, if set, turns what it lists into drops. Repeated payloads then become revisits too.
	Prune          *filter.List
	Title, Version string
	OnProgress     func(done, total int64)
}

// Write exports in the format that name's extension gives.
func Write(ctx context.Context, collection *warcstore.Collection, w io.Writer, name string, options Options) (warcstore.ExportReport, error) {
	edits := editor{Redactor: stored.Redactor{Rule: redact.Remembering()}, list: options.Prune}
	if options.KeepSecrets {
		edits.Rule = redact.Keep
	}
	what := warcstore.ExportOptions{Editor: edits, Deduplicate: options.Prune != nil, OnProgress: options.OnProgress}
	holds := func(*warcstore.Capture) bool { return true }
	what.SelectOther = func(string) bool { return true }
	if options.isNarrow() {
		chosen, err := choose(ctx, collection, options.Choice)
		if err != nil {
			return warcstore.ExportReport{}, err
		}
		holds, what.SelectOther, what.IsSparse = chosen.holds, chosen.describes, options.namesPages()
	}
	what.Select = func(c *warcstore.Capture) bool { return holds(c) && !stored.IsRetracted(collection, c) }
	switch extension, _ := Extension(name); extension {
	case ".wacz":
		pages := func(yield func(warcstore.Page) bool) {
			for page := range collection.Pages() {
				if !holds(page.Capture) || page.Status/100 == 3 || page.Kind == warcstore.Served || stored.IsFrame(collection, page.Capture) {
					continue
				}
				if page.Title = stored.Title(collection, page); !yield(page) {
					return
				}
			}
		}
		return collection.ExportWACZ(ctx, w, warcstore.Description{Title: options.Title, Software: "reprise " + options.Version, Pages: pages}, what)
	case ".warc.gz", ".warc":
		return collection.ExportWARC(ctx, w, filepath.Base(name), extension == ".warc.gz", what)
	case ".cdxj":
		what.Editor = edits.Redactor
		return collection.ExportCDXJ(ctx, w, what)
	case ".graphml":
		return writeGraph(ctx, collection, w, holds, edits.Rule)
	case ".har":
		return writeHAR(ctx, collection, w, options.Version, what)
	}
	return warcstore.ExportReport{}, fmt.Errorf("%q has none of the extensions %s", name, strings.Join(Extensions, ", "))
}

// editor redacts, and drops what a filter list would have kept from a recording.
type editor struct {
	stored.Redactor
	list *filter.List
}

func (e editor) Exchange(x *warcstore.Exchange, payload []byte) []byte {
	if e.list != nil && x.Kind.HasResponse() && !x.Role.IsNavigation() {
		destination := destinationOf(x)
		request := filter.Request{URL: x.URL, Type: filter.TypeOf(destination), PageHost: rewrite.SplitURL(x.Request.Get("Referer")).Host()}
		if rule, dropped := e.list.Match(request); dropped && destination != "document" {
			x.Kind, x.Rule, x.Type = warcstore.Drop, rule, destination
		}
	}
	return e.Redactor.Exchange(x, payload)
}

// destinationOf makes do with the response's type where the request does not tell.
func destinationOf(x *warcstore.Exchange) string {
	if stated := cmp.Or(x.Request.Get("Sec-Fetch-Dest"), x.Type); stated != "" {
		return stated
	}
	switch kind, _, _ := strings.Cut(x.MIME, "/"); {
	case strings.Contains(x.MIME, "script"):
		return "script"
	case x.MIME == "text/css":
		return "style"
	case x.MIME == "text/html":
		return "document"
	default:
		return kind
	}
}
