package warcstore_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha1"
	"encoding/base32"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reprise-archive/reprise/warcstore"
)

// foreign returns a record as another tool might write it. Later fields replace earlier ones.
func foreign(kind, url, block string, fields ...string) string {
	id := fmt.Sprintf("WARC-Record-ID: <urn:%x>", sha1.Sum([]byte(kind+url+block)))
	lines := append([]string{"WARC/1.0", "WARC-Type: " + kind, id, "WARC-Target-URI: " + url, "WARC-Date: 2010-01-02T03:04:05Z"}, fields...)
	return fmt.Sprintf("%s\r\nContent-Length: %d\r\n\r\n%s\r\n\r\n", strings.Join(lines, "\r\n"), len(block), block)
}

func response(n int, payload string, fields ...string) string {
	return foreign("response", item(n), "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"+payload, fields...)
}

func arcRecord(url, block string) string {
	return fmt.Sprintf("%s 192.0.2.1 200801020304 text/html %d\n%s\n", url, len(block), block)
}

func harFile(entries ...string) string {
	return `{"log":{"pages":[],"entries":[` + strings.Join(entries, ",") + `]}}`
}

func harEntry(n int, content string) string {
	return fmt.Sprintf(`{"startedDateTime":"2020-01-02T03:04:05.6+01:00","request":{"method":"GET","url":"%s","headers":[{"name":":path","value":"/"}]},
		"response":{"status":200,"headers":[{"name":"content-encoding","value":"br"}],"content":%s}}`, item(n), content)
}

// zipped takes names and contents. Every second entry is deflated.
func zipped(parts ...string) string {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for i := 0; i < len(parts); i += 2 {
		must(io.WriteString(must(archive.CreateHeader(&zip.FileHeader{Name: parts[i], Method: []uint16{zip.Store, zip.Deflate}[i/2%2]})), parts[i+1]))
	}
	check(archive.Close())
	return file.String()
}

func gzipped(records ...string) string { return string(members(records...)) }

func saved(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(os.WriteFile(path, []byte(content), 0o400))
	return path
}

func (s *store) importText(t *testing.T, content string) (warcstore.SourceReport, error) {
	t.Helper()
	return s.Import(t.Context(), saved(t, "misnamed.txt", content), func(int64) {})
}

var (
	recordA, recordB, recordC = response(0, "a"), response(1, "b"), response(2, "c")

	arcRecords = []string{
		arcRecord("filedesc://x.arc", "1 0 Tool\nURL IP-address Archive-date Content-type Archive-length\n"),
		arcRecord("dns:a.test", "a.test. 1 IN A 192.0.2.1"), arcRecord(item(0), "HTTP/1.0 200 OK\n\na"), arcRecord(item(1)+" b", "b"),
	}
	soundArchives = map[string]string{
		"plain.warc":   recordA + recordB,
		"sloppy.warc":  "\ufeff\r\n" + strings.TrimSuffix(recordA, "\r\n") + strings.NewReplacer("WARC-Type: ", "warc-TYPE:\n\t", "Z\r\n", "Z\n").Replace(recordB) + "\n\n",
		"each.warc.gz": gzipped("", recordA, "", recordB) + "\x00\x00",
		"all.warc.gz":  gzipped(recordA + recordB),
		"both.warc.gz": gzipped(recordA, foreign("metadata", item(0), "via: x")+recordB),
		"cuts.warc.gz": gzipped(recordA, recordB[:20], recordB[20:200], recordB[200:]),
		"part.arc.gz":  gzipped(arcRecords[2:]...),
		"miscount.arc": strings.Replace(strings.Join(arcRecords, ""), "text/html 6", "text/html 9", 1),
		"twice.warc":   gzipped(gzipped(recordA, recordB)),
		"odd.warc.gz": gzipped(
			foreign("resource", "<"+item(0)+">", "a", "Content-Type: text/plain"), foreign("resource", "urn:view:"+item(0), "picture"),
			foreign("response", item(1), "HTTP/2 200\nTransfer-Encoding: chunked\n\n1;x\r\nb\r\n0\r\n\r\n", "WARC-Date: 2016-01")),
		"old.arc":     strings.Join(arcRecords, ""),
		"old.arc.gz":  gzipped(arcRecords...),
		"site.wacz":   zipped("archive/a.warc.gz", gzipped(recordA), "archive/b", recordB, "indexes/index.cdxj", "x"),
		"nested.wacz": zipped("../../inner.wacz", zipped("archive/a.warc", recordA), "/other.wacz", zipped("archive/b.warc", recordB)),
		"tab.har":     "\ufeff" + harFile(strings.Replace(harEntry(0, `{"text":"a"}`), "200", `"200.0"`, 1), harEntry(1, `{"text":"Yg==","encoding":"base64"}`), harEntry(2, `{"size":9}`)),
	}
)

func TestEveryFormatImportsAndIsReadInPlace(t *testing.T) {
	for name, content := range soundArchives {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := open(t, dir)
			if report, err := s.importText(t, content); err != nil || report.Captures != 2 || len(report.Damage) > 0 {
				t.Fatalf("got %+v, %v", report, err)
			}
			expectPayloads(t, s, "a", "b")
			if _, err := s.importText(t, content); !errors.Is(err, warcstore.ErrAlreadyImported) {
				t.Errorf("a second import gave %v", err)
			}
			s.close()
			keepOnlyWARCs(dir)
			expectPayloads(t, open(t, dir), "a", "b")

			path := saved(t, name, content)
			lone := must(warcstore.Open(path, warcstore.Options{Keyer: urlKeyer{}}))
			expectPayloads(t, &store{Collection: lone}, "a", "b")
			check(lone.Close())
			if left := must(os.ReadDir(filepath.Dir(path))); len(left) != 1 {
				t.Errorf("reading it in place left %v", left)
			}
			for range 2 { // the second time, from the index
				folder := open(t, filepath.Dir(path))
				expectPayloads(t, folder, "a", "b")
				folder.close()
			}
		})
	}
}

func TestAnotherToolsIndexIsLeftAlone(t *testing.T) {
	const theirs = "test,a)/ 20100102030405 {}\n"
	dir := filepath.Dir(saved(t, "a.warc.gz", gzipped(recordA)))
	check(os.WriteFile(filepath.Join(dir, "a.idx"), []byte(theirs), 0o600))
	expectPayloads(t, open(t, dir), "a")
	if now := must(os.ReadFile(filepath.Join(dir, "a.idx"))); string(now) != theirs {
		t.Errorf("it became %q", now)
	}
}

func TestFileThatIsCopiedInSlowlyIsPickedUpWhole(t *testing.T) {
	for _, name := range []string{"each.warc.gz", "plain.warc"} {
		dir, content := t.TempDir(), soundArchives[name]
		s := open(t, dir)
		for _, size := range []int{0, 5, len(content) - 30, len(content)} {
			check(os.WriteFile(filepath.Join(dir, name), []byte(content[:size]), 0o600))
			check(errors.Join(s.Refresh(), s.Refresh()))
		}
		expectPayloads(t, s, "a", "b")
	}
}

func TestDamagedFileGivesUpEveryWholeRecord(t *testing.T) {
	longer, shorter := strings.Replace(recordB, "Length: 45", "Length: 95", 1), strings.Replace(recordB, "Length: 45", "Length: 44", 1)
	first, hurt := gzipped(recordA), gzipped(recordB)
	hurt = hurt[:30] + "????" + hurt[34:]
	whole := zipped("archive/a.warc.gz", gzipped(recordA, recordC))
	for name, c := range map[string]struct {
		content string
		offset  int
	}{
		"too long":        {recordA + longer + recordC, len(recordA)},
		"too short":       {recordA + shorter + recordC, len(recordA)},
		"rubbish":         {recordA + "rubbish\n" + recordC, len(recordA)},
		"cut off":         {recordA + recordC + recordB[:100], len(recordA + recordC)},
		"short in member": {gzipped(recordA, shorter, recordC), len(first)},
		"bad member":      {first + hurt + gzipped(recordC), len(first)},
		"bad first":       {hurt + gzipped(recordA, recordC), 0},
		"cut zip":         {whole[:len(whole)-40], len(whole) - 40},
		"cut HAR":         {strings.TrimSuffix(harFile(harEntry(0, `{"text":"a"}`), harEntry(2, `{"text":"c"}`), `{"req`), "]}}"), -1},
	} {
		s := open(t, t.TempDir())
		report, err := s.importText(t, c.content)
		if err != nil || len(report.Damage) == 0 || c.offset >= 0 && report.Damage[0].Offset != int64(c.offset) || !slices.Equal(s.payloads(), []string{"a", "c"}) {
			t.Errorf("%s: got %q, %v, %v", name, s.payloads(), report.Damage, err)
		}
	}
}

func TestWhatIsNoArchiveIsNamedAndAddsNothing(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	for content, want := range map[string]string{
		"": "empty", "<!DOCTYPE html><p>": "an HTML page", "%PDF-1.7": "a PDF", `{"a":1}`: "JSON, but not a HAR", "\x89PNG\r\n\x1a\n": "image/png",
		gzipped("words"): "plain text, compressed with gzip", zipped("a.txt", "a"): "a ZIP file with no web archive",
	} {
		if _, err := s.importText(t, content); !errors.Is(err, warcstore.ErrNotArchive) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", content, err)
		}
	}
	deep := recordA
	for range 6 {
		deep = zipped("a.wacz", deep)
	}
	for _, content := range []string{deep, gzipped(zipped("pages.jsonl", "", "a.warc", recordA+strings.Repeat("\n", 280<<20)))} {
		if _, err := s.importText(t, content); !errors.Is(err, warcstore.ErrTooLarge) {
			t.Errorf("got %v", err)
		}
	}
	if len(warcs(dir)) > 0 {
		t.Errorf("left %v", warcs(dir))
	}
}

func TestRevisitsResolveAcrossFilesInAnyOrder(t *testing.T) {
	sum := sha1.Sum([]byte("a"))
	original := response(0, "a", "WARC-Payload-Digest: sha1:"+base32.StdEncoding.EncodeToString(sum[:]))
	_, id, _ := strings.Cut(strings.Split(original, "\r\n")[2], " ")
	revisits := gzipped(
		foreign("revisit", item(1), "HTTP/1.1 200 OK\r\n\r\n", fmt.Sprintf("WARC-Payload-Digest: SHA-1:%x", sum)),
		foreign("revisit", item(2), "", "WARC-Payload-Digest: sha1:"+base64.StdEncoding.EncodeToString(sum[:])),
		foreign("revisit", item(3), "HTTP/1.1 304 Not Modified\r\n\r\n", "WARC-Refers-To: "+id),
		foreign("revisit", item(4), "", "WARC-Refers-To-Target-URI: "+item(0), "WARC-Refers-To-Date: 2010-01-02T03:04:05Z"),
	)
	s := open(t, t.TempDir())
	must(s.importText(t, revisits))
	expectPayloads(t, s)
	must(s.importText(t, original))
	expectPayloads(t, s, "a", "a", "a", "a", "a")
	if head := s.HeadOf(s.find(item(3))); head.Status() != 200 {
		t.Errorf("a 304's revisit has the head %q", head)
	}
}

func TestRequestsPairInEitherOrder(t *testing.T) {
	post := func(n int) string { return foreign("request", item(n), fmt.Sprint("POST / HTTP/1.1\r\n\r\nbody", n)) }
	s := open(t, t.TempDir())
	must(s.importText(t, post(0)+recordA+recordB+post(1)+post(9)+recordC))
	var got []string
	for c := range s.Captures() {
		stored, _ := s.Request(c)
		body := stored.RequestBody
		got = append(got, c.Method+string(body))
	}
	if fmt.Sprint(got) != "[POSTbody0 POSTbody1 GET]" {
		t.Errorf("got %v", got)
	}
}

func TestPagesAreThoseListedOrElseAllThatLookLikeOne(t *testing.T) {
	moved := foreign("response", "https://a.test/start", "HTTP/1.1 302 Found\r\nLocation: /001\r\n\r\n")
	frame := foreign("request", item(2), "GET / HTTP/1.1\r\nSec-Fetch-Dest: iframe\r\n\r\n") + recordC
	for list, want := range map[string]string{
		"": "[000: 001:]", `{"format":"json-pages-1.0"}` + "\n" + `{"url":"https://a.test/start","title":"Start"}`: "[001:Start]",
	} {
		s := open(t, t.TempDir())
		must(s.importText(t, zipped("archive/a.warc", recordA+recordB+frame+moved, "pages/pages.jsonl", list)))
		var got []string
		for page := range s.Pages() {
			got = append(got, filepath.Base(page.URL)+":"+page.Title)
		}
		if slices.Sort(got); fmt.Sprint(got) != want {
			t.Errorf("with the list %q: got %v", list, got)
		}
	}
}

// FuzzImport wraps its input in each way, since the fuzzer could not get past a checksum.
func FuzzImport(f *testing.F) {
	for _, name := range []string{"sloppy.warc", "old.arc", "tab.har", "site.wacz"} {
		f.Add(soundArchives[name], byte(0))
	}
	f.Fuzz(func(t *testing.T, content string, wrapping byte) {
		s := open(t, t.TempDir())
		wrapped := []string{content, gzipped(strings.SplitAfter(content, "\r\n\r\n\r\n")...), zipped("a.warc", content)}[wrapping%3]
		report, err := s.importText(t, wrapped)
		if err == nil && len(s.payloads()) > report.Captures {
			t.Errorf("it reported %d captures", report.Captures)
		}
		must(s.ExportWARC(t.Context(), io.Discard, "x", true, warcstore.ExportOptions{Deduplicate: true}))
	})
}
