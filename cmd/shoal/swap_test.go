package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos/check"
	"github.com/shoal/shoal/chaos/history"
	"github.com/shoal/shoal/chaos/workload"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/cmd/internal/procs"
	"github.com/shoal/shoal/node"
)

// A busyCluster is three real processes under a recorded load of strict puts,
// gets and scans.
type busyCluster struct {
	*procs.Shoal
	t        *testing.T
	admin    *client.Client
	recorder *history.Recorder
	writer   *workload.Bucket
	// keys are in order, and all exist before the load begins.
	keys          []string
	rounds, scans atomic.Int64
	stop          func()
}

func startBusyCluster(t *testing.T) *busyCluster {
	const writers = 4
	// Most keys are never written again, so only the change can bring them to a new owner.
	keys, hotKeys, rest := 300, 60, 10*time.Millisecond
	if os.Getenv("SHOAL_FULL_SCALE") != "" {
		keys, hotKeys, rest = 2_000, 500, 0
	}
	cluster, err := procs.StartShoal(t.Context(), procs.ShoalConfig{Binary: "shoal", Dir: t.TempDir()})
	must(t, err)
	t.Cleanup(cluster.Kill)
	c := &busyCluster{Shoal: cluster, t: t, recorder: workload.NewRecorder()}
	// Every client knows only the first three nodes' addresses.
	dial := func() *client.Client {
		one, err := client.Dial(t.Context(), cluster.Seeds())
		must(t, err)
		t.Cleanup(func() { one.Close() })
		return one
	}
	c.admin = dial()
	c.writer = workload.Record(dial().Bucket(wire.DefaultBucket), c.recorder, "writer", node.DefaultN)
	reader := workload.Record(dial().Bucket(wire.DefaultBucket), c.recorder, "reader", node.DefaultN)
	for i := range keys {
		c.keys = append(c.keys, fmt.Sprintf("%06d", i))
	}
	must(t, c.eachKey(func(key string) error { return c.writer.Put(t.Context(), key, []byte("first")) }))

	ctx, cancel := context.WithCancel(t.Context())
	var load sync.WaitGroup
	c.stop = func() {
		cancel()
		load.Wait()
	}
	t.Cleanup(c.stop)
	// Requests outlive the load's end, which must not fail them. Their errors are in the history.
	whole := context.WithoutCancel(ctx)
	for w := range writers {
		load.Go(func() {
			for i := w; pause(ctx, rest); i += writers {
				key := c.keys[i%hotKeys]
				_ = c.writer.Put(whole, key, fmt.Append(nil, i))
				_, _ = reader.Read(whole, key)
				_, _ = reader.Read(whole, c.keys[i%keys])
				c.rounds.Add(1)
			}
		})
	}
	load.Go(func() {
		for ; pause(ctx, 50*time.Millisecond); c.scans.Add(1) {
			var found []string
			var failure error
			for e, err := range reader.Scan(whole, "") {
				found, failure = append(found, e.Key), err
			}
			if failure == nil && !slices.Equal(found, c.keys) {
				t.Errorf("a scan gave %d keys, which are not the %d once each and in order", len(found), keys)
			}
		}
	})
	c.bearLoad()
	return c
}

func (c *busyCluster) eachKey(do func(key string) error) error {
	const callers = 30
	return inParallel(callers, func(i int) (err error) {
		for ; i < len(c.keys) && err == nil; i += callers {
			err = do(c.keys[i])
		}
		return err
	})
}

// bearLoad waits until the cluster, as it is now, has seen writes and a whole scan.
func (c *busyCluster) bearLoad() {
	rounds, scans := c.rounds.Load()+20, c.scans.Load()+2
	eventually(c.t, "more load", func() bool { return c.rounds.Load() >= rounds && c.scans.Load() >= scans })
}

// surge adds writers that never rest, so that every member has writes under way
// when event begins, and until it ends.
func (c *busyCluster) surge(name string, event func() error) error {
	const writers = 32
	var started, working sync.WaitGroup
	var over atomic.Bool
	defer working.Wait()
	defer over.Store(true)
	started.Add(writers)
	for _, key := range c.keys[len(c.keys)-writers:] {
		working.Go(func() {
			for i := 0; !over.Load(); i++ {
				if _ = c.writer.Put(c.t.Context(), key, fmt.Append(nil, name, i)); i == 0 {
					started.Done()
				}
			}
		})
	}
	started.Wait()
	return event()
}

// shoal runs a command against every node there has been.
func (c *busyCluster) shoal(args ...string) {
	c.t.Helper()
	output(c.t, append(args, "--addr", c.Seeds())...)
}

// join starts a node, and waits until it has a share.
func (c *busyCluster) join(name string) *procs.Child {
	child, err := c.Join(name)
	must(c.t, err)
	eventually(c.t, name+" to get a share", func() bool {
		must(c.t, child.Err())
		status, _ := c.admin.Status(c.t.Context())
		return slices.ContainsFunc(status.GetMembers(), func(m *wire.MemberStatus) bool { return m.Name == name && m.Share > 0 })
	})
	return child
}

// judge ends the load, and checks its history and what the owners, who must be
// the given three, then hold. It returns the requests that failed.
func (c *busyCluster) judge(owners ...string) (failed []history.Op) {
	t := c.t
	c.bearLoad()
	c.stop()
	// No repair comes first, which would make up for a change that missed a key.
	final, mu := &check.State{Replicas: map[string]map[string][]string{}}, new(sync.Mutex)
	must(t, c.eachKey(func(key string) error {
		inspection, err := c.admin.Bucket(wire.DefaultBucket).Inspect(t.Context(), key)
		held := map[string][]string{}
		for _, replica := range inspection.GetCopies() {
			if replica.HintFor != "" {
				continue
			}
			if held[replica.Member] = nil; replica.Error != "" || !slices.Contains(owners, replica.Member) {
				err = errors.Join(err, fmt.Errorf("%q has the copy %v", key, replica))
			}
			for _, v := range replica.Versions {
				held[replica.Member] = append(held[replica.Member], string(v.Value))
			}
		}
		mu.Lock()
		defer mu.Unlock()
		final.Replicas[key] = held
		return err
	}))
	h := c.recorder.History()
	report, err := check.Run(h, final, check.Options{Overrun: time.Second})
	must(t, err)
	must(t, report.Err())
	if report.DurableWrites <= len(c.keys) || report.FreshReads <= len(c.keys) {
		t.Errorf("only %d writes and %d reads could be judged", report.DurableWrites, report.FreshReads)
	}
	failed = slices.DeleteFunc(slices.Clone(h.Ops), func(op history.Op) bool { return op.Error == "" })
	t.Logf("%d requests, of which %d scans and %d failures; %d writes and %d reads judged", len(h.Ops), c.scans.Load(), len(failed), report.DurableWrites, report.FreshReads)
	return failed
}

func wantNoFailures(t *testing.T, failed []history.Op) {
	t.Helper()
	for _, op := range failed[:min(len(failed), 5)] {
		t.Errorf("one of %d failed requests: %v", len(failed), op)
	}
}

func TestEveryMemberIsSwappedUnderLoad(t *testing.T) {
	t.Parallel()
	c := startBusyCluster(t)
	// One change by itself, then several that overlap.
	c.join("d")
	c.shoal("node", "remove", "a")
	c.bearLoad()
	c.join("e")
	c.join("f")
	c.shoal("node", "remove", "b", "c")
	for _, old := range c.Nodes[:3] {
		must(t, awaitExit(old))
	}
	wantNoFailures(t, c.judge("d", "e", "f"))
}

func TestARollingRestartFailsNoRequest(t *testing.T) {
	t.Parallel()
	c := startBusyCluster(t)
	for _, n := range c.Nodes {
		c.shoal("node", "ok-to-stop", n.Name(), "--wait")
		must(t, c.surge(n.Name(), func() error { return n.Stop(t.Context()) }))
		c.bearLoad()
		must(t, n.Restart())
	}
	c.shoal("wait")
	wantNoFailures(t, c.judge("a", "b", "c"))
}

func TestAJoinerIsKilledAndRemoved(t *testing.T) {
	t.Parallel()
	c := startBusyCluster(t)
	// No fill can end while an old owner is away, so the kill is sure to come in mid-change.
	must(t, c.Nodes[2].Stop(t.Context()))
	joiner := c.join("d")
	c.bearLoad()
	// Until that owner is back, some keys then lack two of their three next owners.
	killed := len(c.recorder.History().Ops)
	joiner.Kill()
	must(t, c.Nodes[2].Restart())
	c.shoal("node", "ok-to-stop", "d", "--wait")
	c.bearLoad()
	ops := c.recorder.History().Ops
	c.bearLoad()
	c.shoal("node", "remove", "d")
	c.shoal("wait")
	wantNoFailures(t, slices.DeleteFunc(c.judge("a", "b", "c"), func(op history.Op) bool {
		return op.End.Seq > ops[killed-1].Start.Seq && op.Start.Seq <= ops[len(ops)-1].Start.Seq
	}))
}
