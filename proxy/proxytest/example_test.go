package proxytest_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/proxytest"
)

func get(client *http.Client, url string) string {
	response, err := client.Get(url)
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

// recordWeather returns a collection, and the address of the service in it, which has stopped.
func recordWeather() (collection, service string) {
	live := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "rain") }))
	defer live.Close()
	collection, _ = os.MkdirTemp("", "")

	recorder := proxytest.NewRecorder(collection)
	defer recorder.Close()
	get(recorder.Client(), live.URL+"/weather?city=Bergen")
	get(recorder.Client(), live.URL+"/warnings")
	return collection, live.URL
}

func Example() {
	collection, service := recordWeather()
	defer os.RemoveAll(collection)

	replayer := proxytest.NewReplayer(collection)
	defer replayer.Close()

	fmt.Println(get(replayer.Client(), service+"/weather?city=Bergen"))
	for _, fetch := range replayer.Fetches() {
		fmt.Println(fetch.Method, strings.TrimPrefix(fetch.URL, service), fetch.Outcome)
	}
	fmt.Println(replayer.Check(proxy.Missed))
	// Output:
	// rain
	// GET /weather?city=Bergen exact
	// <nil>
}

func ExampleServer_Check() {
	collection, service := recordWeather()
	defer os.RemoveAll(collection)

	replayer := proxytest.NewReplayer(collection)
	defer replayer.Close()

	get(replayer.Client(), service+"/weather?city=Bergen")
	get(replayer.Client(), service+"/weather?city=Oslo")
	if err := replayer.Check(); err != nil {
		fmt.Println(strings.ReplaceAll(err.Error(), service, ""))
	}
	// Output:
	// missed: /weather?city=Oslo: in the nearest capture, the parameter "city" is "Bergen", not "Oslo"
	// unused: /warnings: it was not asked for again
}
