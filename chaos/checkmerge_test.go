package chaos_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shoal/shoal/chaos"
)

type cart struct{ items map[string]int }

var carts = []*cart{{}, {map[string]int{"tea": 1}}, {map[string]int{"tea": 2, "milk": 1}}}

func mergeInto(a, b *cart) *cart {
	if a.items == nil {
		return b
	}
	for item, n := range b.items {
		a.items[item] = max(a.items[item], n)
	}
	return a
}

func TestCheckMergeAcceptsLawfulMerges(t *testing.T) {
	union := func(a, b []int) []int { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) }
	chaos.CheckMerge(t, union, nil, []int{}, []int{2, 1, 1}, []int{3, 2})
	chaos.CheckMergeRandom(t, union, func(r *rand.Rand) []int { return r.Perm(6)[:r.IntN(4)] })
	chaos.CheckMerge(t, func(a, b *cart) *cart { return mergeInto(&cart{maps.Clone(a.items)}, b) }, carts...)
}

func TestCheckMergeExplainsEachBrokenLaw(t *testing.T) {
	// The winner of rock, paper, scissors is commutative and idempotent.
	winner := func(a, b int) int {
		if (a+1)%3 == b {
			return b
		}
		return a
	}
	for want, test := range map[string]func(chaos.TB){
		`not commutative:\s+a = x\s+b = y\s+merge\(a, b\) = y\s+merge\(b, a\) = x`: func(tb chaos.TB) {
			chaos.CheckMerge(tb, func(_, b string) string { return b }, "x", "y")
		},
		`not idempotent:[^$]+= 2\s+merge\(merge\(a, b\), b\) = 3`: func(tb chaos.TB) {
			chaos.CheckMerge(tb, func(a, b int) int { return a + b }, 1, 2)
		},
		`not associative:\s+a = 0\s+b = 1\s+c = 2`: func(tb chaos.TB) { chaos.CheckMerge(tb, winner, 0, 1, 2) },
		`not associative`: func(tb chaos.TB) {
			chaos.CheckMergeRandom(tb, winner, func(r *rand.Rand) int { return r.IntN(3) })
		},
		`changes its arguments:\s+before: a = \S*map\[tea:1\].*\s+after:  a = \S*map\[milk:1 tea:2\]`: func(tb chaos.TB) {
			chaos.CheckMerge(tb, mergeInto, &cart{map[string]int{"tea": 1}}, &cart{map[string]int{"tea": 2, "milk": 1}})
		},
		`at least two values`: func(tb chaos.TB) { chaos.CheckMerge(tb, winner, 1) },
	} {
		wantOutput(t, outputOf(t, test), want)
	}
}
