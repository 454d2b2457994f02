package handoff

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/vclock"
)

// putting writes a value that has seen nothing, and so must replace nothing.
func putting(value string) Writer {
	return func(held vclock.Record, dot vclock.Dot, now vclock.Epoch) (vclock.Record, error) {
		return held.Write(nil, vclock.Version{Dot: dot, Value: []byte(value)}, now), nil
	}
}

func (r *rig) put(k Key, value string) vclock.Record {
	r.t.Helper()
	item, err := r.Write(k, owners, putting(value))
	r.must(err)
	return item.Record
}

func TestAStandInWritesOnAllOpenHintsAndNoSealedOne(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.hold(ann, cart, written(1, "sealed"))
		r.hold(bob, cart, written(2, "sealed too"))
		r.epoch.Add(1)
		r.hold(ann, cart, written(3, "for ann"))
		r.hold(cat, cart, written(4, "for cat"))
		r.wantValues(r.put(cart, "new"), "for ann", "for cat", "new")
		r.deliverAll()
		r.wantValues(r.arrived[ann][cart], "for ann", "for cat", "new", "sealed")
		if len(r.arrived[bob][cart].Versions) != 1 {
			t.Errorf("bob got %v", r.arrived[bob][cart])
		}
	})
}

func TestAStandInKeepsItsActorWhileItHoldsTheHint(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.put(cart, "first")
		if rec := r.put(cart, "second"); len(rec.Clock) != 1 || len(rec.Versions) != 2 {
			t.Errorf("two writes left %v", rec)
		}
	})
}

// Under the old actor, the second dot would cover a first that it no longer carries.
func TestAStandInThatNoLongerHoldsItsWriteDoesNotReplaceIt(t *testing.T) {
	gaps := map[string]func(r *rig){
		"delivered": func(r *rig) { r.deliverAll() },
		"sealed":    func(r *rig) { r.epoch.Add(1) },
		"restarted": func(r *rig) { r.discard(slot{ann, r.Current()}.key(cart)); r.reopen() },
		"damaged":   func(r *rig) { r.actor.Add(1); r.discard(slot{ann, r.Current()}.key(cart)) },
	}
	for name, gap := range gaps {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(_ *testing.T, r *rig) {
				first := r.put(cart, "first")
				gap(r)
				second := r.put(cart, "second")
				r.wantValues(second, "second")
				r.wantValues(first.Merge(second, 0), "first", "second")
			})
		})
	}
}

func TestARefusedWriteLeavesNoTrace(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.put(cart, "v")
		_, err := r.Write(cart, owners, func(vclock.Record, vclock.Dot, vclock.Epoch) (vclock.Record, error) { return vclock.Record{}, errDown })
		if !errors.Is(err, errDown) {
			t.Errorf("Write gave %v", err)
		}
		r.wantHeld(cart, "v")
		r.wantLedger(1)
	})
}

func TestRememberedActorsAreBounded(t *testing.T) {
	var s stripe
	for i := range 3 * actorsPerStripe {
		if s.actor(Key{1, fmt.Sprint(i)}, owners, 1, 0) == 0 || len(s.actors) > actorsPerStripe {
			t.Fatalf("after %d keys, %d actors are remembered", i+1, len(s.actors))
		}
	}
}

// No write has seen another, so every one must arrive, however deliveries and
// new epochs fall between them.
func TestNoWriteIsLostAmongDeliveriesAndNewEpochs(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		const writers, writes = 4, 60
		r.onPush = func(ring.ID, *peerwire.Batch) error { return r.opts.Store.Sync() }
		var wg sync.WaitGroup
		for w := range writers {
			wg.Go(func() {
				for i := range writes {
					_, err := r.Write(cart, owners, putting("v"))
					if i%3 == w {
						_, deliveryErr := r.courier.DeliverAll(t.Context())
						err = errors.Join(err, deliveryErr)
					} else if w == 0 && i%3 == 2 { // its last delivery was this epoch's sweep
						r.epoch.Add(1)
					}
					if err != nil {
						t.Error(err)
					}
				}
			})
		}
		wg.Wait()
		r.deliverAll()
		r.wantLedger(0)
		if got := len(r.arrived[ann][cart].Versions); got != writers*writes {
			t.Errorf("%d of %d writes arrived", got, writers*writes)
		}
	})
}
