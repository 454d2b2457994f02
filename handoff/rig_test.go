package handoff

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/shoal/shoal/chaos/simdisk"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

const ann, bob, cat, self ring.ID = 1, 2, 3, 4

// layout makes ann, bob and cat the owners of every key.
var layout = sync.OnceValue(func() *ring.Layout {
	table, err := ring.Plan(nil, []ring.Member{{ID: ann, Weight: 1}, {ID: bob, Weight: 1}, {ID: cat, Weight: 1}}, 3)
	if err != nil {
		panic(err)
	}
	placement := ring.NewPlacement(table, nil, nil)
	return &ring.Layout{StandIns: []ring.ID{self}, Buckets: map[uint32]*ring.Placement{1: placement, 2: placement}}
})

var (
	owners  = []ring.ID{ann, bob, cat}
	cart    = Key{1, "cart"}
	errDown = errors.New("the target is down")
)

// A rig is one member's hints. It also plays the member's epoch, and the
// targets of its courier.
type rig struct {
	*Hints
	t        *testing.T
	dir      string
	disk     *simdisk.Disk
	maxBytes int64
	courier  *Courier

	epoch, actor atomic.Uint64
	// onAdmit and onPush, if set, run first in Admit and in Call.
	onAdmit func()
	onPush  func(ring.ID, *peerwire.Batch) error

	mu      sync.Mutex
	arrived map[ring.ID]map[Key]vclock.Record
}

func withRig(t *testing.T, test func(t *testing.T, r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, dir: t.TempDir(), disk: simdisk.New(1), maxBytes: 1 << 30}
		r.arrived = map[ring.ID]map[Key]vclock.Record{ann: {}, bob: {}, cat: {}}
		r.epoch.Store(5)
		r.open()
		defer r.close()
		test(t, r)
	})
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) open() {
	r.actor.Add(1)
	s, err := store.Open(store.Options{Dir: r.dir, Files: r.disk.Files(), MemoryBytes: 16 << 20})
	r.must(err)
	r.Hints, err = Open(Options{Self: self, Layout: layout, Store: s, Epochs: r, MaxBytes: r.maxBytes, Actor: func() vclock.Actor { return vclock.Actor(r.actor.Load()) }})
	r.must(err)
	r.courier = NewCourier(r.Hints, r, func() func(context.Context) error { return context.Context.Err }, slog.New(slog.DiscardHandler))
}

func (r *rig) close() { r.must(r.opts.Store.Close()) }

func (r *rig) reopen() {
	r.close()
	r.open()
}

func (r *rig) Current() vclock.Epoch { return vclock.Epoch(r.epoch.Load()) }
func (r *rig) Entered() vclock.Epoch { return r.Current() }

func (r *rig) Admit(readIn vclock.Epoch) (vclock.Epoch, bool, *wire.Failure) {
	if r.onAdmit != nil {
		r.onAdmit()
	}
	now := r.Current()
	if readIn+1 < now {
		return 0, false, wire.Fail(wire.Code_UNAVAILABLE, "too old")
	}
	return now, readIn < now, nil
}

func (r *rig) Call(_ context.Context, to ring.ID, _ wire.Method, request, _ wire.Message) error {
	batch := request.(*peerwire.Batch)
	if r.onPush != nil {
		if err := r.onPush(to, batch); err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, row := range batch.Rows {
		rec, err := vclock.Decode(row.Record)
		if err != nil {
			return err
		}
		k := Key{row.Bucket, string(row.Key)}
		r.arrived[to][k] = r.arrived[to][k].Merge(rec, 0)
	}
	return nil
}

// written returns the record that an actor's first write leaves.
func written(actor vclock.Actor, value string) vclock.Record {
	return vclock.Record{}.Write(nil, vclock.Version{Dot: vclock.Dot{Actor: actor, Counter: 1}, Value: []byte(value)}, 0)
}

func (r *rig) hold(target ring.ID, k Key, rec vclock.Record) store.Item {
	r.t.Helper()
	item, err := r.Keep(target, k, rec, r.Current())
	r.must(err)
	return item
}

func (r *rig) deliverAll() int {
	r.t.Helper()
	sent, err := r.courier.DeliverAll(r.t.Context())
	r.must(err)
	return sent
}

func (r *rig) wantValues(rec vclock.Record, want ...string) {
	r.t.Helper()
	var got []string
	for _, v := range rec.Versions {
		got = append(got, string(v.Value))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		r.t.Fatalf("the values are %q, want %q", got, want)
	}
}

func (r *rig) wantHeld(k Key, want ...string) {
	r.t.Helper()
	rec, err := r.Read(k, owners)
	r.must(err)
	r.wantValues(rec, want...)
}

// wantLedger checks the number of hints, and the ledger against a recount.
func (r *rig) wantLedger(hints int64) {
	r.t.Helper()
	if got, counted := r.Stats().Load, r.recount(); got != counted || got.Hints != hints {
		r.t.Fatalf("the ledger says %+v and the store holds %+v; want %d hints", got, counted, hints)
	}
}

func (r *rig) recount() (l Load) {
	r.t.Helper()
	for item, err := range r.opts.Store.Scan(store.Hints, 0, "", "") {
		r.must(err)
		l.Hints++
		l.Bytes += int64(len(item.Key.Name) + item.Record.MaxEncodedSize())
	}
	return l
}

// discard removes a hint behind the ledger's back, as the store does with damage.
func (r *rig) discard(k store.Key) {
	_, err := r.opts.Store.Update(k, func(vclock.Record) (store.Change, error) { return store.Change{}, nil })
	r.must(err)
}
