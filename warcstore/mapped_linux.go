package warcstore

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
	"golang.org/x/sys/unix"
)

const (
	// mappedRoom is how much of the tables may become resident between releases.
	mappedRoom = 16 << 20
	// The rest after a release is several times what it costs: a call for each table, and the faults that
	// bring back what was in use beyond the room. So readers who range over a large index keep it mapped.
	restPerTable = 50 * time.Microsecond
	restPerMB    = 3 * time.Millisecond
)

// boundResidentTables releases the pages of the tables as they pile up, until it is stopped. Badger
// maps its tables and never lets go of a page that it has touched. The pages stay in the
// system's cache, so touching one again costs no read.
func (x *index) boundResidentTables() (stop func()) {
	floor, due := residentFileSize(), time.Time{}
	return every(20*time.Millisecond, func() {
		if !time.Now().After(due) {
			return
		}
		if excess := residentFileSize() - floor - mappedRoom; excess > 0 {
			tables := x.db.Tables()
			x.releaseTables(tables)
			rest := time.Duration(len(tables))*restPerTable + time.Duration(excess>>20)*restPerMB
			floor, due = residentFileSize(), time.Now().Add(rest)
		}
	})
}

// residentFileSize counts all mapped files, the program's own included.
func residentFileSize() int {
	var total, resident, mapped int
	usage, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(usage), &total, &resident, &mapped) // else nothing is released
	return mapped * os.Getpagesize()
}

func (x *index) releaseTables(before []badger.TableInfo) {
	dir, err := filepath.Abs(x.dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return
	}
	// An address is only safe to advise on while its table cannot be unmapped.
	// The iterator holds every table that exists both before and after it is made.
	txn := x.db.NewTransaction(false)
	defer txn.Discard()
	holder := txn.NewIterator(badger.IteratorOptions{})
	defer holder.Close()
	sightings := map[string]int{}
	for _, info := range append(before, x.db.Tables()...) {
		sightings[table.NewFilename(info.ID, dir)]++
	}
	mappings, _ := os.ReadFile("/proc/self/maps")
	for mapping := range strings.Lines(string(mappings)) {
		var start, end uintptr
		if path := strings.TrimSpace(mapping[max(strings.IndexByte(mapping, '/'), 0):]); sightings[path] < 2 {
			continue
		}
		if _, err := fmt.Sscanf(mapping, "%x-%x", &start, &end); err == nil {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED) // it is only advice
		}
	}
}
