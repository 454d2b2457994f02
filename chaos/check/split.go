package check

import (
	"maps"
	"slices"
	"strings"

	"github.com/shoal/shoal/chaos/history"
)

// A part is the operations that concern one key, in the order they began.
type part struct {
	name    string
	entries []entry
}

// An entry is an operation with the values that its reply showed for the key.
type entry struct {
	op     *history.Op
	values []string
}

// splitByKey returns a part for every key named anywhere, in key order. A scan
// becomes a read of each key in the range that it got through.
func splitByKey(h *history.History, final *State) []part {
	position := map[string]int{}
	for i := range h.Ops {
		op := &h.Ops[i]
		if op.Kind != history.Scan {
			position[op.Key] = 0
		}
		for _, row := range op.Rows {
			position[row.Key] = 0
		}
	}
	if final != nil {
		for name := range final.Replicas {
			position[name] = 0
		}
	}
	names := slices.Sorted(maps.Keys(position))
	parts := make([]part, len(names))
	for i, name := range names {
		position[name], parts[i].name = i, name
	}
	add := func(name string, op *history.Op, values []string) {
		p := &parts[position[name]]
		if n := len(p.entries); n > 0 && p.entries[n-1].op == op {
			p.entries[n-1].values = slices.Concat(p.entries[n-1].values, values)
		} else {
			p.entries = append(p.entries, entry{op, values})
		}
	}
	for i := range h.Ops {
		switch op := &h.Ops[i]; {
		case op.Kind.Writes() || op.Kind == history.Read && op.Outcome == history.Acknowledged:
			add(op.Key, op, op.Values)
		case op.Kind == history.Scan && !op.End.IsZero():
			for _, row := range op.Rows {
				add(row.Key, op, row.Values)
			}
			for _, name := range scanned(op, names) {
				add(name, op, nil)
			}
		}
	}
	return parts
}

// scanned returns those of the sorted names that a scan has passed.
func scanned(scan *history.Op, names []string) []string {
	from, _ := slices.BinarySearch(names, max(scan.Key, scan.After+"\x00"))
	passed := func(name string) bool {
		return scan.Complete || len(scan.Rows) > 0 && name <= scan.Rows[len(scan.Rows)-1].Key
	}
	to := from
	for to < len(names) && strings.HasPrefix(names[to], scan.Key) && passed(names[to]) {
		to++
	}
	return names[from:to]
}
