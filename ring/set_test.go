package ring

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestSetAgreesWithASortedList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from, to := rapid.IntRange(0, Partitions+8).Draw(t, "from"), rapid.IntRange(0, Partitions+8).Draw(t, "to")
		s, added := Range(Partition(from), Partition(to)), rapid.SliceOf(rapid.IntRange(0, Partitions-1)).Draw(t, "added")
		for _, p := range added {
			s.Add(Partition(p))
		}
		var want []Partition
		for p := range Partitions {
			if from <= p && p < to || slices.Contains(added, p) {
				want = append(want, Partition(p))
			}
		}
		if got := slices.Collect(s.All()); !slices.Equal(got, want) || s.Len() != len(want) {
			t.Fatalf("the set has %d partitions: %v; want %v", s.Len(), got, want)
		}
	})
}
