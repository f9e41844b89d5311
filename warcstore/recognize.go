package warcstore

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"
)

func startOf(r io.Reader) []byte {
	start := make([]byte, 4<<10)
	n, _ := io.ReadFull(r, start) // what there is will do
	return start[:n]
}

func fromStart(source *io.SectionReader) *io.SectionReader {
	return io.NewSectionReader(source, 0, source.Size())
}

func isWARC(start []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(start, "\ufeff\r\n"), []byte("WARC/"))
}

// isJSON allows for a byte order mark, and for UTF-16.
func isJSON(start []byte) bool {
	i := bytes.IndexFunc(start, func(r rune) bool { return r > ' ' && r < utf8.RuneSelf })
	return i >= 0 && start[i] == '{'
}

// isARC also takes records that have been cut out of their file.
func isARC(start []byte) bool {
	return bytes.HasPrefix(start, []byte("filedesc:")) || arcLine.Match(start)
}

// isCompressedWARC reports whether a file begins with a gzip member that holds one WARC record.
func isCompressedWARC(source *io.SectionReader) bool {
	reader := memberReaders.Get().(*memberReader)
	defer memberReaders.Put(reader)
	reader.compressed.Reset(io.NewSectionReader(source, 0, min(source.Size(), 1<<20)))
	err := errEmptyMember
	for errors.Is(err, errEmptyMember) {
		_, _, err = reader.next(false)
	}
	return err == nil && !errors.Is(reader.finish(), errSharedMember)
}

func notArchive(name, appearance string) error {
	return fmt.Errorf("%s is %w: it appears to be %s", name, ErrNotArchive, appearance)
}

func describeContent(start []byte) string {
	for magic, appearance := range map[string]string{
		"\x28\xb5\x2f\xfd": "compressed with zstd", "\x5d\x2a\x4d\x18": "compressed with zstd", "BZh": "compressed with bzip2",
		"\xfd7zXZ": "compressed with xz", "7z\xbc\xaf": "a 7-Zip file", "ZIM\x04": "a ZIM file", " CDX": "a CDX index",
		"version https://git-lfs": "a Git LFS pointer",
	} {
		if bytes.HasPrefix(start, []byte(magic)) {
			return appearance
		}
	}
	mediaType, _, _ := strings.Cut(http.DetectContentType(start), ";")
	switch {
	case len(start) == 0:
		return "empty"
	case bytes.Contains(start, []byte("ustar")):
		return "a tar file"
	}
	names := map[string]string{"text/html": "an HTML page", "text/plain": "plain text", "application/pdf": "a PDF", "application/octet-stream": "binary data of no known kind"}
	return cmp.Or(names[mediaType], mediaType)
}
