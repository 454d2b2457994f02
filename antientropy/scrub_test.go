package antientropy

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/store/storetest"
	"github.com/shoal/shoal/vclock"
)

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func partitionsOf(keys ...store.Key) (s ring.Set) {
	for _, k := range keys {
		p, _ := ring.Locate(k.Name)
		s.Add(p)
	}
	return s
}

func (m *member) wantUnsure(keys ...store.Key) {
	m.t.Helper()
	if got, _ := m.Unsure(); got != partitionsOf(keys...) {
		m.t.Fatalf("%d partitions are unsure, want those of %v", got.Len(), keys)
	}
}

func TestAScrubNoticesALossAndTheMemberRefills(t *testing.T) {
	for name, harm := range map[string]func(string, store.Key) error{"silent": storetest.Lose, "checksum": storetest.Corrupt} {
		t.Run(name, func(t *testing.T) {
			withPair(t, func(t *testing.T, a, _ *member) {
				for i := range 10 {
					a.share(key(i), a.put(key(i)))
				}
				a.restart(func() { a.must(harm(a.dir, key(3))) })
				a.scrub()
				a.wantUnsure(key(3))
				if _, err := a.mend(); err == nil {
					t.Error("an exchange used the trees from before the loss")
				}

				a.holdsHints.Store(true) // so there are no routine exchanges
				a.onAnswer = failing
				stop := a.run()
				pass(time.Minute)
				stop()
				a.wantUnsure(key(3))

				a.onAnswer = nil
				defer a.run()()
				pass(time.Minute)
				a.wantUnsure()
				a.wantEqual(10)
				a.wantTreesOfRecords()
			})
		})
	}
}

func TestASilentLossIsMarkedBesideOtherDamage(t *testing.T) {
	withPair(t, func(_ *testing.T, m, _ *member) {
		for i := range 3 {
			m.put(key(i))
		}
		m.restart(func() {
			m.must(storetest.Lose(m.dir, key(0)))
			m.must(storetest.Corrupt(m.dir, key(1)))
		})
		m.scrub()
		m.scrub()
		m.wantUnsure(key(0), key(1))
	})
}

func TestAScrubRunsWhenSomethingIsDueAndNotBefore(t *testing.T) {
	withPair(t, func(t *testing.T, m, _ *member) {
		m.holdsHints.Store(true)
		m.put(key(0))
		m.write(key(1), vclock.Version{Kind: vclock.Tombstone})
		m.write(key(2), vclock.Version{Expires: 500})
		defer m.run()()
		for _, step := range []struct {
			epoch   vclock.Epoch
			expired uint64
			scrubs  uint64
			keys    int
		}{
			{vclock.Lag - 1, 499, 1, 3},
			{vclock.Lag, 499, 2, 2},
			{vclock.Lag, 500, 3, 1},
			{100, 9000, 3, 1},
		} {
			m.epoch.Store(uint64(step.epoch))
			m.expired.Store(step.expired)
			pass(time.Minute)
			if scrubs, keys := m.Stats().Scrubs, len(m.records()); scrubs != step.scrubs || keys != step.keys {
				t.Fatalf("%d scrubs left %d keys; want %+v", scrubs, keys, step)
			}
		}
		if purged := m.opts.Trees.Stats().Purged; purged != 2 {
			t.Errorf("%d purges were counted", purged)
		}
	})
}

func TestAScrubThatIsCutShortIsStillDue(t *testing.T) {
	withPair(t, func(t *testing.T, m, _ *member) {
		for i := range scrubStepRecords {
			m.put(key(i))
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if err := m.Scrub(ctx); err == nil || !m.opts.Trees.due.reached(m.Horizon()) {
			t.Errorf("the scrub gave %v, and left nothing due", err)
		}
		m.wantTreesOfRecords()
	})
}

func TestRoutineExchangesWaitForHintsOnEitherSide(t *testing.T) {
	withPair(t, func(t *testing.T, a, b *member) {
		a.put(key(0))
		b.put(key(1))
		a.holdsHints.Store(true)
		defer a.run()()
		defer b.run()()
		pass(3 * repairInterval)
		if s := a.Stats(); len(a.records()) != 1 || len(b.records()) != 1 || !s.LastRepair.IsZero() {
			t.Fatalf("an exchange ran beside the hints: %+v", s)
		}
		began := time.Now()
		a.holdsHints.Store(false)
		pass(3 * repairInterval)
		a.wantEqual(2)
		if last := a.Stats().LastRepair; last.Before(began) {
			t.Errorf("the last repair is given as %v", last)
		}
	})
}
