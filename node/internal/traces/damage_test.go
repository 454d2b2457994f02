package traces

import (
	"testing"

	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// damage has m notice damage that leaves the key in the given state.
func (m *member) damage(left vclock.Record) {
	defer m.stage.enter(m)()
	m.must(m.marks.Lose(ring.Range(m.partition, m.partition+1)))
	_, err := m.store.Update(recordKey, func(vclock.Record) (store.Change, error) { return store.Change{Record: left}, nil })
	m.must(err)
}

// refill is how m becomes sure again, with the other owners in the given order.
func (m *member) refill(from ...*member) {
	_, losses := m.marks.Unsure()
	for _, o := range from {
		m.exchange(o)
	}
	m.must(m.marks.Clear(losses, ring.Set{}))
}

// forgotten returns a record whose delete every owner has purged.
func (w *bench) forgotten() vclock.Record {
	A, others := w.owners()[0], w.owners()[1:]
	old := A.commit(put("old"), others...)
	A.commit(deleteOver(old.Clock), others...)
	w.idle(vclock.Lag)
	A.expectOnly()
	return old.Record
}

func TestAnOldStateThatDamageUncoversDoesNotSpread(t *testing.T) {
	play(t, func(w *bench, A, B, C, _, _ *member) {
		A.damage(w.forgotten())
		B.exchange(A)
		B.expectOnly()
		A.commit(putOver(nil, "sibling"), C)
		C.expectOnly("sibling")
		A.refill(B, C)
		w.expect("sibling")
	})
}

func TestAnOldValueSurvivesDamageToEveryOwner(t *testing.T) {
	play(t, func(w *bench, A, B, C, _, _ *member) {
		old := A.commit(put("old"), B, C)
		w.idle(vclock.Lag)
		A.damage(old.Record)
		B.damage(vclock.Record{})
		C.damage(vclock.Record{})
		B.refill(C, A)
		C.refill(B, A)
		A.refill(B, C)
		w.expect("old")
	})
}

func TestAnOldValueSurvivesTheRefillOfAnOwnerThatStillHoldsIt(t *testing.T) {
	play(t, func(w *bench, A, B, C, _, _ *member) {
		old := A.commit(put("old"), B, C)
		w.idle(vclock.Lag)
		A.damage(old.Record)
		B.commit(putOver(nil, "sibling"))
		A.refill(B, C)
		w.expect("old", "sibling")
	})
}

// The context is stable, and A no longer holds what it covers. Its entry is all
// that tells the others of the delete.
func TestAnOwnerThatLostAnOldValueCanStillDeleteIt(t *testing.T) {
	play(t, func(w *bench, A, B, C, _, _ *member) {
		old := A.commit(put("old"), B, C)
		w.idle(vclock.Lag)
		A.damage(vclock.Record{})
		A.commit(deleteOver(old.Clock), B)
		B.expect()
		A.refill(C, B)
		w.expect()
	})
}

func TestAnOldStateThatDamageUncoversIsNotRead(t *testing.T) {
	play(t, func(w *bench, A, _, _, _, _ *member) {
		A.damage(w.forgotten())
		s := w.switchboard()
		s.expectAbsent(s.get(A))
	})
}

func TestAnOldHintThatDamageUncoversIsNotDelivered(t *testing.T) {
	play(t, func(w *bench, A, B, C, S, _ *member) {
		old := A.commit(put("old"), B)
		hint, err := S.hints.Keep(C.id, hintKey, old.Record, old.readIn)
		w.must(err)
		A.commit(deleteOver(old.Clock), B, C)
		w.idle(vclock.Lag)
		C.expectOnly()

		_, err = S.store.Update(hint.Key, func(vclock.Record) (store.Change, error) { return store.Change{Record: hint.Record}, nil })
		w.must(err)
		S.sync()
		S.crash()
		w.idle(2)
		w.expect()
	})
}
