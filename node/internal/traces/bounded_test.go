package traces

import (
	"testing"

	"github.com/shoal/shoal/vclock"
)

func TestAPurgedTombstoneIsNotHandedBack(t *testing.T) {
	play(t, func(w *bench, A, B, C, _, _ *member) {
		A.commit(deleteOver(nil), B, C)
		w.idle(vclock.Lag - 1)
		A.enter()
		A.scrub()
		A.expectOnly()
		if B.record().Empty() {
			t.Fatal("B purged the tombstone an epoch early")
		}

		B.exchange(A)
		A.expectOnly()
		A.exchange(C)
		A.expectOnly()

		w.finish() // with no scrub: an exchange prunes what it would send
		B.expectOnly()
		C.expectOnly()
	})
}

func TestAKeyThatIsNeverTouchedAgainLosesItsDeadActors(t *testing.T) {
	play(t, func(w *bench, A, B, C, _, _ *member) {
		A.commit(put("first"), B, C)
		B.commit(put("second"), A, C)
		w.idle(vclock.Lag - 1)
		if clock := C.record().Clock; len(clock) != 2 {
			t.Fatalf("an epoch early, the clock is %v", clock)
		}
		w.idle(1)
		for _, m := range w.owners() {
			m.expectOnly("second")
		}
	})
}

// B purges the tombstone and writes. At A the value lands beside the tombstone.
func TestATombstoneBesideAValueIsPurged(t *testing.T) {
	play(t, func(w *bench, A, B, C, _, _ *member) {
		A.commit(deleteOver(nil), B, C)
		w.idle(vclock.Lag - 1)
		B.enter()
		B.scrub()
		B.commit(putOver(nil, "v"), A)
		if r := A.record(); len(r.Versions) != 2 {
			t.Fatalf("A holds %v", r)
		}
		w.finish()
		for _, m := range w.owners() {
			m.expectOnly("v")
		}
	})
}

// Overlapping clients read, modify and write without a pause, so each context
// brings back the entries that the last write pruned. No scrub runs.
func TestAKeyThatIsAlwaysBeingUpdatedLosesItsDeadActors(t *testing.T) {
	play(t, func(w *bench, A, _, _, S, _ *member) {
		turn := 0
		rotate := func() (coordinator *member, others []*member) {
			turn++
			return w.owners()[turn%3], []*member{w.owners()[(turn+1)%3], w.owners()[(turn+2)%3]}
		}
		for range 4 {
			m, others := rotate()
			m.commit(put("v"), others...)
			m.crash()
		}
		dead := A.record().Clock
		if len(dead) != 4 {
			t.Fatalf("the clock is %v", dead)
		}

		seen := dead
		for e := range vclock.Lag + 2 {
			w.next()
			for i := range 3 {
				m, others := rotate()
				overlapping := m.record().Clock
				if i == 1 && e%3 == 0 {
					S.commit(putOver(seen, "v"))
				} else {
					m.commit(putOver(seen, "v"), others...)
				}
				seen = overlapping
			}
		}
		for _, m := range w.owners() {
			for _, e := range dead {
				if clock := m.record().Clock; clock.Covers(vclock.Dot{Actor: e.Actor, Counter: 1}) {
					t.Fatalf("%s still has the entry %v in %v", m.name, e, clock)
				}
			}
		}
	})
}
