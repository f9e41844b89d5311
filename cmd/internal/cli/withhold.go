package cli

import (
	"context"
	"errors"
	"math"

	"github.com/reprise-archive/reprise/cmd/internal/curate"
	"github.com/reprise-archive/reprise/warcstore"
	"github.com/spf13/cobra"
)

type withholding struct {
	terminal     *terminal
	reason       string
	lift, asJSON bool
}

func withholdCommand(t *terminal) *cobra.Command {
	w := &withholding{terminal: t}
	command := &cobra.Command{
		Use:   "withhold COLLECTION [VISIT|HOST|URL...]",
		Short: "Hide a visit, a host or the start of a URL, without deleting it",
		Long: `Leaves captures out of replay, search, the CDX API and export, as when an owner opts
out. A running reprise follows within a second. It then lists all that is withheld.`,
		Example: `  reprise withhold news example.com --reason 'asked by email'
  reprise withhold news example.org/private/ 3f9c2a7b51de
  reprise withhold news example.com --lift`,
		Args:              takes(math.MaxInt, "COLLECTION"),
		ValidArgsFunction: completeCollection,
		RunE: running(func(_ context.Context, args []string) error {
			return readCollection(t, args[0], t.warn, func(collection *warcstore.Collection) error {
				if err := w.change(collection, args[0], args[1:]); err != nil {
					return err
				}
				return w.list(collection)
			})
		}),
	}
	command.Flags().StringVar(&w.reason, "reason", "", "note `TEXT` as the reason")
	command.Flags().BoolVar(&w.lift, "lift", false, "show them again")
	command.Flags().BoolVar(&w.asJSON, "json", false, "print a JSON array")
	return command
}

func (w *withholding) change(collection *warcstore.Collection, path string, names []string) error {
	var changes []warcstore.Withholding
	for _, name := range names {
		change, err := curate.ParseWithholding(collection, name, w.lift)
		if err != nil {
			return failed(err, "name a visit as reprise ls does, a host as example.com, or part of one as example.com/private/")
		}
		change.Reason = w.reason
		changes = append(changes, change)
	}
	if changes == nil {
		return nil
	} else if err := checkChangeable(path); err != nil {
		return err
	}
	writer, err := collection.NewWriter(warcstore.WriterOptions{})
	if err != nil {
		return err
	}
	for _, change := range changes {
		err = errors.Join(err, writer.AppendWithholding(change))
	}
	return errors.Join(err, writer.Close(), collection.Refresh())
}

func (w *withholding) list(collection *warcstore.Collection) error {
	all := collection.Withholdings()
	if w.asJSON {
		return w.terminal.printJSON(append([]warcstore.Withholding{}, all...))
	} else if len(all) == 0 {
		w.terminal.say("Nothing is withheld.")
	}
	for _, one := range all {
		w.terminal.print("%s  %s  %s", one.Time.Format(dateLayout), curate.Describe(one), one.Reason)
	}
	return nil
}
