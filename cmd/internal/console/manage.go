package console

import (
	"cmp"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/curate"
	"github.com/reprise-archive/reprise/cmd/internal/verify"
	"github.com/reprise-archive/reprise/proxy/export"
	"github.com/reprise-archive/reprise/warcstore"
)

type withheldRow struct {
	warcstore.Withholding
	// Text names it as a curator would type it.
	Text, Description string
}

type importRow struct {
	Name, Outcome string
	IsSound       bool
}

func (q *request) showManagement() error { return q.showManagementAfter(nil) }

func (q *request) showManagementAfter(imports []importRow) error {
	var withheld []withheldRow
	for _, w := range q.collection.Withholdings() {
		withheld = append(withheld, withheldRow{w, cmp.Or(w.Page, w.Host, w.Prefix), curate.Describe(w)})
	}
	f := q.frame("Manage", "manage", map[string]any{"Withheld": withheld, "Imports": imports})
	f.Here = root + "manage"
	return q.render(http.StatusOK, "manage.html", f)
}

// lazyDownload sends its headers with the first byte, so that an export which cannot begin is still a page of trouble.
type lazyDownload struct {
	w        http.ResponseWriter
	name     string
	hasBegun bool
}

func (d *lazyDownload) Write(p []byte) (int, error) {
	if !d.hasBegun {
		d.hasBegun = true
		d.w.Header().Set("Content-Type", "application/octet-stream")
		d.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": d.name}))
	}
	return d.w.Write(p)
}

func (q *request) download() error {
	extension, options := "."+q.PostFormValue("format"), export.Options{Title: q.options.Name, Version: q.options.Version}
	if !slices.Contains(export.Extensions, extension) {
		return mistake("There is no such format.")
	}
	name, _, _ := strings.Cut(q.options.Name, ".")
	if id := q.PostFormValue("visit"); id != "" {
		page := q.collection.PageByID(id)
		if page == nil {
			return notFound("That visit has been removed or withheld.")
		}
		if name += "-" + page.ShortPageID(); page.Visit.IsZero() {
			options.Pages, options.From, options.Until = [][]string{{page.URL}}, page.Time, page.Time.Add(time.Microsecond)
		} else {
			options.Visits = []string{page.Visit.String()}
		}
	}
	out := &lazyDownload{w: q.w, name: cmp.Or(name, "archive") + extension}
	report, err := export.Write(q.Context(), q.collection, out, out.name, options)
	for _, damage := range report.Damage {
		q.options.OnProblem(damage)
	}
	if err != nil && out.hasBegun {
		q.options.OnProblem(err)
		panic(http.ErrAbortHandler) // so that a part is not taken for the whole
	}
	return err
}

func (q *request) importFiles() error {
	parts, err := q.MultipartReader()
	if err != nil {
		return mistake("Choose a file to import.")
	}
	var rows []importRow
	for {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if part.FileName() != "" {
			rows = append(rows, q.importFile(part))
		}
	}
	if rows == nil {
		return mistake("Choose a file to import.")
	}
	return q.showManagementAfter(rows)
}

func (q *request) importFile(part *multipart.Part) importRow {
	row := importRow{Name: part.FileName()}
	report, err := q.collection.ImportFrom(q.Context(), row.Name, part)
	switch {
	case errors.Is(err, warcstore.ErrAlreadyImported):
		row.Outcome = "It has been imported before."
	case errors.Is(err, warcstore.ErrNotArchive):
		row.Outcome = "It is no WARC, ARC, WACZ or HAR file, so nothing was imported."
	case err != nil:
		row.Outcome = "Nothing was imported: " + err.Error() + "."
	case len(report.Damage) > 0:
		row.Outcome = "Imported " + count(report.Captures, "capture") + ". It is damaged in " + count(len(report.Damage), "place") + ", which was left out."
	default:
		row.Outcome, row.IsSound = "Imported "+count(report.Captures, "capture")+".", true
	}
	return row
}

func (q *request) withhold() error {
	w, err := curate.ParseWithholding(q.collection, q.PostFormValue("what"), q.PostFormValue("lift") != "")
	if err != nil {
		return mistake(verify.Capital(err.Error()) + ". Write a site as example.com, and part of one as example.com/private/.")
	}
	w.Reason = clip(maxCommentSize, strings.TrimSpace(q.PostFormValue("reason")))
	if err := q.write(func(writer *warcstore.Writer) error { return writer.AppendWithholding(w) }); err != nil {
		return err
	} else if w.Lifted {
		return q.back("lifted")
	}
	return q.back("withheld")
}
