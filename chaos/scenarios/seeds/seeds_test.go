package seeds

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/chaos/history"
	"github.com/shoal/shoal/chaos/nemesis"
	"github.com/shoal/shoal/chaos/workload"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node"
)

// seedRange returns the seeds to run, and whether they are the fixed set.
func seedRange(t *testing.T) (first, last uint64, fixed bool) {
	text := os.Getenv("SHOAL_SEEDS")
	switch {
	case text == "" && testing.Short():
		return 1, 4, true
	case text == "":
		return 1, 10, true
	}
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, err1 := strconv.ParseUint(from, 10, 63)
	last, err2 := strconv.ParseUint(to, 10, 63)
	if err1 != nil || err2 != nil || first < 1 || last < first {
		t.Fatalf("SHOAL_SEEDS is %q; give a seed from 1 up, or a range such as 1-1000", text)
	}
	return first, last, false
}

// totals are what the runs that passed did.
type totals struct {
	seeds, requests, acknowledged, indeterminate int
	durableWrites, freshReads                    int
	faults                                       map[string]int
	changes                                      chaos.Changes
	counters                                     *wire.Counters
}

func TestSeeds(t *testing.T) {
	first, last, fixed := seedRange(t)
	sum := totals{faults: map[string]int{}}
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { runSeed(t, seed, &sum) })
	}
	t.Logf("%d of %d seeds passed: %d requests (%d acknowledged, %d indeterminate); checked %d durable writes and %d fresh reads\nfaults: %v\nchanges: %+v\ncounters: %v",
		sum.seeds, last-first+1, sum.requests, sum.acknowledged, sum.indeterminate, sum.durableWrites, sum.freshReads, sum.faults, sum.changes, sum.counters)
	if fixed && uint64(sum.seeds) == last {
		sum.mustCoverEverything(t)
	}
}

// runSeed has epochs so short that one calm is enough to purge a tombstone, and
// the next storm meets replicas that have forgotten it.
func runSeed(t *testing.T, seed uint64, sum *totals) {
	config := chaos.Config{Nodes: 3 + 2*int(seed%2), Seed: seed, Configure: func(_ int, c *node.Config) {
		c.EpochInterval, c.RepairInterval = 500*time.Millisecond, 5*time.Second
	}}
	if os.Getenv("SHOAL_LOG") != "" {
		config.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
	chaos.Run(t, config, func(_ *testing.T, c *chaos.Cluster) {
		r := c.Record()
		r.Unleash(nemesis.Config{Duration: 45 * time.Second, Storm: 12 * time.Second, Calm: 9 * time.Second},
			r.Mix(workload.Config{Workers: 2, Pause: time.Duration(config.Nodes) * 60 * time.Millisecond}), lopsided(r, c.Members(), seed))
		report := r.Check()
		h := r.History()
		sum.seeds, sum.requests = sum.seeds+1, sum.requests+len(h.Ops)
		sum.durableWrites, sum.freshReads = sum.durableWrites+report.DurableWrites, sum.freshReads+report.FreshReads
		sum.counters = chaos.SumCounters(sum.counters, r.Counters())
		sum.add(h, r.Changes())
	})
}

// lopsided writes keys at All and reads them at One, and others the other way
// round. A quorum hides one owner that lacks a write, as a newcomer might; here
// every owner has to be right by itself.
func lopsided(r *chaos.Recording, nodes []int, seed uint64) chaos.Workload {
	const keys, pause = 12, 120 * time.Millisecond
	var buckets []*workload.Bucket
	for _, i := range nodes {
		buckets = append(buckets, r.Bucket(i))
	}
	firstJoiner := client.Prefer(fmt.Sprint("n", len(nodes)))
	buckets = append(buckets, r.Bucket(0, firstJoiner), r.Bucket(1, firstJoiner))
	random := rand.New(rand.NewPCG(seed, 0))
	return func(ctx context.Context) {
		var wg sync.WaitGroup
		defer wg.Wait()
		for n := 0; ctx.Err() == nil; n++ {
			b, prefix := buckets[n%len(buckets)].With(client.All, client.R(1)), "all/"
			if random.IntN(4) == 0 {
				b, prefix = b.With(client.All, client.W(1)), "one/"
			}
			key, choice := fmt.Sprint(prefix, random.IntN(keys)), random.IntN(4)
			wg.Go(func() {
				ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
				defer cancel()
				switch choice {
				case 0:
					_ = b.Put(ctx, key, fmt.Append(nil, n))
				case 1, 2:
					_, _ = b.Read(ctx, key)
				default:
					b.Scan(ctx, prefix)(func(client.Entry, error) bool { return true })
				}
			})
			time.Sleep(pause)
		}
	}
}

func (s *totals) add(h *history.History, c chaos.Changes) {
	t := &s.changes
	t.Joined, t.Left, t.Lost, t.Replaced = t.Joined+c.Joined, t.Left+c.Left, t.Lost+c.Lost, t.Replaced+c.Replaced
	t.Undone, t.Crashes = t.Undone+c.Undone, t.Crashes+c.Crashes
	for _, result := range workload.Results(h.Ops) {
		s.acknowledged, s.indeterminate = s.acknowledged+result.Acknowledged, s.indeterminate+result.Indeterminate
	}
	for _, f := range h.Faults {
		s.faults[f.Kind]++
	}
}

// mustCoverEverything keeps the runs from passing because nothing happened.
func (s *totals) mustCoverEverything(t *testing.T) {
	for what, count := range map[string]uint64{
		"store a hint":           s.counters.HintsStored,
		"deliver a hint":         s.counters.HintsDelivered,
		"make siblings":          s.counters.SiblingsMade,
		"repair in an exchange":  s.counters.RecordsExchanged,
		"repair behind a read":   s.counters.ReadRepairs,
		"purge a tombstone":      s.counters.RecordsPurged,
		"find damage":            s.counters.DamageFound,
		"move a record":          s.counters.RecordsMoved,
		"drop a former copy":     s.counters.RecordsDropped,
		"see a node join":        uint64(s.changes.Joined),
		"see a node leave":       uint64(s.changes.Left),
		"declare a node lost":    uint64(s.changes.Lost),
		"replace a node":         uint64(s.changes.Replaced),
		"leave a write in doubt": uint64(s.indeterminate),
		"check a durable write":  uint64(s.durableWrites),
		"check a fresh read":     uint64(s.freshReads),
	} {
		if count == 0 {
			t.Errorf("the runs did not %s", what)
		}
	}
	if testing.Short() {
		return // too few seeds to be sure of the rest
	}
	if s.changes.Undone == 0 || s.changes.Crashes == 0 {
		t.Errorf("the runs undid %d joins, and had %d crashes during a change", s.changes.Undone, s.changes.Crashes)
	}
	for _, kind := range nemesis.AllKinds() {
		if s.faults[string(kind)] == 0 {
			t.Errorf("the runs had no %s", kind)
		}
	}
}
