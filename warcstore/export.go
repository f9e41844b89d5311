package warcstore

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"slices"
	"strconv"
	"unicode/utf8"
)

// An Editor changes what leaves a collection or enters it, as redaction does.
type Editor interface {
	// Exchange may change x, and make it a Drop. It returns the payload, which is nil if it is too large to be edited.
	Exchange(x *Exchange, payload []byte) []byte
	// Text edits a field or the block of a record that is no capture.
	Text(string) string
}

// ExportOptions say what an export holds.
type ExportOptions struct {
	// Select, if set, chooses the captures and notes. SelectOther then chooses, by their URLs, among other records.
	Select      func(*Capture) bool
	SelectOther func(url string) bool
	// IsSparse says that Select chooses few, so that it pays to ask the index which files have them.
	IsSparse bool
	Editor   Editor // may be nil
	// Deduplicate writes each repeated payload as a revisit.
	Deduplicate bool
	// OnProgress, if set, hears how many bytes of the collection have been read.
	OnProgress func(done, total int64)
}

// ExportReport is what an export wrote.
type ExportReport struct {
	Captures int
	// Dropped and Deduplicated count the captures that gave up their payloads, and the bytes that this saved.
	Dropped, Deduplicated Saving
	// Damage lists what could not be read, and so was left out.
	Damage []*Damage
}

// Saving is one cause of an export being smaller than its source.
type Saving struct {
	Captures int
	Bytes    int64
}

// maxRememberedPayloads bounds the memory of an export. Past it, a revisit may be written in full.
const maxRememberedPayloads = 500_000

// export writes a collection's records as one WARC. Those that need no change are copied as they are.
type export struct {
	ExportOptions
	collection *Collection
	scanner    *scanner
	out        countingWriter
	written    int64
	// originals has the records written so far, by their payloads' digests.
	originals map[string]original
	// onCapture, if set, hears of each exchange as it was written.
	onCapture func(*Exchange) error
	report    ExportReport
	// info is a file's warcinfo, until a record that it describes is written.
	info *scanned
}

type original struct {
	*reference
	digest Digest
}

func (c *Collection) exportWARC(ctx context.Context, w io.Writer, name string, options ExportOptions, onCapture func(*Exchange) error) (ExportReport, error) {
	e := &export{ExportOptions: options, collection: c, originals: map[string]original{}, onCapture: onCapture}
	e.out = countingWriter{w, &e.written}
	names, err := c.listArchives()
	if err = cmp.Or(err, c.Refresh(), infoRecord(name, ID{}, nil).writeMember(e.out)); err != nil {
		return e.report, err
	}
	isNeedless := func(string) bool { return false }
	if options.IsSparse {
		isNeedless = c.filesWithout(options.Select)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !c.isIndexed(name) || isNeedless(name) })
	var done, total int64
	for _, name := range names {
		total += c.sizeOf(name)
	}
	for _, name := range names {
		if e.scanner, err = c.scannerOf(name); err != nil {
			return e.report, err
		}
		s := e.scanner
		s.ctx, s.loadPayloads, s.onOther, e.info = ctx, true, e.addOther, nil
		s.onDamage = func(d *Damage) { e.report.Damage = append(e.report.Damage, d) }
		s.onCapture = func(x *Exchange, first, request *scanned) error {
			if e.OnProgress != nil {
				e.OnProgress(min(done+first.offset, total), total)
			}
			return e.addCapture(x, first, request)
		}
		_, err := s.run(0)
		if s.close(); err != nil {
			return e.report, err
		}
		done += s.file.Size()
	}
	return e.report, nil
}

// filesWithout returns whether a file is known to have nothing chosen. Only a
// recording's own files can be: in others, the index does not list every record.
func (c *Collection) filesWithout(chosen func(*Capture) bool) func(name string) bool {
	recordings, needed := map[fileID]ID{}, map[fileID]bool{}
	all := []byte{entries}
	for capture := range c.captures(all, all, forward) {
		recordings[capture.file] = capture.Recording
		needed[capture.file] = needed[capture.file] || chosen(capture)
	}
	return func(name string) bool {
		recording := recordings[idOfFile(name)]
		named, _ := recordingOfFile(name)
		return !needed[idOfFile(name)] && !recording.IsZero() && named == recording.Short()
	}
}

func (e *export) addOther(r *scanned) error {
	if recordType(r.fields) == "warcinfo" && e.Select != nil {
		e.info = r
		return nil
	}
	if url := targetURI(r.fields); e.Select != nil && !e.SelectOther(url) || e.collection.hidesFromExport(&Capture{Kind: Note, URL: url, Time: parseDate(r.fields.Get(fieldDate))}) {
		return nil
	}
	return cmp.Or(e.writeInfo(), e.writeOther(r))
}

func (e *export) writeInfo() error {
	info := e.info
	if e.info = nil; info == nil {
		return nil
	}
	return e.writeOther(info)
}

func (e *export) writeOther(r *scanned) error {
	if e.Editor == nil || int64(len(r.payload)) != r.size {
		return e.write(r, e.editedHeader(r), r.head, nil)
	}
	x := Exchange{Capture: Capture{URL: targetURI(r.fields)}, Request: r.head, RequestBody: r.payload}
	if isRequest(r) {
		e.Editor.Exchange(&x, nil)
	} else if utf8.Valid(r.payload) {
		x.RequestBody = []byte(e.Editor.Text(string(r.payload)))
	}
	return e.write(r, e.editedHeader(r), x.Request, changed(r.payload, x.RequestBody))
}

// changed returns the new payload, or nil if it is the old one.
func changed(old, edited []byte) *io.SectionReader {
	if bytes.Equal(old, edited) {
		return nil
	}
	return bytesSection(edited)
}

func (e *export) editedHeader(r *scanned) Head {
	if e.Editor == nil {
		return r.fields.raw
	}
	return r.fields.raw.Edit(func(name, value string) (string, string) { return name, e.Editor.Text(value) })
}

// write copies a record if nothing about it has changed. Otherwise it writes it
// anew, with its own payload if payload is nil.
func (e *export) write(r *scanned, header, head Head, payload *io.SectionReader) error {
	if header == r.fields.raw && head == r.head && payload == nil {
		return e.scanner.copyRecord(e.out, r)
	}
	if payload != nil {
		return e.writeAnew(header, head, payload)
	}
	if int64(len(r.payload)) == r.size {
		return e.writeAnew(header, head, bytesSection(r.payload))
	}
	content, err := e.collection.openRecord(location{file: idOfFile(e.scanner.name), offset: r.offset, length: r.length})
	if err != nil {
		return err
	}
	defer content.Close()
	return e.collection.throughTemporary(copyOf(content), func(payload *io.SectionReader) error { return e.writeAnew(header, head, payload) })
}

func copyOf(r io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.Copy(w, r)
		return err
	}
}

func (e *export) writeAnew(header, head Head, payload *io.SectionReader) error {
	sum := sha256.New()
	sum.Write([]byte(head))
	if _, err := io.Copy(sum, fromStart(payload)); err != nil {
		return err
	}
	header = header.WithField(fieldBlockDigest, string(SHA256(sum.Sum(nil)))).
		WithField(fieldLength, strconv.FormatInt(int64(len(head))+payload.Size(), 10))
	return record{[]byte(header), head, fromStart(payload)}.writeMember(e.out)
}

func (e *export) addCapture(x *Exchange, first, request *scanned) error {
	if e.Select != nil && !e.Select(&x.Capture) || x.Topic == pageListTopic || e.collection.hidesFromExport(&x.Capture) || !e.collection.isFirstCopy(&x.Capture) {
		return nil
	}
	if err := e.writeInfo(); err != nil {
		return err
	}
	if x.Kind != Revisit {
		return e.writeCapture(x, first, request, nil)
	}
	// A revisit stays one if its original has been written unchanged.
	if _, ok := e.originals[x.Digest.sum()]; ok && x.Status != 0 {
		return e.writeCapture(x, first, request, nil)
	}
	return e.addInFull(x, first, request)
}

// addInFull writes a revisit as a response.
func (e *export) addInFull(x *Exchange, first, request *scanned) error {
	content, err := e.collection.openStored(&x.Capture)
	if errors.Is(err, ErrNoOriginal) { // another archive may have it
		return e.writeCapture(x, first, request, nil)
	} else if err != nil {
		return err
	}
	defer content.Close()
	x.Kind, x.Response, x.Size, x.Digest = Response, content.Head, content.Size, Digest(content.fields.Get(fieldPayloadDigest))
	return e.collection.throughTemporary(copyOf(content), func(payload *io.SectionReader) error { return e.writeCapture(x, first, request, payload) })
}

// writeCapture is given a payload where a revisit is to be written in full.
func (e *export) writeCapture(x *Exchange, first, request *scanned, payload *io.SectionReader) error {
	header, small, sum := e.editedHeader(first), first.payload, first.digest
	if payload != nil {
		for _, field := range new(reference).fields() {
			header = header.WithField(field[0], "")
		}
		header = header.WithField(fieldType, "response").WithField(fieldContentType, responseType).WithField(fieldPayloadDigest, string(x.Digest))
		if small, sum = nil, ""; payload.Size() <= MaxRequestBody {
			small, _ = io.ReadAll(fromStart(payload)) // the file has just been written
			sum = digestOf(small)
		}
	}
	implied := first.head == "" && payload == nil
	if e.Editor != nil {
		if edited := changed(small, e.Editor.Exchange(x, small)); edited != nil {
			data, _ := io.ReadAll(fromStart(edited))
			payload, x.Size, sum = edited, edited.Size(), digestOf(data)
			x.Digest = sum
			if header.Get(fieldPayloadDigest) != "" {
				header = header.WithField(fieldPayloadDigest, string(sum))
			}
		}
		if x.Redacted {
			header = header.WithField(fieldRedacted, "true")
		}
	}
	if x.URL != targetURI(first.fields) {
		header = header.WithField(fieldURI, x.URL)
	}
	head, start := x.Response, e.written
	if implied {
		head = ""
	}

	var saving *Saving
	known, repeated := e.originals[sum.sum()]
	switch {
	case x.Kind == Drop && first.fields.Get(fieldRule) == "":
		dropHeader, _ := x.header(first.fields.Get(fieldID))
		header, head, payload, request, saving = Head(dropHeader.finish("", "", 0)), "", bytesSection(nil), nil, &e.report.Dropped
	case e.Deduplicate && repeated && x.mayBeRevisit() && !implied && x.Size >= minDeduplicatedSize:
		for _, field := range known.fields() {
			header = header.WithField(field[0], field[1])
		}
		header = header.WithField(fieldType, "revisit").WithField(fieldPayloadDigest, string(known.digest))
		x.Kind, x.Digest, payload, saving = Revisit, known.digest, bytesSection(nil), &e.report.Deduplicated
	case x.Kind == Response && x.Cut == Whole && len(e.originals) < maxRememberedPayloads:
		if e.Deduplicate && x.Digest.sum() == "" && sum != "" {
			x.Digest = sum
			header = header.WithField(fieldPayloadDigest, string(sum))
		}
		written := original{&reference{first.fields.Get(fieldID), x.URL, first.fields.Get(fieldDate)}, x.Digest}
		for _, name := range []string{x.Digest.sum(), sum.sum()} {
			if name != "" && x.Digest.sum() != "" {
				e.originals[name] = written
			}
		}
	}
	if err := e.write(first, header, head, payload); err != nil {
		return err
	}
	x.offset, x.length = start, e.written-start
	if err := e.writeRequest(x, request); err != nil {
		return err
	}
	if saving != nil {
		saving.Captures++
		if wasStored := recordType(first.fields) != "revisit" || x.Kind == Drop; wasStored {
			saving.Bytes += first.length + x.requestLength - (e.written - start)
		}
	}
	if x.Kind != Note {
		e.report.Captures++
	}
	if e.onCapture == nil || !x.Kind.HasResponse() {
		return nil
	}
	x.derive(e.collection.keyer)
	return e.onCapture(x)
}

// minDeduplicatedSize is about what the fields of a revisit cost.
const minDeduplicatedSize = 512

func (e *export) writeRequest(x *Exchange, request *scanned) error {
	if request == nil {
		return nil
	}
	header, body := e.editedHeader(request), changed(request.payload, x.RequestBody)
	if body != nil {
		header = header.WithField(fieldPayloadDigest, "")
	}
	if x.URL != targetURI(request.fields) {
		header = header.WithField(fieldURI, x.URL)
	}
	return e.write(request, header, x.Request, body)
}

// isFirstCopy reports whether the index knows a capture by this very record, and not by a copy in another file.
func (c *Collection) isFirstCopy(capture *Capture) bool {
	key := appendPosition([]byte{entries}, capture.Time, capture.id)
	for indexed := range c.captures(key, key, forward) {
		return indexed.file == capture.file && indexed.offset == capture.offset
	}
	return true
}

func (c *Collection) isIndexed(name string) bool {
	c.refreshing.Lock()
	defer c.refreshing.Unlock()
	return c.files.get(idOfFile(name)).own || c.progress[name] != nil && c.progress[name].indexed > 0
}
