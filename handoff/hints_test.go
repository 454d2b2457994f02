package handoff

import (
	"fmt"
	"testing"
	"time"

	"github.com/shoal/shoal/store/storetest"
	"github.com/shoal/shoal/vclock"
)

func TestHintsMergePerTargetAndKey(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		tea := written(1, "tea")
		r.hold(ann, cart, tea)
		r.hold(ann, cart, written(2, "milk"))
		r.hold(ann, cart, tea.Write(tea.Clock, written(3, "coffee").Versions[0], 0))
		r.hold(ann, cart, tea)
		r.wantLedger(1)
		r.wantHeld(cart, "coffee", "milk")

		r.hold(bob, cart, written(4, "jam"))
		r.hold(ann, Key{2, cart.Name}, written(5, "another bucket"))
		r.wantLedger(3)
		r.wantHeld(cart, "coffee", "jam", "milk")
		if hints, err := r.Find(cart, owners[1:]); err != nil || len(hints) != 1 || hints[0].Target != bob {
			t.Errorf("the hints for the other owners are %v, %v", hints, err)
		}
		if !r.Holds(bob) || r.Holds(cat) || r.Stats().Stored != 3 {
			t.Errorf("holds for bob: %t, for cat: %t; %+v", r.Holds(bob), r.Holds(cat), r.Stats())
		}
	})
}

func TestWhichHintsAreSealed(t *testing.T) {
	cases := []struct {
		name   string
		keep   func(r *rig) error
		sealed bool
	}{
		{"of this epoch", func(r *rig) error { return keepFrom(r, 5) }, false},
		{"from a member that is ahead", func(r *rig) error { return keepFrom(r, 6) }, false},
		{"of the last epoch", func(r *rig) error { return keepFrom(r, 4) }, true},
		{"held when an epoch begins", func(r *rig) error {
			defer r.epoch.Add(1)
			return keepFrom(r, 5)
		}, true},
		{"arriving as its epoch begins", func(r *rig) error {
			r.onAdmit = func() { r.epoch.Store(6) }
			return keepFrom(r, 6)
		}, false},
		{"arriving as its epoch ends", func(r *rig) error {
			r.onAdmit = func() { r.epoch.Store(6) }
			return keepFrom(r, 5)
		}, true},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				r.must(c.keep(r))
				if hints, err := r.Find(cart, owners); err != nil || len(hints) != 1 || hints[0].Sealed != c.sealed {
					t.Errorf("the hints are %+v, %v; want one with Sealed %t", hints, err, c.sealed)
				}
				r.wantHeld(cart, "v")
				r.wantLedger(1)
			})
		})
	}
}

func keepFrom(r *rig, readIn vclock.Epoch) error {
	_, err := r.Keep(ann, cart, written(1, "v"), readIn)
	return err
}

func TestAHintThatIsTooOldLeavesNoTrace(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		if err := keepFrom(r, 3); err == nil || r.Holds(ann) {
			t.Errorf("Keep gave %v, and Holds %t", err, r.Holds(ann))
		}
		r.wantLedger(0)
	})
}

func TestOnlyALateHintIsHiddenUntilItIsSynced(t *testing.T) {
	for readIn, hidden := range map[vclock.Epoch]bool{4: true, 5: false} {
		withRig(t, func(t *testing.T, r *rig) {
			r.disk.Slow(time.Millisecond)
			began := time.Now()
			r.must(keepFrom(r, readIn))
			r.wantHeld(cart, "v")
			if waited := time.Since(began) > 0; waited != hidden {
				t.Errorf("a read of a hint from epoch %d waited for the disk: %t", readIn, waited)
			}
		})
	}
}

func TestAHintIsNeverPruned(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.epoch.Store(100)
		tombstone := written(1, "")
		tombstone.Versions[0].Kind = vclock.Tombstone
		r.hold(ann, cart, tombstone)
		r.deliverAll()
		if got := r.arrived[ann][cart]; !got.Equal(tombstone) {
			t.Errorf("%v arrived, want %v", got, tombstone)
		}
	})
}

func TestLimits(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		key := func(i int) Key { return Key{1, fmt.Sprint(i)} }
		rec := written(1, "value")
		r.maxBytes = 8 * loadOf(key(0), rec).Bytes
		r.reopen()

		for i := range 7 {
			r.Offer(ann, key(i), rec, r.Current())
		}
		if r.wantLedger(6); r.Stats().Dropped != 1 {
			t.Errorf("offers past three quarters of the room left %+v", r.Stats())
		}
		r.hold(ann, key(6), rec)
		r.hold(ann, key(7), rec)
		_, newErr := r.Keep(ann, key(8), rec, r.Current())
		_, growErr := r.Keep(ann, key(0), written(2, "sibling"), r.Current())
		_, writeErr := r.Write(key(8), owners, putting("v"))
		if newErr == nil || growErr == nil || writeErr == nil {
			t.Errorf("when full, a new hint gave %v, a sibling %v, and a write %v", newErr, growErr, writeErr)
		}
		r.hold(ann, key(0), rec) // it takes no more room
		r.wantLedger(8)

		r.maxBytes = 0
		r.reopen()
		if sent := r.deliverAll(); sent != 8 {
			t.Errorf("with a limit below what was held, %d hints were delivered", sent)
		}
		if keepFrom(r, 5) == nil {
			t.Error("a hint was taken with a limit of zero")
		}
		r.wantLedger(0)
	})
}

func TestSyncedHintsSurviveAPowerCut(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.hold(ann, cart, written(1, "flushed"))
		r.reopen()
		r.epoch.Add(1)
		r.hold(bob, cart, written(2, "journaled"))
		r.must(r.opts.Store.Sync())
		r.disk.PowerCut()
		r.opts.Store.Close() // it fails, with no disk
		r.open()

		r.wantLedger(2)
		r.deliverAll()
		r.wantValues(r.arrived[ann][cart], "flushed")
		r.wantValues(r.arrived[bob][cart], "journaled")
	})
}

func TestOpenCountsPastADamagedHint(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		damaged := r.hold(ann, cart, written(1, "lost"))
		r.hold(bob, cart, written(2, "sound"))
		r.close()
		r.must(storetest.Corrupt(r.dir, damaged.Key))
		r.open()
		r.wantLedger(1)
		r.wantHeld(cart, "sound")
	})
}

func TestAHintThatVanishedIsWrittenOff(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		lost := r.hold(ann, cart, written(1, "lost"))
		r.hold(ann, Key{1, "other"}, written(2, "sound"))
		r.discard(lost.Key)
		r.epoch.Add(1)
		if sent := r.deliverAll(); sent != 1 || r.Holds(ann) {
			t.Errorf("%d hints were sent, and Holds is %t", sent, r.Holds(ann))
		}
		r.wantLedger(0)
	})
}
