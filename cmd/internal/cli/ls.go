package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/proxy/stored"

	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/warcstore"
	"github.com/spf13/cobra"
)

type ls struct {
	terminal    *terminal
	visit, text string
	all, asJSON bool
}

func lsCommand(t *terminal) *cobra.Command {
	l := &ls{terminal: t}
	command := &cobra.Command{
		Use:   "ls COLLECTION [TEXT]",
		Short: "List a collection's pages or captures",
		Long: `Lists the pages, oldest first: each visit, and each page of an imported archive. A
collection with none, such as one recorded with curl, has its captures listed.
TEXT keeps only the URLs that hold it. Times are in UTC.`,
		Example: `  reprise ls news
  reprise ls news --visit 3f9c2a7b51de
  reprise ls news .pdf --all --json`,
		Args:              takes(1, "COLLECTION"),
		ValidArgsFunction: completeCollection,
		RunE:              running(l.run),
	}
	command.Flags().BoolVarP(&l.all, "all", "a", false, "list every capture, by URL")
	command.Flags().StringVar(&l.visit, "visit", "", "list the captures of the visit `ID`")
	command.Flags().BoolVar(&l.asJSON, "json", false, "print a JSON array")
	command.MarkFlagsMutuallyExclusive("all", "visit")
	return command
}

func (l *ls) run(ctx context.Context, args []string) error {
	l.text = strings.ToLower(strings.Join(args[1:], ""))
	return readCollection(l.terminal, args[0], l.terminal.warn, func(collection *warcstore.Collection) error {
		if collection = collection.WithWithheld(); l.visit != "" {
			page, err := findVisit(collection, args[0], l.visit)
			if err != nil {
				return err
			}
			if page.Visit.IsZero() {
				return l.listCaptures(ctx, slices.Values(append([]*warcstore.Capture{page}, stored.Resources(collection, page)...)))
			}
			return l.listCaptures(ctx, collection.Visit(page.Visit))
		}
		for range collection.Pages() {
			if !l.all {
				return l.listVisits(ctx, collection)
			}
			break
		}
		return l.listCaptures(ctx, collection.Captures())
	})
}

func (l *ls) wants(url string) bool { return strings.Contains(strings.ToLower(url), l.text) }

func (l *ls) finish(ctx context.Context, list *listing, err error) error {
	if list.rows == 0 && !l.asJSON {
		l.terminal.say("Nothing to list.")
	}
	return errors.Join(err, ctx.Err(), list.close())
}

const captureColumns = "%-19s  %-8s  %8s  %-24s  %s"

func (r captureRow) String() string {
	status, size, url := strconv.Itoa(r.Status), byteSize(r.Size), strings.TrimPrefix(r.Method+" ", "GET ")+r.URL
	switch {
	case r.Rule != "":
		status, size, url = string(proxy.Filtered), "", url+"  by "+r.Rule
	case r.Revisit:
		size = "revisit"
	case r.CutBy != "":
		url += "  cut short by the " + r.CutBy
	}
	return line(captureColumns, r.Time.Format(dateLayout), status, size, cmp.Or(r.MIME, r.Type), url)
}

func (l *ls) listCaptures(ctx context.Context, captures iter.Seq[*warcstore.Capture]) (err error) {
	list := newListing(l.terminal.out, l.asJSON, line(captureColumns, "TIME", "STATUS", "SIZE", "TYPE", "URL"))
	for c := range captures {
		if c.Kind != warcstore.Served && l.wants(c.URL) {
			err = list.add(rowOf(c))
		}
		if err != nil || ctx.Err() != nil {
			break
		}
	}
	return l.finish(ctx, list, err)
}

type visitRow struct {
	Time      time.Time      `json:"time"`
	Visit     string         `json:"visit,omitempty"`
	Recording string         `json:"recording,omitempty"`
	URL       string         `json:"url"`
	Title     string         `json:"title,omitempty"`
	Status    int            `json:"status,omitempty"`
	Requests  int            `json:"requests"`
	Filtered  int            `json:"filtered"`
	Remarks   []proxy.Remark `json:"remarks,omitempty"`
	// ID is the visit's, or names another tool's page.
	ID       string `json:"id"`
	Withheld bool   `json:"withheld,omitempty"`
	short    string
}

const visitColumns = "%-19s  %-12s  %-6s  %8s  %s"

func (r visitRow) String() string {
	url, visit, requests := r.URL, r.short, "-"
	if r.Visit != "" {
		requests = strconv.Itoa(r.Requests)
	}
	if r.Withheld {
		url += "  [withheld]"
	}
	if r.Title != "" {
		url += fmt.Sprintf("  “%.70s”", r.Title)
	}
	if len(r.Remarks) > 0 {
		url += fmt.Sprint("  ", r.Remarks)
	}
	return line(visitColumns, r.Time.Format(dateLayout), visit, strings.TrimPrefix(strconv.Itoa(r.Status), "0"), requests, url)
}

func (l *ls) listVisits(ctx context.Context, collection *warcstore.Collection) (err error) {
	list := newListing(l.terminal.out, l.asJSON, line(visitColumns, "TIME", "VISIT", "STATUS", "REQUESTS", "URL"))
	for page := range stored.Pages(collection, l.wants) {
		row := visitRow{
			Time: page.Time, Visit: page.Visit.String(), Recording: page.Recording.String(), URL: page.URL, Title: stored.Title(collection, page.Page),
			Status: page.Status, Requests: page.Requests, Filtered: page.Filtered, ID: page.PageID(), Withheld: collection.IsWithheld(page.Capture), short: page.ShortPageID(),
		}
		if !page.Visit.IsZero() {
			row.Remarks = proxy.Remarks(collection, page.Visit)
		}
		err = list.add(row)
		if err != nil || ctx.Err() != nil {
			break
		}
	}
	return l.finish(ctx, list, err)
}
