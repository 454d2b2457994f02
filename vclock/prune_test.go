package vclock

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestDue(t *testing.T) {
	entry := Entry{Actor: 1, Counter: 9, Epoch: 4}
	value, deleted := Version{Dot: Dot{1, 1}}, Version{Dot: Dot{1, 2}, Kind: Tombstone}
	for name, c := range map[string]struct {
		versions []Version
		want     Horizon
	}{
		"all replaced":              {nil, Horizon{Epoch: 14}},
		"tombstone":                 {[]Version{deleted}, Horizon{Epoch: 14}},
		"value":                     {[]Version{value}, Never},
		"unknown kind":              {[]Version{{Dot: Dot{1, 1}, Kind: 200}}, Never},
		"tombstone beside own":      {[]Version{value, deleted}, Never},
		"tombstone beside another":  {[]Version{deleted, {Dot: Dot{2, 1}}}, Horizon{Epoch: 14}},
		"the later of two expiries": {[]Version{{Dot: Dot{1, 1}, Expires: 70}, {Dot: Dot{1, 2}, Expires: 50}}, Horizon{14, 70}},
	} {
		if got := (Record{Clock{entry, {2, 1, 0}}, c.versions}).Due(entry); got != c.want {
			t.Errorf("%s: due at %v, want %v", name, got, c.want)
		}
	}
}

func TestPruneWaitsForBothEpochAndExpiry(t *testing.T) {
	r := Record{}.Write(nil, Version{Dot: Dot{1, 1}, Expires: 50}, 4)
	for h, gone := range map[Horizon]bool{{14, 50}: true, {13, 50}: false, {14, 49}: false, {99, 0}: false} {
		if got := r.Prune(h); got.Empty() != gone || got.Holds(Dot{1, 1}) == gone {
			t.Errorf("at %v: %v", h, got)
		}
	}
}

func TestNoHorizonRemovesALastingValue(t *testing.T) {
	r := Record{}.Write(nil, Version{Dot: Dot{1, 1}}, 0)
	if got := r.Prune(Never); !got.Equal(r) {
		t.Errorf("left %v", got)
	}
}

// An entry that was stable long ago must outlast the copies of its version that
// are still about when the version is replaced.
func TestAnOldValueStaysDeleted(t *testing.T) {
	stale := Record{}.Write(nil, Version{Dot: Dot{1, 1}}, 0)
	deleted := stale.Write(stale.Clock, Version{Dot: Dot{2, 1}, Kind: Tombstone}, 50)
	for _, r := range []Record{deleted, stale.Merge(deleted, 50)} {
		if got := r.Prune(Horizon{Epoch: 50 + Lag - 1}).Merge(stale, 50+Lag-1); got.Holds(Dot{1, 1}) {
			t.Errorf("the value is back: %v", got)
		}
		if got := r.Prune(Horizon{Epoch: 50 + Lag}); !got.Empty() {
			t.Errorf("the tombstone is still there: %v", got)
		}
	}
}

func TestPruneRemovesExactlyWhatIsDue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := play(t).anyState(t).record
		for i := range r.Versions {
			r.Versions[i].Expires = Time(rapid.IntRange(0, 3).Draw(t, "expires"))
		}
		h := Horizon{Epoch(rapid.IntRange(9, 16).Draw(t, "epoch")), Time(rapid.IntRange(0, 3).Draw(t, "expired"))}
		var want Record
		for _, e := range r.Clock {
			own := slices.DeleteFunc(slices.Clone(r.Versions), func(v Version) bool { return v.Dot.Actor != e.Actor })
			keep := h.Epoch < e.Epoch+10 || slices.ContainsFunc(own, func(v Version) bool { return v.Visible(h.Expired) })
			if keep {
				want = Record{append(want.Clock, e), append(want.Versions, own...)}
			}
			if h.Reaches(r.Due(e)) == keep {
				t.Fatalf("entry %v of %v is due at %v; at %v it should be kept: %t", e, r, r.Due(e), h, keep)
			}
		}
		if got := r.Prune(h); !sameBytes(got, want) {
			t.Fatalf("%v at %v: got %v, want %v", r, h, got, want)
		}
	})
}
