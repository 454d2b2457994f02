package check

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/shoal/shoal/chaos/history"
)

// fataler is a *testing.T or a *rapid.T.
type fataler interface{ Fatalf(string, ...any) }

func judgeModel(t fataler, seed uint64, b bug) *Report {
	h, final := simulate(seed, b)
	report, err := Run(h, final, Options{Skew: modelSkew})
	if err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	return report
}

// eachSeed runs a property in fake time on a hundred seeds for each that rapid draws.
func eachSeed(t *testing.T, property func(t *rapid.T, seed uint64)) {
	rapid.Check(t, func(t *rapid.T) {
		seeds := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		rapid.SyncTest(t, func(t *rapid.T) {
			for range 100 {
				property(t, seeds.Uint64())
			}
		})
	})
}

func TestNoFalseAlarms(t *testing.T) {
	var durable, fresh int
	eachSeed(t, func(t *rapid.T, seed uint64) {
		report := judgeModel(t, seed, "")
		if err := report.Err(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		durable, fresh = durable+report.DurableWrites, fresh+report.FreshReads
	})
	if durable < 1000 || fresh < 1000 {
		t.Errorf("judged only %d durable writes and %d fresh reads", durable, fresh)
	}
}

var modelBugs = map[bug][]Promise{
	lyingDisk:      {NothingLost, Fresh},
	droppedSibling: {NothingLost, Fresh},
	earlyPurge:     {NothingReturns},
	countedTwice:   {Fresh, NothingReturns},
	noSecondRound:  {NothingReturns},
	falseRefusal:   {NothingInvented},
	lateWrite:      {Fresh},
	noRepair:       {Convergent},
}

func TestCatchesBugsInTheModel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for b, promises := range modelBugs {
			for _, p := range promises {
				caught := false
				for seed := uint64(0); seed < 5000 && !caught; seed++ {
					report := judgeModel(t, seed, b)
					caught = len(report.Broke(p)) > 0
				}
				if !caught {
					t.Errorf("%s, yet %q was never found broken", b, p)
				}
			}
		}
	})
}

// firstStaleRead is checkFresh with no frontier.
func firstStaleRead(k *key, reads []*reply) history.ID {
	for _, r := range reads {
		excused := k.newExcuses(nil)
		for _, w := range r.shown {
			excused.add(w)
		}
		for _, w := range k.strict {
			if w.quorum >= r.needs && w.End.Seq < r.Start.Seq && !excused.has[w.index] && !w.goneBy(r.End) {
				return r.ID
			}
		}
	}
	return 0
}

func TestFrontierMissesNoStaleRead(t *testing.T) {
	stale := 0
	eachSeed(t, func(t *rapid.T, seed uint64) {
		h, _ := simulate(seed, []bug{lyingDisk, droppedSibling, countedTwice}[seed%3])
		for _, p := range splitByKey(h, nil) {
			k, err := newKey(p, newLosses(h.Faults), Options{Skew: modelSkew}, new(Report))
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			for quorum, reads := range k.freshReads() {
				k.report, k.reported = new(Report), map[finding]bool{}
				k.checkFresh(quorum, reads)
				var got history.ID
				if found := k.report.Violations; len(found) > 0 {
					got = found[0].Ops[1].ID
					stale++
				}
				if want := firstStaleRead(k, reads); got != want {
					t.Fatalf("seed %d: the first stale read is #%d, but #%d was reported", seed, want, got)
				}
			}
		}
	})
	if stale == 0 {
		t.Error("no history had a stale read")
	}
}

// BenchmarkRun judges correct histories. In "absorbed", strict writes are replaced
// only by weak ones, so none ever stands for another.
func BenchmarkRun(b *testing.B) {
	for _, shape := range []string{"overwrites", "updates", "absorbed"} {
		for _, size := range []struct{ ops, keys int }{{100_000, 1}, {1_000_000, 1}, {1_000_000, 300}} {
			b.Run(fmt.Sprintf("%s/ops=%d/keys=%d", shape, size.ops, size.keys), func(b *testing.B) {
				h, final := longHistory(shape, size.ops, size.keys)
				for b.Loop() {
					if report, err := Run(h, final, Options{}); err != nil || report.Err() != nil {
						b.Fatal(err, report)
					}
				}
			})
		}
	}
}

func longHistory(shape string, ops, keys int) (*history.History, *State) {
	ctx, rec := context.Background(), history.NewRecorder(errMaybe)
	final := &State{Replicas: map[string]map[string][]string{}}
	held := make([][][]byte, keys)
	for i := range ops / 2 {
		k := i % keys
		op := history.Op{Kind: history.Read, Key: fmt.Sprint(k), Level: history.Quorum(3)}
		op.Basis = rec.Begin(ctx, op).End(nil, held[k]...)
		op.Kind, op.Value = history.Write, fmt.Sprint(i)
		var siblings [][]byte
		switch {
		case shape == "overwrites":
			op.Kind, op.Basis = history.Put, 0
		case shape == "absorbed" && i/keys%2 == 0:
			op.Basis, siblings = 0, slices.Clone(held[k])
		case shape == "absorbed":
			op.Level = history.Any(3)
		}
		held[k] = append(siblings, []byte(op.Value))
		rec.Begin(ctx, op).End(nil)
	}
	for k, values := range held {
		var texts []string
		for _, v := range values {
			texts = append(texts, string(v))
		}
		final.Replicas[fmt.Sprint(k)] = map[string][]string{"a": texts}
	}
	return rec.History(), final
}
