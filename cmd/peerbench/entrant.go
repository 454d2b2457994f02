package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/shoal/shoal/cmd/internal/load"
	"github.com/shoal/shoal/cmd/internal/procs"
)

// An entrant is one system in one heat. It starts and preloads a cluster when it
// first needs one, and again if that one is lost.
type entrant struct {
	system
	site    site
	cluster cluster
	data    *load.Dataset
	client  session // nil between turns
	// unfit is why no cluster could be prepared. That takes too long to try twice.
	unfit error
}

// levelled is a session that can read from one owner, and does not by default.
type levelled interface {
	readingOne() load.Store
}

func (e *entrant) prepare(ctx context.Context, s setting) (err error) {
	if e.data, err = load.NewDatasetOf(load.Kind(s.Kind), s.Keys, s.ValueBytes); err != nil {
		return err
	}
	if err := os.Mkdir(e.site.dir, 0o700); err != nil {
		return err
	}
	if e.cluster, err = e.start(ctx, e.site); err != nil {
		return err
	}
	ctx, unwatch := e.cluster.nodes.Watch(ctx)
	defer unwatch()
	if e.cluster.fill != nil {
		err = e.cluster.fill(ctx, e.data)
	} else {
		err = e.putEach(ctx)
	}
	return cmp.Or(context.Cause(ctx), err)
}

// ready leaves the entrant with a client, and returns the node for a fault.
func (e *entrant) ready(ctx context.Context, s setting) (victim *procs.Child, err error) {
	if e.unfit == nil && e.cluster.nodes == nil {
		e.unfit = e.prepare(ctx, s)
	}
	if e.unfit != nil {
		return nil, fmt.Errorf("start and preload: %w", e.unfit)
	}
	if e.client != nil {
		return nil, nil
	}
	// Neither the disk's backlog nor the last client's garbage is this turn's to pay for.
	syscall.Sync()
	debug.FreeOSMemory()
	for _, node := range e.cluster.nodes {
		if err := node.Thaw(); err != nil {
			return nil, err
		}
	}
	var client session
	var index int
	if s.Fault == noFault {
		client, err = e.cluster.connect(ctx)
	} else {
		client, index, err = e.cluster.failover(ctx)
	}
	if err != nil {
		return nil, err
	}
	e.client = client
	return e.cluster.nodes[index], nil
}

func (e *entrant) measure(ctx context.Context, c benchCase, seed uint64) (sample, error) {
	plan, err := c.plan()
	if err != nil {
		return sample{}, err
	}
	plan.Seed, plan.MayLag = seed, e.lags && c.grows()
	victim, err := e.ready(ctx, c.setting)
	if err != nil {
		e.discard()
		return sample{}, err
	}
	if c.Fault != noFault {
		defer e.discard()
		// Early, so that most of the measurement is left for a slow recovery to show in.
		defer time.AfterFunc(c.Warmup+c.Duration/4, func() { strike(victim, c.Fault) }).Stop()
		return e.drive(ctx, c, plan)
	}
	watched, unwatch := e.cluster.nodes.Watch(ctx)
	defer unwatch()
	s, err := e.drive(watched, c, plan)
	if watched.Err() != nil {
		e.discard()
	}
	if l, ok := e.client.(led); ok && err == nil {
		ctx, cancel := context.WithTimeout(ctx, startTimeout)
		defer cancel()
		if err := l.checkLeader(ctx); err != nil {
			e.disconnect()
			return s, fmt.Errorf("the leader changed, so the figures would be unfair: %w", err)
		}
	}
	return s, err
}

func strike(victim *procs.Child, fault string) {
	if fault == kill {
		victim.Kill()
	} else {
		_ = victim.Freeze() // a node that has ended is no less lost
	}
}

func (e *entrant) drive(ctx context.Context, c benchCase, plan load.Plan) (sample, error) {
	var store load.Store = e.client
	if l, ok := store.(levelled); ok && c.Workload == readsAtOne {
		store = l.readingOne()
	}
	var result *load.Result
	var runErr error
	used, err := meter(e.cluster.nodes, func() { result, runErr = load.Run(ctx, store, e.data, plan) })
	if err := cmp.Or(runErr, err); err != nil {
		return sample{}, err
	}
	s := sample{
		OpsPerSecond: result.OpsPerSecond(),
		P50Millis:    result.Latency.Quantile(0.50).Seconds() * 1000,
		P99Millis:    result.Latency.Quantile(0.99).Seconds() * 1000,
		Attempts:     result.Attempts,
		Errors:       result.Errors,
		Wrong:        result.Wrong,
		Slow:         result.Slow,
		Misses:       result.Misses,
		footprint:    used,
	}
	if result.SampleError != nil {
		s.SampleError = result.SampleError.Error()
	}
	return s, nil
}

func (e *entrant) disconnect() {
	if e.client != nil {
		e.client.Close()
		e.client = nil
	}
}

// rest stops the cluster's processes until its next turn.
func (e *entrant) rest() {
	e.disconnect()
	for _, node := range e.cluster.nodes {
		_ = node.Freeze() // the next Thaw reports a node that has ended
	}
}

func (e *entrant) discard() {
	e.cluster.nodes.Kill()
	e.disconnect()
	e.cluster = cluster{}
	_ = os.RemoveAll(e.site.dir) // the race removes its whole directory, and reports what stays
}

func (e *entrant) putEach(ctx context.Context) error {
	client, err := e.cluster.connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	return load.Preload(ctx, client, e.data)
}
