package replica

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/chaos/simdisk"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/epoch"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/store/storetest"
	"github.com/shoal/shoal/vclock"
)

var (
	cart             = Key(1, "cart")
	cartPartition, _ = ring.Locate(cart.Name)
)

// now is the epoch of every rig. What is stamped 0 is stable in it.
const now = vclock.Lag

const self ring.ID = 1

// config makes self the one owner of a dozen buckets.
var config = sync.OnceValue(func() *cluster.Config {
	c, err := cluster.New([]cluster.Member{{ID: self, Name: "a", Weight: 1}}, 1)
	for i := 0; i < 11 && err == nil; i++ {
		c, err = c.Apply("", cluster.CreateBucket(&wire.Bucket{Name: fmt.Sprint(i)}, false))
	}
	if err != nil {
		panic(err)
	}
	return c
})

type rig struct {
	*Replica
	t    *testing.T
	dir  string
	disk *simdisk.Disk
}

func withRig(t *testing.T, test func(t *testing.T, r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, dir: t.TempDir(), disk: simdisk.New(1)}
		view, err := epoch.Open(filepath.Join(r.dir, "epoch"))
		must(t, err)
		must(t, view.Enter(now, func() error { return nil }))
		r.Replica = New(nil, openMarks(t, r.dir), view, config, func() vclock.Time { return 500 })
		r.openStore()
		defer func() { must(t, r.store.Close()) }()
		test(t, r)
	})
}

func (r *rig) openStore() {
	var err error
	r.store, err = store.Open(store.Options{
		Dir: filepath.Join(r.dir, "store"), Files: r.disk.Files(), MemoryBytes: 1 << 20,
		Damaged: func(store.Damage) error { return r.lose() },
	})
	must(r.t, err)
}

func (r *rig) lose() error { return r.marks.Lose(ring.Range(cartPartition, cartPartition+1)) }

// corrupt damages the cart beneath a replica that keeps its actor.
func (r *rig) corrupt() {
	must(r.t, r.store.Close())
	must(r.t, storetest.Corrupt(filepath.Join(r.dir, "store"), cart))
	r.openStore()
}

func intent(value string) *Intent {
	return &Intent{Version: vclock.Version{Value: []byte(value)}, Deadline: time.Now().Add(time.Second)}
}

func (r *rig) write(k store.Key, in *Intent) vclock.Record {
	r.t.Helper()
	item, err := r.Write(k, in)
	must(r.t, err)
	return item.Record
}

func (r *rig) held() (vclock.Record, bool) {
	r.t.Helper()
	item, sure, err := r.Get(cart)
	must(r.t, err)
	return item.Record, sure
}

// foreign returns another member's first write.
func foreign(actor vclock.Actor, v vclock.Version, stamp vclock.Epoch) vclock.Record {
	v.Dot = vclock.Dot{Actor: actor, Counter: 1}
	return vclock.Record{}.Write(nil, v, stamp)
}

func TestAWriteAfterDamageDoesNotReplaceWhatWasLost(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		first := r.write(cart, intent("first"))
		r.corrupt()
		second := r.write(cart, intent("second"))
		if both := first.Merge(second, now); len(second.Versions) != 1 || len(both.Versions) != 2 {
			t.Errorf("the writes are %v and %v", first, second)
		}
	})
}

func TestADamagedRecordCountsForNoReadUntilTheMarkIsCleared(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		first := r.write(cart, intent("v"))
		r.corrupt()
		if rec, sure := r.held(); sure || !rec.Empty() {
			t.Errorf("the damaged record reads as %v, sure %t", rec, sure)
		}
		_, err := r.Merge(cart, first, now, 1)
		must(t, err)
		scanned, err := r.Scan(t.Context(), self, &peerwire.Scan{Bucket: cart.Bucket})
		must(t, err)
		if _, sure := r.held(); sure || !slices.Equal(scanned.Unsure, []uint32{uint32(cartPartition)}) {
			t.Errorf("while marked, Get is sure: %t; Scan is unsure of %v", sure, scanned.Unsure)
		}
		_, losses := r.marks.Unsure()
		must(t, r.marks.Clear(losses, ring.Set{}))
		if rec, sure := r.held(); !sure || !rec.Equal(first) {
			t.Errorf("the refilled record reads as %v, sure %t", rec, sure)
		}
	})
}

func TestWritesAndMergesPruneLastUnlessUnsure(t *testing.T) {
	for _, unsure := range []bool{false, true} {
		withRig(t, func(t *testing.T, r *rig) {
			if unsure {
				must(t, r.lose())
			}
			for i, c := range []struct {
				version vclock.Version
				stamp   vclock.Epoch
				due     bool
			}{
				{vclock.Version{Kind: vclock.Tombstone}, 0, true},
				{vclock.Version{Kind: vclock.Tombstone}, 1, false},
				{vclock.Version{Expires: 500}, 0, true},
				{vclock.Version{Expires: 501}, 0, false},
				{vclock.Version{}, 0, false},
			} {
				item, err := r.Merge(Key(uint32(i+2), cart.Name), foreign(1, c.version, c.stamp), now, 1)
				if must(t, err); item.Record.Empty() != (c.due && !unsure) {
					t.Errorf("unsure %t: a merge of %+v left %v", unsure, c, item.Record)
				}
			}
			in := intent("v")
			in.Seen = vclock.Clock{{Actor: 1, Counter: 1}}
			if rec := r.write(cart, in); rec.Clock.Covers(vclock.Dot{Actor: 1, Counter: 1}) != unsure {
				t.Errorf("unsure %t: a write over a stable entry left %v", unsure, rec)
			}
		})
	}
}

func TestOnlyASureOwnersOldVersionsCountAgainstAnUnsureOnes(t *testing.T) {
	// An owner that is one epoch ahead finds the stamp 1 stable, and 2 not.
	old := func(actor vclock.Actor) vclock.Record { return foreign(actor, vclock.Version{}, 1) }
	const ours, theirs, recent = 1, 2, 3
	for _, c := range []struct {
		unsure bool
		sender peerwire.Row_Standing
		want   []vclock.Actor
	}{
		{false, peerwire.Row_SURE, []vclock.Actor{ours, theirs, recent}},
		{false, peerwire.Row_UNSURE, []vclock.Actor{ours, recent}},
		{true, peerwire.Row_SURE, []vclock.Actor{theirs, recent}},
		{true, peerwire.Row_HINT, []vclock.Actor{ours, theirs, recent}},
	} {
		withRig(t, func(t *testing.T, r *rig) {
			_, err := r.Merge(cart, old(ours), now, 1)
			if must(t, err); c.unsure {
				must(t, r.lose())
			}
			sent := old(theirs).Merge(foreign(recent, vclock.Version{}, 2), now)
			row := &peerwire.Row{Bucket: cart.Bucket, Key: []byte(cart.Name), Record: sent.Append(nil), Standing: c.sender}
			_, err = r.Push(t.Context(), &peerwire.Batch{Epoch: uint64(now), Rows: []*peerwire.Row{row}})
			must(t, err)
			rec, _ := r.held()
			if !slices.EqualFunc(rec.Versions, c.want, func(v vclock.Version, a vclock.Actor) bool { return v.Dot.Actor == a }) {
				t.Errorf("%+v: the replica holds %v", c, rec)
			}
		})
	}
}

func TestPushSyncsWhatItTakesAndRefusesTheRest(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.disk.Slow(time.Millisecond)
		sound := foreign(1, vclock.Version{}, now).Append(nil)
		for _, c := range []struct {
			readIn vclock.Epoch
			record []byte
			taken  bool
		}{{now - 2, sound, false}, {now, sound[1:], false}, {now, sound, true}} {
			rows := []*peerwire.Row{{Bucket: cart.Bucket, Key: []byte(cart.Name), Record: c.record}}
			_, err := r.Push(t.Context(), &peerwire.Batch{Epoch: uint64(c.readIn), Rows: rows})
			if item, _, _ := r.Get(cart); (err == nil) != c.taken || item.Record.Empty() == c.taken || item.Seq != 0 {
				t.Errorf("a push from epoch %d gave %v, and left %+v", c.readIn, err, item)
			}
		}
	})
}

func TestTheLimitsOfAWrite(t *testing.T) {
	siblings := func(n, size int) (r vclock.Record) {
		for i := range n {
			r = r.Merge(foreign(vclock.Actor(i+2), vclock.Version{Value: make([]byte, size)}, now), now)
		}
		return r
	}
	const accepted wire.Code = 0
	for _, c := range []struct {
		name      string
		held      vclock.Record
		overwrite bool
		timeLeft  time.Duration
		want      wire.Code
	}{
		{"the last sibling", siblings(wire.MaxSiblings-1, 0), false, time.Hour, accepted},
		{"one sibling too many", siblings(wire.MaxSiblings, 0), false, time.Hour, wire.Code_TOO_LARGE},
		{"an overwrite of too many", siblings(wire.MaxSiblings+1, 0), true, time.Hour, accepted},
		{"the last byte", siblings(1, wire.MaxRecordBytes-1), false, time.Hour, accepted},
		{"one byte too many", siblings(1, wire.MaxRecordBytes), false, time.Hour, wire.Code_TOO_LARGE},
		{"at its deadline", vclock.Record{}, false, 0, wire.Code_UNREACHABLE},
	} {
		in := Intent{Version: vclock.Version{Value: []byte("v")}, Overwrite: c.overwrite, Deadline: time.Now().Add(c.timeLeft)}
		rec, f := in.Apply(c.held, vclock.Dot{Actor: 1, Counter: 1}, now)
		if f.GetCode() != c.want || rec.Equal(c.held) != (f != nil) {
			t.Errorf("%s: Apply gave %v", c.name, f)
		}
	}
}

func TestScanStopsAtItsLimitsAndSaysSo(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		for _, name := range []string{"a", "b1", "b2", "b3", "c"} {
			r.write(Key(1, name), intent("value"))
		}
		for _, c := range []struct {
			q    *peerwire.Scan
			want string
		}{
			{&peerwire.Scan{MaxRows: 3, MaxBytes: 1000}, "b1=value b2=value b3=value more=false"},
			{&peerwire.Scan{MaxRows: 2, MaxBytes: 1000}, "b1=value b2=value more=true"},
			{&peerwire.Scan{MaxRows: 3, MaxBytes: 1}, "b1=value more=true"},
			{&peerwire.Scan{MaxRows: 3, MaxBytes: 1000, After: []byte("b2"), KeysOnly: true}, "b3= more=false"},
			{&peerwire.Scan{After: []byte("b2")}, "b3=value more=false"},
		} {
			c.q.Bucket, c.q.Prefix = 1, []byte("b")
			scanned, err := r.Scan(t.Context(), self, c.q)
			must(t, err)
			got := ""
			for _, row := range scanned.Batch.Rows {
				rec, err := vclock.Decode(row.Record)
				must(t, err)
				got += fmt.Sprintf("%s=%s ", row.Key, rec.Versions[0].Value)
			}
			if got += fmt.Sprint("more=", scanned.More); got != c.want || scanned.Batch.Epoch != uint64(now) {
				t.Errorf("%v gave %q in epoch %d, want %q", c.q, got, scanned.Batch.Epoch, c.want)
			}
		}
	})
}
