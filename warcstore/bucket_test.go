package warcstore_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise-archive/reprise/warcstore"
	"github.com/reprise-archive/reprise/warcstore/storage"
	"github.com/reprise-archive/reprise/warcstore/storage/storagetest"
)

const bucket = storagetest.Collection

func waitingWARCs() []string { return warcs(filepath.Join(os.Getenv("REPRISE_DATA"), "*")) }

func read(name string) (*warcstore.Collection, error) {
	return warcstore.Open(name, warcstore.Options{Keyer: urlKeyer{}})
}

func numbered(n int) (payloads []string) {
	for i := range n {
		payloads = append(payloads, noise(uint64(i), 2000))
	}
	return payloads
}

func TestANewReplicaReadsOnlyIndexFiles(t *testing.T) {
	s3, payloads := storagetest.Start(t), numbered(1500)
	record(t, bucket, warcstore.WriterOptions{MaxFileSize: 100_000}, payloads...)
	if left, files := waitingWARCs(), len(s3.Names(".warc.gz")); left != nil || files < 20 || len(s3.Names(".idx")) != files {
		t.Fatalf("%v are left here, and the bucket has %v", left, s3.Names(""))
	}
	s3.OnNewMachine()
	s3.TakeRequests()
	replica := &store{Collection: must(read(bucket))}
	if requests := s3.TakeRequests(); len(requests) != len(s3.Names(".idx")) || strings.Contains(fmt.Sprint(requests), ".warc") {
		t.Errorf("opening asked for %v", requests)
	}
	if got := must(replica.ReadAll(replica.find(item(777)))); string(got) != payloads[777] || len(s3.TakeRequests()) != 1 {
		t.Error("a cold record is wrong, or did not cost one request")
	}
	check(replica.Close())
	again := &store{Collection: must(read(bucket))}
	defer again.Close()
	if requests := s3.TakeRequests(); requests != nil {
		t.Errorf("a second start asked for %v", requests)
	}
	if got := again.payloads(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(payloads))) {
		t.Errorf("it has %d payloads, or the wrong ones", len(got))
	}
}

func TestRecordersOnTwoMachinesShareWhatTheyHaveClosed(t *testing.T) {
	s3, shared := storagetest.Start(t), noise(1, 5000)
	first := open(t, bucket)
	s3.OnNewMachine()
	second := open(t, bucket)
	a, b := must(first.NewWriter(warcstore.WriterOptions{MaxFileAge: time.Millisecond})), must(second.NewWriter(warcstore.WriterOptions{}))
	check(a.Append(get(item(0)), []byte(shared)))
	check(b.Append(get(item(1)), []byte("own")))
	s3.Await("the other sees a file that was closed for its age", func() bool { return len(second.payloads()) == 2 })
	check(b.Append(get(item(2)), []byte(shared)))
	check(errors.Join(a.Close(), b.Close(), second.Refresh()))
	if second.find(item(2)).Kind != warcstore.Revisit {
		t.Error("the payload was stored twice")
	}
	s3.Await("the first sees all", func() bool { return len(first.payloads()) == 3 })
	expectPayloads(t, first, shared, "own", shared)
	first.close()
	second.close()
	if problems := slices.Concat(first.problems, second.problems); problems != nil {
		t.Error(problems)
	}
}

func TestRecordingGoesOnThroughAnOutage(t *testing.T) {
	s3 := storagetest.Start(t)
	record(t, bucket, warcstore.WriterOptions{}, "before")
	s3.Fail(storagetest.Down)
	if _, err := read(bucket); !errors.Is(err, storage.ErrUnavailable) {
		t.Errorf("a reader opened with %v", err)
	}
	s := open(t, bucket)
	w := must(s.NewWriter(warcstore.WriterOptions{}))
	check(errors.Join(w.Append(get(item(1)), []byte("during")), w.Close()))
	s.close = func() {}
	if _, ok := errors.AsType[*warcstore.WaitingError](s.Close()); !ok || len(waitingWARCs()) != 1 {
		t.Fatalf("closing did not say that a file waits, of %v", waitingWARCs())
	}
	// A kill leaves no index file, and a torn record.
	check(os.Remove(strings.TrimSuffix(waitingWARCs()[0], ".warc.gz") + ".idx"))
	check(os.WriteFile(waitingWARCs()[0], append(must(os.ReadFile(waitingWARCs()[0])), "\x1f\x8b\x08\x00"...), 0o600))
	s3.Fail(nil)
	check(must(read(bucket)).Close())
	if left := waitingWARCs(); left != nil || len(s3.Names(".idx")) != 2 {
		t.Errorf("%v are left here, and the bucket has %v", left, s3.Names(""))
	}
	s3.OnNewMachine()
	expectPayloads(t, open(t, bucket), "before", "during")
}

func TestAWrongPlaceIsRefusedAtOnce(t *testing.T) {
	s3 := storagetest.Start(t)
	if _, err := read(bucket); !errors.Is(err, warcstore.ErrNoCollection) {
		t.Errorf("an empty prefix gave %v", err)
	}
	open(t, bucket).close()
	check(must(read(bucket)).Close()) // a recorder has been there
	create := warcstore.Options{Keyer: urlKeyer{}, Create: true}
	if _, err := warcstore.Open("s3://other/news", create); !errors.Is(err, storage.ErrRefused) || !strings.Contains(err.Error(), "NoSuchBucket") {
		t.Errorf("a missing bucket gave %v", err)
	}
	s3.Fail(storagetest.Down)
	if _, err := warcstore.Open(bucket+"new", create); !errors.Is(err, storage.ErrUnavailable) {
		t.Errorf("a store that was never reached gave %v", err)
	}
}

// otherToolsFiles puts a compressed and a plain WARC in the bucket, with no index files.
func otherToolsFiles(t *testing.T, s3 *storagetest.Store, payloads []string) {
	dir := t.TempDir()
	record(t, dir, warcstore.WriterOptions{MaxFileSize: int64(len(payloads)) * 2000}, payloads...)
	s3.Put("crawl-0.warc.gz", must(os.ReadFile(warcs(dir)[0])))
	s3.Put("crawl-1.warc", must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(warcs(dir)[1]))))))))
	s3.Put("crawl-0.cdx", []byte(" CDX"))
}

func TestOtherToolsFilesAreReadAndNotWrittenTo(t *testing.T) {
	s3, payloads := storagetest.Start(t), numbered(300)
	otherToolsFiles(t, s3, payloads)
	s := open(t, bucket)
	if expectPayloads(t, s, payloads...); s3.Names(".idx") != nil {
		t.Errorf("the bucket now has %v", s3.Names(""))
	}
	if shared := must(s.ShareIndexFiles(t.Context())); shared != 1 || len(s3.Names(".idx")) != 1 {
		t.Errorf("it shared %d index files", shared)
	}
	s3.OnNewMachine()
	expectPayloads(t, open(t, bucket), payloads...)
	lone := &store{Collection: must(read(bucket + "crawl-0.warc.gz"))}
	defer lone.Close()
	if got := lone.payloads(); len(got) < 100 || !slices.Equal(got, payloads[:len(got)]) || len(got) == len(payloads) {
		t.Errorf("one object gave %d payloads", len(got))
	}
}

func TestAnOutageDuringAScanIsNotTakenForDamage(t *testing.T) {
	s3, payloads := storagetest.Start(t), numbered(300)
	s := open(t, bucket)
	var cuts atomic.Int32
	s3.Fail(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		switch {
		case r.Header.Get("Range") == "" || cuts.Load() > 12:
			store.ServeHTTP(w, r)
		case cuts.Add(1)%2 == 0:
			w.WriteHeader(http.StatusForbidden)
		default:
			store.ServeHTTP(&breakingWriter{w, 70_000}, r)
		}
	})
	otherToolsFiles(t, s3, payloads)
	s3.Await("the scan gets through", func() bool { return cuts.Load() > 12 && s.Refresh() == nil })
	expectPayloads(t, s, payloads...)
	s.close()
	for _, problem := range s.problems {
		if !errors.Is(problem, storage.ErrUnavailable) {
			t.Error(problem)
		}
	}
}

type breakingWriter struct {
	http.ResponseWriter
	left int
}

func (w *breakingWriter) Write(p []byte) (int, error) {
	if w.left -= len(p); w.left < 0 {
		panic(http.ErrAbortHandler)
	}
	return w.ResponseWriter.Write(p)
}

func TestAReplicaFollowsARemovalElsewhere(t *testing.T) {
	s3, payloads := storagetest.Start(t), []string{noise(1, 3000), "mistake", "stays", noise(1, 3000), "last"}
	record(t, bucket, warcstore.WriterOptions{MaxFileSize: 4000}, payloads...)
	curator := open(t, bucket)
	s3.OnNewMachine()
	replica := open(t, bucket)
	expectPayloads(t, replica, payloads...)
	must(curator.Remove(t.Context(), warcstore.Removal{Removes: func(c *warcstore.Capture) bool { return c.URL <= item(1) }}))
	expectPayloads(t, curator, payloads[2:]...)
	for _, name := range s3.Names("") {
		if data := s3.Get(name); bytes.Contains(data, []byte("mistake")) || bytes.Contains(data, []byte(item(1))) {
			t.Errorf("%s still has it", name)
		}
	}
	s3.Await("the replica has followed", func() bool {
		for c := range replica.Captures() {
			if got, err := replica.ReadAll(c); err == nil && string(got) != payloads[c.URL[len(c.URL)-1]-'0'] {
				t.Fatalf("%s was answered with %.20q", c.URL, got)
			}
		}
		return slices.Equal(replica.payloads(), payloads[2:]) && len(slices.Collect(replica.Captures())) == 3
	})
	s3.Delete(s3.Names(".warc.gz")[len(s3.Names(".warc.gz"))-1])
	s3.Await("a deleted file is gone", func() bool { return len(slices.Collect(replica.Captures())) < 3 })
	left := replica.payloads()
	replica.close()
	expectPayloads(t, open(t, bucket), left...)
}

func TestRepairInABucketKeepsTheOriginal(t *testing.T) {
	s3 := storagetest.Start(t)
	record(t, bucket, warcstore.WriterOptions{}, "first", "second", "third")
	name := s3.Names(".warc.gz")[0]
	damaged := bytes.Replace(s3.Get(name), []byte("second"), []byte("sec0nd"), 1)
	s3.Put(name, damaged)
	s := open(t, bucket)
	original := must(s.Repair(name))
	s.close()
	if !bytes.Equal(s3.Get(strings.TrimPrefix(original, bucket)), damaged) {
		t.Error("the original is not at", original)
	}
	s3.OnNewMachine()
	s = open(t, bucket)
	expectPayloads(t, s, "first", "third")
	check(s.Check(t.Context(), nil, func(report warcstore.FileReport) {
		if report.Damage != nil {
			t.Error(report.Damage)
		}
	}))
}

func TestAWithholdingThatCannotBeReadIsNotIgnored(t *testing.T) {
	s3 := storagetest.Start(t)
	record(t, bucket, warcstore.WriterOptions{}, "secret")
	s := open(t, bucket)
	w := must(s.NewWriter(warcstore.WriterOptions{}))
	check(errors.Join(w.AppendWithholding(warcstore.Withholding{Host: "a.test"}), w.Close()))
	s.close()
	s3.Fail(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if strings.HasSuffix(r.URL.Path, ".warc.gz") {
			panic(http.ErrAbortHandler)
		}
		store.ServeHTTP(w, r)
	})
	if _, err := read(bucket); !errors.Is(err, storage.ErrUnavailable) {
		t.Errorf("it opened with %v", err)
	}
	s3.Fail(nil)
	expectPayloads(t, open(t, bucket))
}
