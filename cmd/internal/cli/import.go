package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/warcstore"
	"github.com/reprise-archive/reprise/warcstore/storage"
	"github.com/spf13/cobra"
)

// maxListedDamage bounds the lines of damage that are printed for one file.
const maxListedDamage = 20

type importing struct {
	terminal            *terminal
	keepSecrets, asJSON bool
}

// source is a file to import.
type source struct {
	path string
	size int64
	// named says that the user named it, and did not only name its folder.
	named bool
}

type importRow struct {
	File     string      `json:"file"`
	Outcome  string      `json:"outcome"` // imported, damaged, duplicate or refused
	Captures int         `json:"captures"`
	Bodiless int         `json:"bodiless,omitempty"`
	Cause    string      `json:"cause,omitempty"`
	Damage   []damageRow `json:"damage,omitempty"`
}

func importCommand(t *terminal) *cobra.Command {
	i := &importing{terminal: t}
	command := &cobra.Command{
		Use:   "import COLLECTION FILE...",
		Short: "Add WARC, ARC, WACZ and HAR files to a collection",
		Long: `Copies the records of each file, or of each archive in a folder, into COLLECTION,
which is made if need be. Files are known by their content. The sources are left
alone, and one that has been imported before is passed over. A damaged file gives
up its whole records, and the exit status is 1.`,
		Example: `  reprise import news crawl.warc.gz site.wacz session.har
  reprise import news old-archives/`,
		Args: takes(math.MaxInt, "COLLECTION", "FILE"),
		RunE: running(i.run),
	}
	command.Flags().BoolVar(&i.keepSecrets, "keep-secrets", false, "do not redact HAR files")
	command.Flags().BoolVar(&i.asJSON, "json", false, "print a JSON array")
	return command
}

// findSources leaves out hidden files, and the collection itself.
func findSources(paths []string, collection string) (sources []source, total int64, err error) {
	own, _ := os.Stat(collection)
	for _, root := range paths {
		if storage.IsURL(root) {
			return nil, 0, usageProblem(fmt.Errorf("%s is not a file on this machine", root), "download it first; a bucket can also be replayed where it is")
		}
		if root, err = followLink(root); err != nil {
			return nil, 0, failed(err, "check the path")
		}
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			var info fs.FileInfo
			if err == nil {
				info, err = os.Stat(path)
			}
			switch isHidden := path != root && strings.HasPrefix(filepath.Base(path), "."); {
			case err != nil:
				return err
			case entry.IsDir() && (isHidden || os.SameFile(info, own) || entry.Name() == warcstore.DamagedFolder && path != root):
				return fs.SkipDir
			case info.Mode().IsRegular() && !isHidden:
				sources, total = append(sources, source{path, info.Size(), path == root}), total+info.Size()
			case path == root && !info.IsDir():
				return fmt.Errorf("%s is not a regular file; save it to one first", path)
			}
			return nil
		})
		if err != nil {
			return nil, 0, err
		}
	}
	return sources, total, nil
}

// followLink lets a walk begin at a link to a folder.
func followLink(path string) (string, error) {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return filepath.Clean(path) + string(filepath.Separator), nil
	}
	return path, err
}

func (i *importing) run(ctx context.Context, args []string) error {
	t := i.terminal
	sources, total, err := findSources(args[1:], args[0])
	if err != nil {
		return err
	}
	options := proxy.Options{Collection: args[0], OnProblem: t.warn, OnIndexing: t.progress("Indexing"), KeepSecrets: i.keepSecrets}
	collection, err := proxy.OpenCollection(options, true)
	if err != nil {
		return err
	}
	list, progress := newListing(t.out, i.asJSON, ""), t.progress("Importing")
	var done int64
	isSound := true
	for _, source := range sources {
		report, importErr := collection.Import(ctx, source.path, func(offset int64) { progress(done+offset, total) })
		done += source.size
		progress(total, total)
		row := importRow{File: source.path, Outcome: "imported", Captures: report.Captures, Bodiless: report.Bodiless, Damage: damageRows(report.Damage)}
		switch {
		case ctx.Err() != nil || isA[*warcstore.WriteError](importErr) || errors.Is(importErr, storage.ErrUnavailable):
			return errors.Join(importErr, list.close(), collection.Close())
		case errors.Is(importErr, warcstore.ErrAlreadyImported):
			row.Outcome = "duplicate"
		case errors.Is(importErr, warcstore.ErrNotArchive) && !source.named && !warcstore.HasArchiveName(source.path):
			continue
		case importErr != nil:
			row.Outcome, row.Captures, row.Cause, isSound = "refused", 0, importErr.Error(), false
			t.report(failed(importErr, "reprise reads WARC, ARC, WACZ and HAR files, plain or gzipped"))
		case len(row.Damage) > 0:
			row.Outcome, isSound = "damaged", false
		}
		err = errors.Join(err, list.add(row), list.out.Flush())
	}
	if err = errors.Join(err, list.close(), collection.Close()); err != nil {
		return err
	}
	if list.rows == 0 {
		return failed(errors.New("no archive was found there"), "name WARC, ARC, WACZ or HAR files, or folders that hold some")
	}
	if !isSound {
		return errFound
	}
	t.say("To list the pages, run: reprise ls %s", shellWord(args[0]))
	return nil
}

func (r importRow) String() string {
	switch r.Outcome {
	case "duplicate":
		return line("%s: already imported", r.File)
	case "refused":
		return line("%s: not imported", r.File)
	}
	var b strings.Builder
	b.WriteString(line("%s: %s", r.File, count(r.Captures, "capture")))
	if r.Bodiless > 0 {
		b.WriteString(line("  left out %s whose body the file does not have", count(r.Bodiless, "response")))
	}
	for _, damage := range r.Damage[:min(len(r.Damage), maxListedDamage)] {
		b.WriteString(line("  damaged: %s at offset %d: %s", damage.File, damage.Offset, damage.Cause))
	}
	if more := len(r.Damage) - maxListedDamage; more > 0 {
		b.WriteString(line("  and in %s, which --json lists", count(more, "more place")))
	}
	return b.String()
}
