package eval

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types/ref"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
)

// groupBytes is what a group takes beyond its cells and reductions.
const groupBytes = 128

// Groups is the state of a query that reduces: a member's part, or the merge of all.
type Groups struct {
	grouped, counted bool
	reducers         []*expression
	// byCells is keyed as peerwire.Group is.
	byCells map[string]*totals
	bytes   int
}

type totals struct {
	count      uint64
	reductions []reduction
}

// NewGroups returns no groups yet, of e's query.
func (e *Evaluator) NewGroups() *Groups {
	return &Groups{grouped: len(e.cells) > 0, counted: e.counted, reducers: e.reducers, byCells: map[string]*totals{}}
}

func (g *Groups) find(cells []byte) *totals {
	t := g.byCells[string(cells)]
	if t == nil {
		t = &totals{reductions: make([]reduction, len(g.reducers))}
		g.byCells[string(cells)] = t
		g.bytes += groupBytes + len(cells) + t.bytes()
	}
	return t
}

func (t *totals) bytes() (n int) {
	for i := range t.reductions {
		n += t.reductions[i].bytes()
	}
	return n
}

// add counts one key, which has a value for each reducer.
func (g *Groups) add(cells []byte, values []ref.Val) {
	t := g.find(cells)
	g.bytes -= t.bytes()
	t.count++
	for i, x := range g.reducers {
		t.reductions[i].add(x.role, values[i])
	}
	g.bytes += t.bytes()
}

func (g *Groups) encode() (out []*peerwire.Group) {
	for cells, t := range g.byCells {
		part := &peerwire.Group{Cells: cells, Count: t.count}
		for i := range t.reductions {
			part.Reduced = append(part.Reduced, t.reductions[i].encode())
		}
		out = append(out, part)
	}
	return out
}

// Merge takes in the groups of one step. It fails past a limit.
func (g *Groups) Merge(parts []*peerwire.Group) *wire.Failure {
	for _, part := range parts {
		if len(part.Reduced) != len(g.reducers) {
			return wire.Fail(wire.Code_INTERNAL, "a member sent %d reducers, not %d", len(part.Reduced), len(g.reducers))
		}
		t := g.find([]byte(part.Cells))
		g.bytes -= t.bytes()
		t.count += part.Count
		for i, x := range g.reducers {
			if err := t.reductions[i].merge(x.role, part.Reduced[i]); err != nil {
				return wire.Malformed(err)
			}
		}
		g.bytes += t.bytes()
	}
	const advice = "; group more coarsely, or narrow the prefix or the filter"
	switch {
	case len(g.byCells) > wire.MaxGroups:
		return wire.Fail(wire.Code_TOO_LARGE, "there are more than %d groups%s", wire.MaxGroups, advice)
	case g.bytes > wire.MaxGroupBytes:
		return wire.Fail(wire.Code_TOO_LARGE, "the groups take more than %d MiB%s", wire.MaxGroupBytes>>20, advice)
	}
	return nil
}

// Rows yields the result, in the order of the groups' cells. A query that does
// not group has one row, even over no keys.
func (g *Groups) Rows() iter.Seq[*wire.QueryRow] {
	type sortable struct {
		cells  string
		values []ref.Val
	}
	if !g.grouped {
		g.find(nil)
	}
	all := make([]sortable, 0, len(g.byCells))
	for cells := range g.byCells {
		s := sortable{cells: cells}
		for _, cell := range splitCells(cells) {
			s.values = append(s.values, parseCell(cell))
		}
		all = append(all, s)
	}
	slices.SortFunc(all, func(a, b sortable) int {
		return cmp.Or(slices.CompareFunc(a.values, b.values, order), strings.Compare(a.cells, b.cells))
	})
	return func(yield func(*wire.QueryRow) bool) {
		for _, s := range all {
			t, row := g.byCells[s.cells], &wire.QueryRow{Cells: splitCells(s.cells)}
			if g.counted {
				row.Cells = append(row.Cells, strconv.FormatUint(t.count, 10))
			}
			for i, x := range g.reducers {
				row.Cells = append(row.Cells, t.reductions[i].cell(x.role))
			}
			if !yield(row) {
				return
			}
		}
	}
}

func splitCells(cells string) []string {
	all := strings.Split(cells, "\n")
	return all[:len(all)-1]
}
