package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/reprise-archive/reprise/proxy/export"
	"github.com/reprise-archive/reprise/warcstore"
	"github.com/reprise-archive/reprise/warcstore/storage"
	"github.com/spf13/cobra"
)

type exporting struct {
	filtering
	terminal             *terminal
	options              export.Options
	pages                []string
	from, to             string
	prune, force, asJSON bool
}

func exportCommand(t *terminal) *cobra.Command {
	e := &exporting{terminal: t}
	command := &cobra.Command{
		Use:   "export COLLECTION FILE",
		Short: "Write a collection as WACZ, WARC, CDXJ, HAR or GraphML",
		Long: `Writes the collection, or the chosen part with all that its pages need, in the format
of FILE's extension: ` + strings.Join(export.Extensions, ", ") + `. Secrets are redacted even where
the source's were not. WACZ and WARC keep everything, journals included.`,
		Example: `  reprise export news news.wacz
  reprise export news story.wacz --page example.com/story --from 2027-01
  reprise export old-crawl.warc.gz smaller.warc.gz --prune`,
		Args: takes(0, "COLLECTION", "FILE"),
		RunE: running(e.run),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&e.pages, "page", nil, "only the page at `URL`")
	flags.StringSliceVar(&e.options.Visits, "visit", nil, "only the visit `ID`")
	flags.StringSliceVar(&e.options.Recordings, "recording", nil, "only the recording `ID`, which ends each of its files' names")
	flags.StringVar(&e.from, "from", "", "only from `DATE` on")
	flags.StringVar(&e.to, "to", "", "only up to and including `DATE`")
	flags.BoolVar(&e.prune, "prune", false, "drop what the filter list names, and store each payload once")
	e.addFilterFlags(command)
	flags.BoolVar(&e.options.KeepSecrets, "keep-secrets", false, "do not redact")
	flags.BoolVar(&e.force, "force", false, "replace FILE if it exists")
	flags.BoolVar(&e.asJSON, "json", false, "print JSON")
	return command
}

func (e *exporting) readFlags(collection, path string) (err error) {
	if _, ok := export.Extension(path); !ok {
		return usageProblem(fmt.Errorf("%q does not say which format to write", path), "end its name with one of "+strings.Join(export.Extensions, ", "))
	}
	for _, page := range e.pages {
		urls, err := parseURL(page)
		if err != nil {
			return err
		}
		e.options.Pages = append(e.options.Pages, urls)
	}
	if e.options.From, e.options.Until, err = parseDates(e.from, e.to); err != nil {
		return err
	}
	if e.prune {
		e.options.Prune, err = e.loadFilter(e.terminal)
	} else if e.isSet() {
		err = usageProblem(errors.New("the filter flags have no effect without --prune"), "")
	}
	target, _ := os.Stat(path)
	folder, _ := os.Stat(filepath.Dir(path))
	switch source, _ := os.Stat(collection); {
	case os.SameFile(source, target) || os.SameFile(source, folder) && warcstore.HasArchiveName(path):
		return usageProblem(errors.New("the export would be part of what it is made from"), "write it to another folder or name")
	case storage.IsURL(path):
		return usageProblem(errors.New("an export is written to a file on this machine"), "to copy it to a bucket afterwards, run: reprise import s3://BUCKET/PREFIX FILE")
	case target != nil && !e.force:
		return failed(fmt.Errorf("%s exists", path), "choose another name, or add --force to replace it")
	}
	return err
}

func (e *exporting) run(ctx context.Context, args []string) error {
	t, path := e.terminal, args[1]
	if err := e.readFlags(args[0], path); err != nil {
		return err
	}
	e.options.Title, e.options.Version, e.options.OnProgress = filepath.Base(args[0]), version(), t.progress("Exporting")
	var report warcstore.ExportReport
	var size int64
	err := readCollection(t, args[0], func(error) {}, func(collection *warcstore.Collection) error {
		defer t.setStatus("")
		if e.prune {
			if err := exemptRemembered(collection, e.options.Prune); err != nil {
				return err
			}
		}
		return writeWhole(path, func(file *os.File) (err error) {
			watch := collection.Watch()
			report, err = export.Write(ctx, collection, file, path, e.options)
			if err = cmp.Or(watch.Err(), err); err == nil {
				size, err = file.Seek(0, io.SeekCurrent)
			}
			return err
		})
	})
	if errors.Is(err, export.ErrNothingChosen) {
		return failed(err, "to list the pages, run: reprise ls "+shellWord(args[0]))
	} else if err != nil {
		return err
	}
	if err := e.print(path, size, report); err != nil || len(report.Damage) == 0 {
		return err
	}
	return errFound
}

// writeWhole makes a file appear only once it is complete.
func writeWhole(path string, write func(*os.File) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".reprise-export-*")
	if err != nil {
		return failed(fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err)), "check that its folder exists and can be written to")
	}
	defer os.Remove(file.Name())
	if err := cmp.Or(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func (e *exporting) print(path string, size int64, report warcstore.ExportReport) error {
	t := e.terminal
	if e.asJSON {
		saving := func(s warcstore.Saving) map[string]int64 {
			return map[string]int64{"captures": int64(s.Captures), "bytes": s.Bytes}
		}
		return t.printJSON(map[string]any{
			"file": path, "bytes": size, "captures": report.Captures, "damage": damageRows(report.Damage),
			"saved": map[string]any{"filter": saving(report.Dropped), "deduplication": saving(report.Deduplicated)},
		})
	}
	t.print("Wrote %s to %s (%s).", count(report.Captures, "capture"), path, byteSize(size))
	if e.prune {
		t.print("  The filter list saved %s on %s.", byteSize(report.Dropped.Bytes), count(report.Dropped.Captures, "capture"))
		t.print("  Deduplication saved %s on %s.", byteSize(report.Deduplicated.Bytes), count(report.Deduplicated.Captures, "capture"))
	}
	for _, damage := range report.Damage {
		t.print("  left out: %s", damage)
	}
	return nil
}
