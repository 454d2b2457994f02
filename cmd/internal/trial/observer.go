package trial

import (
	"context"
	"sync"
	"time"

	"github.com/shoal/shoal/chaos/history"
	"github.com/shoal/shoal/client/wire"
)

// maxWatchedKeys keeps the cost of a sample the same however long a trial runs.
const maxWatchedKeys = 100

// A Sample is one look at the watched keys, which are the first to be written.
type Sample struct {
	Time               time.Duration // since the history began
	Watched, Differing int
}

// Counts is what the nodes did, summed over all of them. It misses what a
// process did between its last sample and its end.
type Counts struct {
	HintsStored, SiblingsMade, ReadRepairs, RecordsExchanged, RecordsPurged uint64
}

// An observer follows the cluster from outside the proxy. One goroutine at a
// time may use it.
type observer struct {
	cluster  *cluster
	recorder *history.Recorder
	began    time.Time
	watched  map[string]copies
	samples  []Sample
	// counters are by process id, because a node's counters start again with it.
	counters map[int]*wire.Counters
}

func newObserver(c *cluster, recorder *history.Recorder) *observer {
	return &observer{cluster: c, recorder: recorder, began: recorder.History().Began, watched: map[string]copies{}, counters: map[int]*wire.Counters{}}
}

// sample looks at the watched keys. A halted owner is taken to hold what it did
// when it was last seen.
func (o *observer) sample(ctx context.Context) Sample {
	if len(o.watched) < maxWatchedKeys {
		for _, op := range o.recorder.History().Ops {
			if op.Kind.Writes() && o.watched[op.Key] == nil && len(o.watched) < maxWatchedKeys {
				o.watched[op.Key] = copies{}
			}
		}
	}
	now := time.Now()
	var wg sync.WaitGroup
	wg.Go(func() { o.readCounters(ctx, glance) })
	for key, held := range o.watched {
		wg.Go(func() { o.cluster.refresh(ctx, key, held) })
	}
	wg.Wait()
	s := Sample{Time: now.Sub(o.began), Watched: len(o.watched)}
	for _, held := range o.watched {
		if differ(held.live(now)) {
			s.Differing++
		}
	}
	if ctx.Err() == nil {
		o.samples = append(o.samples, s)
	}
	return s
}

func (o *observer) readCounters(ctx context.Context, timeout time.Duration) {
	var (
		wg sync.WaitGroup
		mu sync.Mutex
	)
	for _, m := range o.cluster.members {
		admin, pid := m.admin()
		if admin == nil {
			continue
		}
		wg.Go(func() {
			status, _ := askStatus(ctx, admin, timeout) // the next sample makes up for it
			mu.Lock()
			defer mu.Unlock()
			for _, s := range status.GetMembers() {
				if s.Name == m.Name() && s.Counters != nil {
					o.counters[pid] = s.Counters
				}
			}
		})
	}
	wg.Wait()
}

func (o *observer) counts() (sum Counts) {
	for _, c := range o.counters {
		sum.HintsStored += c.HintsStored
		sum.SiblingsMade += c.SiblingsMade
		sum.ReadRepairs += c.ReadRepairs
		sum.RecordsExchanged += c.RecordsExchanged
		sum.RecordsPurged += c.RecordsPurged
	}
	return sum
}
