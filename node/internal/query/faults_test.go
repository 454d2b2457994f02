package query_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

func TestQueriesEqualAPlainLoopWithNodesDown(t *testing.T) {
	inWorld(t, chaos.Config{Nodes: 5}, 600, func(w *world) {
		for _, level := range []client.Level{client.One, client.Quorum, client.All} {
			w.checkSome(w.keys, level)
		}
		w.Crash(1)
		w.checkSome(w.keys)
		_, err := ask(w.t, w.keys, client.Query{Count: true}, client.All)
		if missed, ok := errors.AsType[*client.LevelError](err); !ok || !errors.Is(err, client.ErrUnavailable) || missed.Missing[w.Name(1)] == "" {
			w.t.Errorf("at All with a node down: %v", err)
		}
		w.Crash(2)
		w.checkSome(w.keys, client.One)
		if a, err := ask(w.t, w.keys, client.Query{Count: true}); !errors.Is(err, client.ErrUnavailable) || a.Rows != nil {
			w.t.Errorf("with no quorum for some partitions: %v, %v", a, err)
		}
		w.Crash(3)
		if a, err := ask(w.t, w.keys, client.Query{Count: true}, client.Any); !errors.Is(err, client.ErrUnavailable) || a.Rows != nil {
			w.t.Errorf("with no owner for some partitions: %v, %v", a, err)
		}
	})
}

// slowLinks makes a query last long enough for something to happen in its middle.
func (w *world) slowLinks(d time.Duration) {
	for _, from := range w.Members() {
		for _, to := range w.Others(from) {
			w.Delay(from, to, d)
		}
	}
}

// checkAround runs a fault once a query of everything has read some keys, and not yet all.
func (w *world) checkAround(grouped bool, fault func()) {
	w.t.Helper()
	struck := false
	w.check(w.keys, question{above: -1 << 62, grouped: grouped}, func(s *wire.QuerySummary) {
		if !struck && s.Read > 0 && s.Read < uint64(len(w.model)) {
			struck = true
			fault()
		}
	})
	if !struck {
		w.t.Fatal("the query had no middle")
	}
}

func TestAFaultInTheMiddleChangesNothing(t *testing.T) {
	inWorld(t, chaos.Config{Nodes: 4}, 800, func(w *world) {
		w.slowLinks(150 * time.Millisecond)
		kinds := []bool{false, true}
		if testing.Short() {
			kinds = kinds[w.random.IntN(2):][:1]
		}
		for _, grouped := range kinds {
			began := time.Now()
			w.checkAround(grouped, func() { w.Pause(2) })
			if took := time.Since(began); took > 5*time.Second {
				w.t.Errorf("the query took %v, so it waited for the paused node's link to fail", took)
			}
			w.Resume(2)
			time.Sleep(10 * time.Second)

			// Both the first step and the one that replaces it come back.
			w.checkAround(grouped, func() {
				w.Pause(1)
				time.AfterFunc(time.Second+time.Duration(w.random.Int64N(int64(time.Second))), func() { w.Resume(1) })
			})
			time.Sleep(10 * time.Second)

			w.checkAround(grouped, func() { w.Pause(0) }) // the coordinator
			w.Resume(0)
			time.Sleep(10 * time.Second)
		}
		w.checkAround(false, func() { w.Crash(3) })
		w.Restart(3)
		time.Sleep(10 * time.Second)
		w.checkAround(false, func() { w.Stop(0) })
	})
}

func TestAQuorumQueryFindsWhatItsOwnersMissed(t *testing.T) {
	inWorld(t, chaos.Config{Nodes: 3, Configure: noHealing}, 200, func(w *world) {
		w.Stop(2)
		w.write(200, client.Quorum)
		w.Restart(2)
		time.Sleep(5 * time.Second)
		everything := question{above: -1 << 62}
		stale, err := ask(w.t, w.keys, everything.query(), client.One)
		if must(w.t, err); slices.Equal(stale.Rows, w.loop(everything).Rows) {
			w.t.Fatal("no owner was stale")
		}
		w.Stop(1)
		w.checkSome(w.through(2))
	})
}

// The member that missed the writes holds nothing, and so expects few keys.
func TestAFewKeysNeedNoExchangeAndAreAsFresh(t *testing.T) {
	for keys, exchanged := range map[int]bool{10: false, 200: true} {
		inWorld(t, chaos.Config{Nodes: 3, Configure: noHealing}, 0, func(w *world) {
			w.Stop(2)
			for i := range keys {
				must(w.t, w.keys.Put(w.t.Context(), fmt.Sprint(i), []byte("1")))
			}
			w.Restart(2)
			time.Sleep(5 * time.Second)
			w.Stop(1)
			a, err := ask(w.t, w.through(2), client.Query{})
			if must(w.t, err); len(a.Rows) != keys || (w.Status(2).Keys > 0) != exchanged {
				w.t.Errorf("%d keys gave %d rows, and the member then held %d", keys, len(a.Rows), w.Status(2).Keys)
			}
		})
	}
}

func TestAnOwnerThatLostDataNeitherAnswersNorCounts(t *testing.T) {
	inWorld(t, chaos.Config{Nodes: 3, Configure: noHealing}, 200, func(w *world) {
		// The newest values are on 0 and 1. Then 1 loses them, and 0 is away.
		w.Stop(2)
		w.write(100, client.Quorum)
		w.Stop(0)
		w.Restart(2)
		w.Wipe(1)
		time.Sleep(5 * time.Second)
		keys := w.through(2)
		if a, err := ask(w.t, keys, client.Query{Count: true}); !errors.Is(err, client.ErrUnavailable) {
			w.t.Fatalf("a wiped member made up the quorum: %v, %v", a, err)
		}
		w.Stop(2)
		if a, err := ask(w.t, w.through(1), client.Query{Count: true}, client.One); !errors.Is(err, client.ErrUnavailable) {
			w.t.Fatalf("a wiped member answered: %v, %v", a, err)
		}
		w.Restart(0)
		w.Restart(2)
		time.Sleep(5 * time.Second)
		w.checkSome(keys)
	})
}

func TestDamageThatAQueryMeetsIsNeverAMissingKey(t *testing.T) {
	inWorld(t, chaos.Config{Nodes: 3, Configure: noHealing}, 100, func(w *world) {
		w.Partition([]int{0}) // so that it is given every partition, and is not refilled
		w.Corrupt(0, wire.DefaultBucket, slices.Min(slices.Collect(maps.Keys(w.model))))
		if a, err := ask(w.t, w.keys, client.Query{Count: true}, client.One); !errors.Is(err, client.ErrUnavailable) {
			w.t.Fatalf("a member answered for a record that it has lost: %v, %v", a, err)
		}
		w.Heal()
		time.Sleep(5 * time.Second)
		w.checkSome(w.keys, client.One)
	})
}

func TestQueriesEqualAPlainLoopWhileMembersChange(t *testing.T) {
	inWorld(t, chaos.Config{Nodes: 3}, 800, func(w *world) {
		changing := func() bool {
			status, err := w.Client(0).Status(w.t.Context())
			must(w.t, err)
			return status.Changing
		}
		// A member that is away holds the layout joint.
		w.Pause(2)
		joiner := w.BeginAdd()
		for !changing() {
			time.Sleep(time.Second)
		}
		w.Pause(joiner)
		if a, err := ask(w.t, w.keys, client.Query{Count: true}); !errors.Is(err, client.ErrUnavailable) {
			w.t.Fatalf("with no quorum in the next table: %v, %v", a, err)
		}
		w.Resume(joiner)
		time.Sleep(10 * time.Second)
		w.write(100, client.Quorum)
		w.checkSome(w.keys)
		w.checkSome(w.through(joiner), client.One)
		if !changing() {
			w.t.Fatal("the layout was not joint")
		}
		w.Resume(2)

		// One query follows another until the change is over, so some see the layout move.
		w.slowLinks(50 * time.Millisecond)
		for grouped := true; changing(); grouped = !grouped {
			w.check(w.keys, question{above: -1 << 62, grouped: grouped}, nil)
		}
	})
}

// A caller that does not read holds a query still, once the rows have filled the
// stream. Meanwhile its owners hand over their partitions, and drop them.
func TestAQueryOutlivesItsOwners(t *testing.T) {
	inWorld(t, chaos.Config{Nodes: 2, N: 1}, 500, func(w *world) {
		var keys list
		for row, err := range w.keys.Query(w.t.Context(), wideRows()).Rows {
			if must(w.t, err); keys == nil {
				w.Add()
			}
			keys = append(keys, row.Key)
		}
		if diff := cmp.Diff(slices.Sorted(maps.Keys(w.model)), keys); diff != "" {
			w.t.Errorf("(-written +found):\n%s", diff)
		}
	})
}
