package trial

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/chaos/check"
	"github.com/shoal/shoal/chaos/history"
	"github.com/shoal/shoal/chaos/nemesis"
	"github.com/shoal/shoal/chaos/workload"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node"
)

// The least and most nodes of a trial.
const (
	MinNodes = node.DefaultN
	MaxNodes = 15
)

// Config describes a trial.
type Config struct {
	Binary   string // the shoal program
	Nodes    int
	Schedule nemesis.Schedule // its seed is also the workload's
	// Evidence, if set, is a directory that gets the history and the nodes' logs.
	Evidence string
	// Progress is called after each sample, one call at a time.
	Progress func(Progress)
}

// A Phase is a part of a trial.
type Phase int32

// The phases, in order.
const (
	Starting Phase = iota
	Breaking
	Converging
	Purging
)

// Progress is the state of a trial.
type Progress struct {
	Phase  Phase
	Faults []string // the kinds in force
	Sample
}

// A Result is all that a trial saw. Its times count from the history's start.
type Result struct {
	Seed    uint64
	Nodes   int
	History *history.History
	Samples []Sample
	Counts  Counts
	// Quiet is when the faults and the requests had ended. Converged is when the
	// owners of every key were then seen to be equal, or zero if they never were.
	Quiet, Converged time.Duration
	// Trouble is what went wrong with the cluster itself, such as a node that died.
	Trouble error
	Report  *check.Report
	// Final says that the report also covers what the replicas held in the end.
	Final bool
}

// Err returns nil if the cluster came through and kept every promise.
func (r *Result) Err() error { return errors.Join(r.Trouble, r.Report.Err()) }

// Run holds a trial. An error means that there is no verdict.
func Run(ctx context.Context, config Config) (_ *Result, err error) {
	dir, err := os.MkdirTemp("", "shoal-chaos-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	c, err := startCluster(ctx, config, dir)
	if err != nil {
		return nil, err
	}
	defer c.close()

	recorder := workload.NewRecorder()
	t := &trial{Config: config, cluster: c, recorder: recorder, observer: newObserver(c, recorder)}
	r := &Result{Seed: config.Schedule.Seed, Nodes: config.Nodes}
	var final *check.State
	final, r.Trouble = t.run(ctx, r)
	r.History, r.Samples, r.Counts, r.Final = recorder.History(), t.observer.samples, t.observer.counts(), final != nil
	if err := errors.Join(context.Cause(ctx), t.keepEvidence(r.History)); err != nil {
		return nil, err
	}
	if r.Report, err = check.Run(r.History, final, leeway(r.History)); err != nil {
		return nil, fmt.Errorf("judge the history: %w", err)
	}
	return r, nil
}

type trial struct {
	Config
	cluster  *cluster
	recorder *history.Recorder
	observer *observer
	phase    atomic.Int32
}

func (t *trial) enter(p Phase) { t.phase.Store(int32(p)) }

// run goes through the phases, and notes their times in r.
func (t *trial) run(ctx context.Context, r *Result) (*check.State, error) {
	ctx, end := context.WithCancelCause(ctx)
	faults := &target{cluster: t.cluster, trial: ctx}
	var observing sync.WaitGroup
	t.enter(Breaking)
	observing.Go(func() { end(t.observe(ctx, faults)) })
	defer func(ctx context.Context) {
		end(nil)
		observing.Wait()
		t.observer.readCounters(ctx, stare)
	}(context.WithoutCancel(ctx))

	err := t.storm(ctx, faults)
	if r.Quiet = time.Since(t.observer.began); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, err
	}
	h := t.recorder.History()
	t.enter(Converging)
	if state, err := t.converge(ctx, h); err != nil {
		return state, err
	}
	r.Converged = time.Since(t.observer.began)
	t.enter(Purging)
	if err := t.awaitPurge(ctx, h); err != nil {
		return nil, err
	}
	return t.converge(ctx, h)
}

// observe takes samples until ctx ends or a node dies by itself.
func (t *trial) observe(ctx context.Context, faults *target) error {
	const samples, shortest, longest = 200, 500 * time.Millisecond, 2 * time.Second
	ticker := time.NewTicker(min(max(t.Schedule.Duration/samples, shortest), longest))
	defer ticker.Stop()
	for {
		for _, m := range t.cluster.members {
			if err := m.died(); err != nil {
				return err
			}
		}
		sample := t.observer.sample(ctx)
		t.Progress(Progress{Phase: Phase(t.phase.Load()), Faults: faults.openKinds(), Sample: sample})
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

// storm runs the workload for as long as the schedule takes. Beside each node
// are two clients: one prefers that node, and one goes to each key's owners.
func (t *trial) storm(ctx context.Context, faults *target) error {
	var buckets []*workload.Bucket
	for i, m := range t.cluster.members {
		for _, way := range []struct{ name, prefer string }{{"via ", m.Name()}, {"beside ", ""}} {
			c, err := t.cluster.dial(ctx, i, client.Prefer(way.prefer))
			if err != nil {
				return err
			}
			defer c.Close()
			buckets = append(buckets, workload.Record(c.Bucket(wire.DefaultBucket), t.recorder, way.name+m.Name(), node.DefaultN))
		}
	}
	// The workers are many and mostly at rest, so that those which a fault holds up
	// leave enough to go on. Together they send a request every meanGap.
	const workers, meanGap = 6, 8 * time.Millisecond
	const leastColdKeys, timePerColdKey = 30, 4 * time.Second
	load := workload.Config{
		Seed: t.Schedule.Seed, Workers: workers, Pause: meanGap * time.Duration(workers*len(buckets)),
		ColdKeys: max(leastColdKeys, int(t.Schedule.Duration/timePerColdKey)),
	}
	working, stop := context.WithCancel(ctx)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()
	wg.Go(func() { workload.Run(working, load, buckets...) })
	return nemesis.Run(ctx, t.Schedule, faults, t.recorder)
}
