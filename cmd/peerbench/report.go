package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"text/tabwriter"
)

// report is the outcome of a race.
type report struct {
	Options  options  `json:"options"`
	Cores    int      `json:"cores"`
	Platform string   `json:"platform"`
	Systems  []system `json:"systems"`
	Rows     []row    `json:"results"`
	Samples  []sample `json:"samples"`
}

// row sums up one system on one workload. Figures are medians of the rounds
// unless their names say otherwise.
type row struct {
	Workload        string  `json:"workload"`
	System          string  `json:"system"`
	OpsPerSecond    float64 `json:"ops_per_second"`
	MinOpsPerSecond float64 `json:"min_ops_per_second"`
	MaxOpsPerSecond float64 `json:"max_ops_per_second"`
	P50Millis       float64 `json:"p50_ms"`
	P99Millis       float64 `json:"p99_ms"`
	PeakAnonBytes   int64   `json:"peak_anon_bytes"` // the most that any node held in any round
	NodeCores       float64 `json:"node_cores"`
	DriverCores     float64 `json:"driver_cores"`
	TotalErrors     int64   `json:"total_errors"`
	SampleError     string  `json:"sample_error,omitempty"`
	// ShoalRatio is Shoal's throughput, by the same kind of interface, over this system's, if both have one.
	ShoalRatio float64 `json:"shoal_ratio,omitempty"`
}

func newReport(opts options, systems []system, samples []sample) *report {
	rep := &report{
		Options: opts, Systems: systems, Samples: samples,
		Cores: runtime.NumCPU(), Platform: runtime.Version() + " " + runtime.GOOS + "/" + runtime.GOARCH,
	}
	for _, workload := range opts.Workloads {
		rows := make([]row, len(systems))
		rates := map[string]float64{}
		for i, sys := range systems {
			rows[i] = summarize(slices.DeleteFunc(slices.Clone(samples), func(s sample) bool {
				return s.Workload != workload || s.System != sys.Name
			}))
			rates[sys.Name] = rows[i].OpsPerSecond
		}
		for i, r := range rows {
			if shoal := cmp.Or(systems[i].versus, shoalName); r.System != shoal && r.OpsPerSecond > 0 {
				rows[i].ShoalRatio = rates[shoal] / r.OpsPerSecond
			}
		}
		rep.Rows = append(rep.Rows, rows...)
	}
	return rep
}

func summarize(rounds []sample) row {
	sorted := func(figure func(sample) float64) []float64 {
		figures := make([]float64, len(rounds))
		for i, s := range rounds {
			figures[i] = figure(s)
		}
		slices.Sort(figures)
		return figures
	}
	rates := sorted(func(s sample) float64 { return s.OpsPerSecond })
	r := row{
		Workload:        rounds[0].Workload,
		System:          rounds[0].System,
		OpsPerSecond:    median(rates),
		MinOpsPerSecond: rates[0],
		MaxOpsPerSecond: rates[len(rates)-1],
		P50Millis:       median(sorted(func(s sample) float64 { return s.P50Millis })),
		P99Millis:       median(sorted(func(s sample) float64 { return s.P99Millis })),
		NodeCores:       median(sorted(func(s sample) float64 { return s.NodeCores })),
		DriverCores:     median(sorted(func(s sample) float64 { return s.DriverCores })),
	}
	for _, s := range rounds {
		r.PeakAnonBytes = max(r.PeakAnonBytes, slices.Max(s.PeakAnonBytes))
		if s.Errors > 0 {
			r.TotalErrors += s.Errors
			r.SampleError = s.SampleError
		}
	}
	return r
}

func median(sorted []float64) float64 {
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// verdict is an error if any operation failed.
func (rep *report) verdict() error {
	var failures []error
	for _, r := range rep.Rows {
		if r.TotalErrors > 0 {
			failures = append(failures, fmt.Errorf("%s had %d errors in %s, such as %q", r.System, r.TotalErrors, r.Workload, r.SampleError))
		}
	}
	return errors.Join(failures...)
}

func (rep *report) writeJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(rep)
}

func (rep *report) writeText(out io.Writer) error {
	var text bytes.Buffer
	o := rep.Options
	fmt.Fprintf(&text, "%d callers, %d keys, %d-byte values; rounds: %d, each %v after %v of warm-up; figures are medians\n",
		o.Callers, o.Keys, o.ValueBytes, o.Rounds, o.Duration, o.Warmup)
	fmt.Fprintf(&text, "%d nodes and the driver share %d cores (%s)\n\n", nodeCount, rep.Cores, rep.Platform)

	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "workload\tsystem\tops/s\tmin\tmax\tp50 ms\tp99 ms\tnode MB\tnode CPU\tdriver CPU\terrors\tshoal is\t")
	for _, r := range rep.Rows {
		ratio := "-"
		if r.ShoalRatio > 0 {
			ratio = fmt.Sprintf("%.2fx", r.ShoalRatio)
		}
		fmt.Fprintf(table, "%s\t%s\t%.0f\t%.0f\t%.0f\t%.2f\t%.2f\t%.0f\t%.2f\t%.2f\t%d\t%s\t\n",
			r.Workload, r.System, r.OpsPerSecond, r.MinOpsPerSecond, r.MaxOpsPerSecond, r.P50Millis, r.P99Millis,
			float64(r.PeakAnonBytes)/1e6, r.NodeCores, r.DriverCores, r.TotalErrors, ratio)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	text.WriteString("\nnode MB is the peak anonymous memory of any one node. CPU is in cores: all nodes, and the driver with the client.\n")
	for _, s := range rep.Systems {
		fmt.Fprintf(&text, "\n%s: %s\n  writes: %s\n  reads:  %s\n", s.Name, s.Setup, s.Writes, s.Reads)
	}
	_, err := text.WriteTo(out)
	return err
}
