package traces

import (
	"fmt"
	"slices"
	"testing"

	"github.com/shoal/shoal/vclock"
)

// The longest that a replaced version can travel: seven epochs after the only
// stamp that B has for it.
func TestAVersionSevenEpochsOnItsWayStaysDeleted(t *testing.T) {
	play(t, func(w *bench, A, B, C, S, T *member) {
		old := A.write(put("old"))
		seen := B.write(putOver(old.Clock, "read, then lost"))
		A.crash()
		B.crash()

		w.idle(1)
		S.keep(old, C)

		w.next() // 2: the owners sweep before S does
		w.finish()
		A.expect()
		C.expect("old")

		w.next() // 3
		A.exchange(B)
		B.exchange(A)
		A.exchange(C)
		C.exchange(A)
		deleted := B.commit(deleteOver(seen.Clock), C) // B never held "old", so it stamps nothing

		w.next() // 4
		A.expect("old")
		stale := A.write(putOver(nil, "sibling"))
		A.crash()
		A.accept(deleted)
		A.sync()
		w.expect()

		w.idle(1) // 5
		T.keep(stale, B)

		w.next() // 6
		w.finish()
		again := T.duplicate()

		w.next() // 7
		w.scrubAll()
		B.accept(again)
		B.expect("sibling")
	})
}

// The first value is replaced in a write that spreads slowly, so C can still
// send it out beside a sibling three epochs later.
func TestAnOverwrittenVersionThatRidesWithASiblingStaysDeleted(t *testing.T) {
	play(t, func(w *bench, A, B, C, S, T *member) {
		A.commit(put("old"), B, C)
		newer := B.write(put("newer"))
		B.crash()

		w.idle(1)
		S.keep(newer, A)
		w.idle(1)
		A.expect("newer")

		w.next() // 3
		stale := C.commit(putOver(nil, "sibling"))
		if got := valuesOf(stale.Record); !slices.Contains(got, "old") {
			t.Fatalf("C sent only %q", got)
		}
		w.finish()
		C.commit(deleteOver(w.read(A, B).Clock), A, B)

		w.idle(1) // 4
		T.keep(stale, A)
		w.idle(1) // 5
		again := T.duplicate()

		w.next() // 6
		w.scrubAll()
		A.accept(again)
		w.expect()
	})
}

// Each epoch one stand-in writes, and hands its record to the other just after
// that one's sweep. If it wrote on last epoch's hint, the chain would never end.
func TestStandInsCannotPassADeletedVersionRound(t *testing.T) {
	play(t, func(w *bench, A, B, C, S, T *member) {
		old := A.commit(put("old"), B)
		S.keep(old, C)
		B.commit(deleteOver(old.Clock), A, C)

		var written []string
		for writer, holder := S, T; len(written) <= int(vclock.Lag); writer, holder = holder, writer {
			w.next()
			w.scrubAll()
			holder.sweep()
			written = append(written, fmt.Sprintf("sloppy %02d", len(written)))
			holder.keep(writer.commit(putOver(nil, written[len(written)-1])), C)
			w.finish()
			A.expect(written...)
		}
	})
}

// The context names the first value only through a write that no replica has,
// and under a stamp that is already stable.
func TestADeleteOverALostWriteStillReplacesWhatThatWriteDid(t *testing.T) {
	play(t, func(w *bench, A, B, C, S, _ *member) {
		A.commit(put("old"), B, C)
		seen := B.write(put("read, then lost"))
		B.crash()
		w.idle(vclock.Lag)
		w.expect("old")

		S.commit(deleteOver(seen.Clock))
		w.idle(1)
		A.expect()
		w.idle(1)
		w.expect()
	})
}

// A version that is never on any disk could hop between two owners for ever,
// out of the sweeps' sight, if each passed it on and then lost it.
func TestALateRecordIsSyncedBeforeItIsPassedOn(t *testing.T) {
	play(t, func(w *bench, A, B, C, _, _ *member) {
		msg := A.write(put("old"))
		seen := C.write(putOver(msg.Clock, "read, then lost"))
		C.crash()
		A.crash()

		for e := range vclock.Lag {
			w.idle(1)
			via := w.owners()[e%2]
			via.accept(msg)
			msg = via.relay()
			via.crash()
		}
		C.commit(deleteOver(seen.Clock), A, B)
		A.accept(msg)
		w.expect()
	})
}

// C's tombstone matches the others' in every sweep, while it is only in memory.
func TestATombstoneThatMatchedInTheSweepsSurvivesAPowerCut(t *testing.T) {
	play(t, func(w *bench, A, B, C, _, _ *member) {
		old := A.commit(put("old"), B, C)
		C.accept(A.commit(deleteOver(old.Clock), B))
		w.idle(vclock.Lag - 1)
		A.enter()
		A.scrub()
		A.expectOnly()
		C.crash()
		w.expect()
	})
}

func TestWhatSyncsAMergeThatNoOneWaitedFor(t *testing.T) {
	cases := []struct {
		name string
		step func(A, C *member)
		want []string
	}{
		{"nothing", func(_, _ *member) {}, nil},
		{"entering an epoch", func(_, C *member) { C.enter() }, []string{"v"}},
		{"answering an exchange", func(A, C *member) { A.exchange(C) }, []string{"v"}},
		{"beginning an exchange", func(A, C *member) { C.exchange(A) }, []string{"v"}},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			play(t, func(_ *bench, A, _, C, _, _ *member) {
				C.accept(A.commit(put("v")))
				c.step(A, C)
				C.crash()
				C.expect(c.want...)
			})
		})
	}
}
