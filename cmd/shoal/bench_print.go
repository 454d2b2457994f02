package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shoal/shoal/cmd/internal/load"
)

// A benchSummary is what bench prints, as text or as JSON.
type benchSummary struct {
	Workload     string            `json:"workload"`
	Distribution load.Distribution `json:"distribution"`
	Callers      int               `json:"callers"`
	Keys         int               `json:"keys"`
	ValueBytes   int64             `json:"value_bytes"`
	Values       string            `json:"values"`
	Rate         float64           `json:"rate,omitempty"`
	Seconds      float64           `json:"seconds"`
	Requests     int64             `json:"requests"`
	PerSecond    float64           `json:"requests_per_second"`
	Failed       int64             `json:"failed"`
	Slow         int64             `json:"over_100_ms"`
	Missed       int64             `json:"missed"`
	P50          float64           `json:"p50_ms"`
	P90          float64           `json:"p90_ms"`
	P99          float64           `json:"p99_ms"`
	P999         float64           `json:"p999_ms"`
	Max          float64           `json:"max_ms"`
	Histogram    []latencyBand     `json:"histogram"`
}

// A latencyBand counts the requests that were slower than the band before it.
type latencyBand struct {
	UpTo     float64 `json:"up_to_ms"`
	Requests int64   `json:"requests"`
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func (f *benchFlags) summarize(plan load.Plan, r *load.Result) benchSummary {
	at := func(q float64) float64 { return millis(r.Latency.Quantile(q)) }
	return benchSummary{
		Workload: f.workload, Distribution: plan.Workload.Distribution, Callers: plan.Callers, Rate: plan.Rate,
		Keys: int(f.keys), ValueBytes: int64(f.valueBytes), Values: f.kind,
		Seconds: r.Duration.Seconds(), Requests: r.Ops, PerSecond: r.OpsPerSecond(), Failed: r.Errors, Slow: r.Slow, Missed: r.Misses,
		P50: at(0.5), P90: at(0.9), P99: at(0.99), P999: at(0.999), Max: at(1),
		Histogram: latencyBands(&r.Latency),
	}
}

// latencyBands goes in steps of 1, 2 and 5, from the quickest request to the slowest.
func latencyBands(h *load.Histogram) []latencyBand {
	bands := []latencyBand{}
	for left, decade := h.Count(), 10*time.Microsecond; left > 0; decade *= 10 {
		for _, bound := range []time.Duration{decade, 2 * decade, 5 * decade} {
			if above := h.Above(bound); left > 0 && above < h.Count() {
				bands, left = append(bands, latencyBand{millis(bound), left - above}), above
			}
		}
	}
	return bands
}

func (b benchSummary) String() string {
	const width = 40
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s, %s (%s), %s values of %s\n\n",
		b.Workload, counted(b.Callers, "caller"), counted(b.Keys, "key"), b.Distribution, b.Values, size(b.ValueBytes))
	var most, total int64
	for _, band := range b.Histogram {
		most, total = max(most, band.Requests), total+band.Requests
	}
	for _, band := range b.Histogram {
		fmt.Fprintf(&text, "  up to %6g ms  %-*s %5.1f%%  %s\n", band.UpTo, width, strings.Repeat("#", int((band.Requests*width+most-1)/most)),
			100*float64(band.Requests)/float64(total), humanize.Comma(band.Requests))
	}
	fmt.Fprintf(&text, "\nthroughput  %s requests/s (%s in %.1f s)\n", humanize.Comma(int64(b.PerSecond+0.5)), humanize.Comma(b.Requests), b.Seconds)
	fmt.Fprintf(&text, "latency     p50 %.2f ms, p90 %.2f ms, p99 %.2f ms, p99.9 %.2f ms, max %.2f ms\n", b.P50, b.P90, b.P99, b.P999, b.Max)
	fmt.Fprintf(&text, "trouble     %s failed, %s took over %v", humanize.Comma(b.Failed), humanize.Comma(b.Slow), load.SlowAfter)
	if b.Missed > 0 {
		fmt.Fprintf(&text, ", %s missed a key that had not yet arrived", humanize.Comma(b.Missed))
	}
	return text.String() + "\n"
}
