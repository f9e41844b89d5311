package cli

import (
	"context"

	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/warcstore"
	"github.com/spf13/cobra"
)

type check struct {
	terminal       *terminal
	repair, asJSON bool
}

type checkReport struct {
	Files      int           `json:"files"`
	Captures   int           `json:"captures"`
	Damage     []damageRow   `json:"damage"`
	Repaired   []repairedRow `json:"repaired,omitempty"`
	IndexFiles int           `json:"indexFiles,omitempty"`
}

type damageRow struct {
	File   string `json:"file"`
	Offset int64  `json:"offset"`
	Cause  string `json:"cause"`
}

func damageRows(damage []*warcstore.Damage) []damageRow {
	rows := make([]damageRow, len(damage))
	for i, d := range damage {
		rows[i] = damageRow{d.File, d.Offset, d.Cause()}
	}
	return rows
}

type repairedRow struct {
	File     string `json:"file"`
	Original string `json:"original"`
}

func checkCommand(t *terminal) *cobra.Command {
	c := &check{terminal: t}
	command := &cobra.Command{
		Use:   "check COLLECTION",
		Short: "Verify every record, digest, revisit and journal",
		Long: `Reads the whole collection and reports damage by file and offset. It exits with
status 1 if it finds any. Replay passes over damage by itself, but other tools may
stop at it: --repair rewrites each such file with its sound records, and keeps the
original in the collection's "` + warcstore.DamagedFolder + `" folder. On S3 it also stores the index files
that other tools' WARCs lack, so that no replica need read those WARCs to start.`,
		Example: `  reprise check news
  reprise check news --repair`,
		Args:              takes(0, "COLLECTION"),
		ValidArgsFunction: completeCollection,
		RunE:              running(c.run),
	}
	command.Flags().BoolVar(&c.repair, "repair", false, "rewrite damaged files, and keep the originals")
	command.Flags().BoolVar(&c.asJSON, "json", false, "print JSON")
	return command
}

func (c *check) run(ctx context.Context, args []string) error {
	report := checkReport{Damage: []damageRow{}}
	var repairable []string
	// The check itself reports all that opening would.
	err := readCollection(c.terminal, args[0], func(error) {}, func(collection *warcstore.Collection) error {
		defer c.terminal.setStatus("")
		checkNote := func(note *warcstore.Capture) error { return stored.CheckNote(collection, note) }
		err := collection.Check(ctx, checkNote, func(file warcstore.FileReport) {
			report.Files, report.Captures = report.Files+1, report.Captures+file.Captures
			c.terminal.setStatus("Checked " + count(report.Files, "file"))
			report.Damage = append(report.Damage, damageRows(file.Damage)...)
			if file.Repairable {
				repairable = append(repairable, file.Name)
			}
		})
		if c.repair && err == nil {
			report.IndexFiles, err = collection.ShareIndexFiles(ctx)
		}
		for i := 0; c.repair && err == nil && i < len(repairable); i++ {
			var original string
			if original, err = collection.Repair(repairable[i]); err == nil {
				report.Repaired = append(report.Repaired, repairedRow{repairable[i], original})
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := c.print(report); err != nil || len(report.Damage) == 0 {
		return err
	}
	if len(repairable) > 0 && !c.repair {
		return failed(nil, "to set the damage aside, run: reprise check --repair "+shellWord(args[0]))
	}
	return errFound
}

func (c *check) print(report checkReport) error {
	t := c.terminal
	if c.asJSON {
		return t.printJSON(report)
	}
	for _, damage := range report.Damage {
		t.print("%s at offset %d: %s", damage.File, damage.Offset, damage.Cause)
	}
	for _, repaired := range report.Repaired {
		t.print("Rewrote %s. The original is now %s", repaired.File, repaired.Original)
	}
	if report.IndexFiles > 0 {
		t.print("Stored %s.", count(report.IndexFiles, "index file"))
	}
	verdict := "no damage"
	if len(report.Damage) > 0 {
		verdict = "damage in " + count(len(report.Damage), "place")
	}
	t.print("Checked %s in %s: %s.", count(report.Captures, "capture"), count(report.Files, "file"), verdict)
	return nil
}
