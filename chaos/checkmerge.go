package chaos

import (
	"fmt"
	"math/rand/v2"
	"reflect"

	"github.com/davecgh/go-spew/spew"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// CheckMerge fails the test unless merge is commutative, associative and
// idempotent, and leaves its arguments alone. Siblings reach a reader in any
// order and any grouping, and some more than once, so only such a function gives
// every reader the same result.
//
// It tries every pair and triple of values, so give it a few dozen at most, with
// some that overlap or tie. Results are compared in depth, unexported fields
// too, or by their Equal method. An empty slice or map equals a nil one.
func CheckMerge[T any](t TB, merge func(a, b T) T, values ...T) {
	t.Helper()
	if len(values) < 2 {
		t.Fatalf("chaos: CheckMerge needs at least two values, and has %d", len(values))
	}
	if problem := brokenLaw(merge, values); problem != "" {
		t.Fatalf("chaos: the merge function %s", problem)
	}
}

// CheckMergeRandom is CheckMerge on a few hundred triples of values from
// generate, which are the same on every run.
func CheckMergeRandom[T any](t TB, merge func(a, b T) T, generate func(*rand.Rand) T) {
	t.Helper()
	const triples = 300
	r := rand.New(rand.NewPCG(0, 0))
	for range triples {
		CheckMerge(t, merge, generate(r), generate(r), generate(r))
	}
}

// brokenLaw describes the simplest way in which merge fails, or returns "".
func brokenLaw[T any](merge func(a, b T) T, values []T) string {
	m := &merger[T]{merge: merge}
	for _, a := range values {
		for _, b := range values {
			ab := m.apply(a, b)
			m.require("commutative", "merge(a, b)", ab, "merge(b, a)", m.apply(b, a), a, b)
			// A merge may put a value in order, so merge(a, a) need not be a itself.
			m.require("idempotent", "merge(a, b)", ab, "merge(merge(a, b), b)", m.apply(ab, b), a, b)
		}
	}
	for _, a := range values {
		for _, b := range values {
			for _, c := range values {
				m.require("associative", "merge(merge(a, b), c)", m.apply(m.apply(a, b), c), "merge(a, merge(b, c))", m.apply(a, m.apply(b, c)), a, b, c)
			}
		}
	}
	return m.problem
}

// A merger calls a merge function until the first problem, and keeps that.
type merger[T any] struct {
	merge   func(a, b T) T
	problem string
}

func (m *merger[T]) apply(a, b T) (merged T) {
	if m.problem != "" {
		return merged
	}
	oldA, oldB := describe(a), describe(b)
	merged = m.merge(a, b)
	if newA, newB := describe(a), describe(b); newA != oldA || newB != oldB {
		m.problem = fmt.Sprintf("changes its arguments:\n\tbefore: a = %s, b = %s\n\tafter:  a = %s, b = %s", oldA, oldB, newA, newB)
	}
	return merged
}

func (m *merger[T]) require(law, leftName string, left T, rightName string, right T, arguments ...T) {
	if m.problem != "" || cmp.Equal(left, right, cmpopts.EquateEmpty(), cmpopts.EquateNaNs(), cmp.Exporter(func(reflect.Type) bool { return true })) {
		return
	}
	m.problem = "is not " + law + ":"
	for i, v := range arguments {
		m.problem += fmt.Sprintf("\n\t%c = %s", 'a'+i, describe(v))
	}
	m.problem += fmt.Sprintf("\n\t%s = %s\n\t%s = %s", leftName, describe(left), rightName, describe(right))
}

// describe prints all that v holds, following pointers, where fmt would print
// their addresses.
func describe(v any) string {
	config := spew.ConfigState{SortKeys: true, SpewKeys: true, DisableMethods: true}
	return config.Sprint(v)
}
