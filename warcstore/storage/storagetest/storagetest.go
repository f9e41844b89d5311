// Package storagetest gives tests an S3 bucket in memory, which can be made to fail.
package storagetest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// The bucket, and the collection in it that a [Store]'s methods speak of.
const (
	Bucket     = "archive"
	Collection = "s3://" + Bucket + "/" + prefix
	prefix     = "some news/"
)

// A Store is a running S3 server.
type Store struct {
	t       testing.TB
	objects *s3mem.Backend

	mu       sync.Mutex
	requests []string
	fault    Fault
}

// A Fault answers a request in the store's place, perhaps with the store's help.
type Fault func(w http.ResponseWriter, r *http.Request, store http.Handler)

// Down is the fault of a store that answers nothing.
func Down(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

// Start points the AWS variables at a new store, so the test cannot be parallel.
func Start(t testing.TB) *Store {
	t.Helper()
	s := &Store{t: t, objects: s3mem.New()}
	s.check(s.objects.CreateBucket(Bucket))
	store := gofakes3.New(s.objects).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		if name, ok := strings.CutPrefix(r.URL.Path, "/"+Bucket+"/"+prefix); ok {
			s.requests = append(s.requests, strings.TrimSpace(r.Method+" "+name+" "+r.URL.Query().Get("partNumber")))
		}
		fault := s.fault
		s.mu.Unlock()
		if fault != nil {
			fault(w, r, store)
		} else {
			store.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_PROFILE": "", "AWS_ENDPOINT_URL_S3": "",
	} {
		t.Setenv(name, value)
	}
	s.OnNewMachine()
	return s
}

func (s *Store) check(err error) {
	if err != nil {
		s.t.Fatal(err)
	}
}

// OnNewMachine has what is opened next share no local files with what was opened before.
func (s *Store) OnNewMachine() { s.t.Setenv("REPRISE_DATA", s.t.TempDir()) }

// Fail has a fault answer from now on. nil ends that.
func (s *Store) Fail(fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// TakeRequests returns those for objects since the last call, each as a method, a name and any part number.
func (s *Store) TakeRequests() (requests []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests, s.requests = s.requests, nil
	return requests
}

// Names returns those of the objects that end in a suffix, in order.
func (s *Store) Names(suffix string) (names []string) {
	list, err := s.objects.ListBucket(Bucket, nil, gofakes3.ListBucketPage{})
	s.check(err)
	for _, object := range list.Contents {
		if strings.HasSuffix(object.Key, suffix) {
			names = append(names, strings.TrimPrefix(object.Key, prefix))
		}
	}
	slices.Sort(names)
	return names
}

// Put stores an object, as another tool would.
func (s *Store) Put(name string, data []byte) {
	_, err := s.objects.PutObject(Bucket, prefix+name, map[string]string{}, bytes.NewReader(data), int64(len(data)), nil)
	s.check(err)
}

// Get returns an object.
func (s *Store) Get(name string) []byte {
	object, err := s.objects.GetObject(Bucket, prefix+name, nil)
	s.check(err)
	data, err := io.ReadAll(object.Contents)
	s.check(err)
	return data
}

// Delete removes an object.
func (s *Store) Delete(name string) {
	_, err := s.objects.DeleteObject(Bucket, prefix+name)
	s.check(err)
}

// Await fails the test unless something becomes true in time.
func (s *Store) Await(what string, isTrue func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !isTrue(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatal("gave up waiting until " + what)
		}
	}
}
