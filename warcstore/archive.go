package warcstore

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
)

// What is packed inside an archive may unpack to expansionRatio times the file's size, and expansionSlack more.
const (
	expansionRatio = 100
	expansionSlack = 256 << 20
	maxNesting     = 4
)

var (
	// ErrNotArchive means that a file is in none of the formats that can be read.
	ErrNotArchive = errors.New("not a web archive")
	// ErrTooLarge means that a file unpacks to far more than any real archive does.
	ErrTooLarge = fmt.Errorf("it unpacks to more than %d times its size, or is nested more than %d deep", expansionRatio, maxNesting)
)

// SourceReport is what reading one archive found.
type SourceReport struct {
	Captures int
	// Bodiless counts the HAR entries that were left out for having no response body.
	Bodiless int
	Damage   []*Damage
}

// conversion writes an archive of any format as one WARC with a gzip member for each record.
type conversion struct {
	ctx        context.Context //nolint:containedctx // a conversion lasts for one call
	collection *Collection
	out        countingWriter
	written    int64
	// onCapture, if set, hears of each capture with its place in the output.
	onCapture func(*Capture) error
	// budget is how many more bytes may be unpacked.
	budget int64
	pages  []listedPage
	report SourceReport
}

func (c *Collection) convertArchive(ctx context.Context, name string, source *io.SectionReader, out io.Writer, onCapture func(*Capture) error) (SourceReport, error) {
	v := &conversion{ctx: ctx, collection: c, onCapture: onCapture, budget: source.Size()*expansionRatio + expansionSlack}
	v.out = countingWriter{out, &v.written}
	err := v.add(name, source, 0)
	if err == nil && len(v.pages) > 0 {
		err = v.addPageList()
	}
	return v.report, err
}

func (v *conversion) damaged(name string, offset int64, err error) {
	v.report.Damage = append(v.report.Damage, &Damage{File: name, Offset: offset, Err: err})
}

// add converts a source, which it knows by its content.
func (v *conversion) add(name string, source *io.SectionReader, depth int) error {
	start := startOf(fromStart(source))
	switch {
	case depth > maxNesting:
		return fmt.Errorf("cannot read %s: %w", name, ErrTooLarge)
	case isWARC(start):
		return v.addPlainWARC(name, source)
	case isARC(start):
		return v.addARC(name, source)
	case isCompressedWARC(source):
		return v.addMembers(name, source, depth)
	case bytes.HasPrefix(start, []byte(gzipMagic)):
		return v.addGzip(name, source, depth)
	case bytes.HasPrefix(start, []byte("PK\x03\x04")):
		return v.addZip(name, source, depth)
	case isJSON(start):
		return v.addHAR(name, source)
	case len(v.report.Damage) > 0 && indexFrom(source, 0, "\nWARC/") >= 0: // its start was lost
		return v.addPlainWARC(name, source)
	}
	return notArchive(name, describeContent(start))
}

// addMembers copies the sound records of a WARC that already has a gzip member for each.
func (v *conversion) addMembers(name string, source *io.SectionReader, depth int) error {
	s := &scanner{ctx: v.ctx, name: name, file: source, keyer: v.collection.keyer}
	s.onDamage = func(d *Damage) { v.report.Damage = append(v.report.Damage, d) }
	s.onOther = func(r *scanned) error { return s.copyRecord(v.out, r) }
	s.onCapture = func(x *Exchange, first, request *scanned) error {
		x.offset = v.written
		if err := s.copyRecord(v.out, first); err != nil {
			return err
		}
		if request != nil {
			x.requestOffset = v.written
		}
		return cmp.Or(s.copyRecord(v.out, request), v.found(&x.Capture))
	}
	offset, err := s.run(0)
	if errors.Is(err, errSharedMember) { // files of both kinds have been joined
		offset = s.resumeAt(offset)
		return v.addGzip(name, io.NewSectionReader(source, offset, source.Size()-offset), depth)
	}
	return err
}

func (v *conversion) found(c *Capture) error {
	if c.Kind != Note {
		v.report.Captures++
	}
	if v.onCapture == nil {
		return nil
	}
	return v.onCapture(c)
}

// throughTemporary has write fill a temporary file, and then use read it.
func (c *Collection) throughTemporary(write func(io.Writer) error, use func(*io.SectionReader) error) error {
	file, err := os.CreateTemp(c.index.dir, "*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	var size int64
	if err := buffered(write)(countingWriter{file, &size}); err != nil {
		return err
	}
	return use(io.NewSectionReader(file, 0, size))
}

// addRecords takes the records that produce emits through the same scan as any WARC.
func (v *conversion) addRecords(name string, produce func(emit func(record) error) error) error {
	return v.collection.throughTemporary(func(w io.Writer) error {
		return produce(func(r record) error { return cmp.Or(v.ctx.Err(), r.writeMember(w)) })
	}, func(members *io.SectionReader) error { return v.addMembers(name, members, maxNesting) })
}

// readError marks a failure of what is being unpacked, as against one of the disk that it is unpacked to.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

// unpack copies within the budget.
func (v *conversion) unpack(name string, w io.Writer, r io.Reader) error {
	buffer := copyBuffers.Get().(*[storedBlockSize]byte)
	defer copyBuffers.Put(buffer)
	for {
		n, readErr := r.Read(buffer[:])
		if v.budget -= int64(n); v.budget < 0 {
			return fmt.Errorf("cannot read %s: %w", name, ErrTooLarge)
		}
		if _, err := w.Write(buffer[:n]); err != nil || v.ctx.Err() != nil || errors.Is(readErr, io.EOF) {
			return cmp.Or(err, v.ctx.Err())
		}
		if readErr != nil {
			return readError{readErr}
		}
	}
}

// addGzip unpacks all the members that can be read, and converts what they hold.
func (v *conversion) addGzip(name string, source *io.SectionReader, depth int) error {
	if plain, err := gzip.NewReader(fromStart(source)); err == nil && depth == 0 {
		// Refuse a large file of another kind before unpacking it.
		if start := startOf(plain); len(start) > 0 && !isWARC(start) && !isARC(start) && !isJSON(start) && start[0] != 'P' && start[0] != gzipMagic[0] {
			return notArchive(name, describeContent(start)+", compressed with gzip")
		}
	}
	return v.collection.throughTemporary(func(w io.Writer) error {
		rest := fromStart(source)
		compressed, plain := bufio.NewReaderSize(rest, 64<<10), new(gzip.Reader)
		for offset, wasSound := int64(0), true; offset >= 0 && offset < source.Size(); {
			err := plain.Reset(compressed)
			if plain.Multistream(false); err == nil {
				if err = v.unpack(name, w, plain); err != nil && !errors.As(err, new(readError)) {
					return err
				}
			}
			if err == nil {
				position, _ := rest.Seek(0, io.SeekCurrent)
				offset, wasSound = position-int64(compressed.Buffered()), true
				continue
			}
			if wasSound {
				v.damaged(name, offset, unexpectedEOF(err))
			}
			// So that a record which the damage cut off fails the check of its length.
			if _, err := io.WriteString(w, "?\n"); err != nil {
				return err
			}
			offset, wasSound = indexFrom(source, offset+1, gzipMagic), false
			_, _ = rest.Seek(max(offset, 0), io.SeekStart)
			compressed.Reset(rest)
		}
		return nil
	}, func(plain *io.SectionReader) error { return v.add(name+" (unpacked)", plain, depth+1) })
}
