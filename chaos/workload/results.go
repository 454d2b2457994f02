package workload

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shoal/shoal/chaos/history"
)

// LevelName names the level of an operation: "any", "one", "quorum", "all" or a
// count, followed by "sloppy" and "nosync" where they apply. Where two levels
// come to the same count, as with fewer than three owners, it says "quorum".
func LevelName(op *history.Op) string {
	l, count := op.Level, op.Level.R
	if op.Kind.Writes() {
		count = l.W
	}
	var name string
	switch count {
	case l.N/2 + 1:
		name = "quorum"
	case l.N:
		name = "all"
	case 1:
		name = "one"
	default:
		name = fmt.Sprintf("%d of %d", count, l.N)
	}
	if l.Sloppy && count == 1 {
		name = "any"
	} else if l.Sloppy {
		name += " sloppy"
	}
	if l.NoSync {
		name += " nosync"
	}
	return name
}

// A Result sums up the operations at one level.
type Result struct {
	Level                               string
	Acknowledged, Failed, Indeterminate int
	// Median and P99 are latencies of the acknowledged operations.
	Median, P99 time.Duration
}

// Results sums up operations, such as those of a history or a part of one, in
// the order of their LevelName.
func Results(ops []history.Op) (results []Result) {
	byLevel := map[string][]*history.Op{}
	for i := range ops {
		name := LevelName(&ops[i])
		byLevel[name] = append(byLevel[name], &ops[i])
	}
	for _, name := range slices.Sorted(maps.Keys(byLevel)) {
		r := Result{Level: name}
		var latencies []time.Duration
		for _, op := range byLevel[name] {
			switch op.Outcome {
			case history.Acknowledged:
				latencies = append(latencies, op.End.Time-op.Start.Time)
			case history.Failed:
				r.Failed++
			case history.Indeterminate:
				r.Indeterminate++
			}
		}
		if r.Acknowledged = len(latencies); r.Acknowledged > 0 {
			slices.Sort(latencies)
			r.Median, r.P99 = latencies[len(latencies)/2], latencies[len(latencies)*99/100]
		}
		results = append(results, r)
	}
	return results
}
