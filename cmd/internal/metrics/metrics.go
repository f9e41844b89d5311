// Package metrics tells Prometheus how a proxy is doing. No metric names a URL or a client.
package metrics

import (
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/warcstore"
)

// Metrics counts fetches, and serves the counts.
type Metrics struct {
	handler    func() http.Handler
	requests   *prometheus.CounterVec
	sent       prometheus.Counter
	seconds    prometheus.Histogram
	collection atomic.Pointer[warcstore.Collection]
}

// New returns those of a proxy that has not started yet.
func New(version string) *Metrics {
	m := &Metrics{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "reprise_requests_total", Help: "Requests, by what became of them."}, []string{"outcome"}),
		sent:     prometheus.NewCounter(prometheus.CounterOpts{Name: "reprise_sent_bytes_total", Help: "Bytes of bodies sent to clients."}),
		seconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "reprise_request_duration_seconds", Help: "Time from a request to the end of its answer.", Buckets: prometheus.ExponentialBuckets(0.00025, 4, 9),
		}),
	}
	// A series that is there from the start has a rate from its first event.
	for _, outcome := range []proxy.Outcome{proxy.Recorded, proxy.Exact, proxy.Inexact, proxy.Missed, proxy.Filtered, proxy.Failed} {
		m.requests.WithLabelValues(string(outcome))
	}
	m.handler = sync.OnceValue(func() http.Handler {
		build := prometheus.NewGauge(prometheus.GaugeOpts{Name: "reprise_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version}})
		build.Set(1)
		registry := prometheus.NewRegistry()
		registry.MustRegister(build, m.requests, m.sent, m.seconds, storageCollector{m},
			collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	})
	return m
}

// Attach adds the figures of a proxy's storage.
func (m *Metrics) Attach(p *proxy.Proxy) { m.collection.Store(p.Collection()) }

// Add counts a fetch.
func (m *Metrics) Add(fetch proxy.Fetch) {
	m.requests.WithLabelValues(string(fetch.Outcome)).Inc()
	m.sent.Add(float64(fetch.Size))
	m.seconds.Observe(time.Since(fetch.Time).Seconds())
}

func (m *Metrics) ServeHTTP(w http.ResponseWriter, r *http.Request) { m.handler().ServeHTTP(w, r) }

// storageCollector describes nothing in advance, as it has nothing until it is attached.
type storageCollector struct{ metrics *Metrics }

func (storageCollector) Describe(chan<- *prometheus.Desc) {}

func (c storageCollector) Collect(out chan<- prometheus.Metric) {
	collection := c.metrics.collection.Load()
	if collection == nil {
		return
	}
	send := func(name string, kind prometheus.ValueType, value float64, help string) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("reprise_"+name, help, nil, nil), kind, value)
	}
	status, up := collection.Status(), 1.0
	if status.Down != nil {
		up = 0
	}
	send("storage_up", prometheus.GaugeValue, up, "1 if the last listing of the storage worked.")
	send("storage_reads_total", prometheus.CounterValue, float64(status.Fetches), "Range requests that the storage answered.")
	send("storage_failed_reads_total", prometheus.CounterValue, float64(status.FailedReads), "Reads that the storage failed.")
	send("storage_read_bytes_total", prometheus.CounterValue, float64(status.FetchedBytes), "Bytes fetched from the storage.")
	send("cache_read_bytes_total", prometheus.CounterValue, float64(status.CachedBytes), "Bytes read from the disk cache.")
	send("waiting_files", prometheus.GaugeValue, float64(status.WaitingFiles), "WARC files that only this machine has.")
	send("waiting_bytes", prometheus.GaugeValue, float64(status.WaitingBytes), "Bytes of those files.")
}
