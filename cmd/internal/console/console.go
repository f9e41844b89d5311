// Package console is the curator's web console, which the proxy serves on its own address.
package console

import (
	"context"
	"embed"
	"errors"
	"net/http"
	"strings"
	"sync"

	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/warcstore"
)

const (
	root        = proxy.ConsoleFolder
	maxFormSize = 256 << 10
)

//go:embed assets
var assets embed.FS

// Options describe a console.
type Options struct {
	// Name is the collection's, and Version reprise's.
	Name, Version string
	// Browser names the one that verifies and makes thumbnails, as [browser.Find] takes it.
	Browser string
	// OpenBrowser, if set, opens a page in a new browser on the proxy's own machine.
	OpenBrowser func(url string, reader proxy.PortOptions) error
	OnProblem   func(error)
}

// A Console does nothing until it is asked for a page.
type Console struct {
	options Options
	proxy   *proxy.Proxy
	routes  func() *http.ServeMux
	live    live
	indexer indexer
	replays replays

	// writing guards writer, which is made when a note is first added.
	writing sync.Mutex
	writer  *warcstore.Writer
}

// New returns a console that can be told of fetches at once, and serves once it is attached.
func New(options Options) *Console {
	c := &Console{options: options}
	c.routes = sync.OnceValue(c.newRoutes)
	return c
}

// Attach has a proxy serve the console. Stop the console, stop the proxy, and then close them in that order.
func (c *Console) Attach(p *proxy.Proxy) {
	c.proxy, c.indexer.console, c.replays.console = p, c, c
	p.SetConsole(c)
}

// Stop ends the work in the background.
func (c *Console) Stop() {
	c.indexer.suspend()
	c.replays.suspend()
}

// Close closes the catalog and the notes' file. A later request would open them again.
func (c *Console) Close() error {
	c.writing.Lock()
	defer c.writing.Unlock()
	err := c.indexer.closeCatalog()
	if c.writer != nil {
		err, c.writer = errors.Join(err, c.writer.Close()), nil
	}
	return err
}

// write adds notes, which lookups see as soon as it returns.
func (c *Console) write(add func(*warcstore.Writer) error) (err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.writer == nil {
		if c.writer, err = c.proxy.Collection().NewWriter(warcstore.WriterOptions{Info: [][2]string{{"reprise-version", c.options.Version}}}); err != nil {
			return err
		}
	}
	return errors.Join(add(c.writer), c.proxy.Collection().Refresh())
}

// request is one request to the console.
type request struct {
	*http.Request
	*Console
	proxy.Client
	w http.ResponseWriter
	// collection hides what is withheld.
	collection *warcstore.Collection
}

// mayChange reports whether the client may change the collection.
func (q *request) mayChange() bool { return q.IsCurator && !q.collection.IsFile() }

// access says whom a route is for.
type access int

const (
	anyone access = iota
	curators
	// changers are curators, of a collection that is no mere file.
	changers
)

type clientKey struct{}

func (c *Console) newRoutes() *http.ServeMux {
	routes := http.NewServeMux()
	for _, route := range []struct {
		pattern string
		access  access
		serve   func(*request) error
	}{
		{"GET {$}", anyone, (*request).showHome},
		{"GET live", curators, (*request).showLive},
		{"POST mode", changers, (*request).changeMode},
		{"POST reload", curators, (*request).reloadPage},
		{"POST exempt", changers, (*request).exemptScript},
		{"POST browse", anyone, (*request).browse},
		{"POST date", anyone, (*request).clearDate},
		{"GET pages", anyone, (*request).showPages},
		{"GET timeline", anyone, (*request).showTimeline},
		{"GET compare", anyone, (*request).showComparison},
		{"GET graph", anyone, (*request).showGraph},
		{"GET visit/{id}", anyone, (*request).showVisit},
		{"GET visit/{id}/text", anyone, (*request).showText},
		{"GET visit/{id}/graph", anyone, (*request).showVisitGraph},
		{"GET visit/{id}/thumbnail", anyone, (*request).serveThumbnail},
		{"POST visit/{id}/open", anyone, (*request).openVisit},
		{"POST visit/{id}/verify", curators, (*request).startVerifying},
		{"POST visit/{id}/patch", changers, (*request).startPatching},
		{"POST visit/{id}/annotate", changers, (*request).annotate},
		{"POST visit/{id}/retract", changers, (*request).retract},
		{"GET visit/{id}/remove", changers, (*request).confirmRemoval},
		{"POST visit/{id}/remove", changers, (*request).removeVisit},
		{"GET manage", curators, (*request).showManagement},
		{"POST download", curators, (*request).download},
		{"POST import", changers, (*request).importFiles},
		{"POST withhold", changers, (*request).withhold},
		{"GET setup", anyone, (*request).showSetup},
		{"GET login", anyone, func(q *request) error { return q.redirect("", "") }},
		{"GET assets/{name}", anyone, (*request).serveAsset},
		{"GET ", anyone, func(*request) error { return notFound("The console has no such page.") }},
	} {
		routes.HandleFunc(strings.Replace(route.pattern, " ", " "+root, 1), func(w http.ResponseWriter, r *http.Request) {
			q := &request{r, c, r.Context().Value(clientKey{}).(proxy.Client), w, c.proxy.Collection()}
			if !strings.HasSuffix(r.Pattern, "import") {
				r.Body = http.MaxBytesReader(w, r.Body, maxFormSize)
			}
			err := q.admit(route.access)
			if err == nil {
				err = route.serve(q)
			}
			if err != nil {
				q.showTrouble(err)
			}
		})
	}
	return routes
}

func (q *request) admit(to access) error {
	switch {
	case to != anyone && !q.IsCurator && q.MayLogIn:
		return &trouble{http.StatusForbidden, "Only a curator can do that", "Log in, and try again."}
	case to != anyone && !q.IsCurator:
		return &trouble{http.StatusForbidden, "This console is read-only", "To make changes from another computer, start reprise with --auth USER:PASSWORD."}
	case to == changers && !q.mayChange():
		return &trouble{http.StatusConflict, "An archive file is never changed", "Import it into a collection first: reprise import COLLECTION FILE"}
	}
	return nil
}

// ServeConsole implements [proxy.Console].
func (c *Console) ServeConsole(w http.ResponseWriter, r *http.Request, client proxy.Client) {
	w.Header().Set("Content-Security-Policy",
		"default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; frame-ancestors 'none'")
	w.Header().Set("Cache-Control", "no-store")
	c.routes().ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), clientKey{}, client)))
}

func (q *request) serveAsset() error {
	q.w.Header().Set("Cache-Control", "max-age=300")
	http.ServeFileFS(q.w, q.Request, assets, "assets/"+q.PathValue("name"))
	return nil
}

// page returns the one that the request's path names. Only a curator finds one that is withheld.
func (q *request) page() (*warcstore.Capture, error) { return q.pageNamed(q.PathValue("id")) }

func (q *request) pageNamed(id string) (*warcstore.Capture, error) {
	if q.IsCurator {
		q.collection = q.collection.WithWithheld()
	}
	page := q.collection.PageByID(id)
	if page == nil && q.collection.Refresh() == nil { // it may have been recorded a moment ago
		page = q.collection.PageByID(id)
	}
	if page == nil {
		return nil, notFound("This collection has no such visit. It may have been removed or withheld.")
	}
	return page, nil
}
