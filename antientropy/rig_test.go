package antientropy

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/chaos/simdisk"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// Both members own every key of the bucket shared. A key of the bucket single
// has one owner, and no table has a place for any other bucket.
const shared, single, unknown = 1, 2, 3

func replicasOf(bucket uint32) int { return map[uint32]int{shared: 2, single: 1}[bucket] }

const repairInterval = 10 * time.Second

// A member is a healer on a real store. It also plays the healer's replica, its
// marks, and its line to the other member.
type member struct {
	*Healer
	t     *testing.T
	id    ring.ID
	other *member
	dir   string
	disk  *simdisk.Disk

	epoch, expired atomic.Uint64
	holdsHints     atomic.Bool
	// onAnswer, if set, sees each of this member's calls once it is answered.
	onAnswer func(request, reply wire.Message) error

	mu     sync.Mutex
	unsure ring.Set
	losses uint64
	news   chan struct{}
}

var layout = sync.OnceValue(func() *ring.Layout {
	l := &ring.Layout{Members: []ring.ID{1, 2}}
	for n := 1; n <= 2; n++ {
		table, err := ring.Plan(nil, []ring.Member{{ID: 1, Weight: 1}, {ID: 2, Weight: 1}}, n)
		if err != nil {
			panic(err)
		}
		l.Placements = append(l.Placements, ring.NewPlacement(table, nil, nil))
	}
	l.Buckets = map[uint32]*ring.Placement{single: l.Placements[0], shared: l.Placements[1]}
	return l
})

// withPair runs test on two empty members whose trees are built.
func withPair(t *testing.T, test func(t *testing.T, a, b *member)) {
	synctest.Test(t, func(t *testing.T) {
		a, b := &member{id: 1}, &member{id: 2}
		a.other, b.other = b, a
		for _, m := range []*member{a, b} {
			m.t, m.dir, m.disk, m.news = t, t.TempDir(), simdisk.New(1), make(chan struct{}, 1)
			m.open()
			defer m.close()
			m.scrub()
		}
		test(t, a, b)
	})
}

func (m *member) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func newTrees(losses func() uint64) *Trees { return NewTrees(layout(), losses) }

func (m *member) open() {
	s, err := store.Open(store.Options{Dir: m.dir, Files: m.disk.Files(), MemoryBytes: 32 << 20, Damaged: func(d store.Damage) error {
		p, _ := ring.Locate(d.Key.Name)
		return m.Lose(ring.Range(p, p+1))
	}})
	m.must(err)
	trees := newTrees(func() uint64 {
		_, losses := m.Unsure()
		return losses
	})
	s.Observe(trees.Observe)
	m.Healer = NewHealer(Options{
		Self: m.id, Layout: layout, Store: s, Trees: trees, Replica: m, Marks: m, Peers: m,
		HoldsHints: func(ring.ID) bool { return m.holdsHints.Load() },
		Pacer:      func() func(context.Context) error { return context.Context.Err },
		Interval:   repairInterval, Log: slog.New(slog.DiscardHandler),
	})
}

func (m *member) close() { m.must(m.opts.Store.Close()) }

// restart stops m cleanly, calls meanwhile, and starts m on its saved trees.
func (m *member) restart(meanwhile func()) {
	m.close()
	saved := m.opts.Trees.Save()
	meanwhile()
	m.open()
	m.must(m.opts.Trees.Load(saved))
}

// run starts m's loops, and returns what stops them.
func (m *member) run() (stop func()) {
	ctx, cancel := context.WithCancel(m.t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { m.Run(ctx) })
	return func() {
		cancel()
		wg.Wait()
	}
}

func (m *member) scrub() {
	m.t.Helper()
	m.must(m.Scrub(m.t.Context()))
}

func (m *member) mend() (Moved, error) { return m.Exchange(m.t.Context(), m.other.id, everything) }

func (m *member) Horizon() vclock.Horizon {
	return vclock.Horizon{Epoch: vclock.Epoch(m.epoch.Load()), Expired: vclock.Time(m.expired.Load())}
}

func (m *member) merge(k store.Key, r vclock.Record) (store.Item, error) {
	return m.opts.Store.Update(k, func(held vclock.Record) (store.Change, error) {
		return store.Change{Record: held.Merge(r, m.Horizon().Epoch).Prune(m.Horizon())}, nil
	})
}

func (m *member) Tidy(_ context.Context, k store.Key) (store.Item, error) {
	return m.merge(k, vclock.Record{})
}

func (m *member) Push(_ context.Context, b *peerwire.Batch) (*peerwire.Empty, error) {
	for _, row := range b.Rows {
		r, err := vclock.Decode(row.Record)
		if err == nil {
			_, err = m.merge(keyOf(row), r)
		}
		if err != nil {
			return nil, err
		}
	}
	return new(peerwire.Empty), m.opts.Store.Sync()
}

func (m *member) Lose(partitions ring.Set) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.losses++
	for p := range partitions.All() {
		m.unsure.Add(p)
	}
	return nil
}

func (m *member) Unsure() (ring.Set, uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.unsure, m.losses
}

func (m *member) Clear(losses uint64, except ring.Set) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if losses == m.losses {
		m.unsure = except
	}
	return nil
}

func (m *member) News() <-chan struct{} { return m.news }

func (m *member) Call(ctx context.Context, _ ring.ID, _ wire.Method, request, reply wire.Message) error {
	answer, err := m.other.answer(ctx, request)
	if err == nil {
		err = reply.UnmarshalVTUnsafe(wire.Append(nil, answer, answer.SizeVT()))
	}
	if err == nil && m.onAnswer != nil {
		err = m.onAnswer(request, reply)
	}
	return err
}

func (m *member) answer(ctx context.Context, request wire.Message) (wire.Message, error) {
	switch q := request.(type) {
	case *peerwire.Compare:
		return m.Compare(m.other.id, q)
	case *peerwire.Descend:
		return m.Descend(ctx, q)
	case *peerwire.List:
		return m.List(ctx, q)
	case *peerwire.Fetch:
		return m.Fetch(ctx, q)
	}
	return m.Push(ctx, request.(*peerwire.Batch))
}

func key(i int) store.Key { return store.Key{Bucket: shared, Name: fmt.Sprint("key/", i)} }

// write replaces what m holds of k with v, under an actor of its own.
func (m *member) write(k store.Key, v vclock.Version) vclock.Record {
	v.Dot = vclock.Dot{Actor: vclock.NewActor(), Counter: 1}
	item, err := m.opts.Store.Update(k, func(held vclock.Record) (store.Change, error) {
		return store.Change{Record: held.Write(held.Clock, v, m.Horizon().Epoch)}, nil
	})
	if err != nil {
		m.t.Error(err)
	}
	return item.Record
}

func (m *member) put(k store.Key) vclock.Record {
	return m.write(k, vclock.Version{Value: []byte("v")})
}

// share gives the other member a record.
func (m *member) share(k store.Key, r vclock.Record) {
	_, err := m.other.merge(k, r)
	m.must(err)
}

func (m *member) records() map[store.Key]vclock.Record {
	all := map[store.Key]vclock.Record{}
	for item, err := range m.opts.Store.Snapshot(func() {}) {
		m.must(err)
		all[item.Key] = item.Record
	}
	return all
}

func (m *member) digest(k store.Key) vclock.Digest {
	item, err := m.opts.Store.Get(k)
	m.must(err)
	return item.Record.Digest(k.Bucket, k.Name)
}

// wantEqual checks that both members hold the same versions of that many keys.
func (m *member) wantEqual(keys int) {
	m.t.Helper()
	ours, theirs := m.records(), m.other.records()
	if len(ours) != keys || len(theirs) != keys {
		m.t.Fatalf("the members hold %d and %d keys, want %d", len(ours), len(theirs), keys)
	}
	for k, r := range ours {
		if r.Digest(0, "") != theirs[k].Digest(0, "") {
			m.t.Fatalf("the members differ on %v", k)
		}
	}
}
