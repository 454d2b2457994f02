package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// The rows that others are compared with.
const (
	plainPut   = "Go Put"
	plainGet   = "Go Get"
	cliStartUp = "CLI version"
)

const worstGaps = 5

// A row is one feature, through one interface, on one size of value. An item is
// a key that was read or written, or a short command.
type row struct {
	feature, via, baseline string
	callers                int
	// rate is items a second, and p50 the latency of a call, in a closed loop.
	rate float64
	p50  time.Duration
	// items is how many the CPU times cover.
	items              int64
	nodeCPU, callerCPU time.Duration
	peakBytes          int64 // of a command
}

// A sheet prints a Markdown table, each row as soon as it is known.
type sheet struct {
	out   io.Writer
	rates map[string]float64 // by label
	gaps  []gap
}

type gap struct {
	label, baseline string
	ratio           float64
}

func newSheet(out io.Writer) *sheet {
	fmt.Fprint(out, `An item is a key, or a whole command where the baseline is one.
"Slower" is the baseline's rate over the row's, at the same size of value. CPU is per item,
with what the nodes go on to do just after. The caller's includes making and checking the values.

| Feature | Through | Value | Callers | Items/s | p50 of a call, ms | Nodes' CPU, µs | Caller's CPU, µs | Slower | Than | Command's memory, MB |
|---|---|--:|--:|--:|--:|--:|--:|--:|---|--:|
`)
	return &sheet{out: out, rates: map[string]float64{}}
}

// add needs the row's baseline to be the row itself, or one before it.
func (s *sheet) add(size string, r row) {
	label := func(name string) string { return name + ", " + size }
	own := label(r.via + " " + r.feature)
	s.rates[own] = r.rate
	ratio := s.rates[label(r.baseline)] / r.rate
	s.gaps = append(s.gaps, gap{own, r.baseline, ratio})
	var p50, peak string
	if r.p50 > 0 {
		p50 = fmt.Sprintf("%.2f", milliseconds(r.p50))
	}
	if r.peakBytes > 0 {
		peak = megabytes(r.peakBytes)
	}
	perItem := func(cpu time.Duration) float64 { return 1000 * milliseconds(cpu) / float64(r.items) }
	fmt.Fprintf(s.out, "| %s | %s | %s | %d | %.0f | %s | %.1f | %.1f | %.2fx | %s | %s |\n",
		r.feature, r.via, size, r.callers, r.rate, p50, perItem(r.nodeCPU), perItem(r.callerCPU), ratio, r.baseline, peak)
}

func (s *sheet) finish() {
	slices.SortFunc(s.gaps, func(a, b gap) int { return cmp.Compare(b.ratio, a.ratio) })
	fmt.Fprint(s.out, "\nThe worst gaps:\n\n")
	for _, g := range s.gaps[:min(worstGaps, len(s.gaps))] {
		fmt.Fprintf(s.out, "- %s: %.1fx the time of %s\n", g.label, g.ratio, g.baseline)
	}
	fmt.Fprintln(s.out)
}

func milliseconds(d time.Duration) float64 { return 1000 * d.Seconds() }

func megabytes(sizes ...int64) string {
	var each []string
	for _, size := range sizes {
		each = append(each, fmt.Sprintf("%.0f", float64(size)/1e6))
	}
	return strings.Join(each, ", ")
}
