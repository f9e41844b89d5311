package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/reprise-archive/reprise/proxy/fetchset"
	"github.com/reprise-archive/reprise/warcstore"
)

// fetchLog is the file that --fetch-log names.
type fetchLog struct {
	*fetchset.Log
	file *os.File
}

// createFetchLog empties an earlier log, so that a run which fails to start cannot pass on that one's requests.
func createFetchLog(path string) (*fetchLog, error) {
	if warcstore.HasArchiveName(path) {
		return nil, usageProblem(fmt.Errorf("%q is the name of an archive, and not of a fetch log", path), "end it with .jsonl")
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, failed(err, "--fetch-log needs a file that can be written")
	}
	return &fetchLog{fetchset.NewLog(file), file}, nil
}

// close does nothing for a nil log.
func (l *fetchLog) close(collection *warcstore.Collection) error {
	if l == nil {
		return nil
	}
	if err := cmp.Or(l.Finish(collection), l.file.Close()); err != nil {
		return fmt.Errorf("the fetch log is not whole: %w", err)
	}
	return nil
}
