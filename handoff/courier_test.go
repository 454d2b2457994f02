package handoff

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/vclock"
)

func TestOnlyTheDeliveredStateIsDeleted(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.hold(ann, cart, written(1, "sent"))
		r.onPush = func(ring.ID, *peerwire.Batch) error {
			r.hold(ann, cart, written(2, "meanwhile"))
			return nil
		}
		r.deliverAll()
		r.wantValues(r.arrived[ann][cart], "sent")
		r.wantHeld(cart, "meanwhile", "sent")

		r.deliverAll()
		r.wantValues(r.arrived[ann][cart], "meanwhile", "sent")
		r.wantLedger(0)
	})
}

func TestASealedHintThatChangesOnTheWayIsSentAgainAtOnce(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.hold(ann, cart, written(1, "sent"))
		r.epoch.Store(6)
		r.onPush = func(_ ring.ID, b *peerwire.Batch) error {
			if b.Epoch != 6 {
				t.Errorf("a hint that was read in epoch 6 was sent as of epoch %d", b.Epoch)
			}
			_, err := r.Keep(ann, cart, written(2, "straggler"), 5)
			return err
		}
		r.deliverAll()
		r.wantValues(r.arrived[ann][cart], "sent", "straggler")
		r.wantLedger(0)
	})
}

// A hint that arrives late, and just after a sweep, is owed to the next one. No
// hint can honestly be older.
func TestAHintOlderThanAnySweepAllowsIsNeitherReadNorSent(t *testing.T) {
	for age, want := range map[uint64][]string{2: {"v"}, 3: nil} {
		withRig(t, func(t *testing.T, r *rig) {
			r.hold(ann, cart, written(1, "v"))
			r.epoch.Add(age)
			r.wantHeld(cart, want...)
			r.deliverAll()
			r.wantValues(r.arrived[ann][cart], want...)
			if r.wantLedger(0); int(r.Stats().Dropped) != 1-len(want) {
				t.Errorf("at age %d: %+v", age, r.Stats())
			}
		})
	}
}

func TestATargetThatIsDownKeepsOnlyItsOwnHintsWaiting(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		for _, id := range owners {
			r.hold(id, cart, written(1, "v"))
		}
		r.onPush = func(to ring.ID, _ *peerwire.Batch) error { return map[ring.ID]error{bob: errDown}[to] }
		if sent, err := r.courier.DeliverAll(t.Context()); sent != 2 || !errors.Is(err, errDown) || !r.Holds(bob) {
			t.Errorf("DeliverAll gave %d, %v", sent, err)
		}
		r.wantLedger(1)
	})
}

func TestBatchesAreBounded(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		const small, large = 2*batchRows + 1, 5
		for i := range small {
			r.hold(ann, Key{1, fmt.Sprint(i)}, written(1, "v"))
		}
		for i := range large {
			r.hold(bob, Key{1, fmt.Sprint(i)}, written(1, strings.Repeat("x", batchBytes/2)))
		}
		rows := map[ring.ID][]int{}
		r.onPush = func(to ring.ID, b *peerwire.Batch) error {
			rows[to] = append(rows[to], len(b.Rows))
			return nil
		}
		r.deliverAll()
		if got, want := fmt.Sprint(rows[ann], rows[bob]), fmt.Sprint([]int{batchRows, batchRows, 1}, []int{2, 2, 1}); got != want {
			t.Errorf("the batches had %s rows, want %s", got, want)
		}
		if len(r.arrived[ann]) != small || len(r.arrived[bob]) != large || r.Stats().Delivered != small+large {
			t.Errorf("%d and %d hints arrived; %+v", len(r.arrived[ann]), len(r.arrived[bob]), r.Stats())
		}
	})
}

func TestHintsGoOutOnNewsAndWithoutIt(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		var tries atomic.Int64
		r.onPush = func(ring.ID, *peerwire.Batch) error {
			if tries.Add(1) == 2 {
				return errDown
			}
			return nil
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go r.courier.Run(ctx)

		r.hold(ann, cart, written(1, "v"))
		r.courier.Wake()
		synctest.Wait()
		r.wantLedger(0)

		r.hold(bob, cart, written(1, "v"))
		for _, left := range []int64{1, 0} {
			time.Sleep(interval)
			synctest.Wait()
			r.wantLedger(left)
		}
	})
}

// What was kept for a target is always the merge of what it got and what is held.
func TestEverythingKeptIsHeldOrDelivered(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		run, swept := 0, false
		rapid.Check(plainT{t}, func(rt *rapid.T) {
			run++
			keys := []Key{{1, fmt.Sprint(run)}, {2, fmt.Sprint(run)}, {1, fmt.Sprint(run, "\x00")}}
			kept := map[ring.ID]map[Key]vclock.Record{ann: {}, bob: {}, cat: {}}
			for step := range rapid.IntRange(1, 30).Draw(rt, "steps") {
				target, k := rapid.SampledFrom(owners).Draw(rt, "target"), rapid.SampledFrom(keys).Draw(rt, "key")
				switch rapid.IntRange(0, 5).Draw(rt, "action") {
				case 0: // an epoch ends only after its sweep
					if r.onPush = nil; swept {
						r.epoch.Add(1)
					} else {
						r.deliverAll()
					}
					swept = !swept
				case 1:
					r.onPush = func(to ring.ID, _ *peerwire.Batch) error { return map[ring.ID]error{target: errDown}[to] }
					if _, err := r.courier.DeliverAll(t.Context()); (err != nil) != r.Holds(target) {
						rt.Fatalf("DeliverAll gave %v, and Holds %t", err, r.Holds(target))
					}
				default:
					rec := written(vclock.Actor(step+1), "v")
					if old := kept[target][k]; rapid.Bool().Draw(rt, "replaces") {
						rec = old.Write(old.Clock, rec.Versions[0], 0)
					}
					_, err := r.Keep(target, k, rec, r.Current()-vclock.Epoch(rapid.IntRange(0, 1).Draw(rt, "age")))
					r.must(err)
					kept[target][k] = kept[target][k].Merge(rec, 0)
				}
				held, err := r.Read(k, []ring.ID{target})
				r.must(err)
				if got := held.Merge(r.arrived[target][k], 0); got.Digest(0, "") != kept[target][k].Digest(0, "") {
					rt.Fatalf("held and delivered: %v; kept: %v", got, kept[target][k])
				}
			}
			if got, counted := r.Stats().Load, r.recount(); got != counted {
				rt.Fatalf("the ledger says %+v, and the store holds %+v", got, counted)
			}
		})
	})
}

// plainT hides Deadline from rapid, since it may not be called inside a bubble.
type plainT struct{ testing.TB }

func TestADeliveryDoesNotChaseAscendingKeys(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		key := Key{Bucket: 1, Name: "log/"}
		r.hold(ann, key, written(1, "v"))
		var earn func(ring.ID, *peerwire.Batch) error
		earn = func(ring.ID, *peerwire.Batch) error {
			if key.Name += "x"; len(key.Name) < 100 {
				r.onPush = earn
			}
			_, err := r.Keep(ann, key, written(1, "v"), r.Current())
			return err
		}
		r.onPush = earn
		if sent := r.deliverAll(); sent != 1 {
			t.Errorf("%d hints were sent, of the one that was held at the start", sent)
		}
	})
}
