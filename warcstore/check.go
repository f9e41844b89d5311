package warcstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"time"
)

// DamagedFolder is where [Collection.Repair] keeps the files that it replaces.
const DamagedFolder = "damaged"

// FileReport is what [Collection.Check] found in one file.
type FileReport struct {
	Name     string
	Captures int
	Damage   []*Damage
	// Repairable says that the file has unreadable bytes, and that nothing is writing to it.
	Repairable bool
}

// Check reads every record, recomputes its digests and follows each revisit.
// It passes each note to checkNote, from several goroutines, and reports the files in order.
func (c *Collection) Check(ctx context.Context, checkNote func(*Capture) error, report func(FileReport)) error {
	names, err := c.listArchives()
	if err != nil {
		return err
	}
	type outcome struct {
		FileReport
		err error
	}
	check := func(name string) outcome {
		result, err := c.checkFile(ctx, name, checkNote)
		return outcome{result, err}
	}
	for result := range inOrder(names, runtime.GOMAXPROCS(0), check, func(outcome) {}) {
		if ctx.Err() != nil || isOutage(result.err) {
			return cmp.Or(ctx.Err(), result.err)
		} else if result.err != nil {
			result.Damage = append(result.Damage, &Damage{File: result.Name, Err: result.err})
		}
		report(result.FileReport)
	}
	return nil
}

func (c *Collection) checkFile(ctx context.Context, name string, checkNote func(*Capture) error) (FileReport, error) {
	result := FileReport{Name: name}
	if c.files.isConverted(name) {
		// Its records are read from a copy, which has none of the damage.
		file, err := c.storage.Open(name)
		if err != nil {
			return result, err
		}
		defer file.Close()
		source, err := c.readArchive(ctx, name, file, io.Discard, nil)
		if result.Damage = source.Damage; err != nil {
			return result, err
		}
	}
	s, err := c.scannerOf(name)
	if err != nil {
		return result, err
	}
	defer s.close()
	if err := c.refreshFor(s); err != nil { // so that the index has all that the scan will meet
		return result, err
	}
	s.ctx, s.verify = ctx, true
	s.onDamage = func(d *Damage) {
		result.Damage = append(result.Damage, d)
		result.Repairable = result.Repairable || !s.growing && !errors.Is(d, ErrDigestMismatch)
	}
	s.onCapture = func(x *Exchange, _, _ *scanned) error {
		var err error
		capture := &x.Capture
		switch result.Captures++; capture.Kind {
		case Revisit:
			var content *Content
			if content, err = c.Open(capture); err == nil {
				err = content.Close()
			}
		case Note:
			err = checkNote(capture)
		default:
		}
		if isOutage(err) {
			return err
		} else if err != nil {
			result.Damage = append(result.Damage, &Damage{File: name, Offset: capture.offset, Err: err})
		}
		return nil
	}
	_, err = s.run(0)
	return result, err
}

// refreshFor does nothing for a file that the index has followed to its end.
func (c *Collection) refreshFor(s *scanner) error {
	c.refreshing.Lock()
	defer c.refreshing.Unlock()
	if progress := c.progress[s.name]; progress != nil && progress.indexed == s.file.Size() {
		return nil
	}
	return c.catchUpAll(nil)
}

// Repair replaces a file with a copy of its sound records, and returns where
// the original now is. The collection must be opened again before it is read.
func (c *Collection) Repair(name string) (original string, err error) {
	if c.isRemote && c.loneFile != "" {
		return "", errors.New("one object is never changed; name the prefix that it is under")
	}
	spool, release, err := c.temporarySpool()
	if err != nil {
		return "", err
	}
	defer release()
	s, err := c.scannerOf(name)
	if err != nil {
		return "", err
	}
	repaired := filepath.Join(spool, name)
	err = writeSynced(repaired, s.copySound)
	if s.close(); err != nil {
		return "", err
	}
	c.files.forget()
	if original, err = c.storage.SetAside(name, fmt.Sprintf("%s/%s.%d", DamagedFolder, name, time.Now().UnixMilli())); err != nil {
		return "", err
	}
	return original, c.replaceFile(name, repaired)
}

// copySound writes the scanner's whole records to w as they are.
func (s *scanner) copySound(w io.Writer) error {
	s.onOther = func(r *scanned) error { return s.copyRecord(w, r) }
	s.onCapture = func(_ *Exchange, first, request *scanned) error {
		return cmp.Or(s.copyRecord(w, first), s.copyRecord(w, request))
	}
	_, err := s.run(0)
	return err
}

// copyRecord does nothing for nil.
func (s *scanner) copyRecord(w io.Writer, r *scanned) error {
	if r == nil {
		return nil
	}
	buffer := copyBuffers.Get().(*[storedBlockSize]byte)
	defer copyBuffers.Put(buffer)
	n, err := io.CopyBuffer(w, io.NewSectionReader(s.file, r.offset, r.length), buffer[:])
	if err == nil && n < r.length {
		err = io.ErrUnexpectedEOF
	}
	return err
}
