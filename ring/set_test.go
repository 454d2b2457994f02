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

func TestSharedIsWhatBothOwnWithinASet(t *testing.T) {
	table, err := Plan(nil, []Member{{ID: 1, Weight: 1}, {ID: 2, Weight: 1}, {ID: 3, Weight: 1}}, 2)
	if err != nil {
		t.Fatal(err)
	}
	shared := table.Shared(1, 2, Range(100, 900))
	for p := range Partition(Partitions) {
		if want := 100 <= p && p < 900 && !slices.Contains(table.Owners(p), 3); shared.Has(p) != want {
			t.Errorf("partition %d, of %v: shared is %t", p, table.Owners(p), !want)
		}
	}
}
