package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/catalog"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
	"github.com/spf13/cobra"
)

type search struct {
	terminal             *terminal
	query                catalog.Query
	kind, host, from, to string
	asJSON               bool
}

func searchCommand(t *terminal) *cobra.Command {
	s := &search{terminal: t}
	command := &cobra.Command{
		Use:   "search COLLECTION [WORDS...]",
		Short: "Find pages and files by their words",
		Long: `Finds the pages that have all the words, in their text, title, address or annotations,
as the console does. Words in double quotes must stand together. The copies of a page
are one result. It exits with status 1 if nothing matches.`,
		Example: `  reprise search news harbour strike
  reprise search news '"low tide"' --host example.com --from 2027-01
  reprise search news --type image --json`,
		Args:              takes(math.MaxInt, "COLLECTION"),
		ValidArgsFunction: completeCollection,
		RunE:              running(s.run),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&s.kind, "type", "", "only a `TYPE`: "+strings.Trim(fmt.Sprint(catalog.Kinds), "[]"))
	flags.StringVar(&s.host, "host", "", "only `HOST` and its subdomains")
	flags.StringVar(&s.query.Label, "label", "", "only pages with `LABEL`")
	flags.StringVar(&s.from, "from", "", "only from `DATE` on")
	flags.StringVar(&s.to, "to", "", "only up to and including `DATE`")
	flags.IntVar(&s.query.Limit, "limit", 24, "list at most `N` results")
	flags.BoolVar(&s.asJSON, "json", false, "print a JSON array")
	return command
}

func (s *search) readFlags(words []string) (err error) {
	q := &s.query
	if q.Words = strings.Join(words, " "); s.kind != "" {
		if q.Kind = catalog.Kind(strings.TrimSuffix(strings.ToLower(s.kind), "s")); !slices.Contains(catalog.Kinds, q.Kind) {
			return usageProblem(fmt.Errorf("%q is not a type", s.kind), "choose among "+strings.Trim(fmt.Sprint(catalog.Kinds), "[]"))
		}
	}
	if s.host != "" {
		if q.Host, err = rewrite.TypedHost(s.host); err != nil {
			return usageProblem(err, "write it as example.com")
		}
	}
	if q.From, q.Until, err = parseDates(s.from, s.to); err != nil {
		return err
	} else if *q == (catalog.Query{Limit: q.Limit}) {
		return usageProblem(errors.New("there is nothing to search for"), "")
	} else if q.Limit < 1 || q.Limit > catalog.MaxResults {
		return usageProblem(fmt.Errorf("--limit must be from 1 to %d", catalog.MaxResults), "")
	}
	return nil
}

type hitRow struct {
	Time      time.Time    `json:"time"`
	ID        string       `json:"id"`
	Type      catalog.Kind `json:"type"`
	URL       string       `json:"url"`
	Title     string       `json:"title"`
	Snippet   string       `json:"snippet,omitempty"`
	HasCopies bool         `json:"hasCopies,omitempty"`
	short     string
}

func (r hitRow) String() string {
	text := line("%s\n  %s\n  %s, visit %s%s", r.Title, r.URL, r.Time.Format(dateLayout), r.short, map[bool]string{true: ", and other captures"}[r.HasCopies])
	if r.Snippet != "" {
		text += line("  %s", r.Snippet)
	}
	return text + "\n"
}

func (s *search) run(ctx context.Context, args []string) error {
	t := s.terminal
	if err := s.readFlags(args[1:]); err != nil {
		return err
	}
	return readCollection(t, args[0], t.warn, func(collection *warcstore.Collection) error {
		found, err := catalog.Open(collection)
		if err != nil {
			return err
		}
		defer found.Close()
		err = found.Update(ctx, t.progress("Indexing the text"))
		if t.setStatus(""); err != nil {
			return err
		}
		hits, more, err := found.Search(ctx, s.query)
		list := newListing(t.out, s.asJSON, "")
		for _, hit := range hits {
			row := hitRow{Time: hit.Time, ID: hit.PageID(), Type: hit.Kind, URL: hit.URL, Title: hit.Title, HasCopies: hit.HasCopies, short: hit.ShortPageID()}
			for _, span := range hit.Snippet {
				row.Snippet += span.Text
			}
			err = cmp.Or(err, list.add(row))
		}
		switch err = cmp.Or(err, list.close()); {
		case err == nil && len(hits) == 0:
			t.say("Nothing matches.")
			return errFound
		case more:
			t.say("There are more. To list them, raise --limit.")
		}
		return err
	})
}
