package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

const tableHead = `| Case | System | Requests/s | Range | p50, ms | p99, ms | Failed | Over 100 ms | Node MB | Node µs | Driver µs | Shoal is |
|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|
`

const tableKey = `
Unless a case says otherwise: 3 nodes, 256 callers, uniform keys (YCSB: its own distributions), 100-byte random values, and 50,000 keys or as many as fit in 256 MiB.
Figures are medians of the rounds. Node MB is the peak anonymous memory of any one node. The µs are CPU time per request: of all nodes, and of the driver with the client.
"Shoal is" compares requests/s, or the figure that it names; above 1x Shoal is better. A round with no failed or slow request counts as having one.
`

func (rep *report) markdown(rows []row) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Rounds: %d. All nodes and the driver share %d cores (%s).\n\n%s", rep.Rounds, rep.Cores, rep.Platform, tableHead)
	for i, r := range rows {
		name := r.String()
		if i > 0 && rows[i-1].benchCase == r.benchCase {
			name = ""
		}
		fmt.Fprintf(&text, "| %s | %s | %s |\n", name, r.system, strings.Join(r.cells(), " | "))
	}
	text.WriteString(tableKey)
	var times []string
	for _, c := range rep.Cases {
		if t := fmt.Sprintf("%v after %v of warm-up", c.Duration, c.Warmup); !slices.Contains(times, t) {
			times = append(times, t)
		}
	}
	fmt.Fprintf(&text, "A measurement lasts %s.\n\n", strings.Join(times, ", or "))
	for _, r := range rows {
		if err := r.trouble(); err != nil {
			fmt.Fprintf(&text, "- %v\n", err)
		}
		if len(r.rounds) == 0 {
			continue
		}
		if misses := r.median(func(s sample) float64 { return float64(s.Misses) }); misses > 0 {
			fmt.Fprintf(&text, "- %s in %s: %s reads in a round missed a new key, and count as successes\n", r.system, r.benchCase, whole(misses))
		}
	}
	for _, s := range rep.Systems {
		fmt.Fprintf(&text, "- **%s**: %s. Writes: %s. Reads: %s.\n", s.Name, s.Setup, s.Writes, s.Reads)
	}
	return text.String()
}

func (r row) cells() []string {
	if len(r.rounds) == 0 {
		return append([]string{"failed"}, make([]string, 9)...)
	}
	rate := func(s sample) float64 { return s.OpsPerSecond }
	rates := r.sorted(rate)
	spread := whole(rates[0]) + "–" + whole(slices.Max(rates))
	if len(r.failures) > 0 {
		spread += fmt.Sprintf(" (%d failed)", len(r.failures))
	}
	ratio := ""
	if r.ratio > 0 {
		ratio = r.ratioText()
	}
	return []string{
		whole(r.median(rate)), spread,
		fmt.Sprintf("%.3f", r.median(func(s sample) float64 { return s.P50Millis })),
		fmt.Sprintf("%.2f", r.median(func(s sample) float64 { return s.P99Millis })),
		whole(r.median(func(s sample) float64 { return float64(s.Errors) })),
		whole(r.median(func(s sample) float64 { return float64(s.Slow) })),
		whole(slices.Max(r.sorted(func(s sample) float64 { return float64(s.PeakAnonBytes) / 1e6 }))),
		fmt.Sprintf("%.1f", r.median(func(s sample) float64 { return s.NodeCPUSeconds * 1e6 / float64(max(s.Attempts, 1)) })),
		fmt.Sprintf("%.1f", r.median(func(s sample) float64 { return s.DriverCPUSeconds * 1e6 / float64(max(s.Attempts, 1)) })),
		ratio,
	}
}

func (r row) ratioText() string {
	text := fmt.Sprintf("%.2fx", r.ratio)
	if r.ratio >= 100 {
		text = whole(r.ratio) + "x"
	}
	if name, _, _ := r.judgedBy(); name != "" {
		text += " (" + name + ")"
	}
	return text
}

func whole(x float64) string { return humanize.Comma(int64(x + 0.5)) }
