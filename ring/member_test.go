package ring

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestIDText(t *testing.T) {
	if got := ID(0xab).String(); got != "00000000000000ab" {
		t.Errorf("String = %q", got)
	}
	want := NewID()
	text, _ := want.MarshalText()
	var got ID
	if err := got.UnmarshalText(text); err != nil || got != want || want == NewID() {
		t.Errorf("%s came back as %s (%v), or was made twice", want, got, err)
	}
	for _, bad := range []string{"", "ab", "000000000000000ab", "0x000000000000ab", "+0000000000000ab", "000000000000000g"} {
		if err := got.UnmarshalText([]byte(bad)); err == nil || got != want {
			t.Errorf("%q was read as %s", bad, got)
		}
	}
}

func TestStandInsKeepTheirOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := Partition(rapid.IntRange(0, Partitions-1).Draw(t, "partition"))
		members := rapid.SliceOfNDistinct(rapid.Map(rapid.Uint64Min(1), func(n uint64) ID { return ID(n) }), 3, 12, rapid.ID).Draw(t, "members")
		shuffled := rapid.Permutation(members).Draw(t, "shuffled")
		given, owners := slices.Clone(shuffled), members[:3]
		got := StandIns(p, given, owners)
		want := slices.DeleteFunc(StandIns(p, members, nil), func(id ID) bool { return slices.Contains(owners, id) })
		if !slices.Equal(got, want) || len(got) != len(members)-3 || !slices.Equal(given, shuffled) {
			t.Fatalf("got %v, want %v; members are now %v", got, want, given)
		}
	})
}

func TestStandInsShareTheWork(t *testing.T) {
	firsts := map[ID]int{}
	for p := range Partition(Partitions) {
		firsts[StandIns(p, []ID{1, 2, 3, 4, 5}, []ID{3})[0]]++
	}
	for id, count := range firsts {
		if count > Partitions/4*6/5 {
			t.Errorf("%s stands in first for %d partitions", id, count)
		}
	}
}

// Members on different releases must look for hints in the same places.
func TestStandInOrderIsPinned(t *testing.T) {
	if got, want := StandIns(700, []ID{1, 2, 3, 4, 5, 6}, nil), []ID{2, 3, 5, 1, 6, 4}; !slices.Equal(got, want) {
		t.Errorf("got %d, want %d", got, want)
	}
}
