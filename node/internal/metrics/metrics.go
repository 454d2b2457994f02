package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/shoal/shoal/client/wire"
)

// A Report is what a member knows of itself.
type Report struct {
	*wire.MemberStatus
	// Members is the size of the cluster, and Changing says that its layout is.
	Members  int
	Changing bool
	Buckets  []Bucket
	// NoCredential and BadCredential count the requests refused for those reasons.
	NoCredential, BadCredential uint64
}

// A Bucket is one bucket, as a member sees it.
type Bucket struct {
	Name string
	// Keys and Bytes are the member's own part.
	Keys, Bytes int64
	// Used is the member's estimate for the whole cluster. It is kept only if there is a Quota.
	Quota, Used int64
}

// maxScrapes limits the scrapes in progress.
const maxScrapes = 8

// Handler serves the metrics of the process, and of the member that report
// describes. report returns nil while the node is blank.
func Handler(report func() *Report) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(report), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}

type collector func() *Report

// Describe sends nothing, since what there is to collect changes when a node joins.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(to chan<- prometheus.Metric) {
	s, r := scrape(to), c()
	s.gauge("ready", "Whether the node is a member that serves requests.", one(r != nil && r.Up))
	if r != nil {
		s.traffic(r.Traffic)
		s.state(r)
		s.events(r.Counters)
		s.limits(r)
	}
}

// A scrape takes the metrics of one request.
type scrape chan<- prometheus.Metric

func describe(name, help string, labels []string) *prometheus.Desc {
	constant := prometheus.Labels{}
	for i := 0; i < len(labels); i += 2 {
		constant[labels[i]] = labels[i+1]
	}
	return prometheus.NewDesc("shoal_"+name, help, nil, constant)
}

// gauge takes labels as a name, its value, the next name, and so on.
func (s scrape) gauge(name, help string, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(describe(name, help, labels), prometheus.GaugeValue, value)
}

func (s scrape) counter(name, help string, value uint64, labels ...string) {
	s <- prometheus.MustNewConstMetric(describe(name+"_total", help, labels), prometheus.CounterValue, float64(value))
}

func one(is bool) float64 {
	if is {
		return 1
	}
	return 0
}
