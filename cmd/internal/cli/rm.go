package cli

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"

	"github.com/reprise-archive/reprise/cmd/internal/curate"
	"github.com/reprise-archive/reprise/warcstore"
	"github.com/reprise-archive/reprise/warcstore/storage"
	"github.com/spf13/cobra"
)

func rmCommand(t *terminal) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "rm COLLECTION VISIT...",
		Short: "Erase visits that were recorded by mistake",
		Long: `Writes the collection's files again without each visit, all that it loaded, its journal
and its annotations. A file that another page needs stays. This cannot be undone; to
hide a visit and keep it, use reprise withhold. VISIT is an ID that reprise ls lists.`,
		Example:           `  reprise rm news 3f9c2a7b51de`,
		Args:              takes(math.MaxInt, "COLLECTION", "VISIT"),
		ValidArgsFunction: completeCollection,
		RunE: running(func(ctx context.Context, args []string) error {
			return readCollection(t, args[0], t.warn, func(collection *warcstore.Collection) error {
				return removeVisits(ctx, t, collection, args[0], args[1:], asJSON)
			})
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func removeVisits(ctx context.Context, t *terminal, collection *warcstore.Collection, path string, ids []string, asJSON bool) error {
	var pages []*warcstore.Capture
	for _, id := range ids {
		page, err := curate.FindPage(collection, id)
		if err != nil {
			return failed(err, "nothing was removed; to list the visits, run: reprise ls "+shellWord(path))
		}
		pages = append(pages, page)
	}
	t.setStatus("Removing…")
	removed, err := curate.Remove(ctx, collection, pages)
	if t.setStatus(""); errors.Is(err, warcstore.ErrInUse) {
		return failed(err, "nothing was removed; stop it first, or remove the visit in its console")
	} else if err != nil {
		return err
	}
	if originals, _ := os.ReadDir(filepath.Join(path, warcstore.DamagedFolder)); len(originals) > 0 {
		t.say("The files in the collection's %q folder were not changed, and may still hold it.", warcstore.DamagedFolder)
	} else if storage.IsURL(path) {
		t.say("Earlier versions of the objects, if the bucket keeps any, and those under %q may still hold it.", warcstore.DamagedFolder+"/")
	}
	if asJSON {
		return t.printJSON(removed)
	}
	for _, page := range pages {
		t.print("Removed %s (%s).", page.URL, page.Time.Format(dateLayout))
	}
	for _, url := range removed.Kept {
		t.print("  kept, as another page needs it: %s", url)
	}
	return nil
}
