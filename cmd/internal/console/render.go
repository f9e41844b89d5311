package console

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/reprise-archive/reprise/cmd/internal/verify"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/warcstore"
)

//go:embed templates
var templateFiles embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"date":    func(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04 UTC") },
		"second":  func(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 UTC") },
		"bytes":   func(n int64) string { return humanize.Bytes(uint64(max(n, 0))) },
		"count":   count,
		"percent": verify.Percent,
		"clip":    clip,
		"join":    strings.Join,
		"title":   func(word any) string { return verify.Capital(fmt.Sprint(word)) },
	}).ParseFS(templateFiles, "templates/*.html"))
})

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

func clip(most int, text string) string {
	if letters := []rune(text); len(letters) > most {
		return string(letters[:most-1]) + "…"
	}
	return text
}

// notices are all that an address can make a page say.
var notices = map[string]string{
	"reloading": "The page reloads as soon as it is in view.",
	"exempted":  "That script is no longer filtered. Reload the page to record it.",
	"opened":    "A browser is opening.",
	"unproxied": "This browser does not go through reprise yet, so it would show the live site. Set it up first.",
	"removed":   "The visit has been removed.",
	"kept":      "The visit has been removed. Images, styles and other files that other pages also need have stayed.",
	"withheld":  "That is now withheld from replay, search, the CDX API and export.",
	"lifted":    "That is no longer withheld.",
}

// frame is what every screen shows around its own content.
type frame struct {
	Title, Section, Name, Notice string
	// Here is the screen's own address, for a form to come back to.
	Here                           string
	Mode                           proxy.Mode
	Modes                          []proxy.Mode // nil if the client cannot switch
	IsCurator, MayChange, MayLogIn bool
	// Date is the reader's. Resume is the page to offer a reload of.
	Date   time.Time
	Resume *resumption
	View   any
}

func (q *request) frame(title, section string, view any) frame {
	query := q.URL.Query()
	f := frame{
		Title: title, Section: section, Name: q.options.Name, Notice: notices[query.Get("said")], Mode: q.Mode,
		IsCurator: q.IsCurator, MayChange: q.mayChange(), MayLogIn: q.MayLogIn, Date: q.Date(), View: view, Here: root,
	}
	if q.IsCurator {
		f.Mode = q.proxy.Mode()
	}
	if q.mayChange() && q.proxy.ReachesWeb() {
		f.Modes = proxy.Modes
	}
	if q.IsCurator && query.Get("said") == "resumed" {
		f.Resume = q.resumption()
	}
	if query.Del("said"); q.Method == http.MethodGet {
		f.Here = strings.TrimSuffix(q.URL.Path+"?"+query.Encode(), "?")
	}
	return f
}

func (q *request) render(status int, name string, data any) error {
	var page bytes.Buffer
	if err := templates().ExecuteTemplate(&page, name, data); err != nil {
		return err
	}
	q.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	q.w.WriteHeader(status)
	_, _ = page.WriteTo(q.w) // the client may have left
	return nil
}

// show renders the template of a screen.
func (q *request) show(name, title, section string, view any) error {
	return q.render(http.StatusOK, name+".html", q.frame(title, section, view))
}

// redirect leads to a path of the console, with one of the notices if said is not "".
func (q *request) redirect(path, said string) error {
	target, err := url.Parse(root + strings.TrimPrefix(path, root))
	if err != nil || strings.Contains(target.Path, "..") {
		target = &url.URL{Path: root}
	}
	if query := target.Query(); said != "" {
		query.Set("said", said)
		target.RawQuery = query.Encode()
	}
	q.w.Header().Set("Location", target.String())
	q.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// back leads to the screen that a form was on.
func (q *request) back(said string) error { return q.redirect(q.PostFormValue("back"), said) }

func visitPath(page *warcstore.Capture) string { return "visit/" + page.PageID() }

// trouble is a reason why something cannot be done, with what to do about it.
type trouble struct {
	status        int
	Title, Advice string
}

func (t *trouble) Error() string { return t.Title + ": " + t.Advice }

func notFound(advice string) error { return &trouble{http.StatusNotFound, "Not found", advice} }

func mistake(advice string) error {
	return &trouble{http.StatusBadRequest, "That cannot be done", advice}
}

func (q *request) showTrouble(err error) {
	t, ok := errors.AsType[*trouble](err)
	if !ok {
		if q.Context().Err() == nil {
			q.options.OnProblem(err)
		}
		// An error may name the server's files.
		if t = (&trouble{http.StatusInternalServerError, "That did not work", "The curator's log says why."}); q.IsCurator {
			t.Advice = verify.Capital(err.Error()) + "."
		}
	}
	if q.render(t.status, "trouble.html", q.frame(t.Title, "", t)) != nil {
		http.Error(q.w, t.Error(), t.status)
	}
}
