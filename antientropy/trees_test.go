package antientropy

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// wantTreesOfRecords works the trees out again from the store, the slow way.
func (m *member) wantTreesOfRecords() {
	m.t.Helper()
	type place struct {
		n int
		p ring.Partition
	}
	want, roots := map[place]leaves{}, map[place]vclock.Digest{}
	var census Census
	for k, r := range m.records() {
		p, l := ring.Locate(k.Name)
		at := place{replicasOf(k.Bucket), p}
		if at.n == 0 || len(r.Versions) == 0 {
			continue
		}
		d, tree := r.Digest(k.Bucket, k.Name), want[at]
		tree[l] = tree[l].Xor(d)
		want[at], roots[at] = tree, roots[at].Xor(d)
		if slices.ContainsFunc(r.Versions, func(v vclock.Version) bool { return v.Kind != vclock.Tombstone }) {
			census.Keys++
			census.Bytes += int64(len(k.Name) + r.Size())
		} else {
			census.Tombstones++
		}
	}
	trees := m.opts.Trees
	for n := 1; n <= 2; n++ {
		gotRoots, _ := trees.roots(n, everything)
		for p := range everything.All() {
			if at := (place{n, p}); trees.leaves(n, p) != want[at] || gotRoots[p] != roots[at] {
				m.t.Fatalf("the tree of partition %d with N=%d does not match the records", p, n)
			}
		}
	}
	if s := trees.Stats(); s.Census != census || s.Occupied != len(roots) || !trees.Built() {
		m.t.Fatalf("the trees say %+v (built: %t), want %+v in %d trees", s, trees.Built(), census, len(roots))
	}
}

// churn puts, deletes and purges keys of every bucket.
func (m *member) churn(seed uint64, steps int) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range steps {
		k := key(random.IntN(200))
		k.Bucket = shared + random.Uint32N(unknown)
		switch random.IntN(4) {
		case 0:
			m.write(k, vclock.Version{Kind: vclock.Tombstone})
		case 1:
			if _, err := m.opts.Store.Update(k, func(vclock.Record) (store.Change, error) { return store.Change{}, nil }); err != nil {
				m.t.Error(err)
			}
		default:
			m.put(k)
		}
	}
}

func TestTreesMatchTheRecordsThroughWritesAndScrubs(t *testing.T) {
	withPair(t, func(t *testing.T, m, _ *member) {
		m.churn(0, 1000)
		m.wantTreesOfRecords()

		m.close()
		m.open() // without its trees, so the first scrub below builds them under load
		done := make(chan struct{})
		var wg sync.WaitGroup
		for writer := range uint64(3) {
			wg.Go(func() {
				for round := range uint64(200) {
					select {
					case <-done:
						return
					default:
						m.churn(writer<<32|round, 20)
					}
				}
			})
		}
		for range 10 {
			m.epoch.Add(4)
			m.scrub()
		}
		close(done)
		wg.Wait()
		m.wantTreesOfRecords()
		if _, losses := m.Unsure(); losses > 0 {
			t.Errorf("the scrubs took writes for %d losses", losses)
		}
	})
}

func TestSavedTreesNeedNoScrub(t *testing.T) {
	withPair(t, func(_ *testing.T, m, _ *member) {
		m.churn(1, 1000)
		m.restart(func() {})
		m.wantTreesOfRecords()
	})
}

func builtTrees() *Trees {
	trees := newTrees(func() uint64 { return 0 })
	trees.builtAt.Store(1)
	return trees
}

func TestSavedTreesAreNotTrustedAfterALoss(t *testing.T) {
	trees := newTrees(func() uint64 { return 1 })
	if err := trees.Load(builtTrees().Save()); err != nil || trees.Built() {
		t.Errorf("Load gave %v, and Built %t", err, trees.Built())
	}
}

func TestAScrubSetsHalfLoadedTreesRight(t *testing.T) {
	withPair(t, func(t *testing.T, m, _ *member) {
		m.churn(2, 300)
		m.close()
		saved := m.opts.Trees.Save()
		m.open()
		if err := m.opts.Trees.Load(saved[:len(saved)-1]); err == nil || m.opts.Trees.Built() {
			t.Errorf("Load of a file that is cut short gave %v", err)
		}
		m.scrub()
		m.wantTreesOfRecords()
	})
}

func TestAFullTreeIsSavedWhole(t *testing.T) {
	noLosses := func() uint64 { return 0 }
	full, loaded := builtTrees(), newTrees(noLosses)
	for l := range ring.Leaves {
		full.with(2, 7, func(tr *tree) { tr.change(ring.Leaf(l), vclock.Digest{Hi: 1, Lo: uint64(l)}) })
	}
	if err := loaded.Load(full.Save()); err != nil || loaded.leaves(2, 7) != full.leaves(2, 7) {
		t.Errorf("Load gave %v and %+v", err, loaded.Stats())
	}
}

func FuzzLoad(f *testing.F) {
	noLosses := func() uint64 { return 0 }
	sample := builtTrees()
	for i := range 3 {
		sample.Observe(key(i), vclock.Record{}, vclock.Record{}.Write(nil, vclock.Version{Dot: vclock.Dot{Actor: 1, Counter: 1}}, 0))
	}
	saved := sample.Save()
	f.Add(saved)
	f.Add(saved[:len(saved)/2])
	f.Add([]byte{})
	f.Add([]byte{savedFormat + 1})
	f.Add(slices.Concat(saved, []byte{9, 0, 0, 0, 0})) // an N that is not in use
	f.Add(slices.Concat(saved, []byte{2, 4, 0, 0, 0})) // the first partition past the end
	f.Fuzz(func(t *testing.T, b []byte) {
		first, second := newTrees(noLosses), newTrees(noLosses)
		if err := first.Load(b); first.Built() != (err == nil) {
			t.Fatalf("Load gave %v, and Built %t", err, first.Built())
		} else if err != nil {
			return
		}
		again := first.Save()
		if err := second.Load(again); err != nil || !bytes.Equal(second.Save(), again) || second.Stats() != first.Stats() {
			t.Fatalf("what was saved does not load as it was: %v", err)
		}
	})
}
