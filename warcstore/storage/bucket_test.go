package storage_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/reprise-archive/reprise/warcstore/storage"
	"github.com/reprise-archive/reprise/warcstore/storage/storagetest"
)

func openBucket(t *testing.T) *storage.Bucket {
	t.Helper()
	bucket, key, _ := storage.ParseURL(storagetest.Collection)
	b, err := storage.OpenBucket(storage.BucketOptions{Bucket: bucket, Prefix: key + "/"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.Close() })
	return b
}

func noise(size int) []byte {
	data, _ := io.ReadAll(io.LimitReader(rand.NewChaCha8([32]byte{9}), int64(size)))
	return data
}

func readPart(b *storage.Bucket, name string, start, end int64) ([]byte, error) {
	part, err := b.OpenPart(name, "", end)
	if err != nil {
		return nil, err
	}
	defer part.Close()
	return io.ReadAll(io.NewSectionReader(part, start, end-start))
}

func TestAnyStretchIsRightAndCostsAtMostOneRequest(t *testing.T) {
	store, data := storagetest.Start(t), noise(40_000_001)
	store.Put("a", data)
	t.Setenv("REPRISE_CACHE_SIZE", "16 mb")
	b, random := openBucket(t), rand.New(rand.NewPCG(9, 9))
	stretch := func(random *rand.Rand, most int) (start, end int64) {
		end = min(random.Int64N(int64(len(data))+100_000), int64(len(data)))
		start = max(end-1-random.Int64N(1<<random.IntN(most)), 0)
		if got, err := readPart(b, "a", start, end); err != nil || !bytes.Equal(got, data[start:end]) {
			t.Errorf("bytes %d to %d are wrong: %v", start, end, err)
		}
		return start, end
	}
	for range 100 {
		start, end := stretch(random, 19)
		cold := len(store.TakeRequests())
		if _, err := readPart(b, "a", start, end); cold > 1 || err != nil || len(store.TakeRequests()) > 0 {
			t.Errorf("bytes %d to %d took %d requests, or were not cached: %v", start, end, cold, err)
		}
	}
	var readers sync.WaitGroup
	for seed := range uint64(4) {
		readers.Go(func() {
			for random, i := rand.New(rand.NewPCG(seed, 1)), 0; i < 40; i++ {
				stretch(random, 23)
			}
		})
	}
	readers.Wait()
	before := b.Status().FetchedBytes
	if _, err := readPart(b, "a", 0, int64(len(data))); err != nil || b.Status().FetchedBytes-before < 24_000_000 {
		t.Errorf("the cache held more than its size: %v", err)
	}
}

func TestAFaultyReplyIsAnOutageAndNeverData(t *testing.T) {
	store, data := storagetest.Start(t), noise(300_000)
	store.Put("a", data)
	for name, fault := range map[string]storagetest.Fault{
		"down":  storagetest.Down,
		"error": func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadGateway) },
		"gone":  func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusNotFound) },
		"a login page": func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			_, _ = w.Write(make([]byte, len(data)))
		},
		"no ranges": func(w http.ResponseWriter, r *http.Request, store http.Handler) {
			r.Header.Del("Range")
			store.ServeHTTP(w, r)
		},
		"cut short": func(w http.ResponseWriter, r *http.Request, store http.Handler) {
			whole := httptest.NewRecorder()
			store.ServeHTTP(whole, r)
			w.Header()["Etag"], w.Header()["Content-Range"] = whole.Header()["Etag"], whole.Header()["Content-Range"]
			_, _ = w.Write(whole.Body.Next(1000))
		},
	} {
		b := openBucket(t)
		store.Fail(fault)
		if _, err := readPart(b, "a", 100_000, 200_000); !errors.Is(err, storage.ErrUnavailable) || errors.Is(err, io.ErrUnexpectedEOF) || b.Status().FailedReads == 0 {
			t.Errorf("%s: got %v", name, err)
		}
		store.Fail(nil)
		if got, err := readPart(b, "a", 100_000, 200_000); err != nil || !bytes.Equal(got, data[100_000:200_000]) {
			t.Errorf("after %s, the bytes are wrong: %v", name, err)
		}
	}
}

func TestAFileLeavesOnlyOnceItIsStoredAndSentPartsAreNotSentAgain(t *testing.T) {
	store, data := storagetest.Start(t), noise(34<<20)
	b := openBucket(t)
	if err := os.WriteFile(filepath.Join(b.Dir(), "a"), data, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, fault := range []storagetest.Fault{
		storagetest.Down,
		func(w http.ResponseWriter, r *http.Request, store http.Handler) {
			if r.URL.Query().Get("partNumber") == "3" {
				panic(http.ErrAbortHandler)
			}
			store.ServeHTTP(w, r)
		},
	} {
		store.Fail(fault)
		if err := b.Keep("a"); !errors.Is(err, storage.ErrUnavailable) || !slices.Contains(b.Waiting(), "a") || store.Names("a") != nil {
			t.Fatalf("a failed upload gave %v, and left %v waiting", err, b.Waiting())
		}
	}
	store.Fail(nil)
	store.TakeRequests()
	if err := openBucket(t).Keep("a"); err != nil || !bytes.Equal(store.Get("a"), data) || slices.Contains(b.Waiting(), "a") {
		t.Fatalf("the next process did not finish the upload: %v", err)
	}
	if puts := slices.DeleteFunc(store.TakeRequests(), func(r string) bool { return !strings.HasPrefix(r, "PUT") }); !slices.Equal(puts, []string{"PUT a 3"}) {
		t.Errorf("it sent %v", puts)
	}
	if names, _ := b.List(); !slices.Contains(names, "a") {
		t.Error("the first process lost sight of the file")
	}
}

func TestAStoreThatOnlySaysYesLosesNothing(t *testing.T) {
	store := storagetest.Start(t)
	b := openBucket(t)
	_ = os.WriteFile(filepath.Join(b.Dir(), "a"), []byte("only copy"), 0o600)
	store.Fail(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if r.Method != http.MethodPut {
			store.ServeHTTP(w, r)
		}
	})
	if err := b.Keep("a"); err == nil || !slices.Contains(b.Waiting(), "a") {
		t.Errorf("got %v, with %v waiting", err, b.Waiting())
	}
}

func TestAListingHasEveryPageAndNothingDeeper(t *testing.T) {
	store := storagetest.Start(t)
	var want []string
	for i := range 2345 {
		want = append(want, fmt.Sprintf("%04d é+&.warc", i))
		store.Put(want[i], nil)
	}
	store.Put("damaged/old.warc", nil)
	if names, err := openBucket(t).List(); err != nil || !slices.Equal(names, want) {
		t.Errorf("got %d names, %v", len(names), err)
	}
}

func TestSettingsComeFromTheAWSFiles(t *testing.T) {
	store, dir := storagetest.Start(t), t.TempDir()
	for variable, text := range map[string]string{
		"AWS_CONFIG_FILE":             "[profile library]\r\nregion = eu-north-1\r\nendpoint_url = " + os.Getenv("AWS_ENDPOINT_URL") + "\r\n",
		"AWS_SHARED_CREDENTIALS_FILE": "[library]\r\naws_access_key_id = FROMFILE\r\naws_secret_access_key = secret\r\n",
	} {
		_ = os.WriteFile(filepath.Join(dir, variable), []byte(text), 0o600)
		t.Setenv(variable, filepath.Join(dir, variable))
	}
	for variable, value := range map[string]string{"AWS_PROFILE": "library", "AWS_ENDPOINT_URL": "", "AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "AWS_REGION": ""} {
		if t.Setenv(variable, value); value == "" {
			_ = os.Unsetenv(variable)
		}
	}
	signatures := make(chan string, 100)
	store.Fail(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		signatures <- r.Header.Get("Authorization")
		store.ServeHTTP(w, r)
	})
	openBucket(t)
	if got := <-signatures; !strings.Contains(got, "FROMFILE/") || !strings.Contains(got, "/eu-north-1/") {
		t.Errorf("the request was signed %q", got)
	}
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	openBucket(t)
	if got := <-signatures; got != "" {
		t.Errorf("without credentials, the request was signed %q", got)
	}
}

func TestURLs(t *testing.T) {
	for url, want := range map[string]string{
		"s3://b": "b ", "s3://b/": "b ", "S3://b.c//d/e f//": "b.c d/e f", "s3:/b/c": "", "s3://": "", "s3:///c": "", "gs://b/c": "", "s3://key:secret@b/c": "",
	} {
		bucket, key, err := storage.ParseURL(url)
		if !storage.IsURL(url) || want == "" != errors.Is(err, storage.ErrBadAddress) || err == nil && bucket+" "+key != want {
			t.Errorf("%s: got %q, %q, %v", url, bucket, key, err)
		}
	}
	for _, path := range []string{"news", "C:/news", `C:\news`, "./s3://b", "2027-01-02T10:00"} {
		if storage.IsURL(path) {
			t.Errorf("%s is taken for a URL", path)
		}
	}
}

func TestReadersOfOneBlockShareARequest(t *testing.T) {
	store, data := storagetest.Start(t), noise(30_000)
	store.Put("a", data)
	b := openBucket(t)
	var begun, readers sync.WaitGroup
	begun.Add(30)
	store.Fail(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		begun.Wait()
		store.ServeHTTP(w, r)
	})
	for i := range int64(30) {
		readers.Go(func() {
			begun.Done()
			if got, err := readPart(b, "a", i*1000, i*1000+1000); err != nil || !bytes.Equal(got, data[i*1000:][:1000]) {
				t.Errorf("part %d is wrong: %v", i, err)
			}
		})
	}
	// One that misses the cache just as the request ends makes its own.
	if readers.Wait(); b.Status().Fetches > 5 {
		t.Errorf("they made %d requests", b.Status().Fetches)
	}
}

func TestARefusalSaysIfNoCredentialsWereFound(t *testing.T) {
	store, file := storagetest.Start(t), filepath.Join(t.TempDir(), "credentials")
	store.Fail(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusForbidden) })
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	for start, isFound := range map[string]bool{"": true, "\ufeff": false} {
		if err := os.WriteFile(file, []byte(start+"[default]\r\naws_access_key_id = key\r\naws_secret_access_key = secret\r\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := storage.OpenBucket(storage.BucketOptions{Bucket: storagetest.Bucket})
		if !errors.Is(err, storage.ErrRefused) || strings.Contains(err.Error(), "no credentials were found") == isFound {
			t.Errorf("a file that begins with %q gave: %v", start, err)
		}
	}
}
