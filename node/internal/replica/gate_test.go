package replica

import (
	"testing"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/vclock"
)

func (r *rig) adopt(change cluster.Change) *cluster.Config {
	next, err := r.config().Apply("", change)
	must(r.t, err)
	r.config = func() *cluster.Config { return next }
	return next
}

// Each of these was planned, and found in order, before the tables changed.
func TestNothingPlannedOnOtherTablesTouchesARecord(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		old := r.config().Version
		_, err := r.Merge(cart, foreign(1, vclock.Version{}, now), now, old)
		must(t, err)
		r.adopt(cluster.Admit(cluster.Member{ID: 2, Name: "b", Weight: 1}))
		before, err := r.Merge(cart, foreign(2, vclock.Version{}, now), now, old) // the tables are as they were
		must(t, err)

		joint := r.adopt(cluster.Place(2, "", 1))
		late, write := foreign(3, vclock.Version{}, now), intent("late")
		write.Config = old
		_, mergeErr := r.Merge(cart, late, now, old)
		_, writeErr := r.Write(cart, write)
		_, pushErr := r.Push(t.Context(), &peerwire.Batch{Epoch: uint64(now), Config: old, Rows: []*peerwire.Row{{Bucket: 1, Key: []byte(cart.Name), Record: late.Append(nil)}}})
		_, scanErr := r.Scan(t.Context(), self, &peerwire.Scan{Bucket: 1, Config: old})
		for name, err := range map[string]error{"merge": mergeErr, "write": writeErr, "push": pushErr, "scan": scanErr, "drop": r.Drop(t.Context(), cart, old)} {
			if err == nil || Failure(err).Code != wire.Code_STALE || Failure(err).Version != joint.Version {
				t.Errorf("the %s gave %v", name, err)
			}
		}
		if after, _, _ := r.Get(cart); !after.Record.Equal(before.Record) {
			t.Errorf("the record went from %v to %v", before.Record, after.Record)
		}
	})
}

func TestADroppedBucketTakesNoRecord(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		gone, rec := Key(2, cart.Name), foreign(1, vclock.Version{}, now)
		version := r.adopt(cluster.DropBucket(gone.Bucket)).Version
		if _, err := r.Merge(gone, rec, now, version); err == nil || Failure(err).Code != wire.Code_NO_BUCKET {
			t.Errorf("the merge gave %v", err)
		}
		rows := []*peerwire.Row{{Bucket: gone.Bucket, Key: []byte(cart.Name), Record: rec.Append(nil)}, {Bucket: cart.Bucket, Key: []byte(cart.Name), Record: rec.Append(nil)}}
		_, err := r.Push(t.Context(), &peerwire.Batch{Epoch: uint64(now), Config: version, Rows: rows})
		must(t, err)
		leaked, _, _ := r.Get(gone)
		if kept, _, _ := r.Get(cart); !leaked.Record.Empty() || kept.Record.Empty() {
			t.Errorf("the dropped bucket has %v, and the other %v", leaked.Record, kept.Record)
		}
	})
}
