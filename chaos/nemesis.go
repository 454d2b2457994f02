package chaos

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/shoal/shoal/chaos/nemesis"
	"github.com/shoal/shoal/client/wire"
)

// A Workload uses the cluster until ctx ends. It has a goroutine of its own, so
// it reports with t.Error and not t.Fatal.
type Workload = func(ctx context.Context)

// Unleash runs the workloads under a random schedule of faults. It returns when
// they have returned and every fault is mended. The config's Nodes is the
// cluster's, and so is its Seed unless one is given. A failed test prints the
// seed and the schedule.
//
// To have the requests checked as well, use Record.
func (c *Cluster) Unleash(config nemesis.Config, workloads ...Workload) {
	c.t.Helper()
	c.Record().Unleash(config, workloads...)
}

// Unleash is Cluster.Unleash, with the faults in the history.
func (r *Recording) Unleash(config nemesis.Config, workloads ...Workload) {
	c := r.cluster
	c.t.Helper()
	config.Seed, config.Nodes = cmp.Or(config.Seed, c.config.Seed), c.config.Nodes
	schedule, err := nemesis.Plan(config)
	if err != nil {
		c.t.Fatalf("chaos: %v", err)
	}
	r.Play(schedule, workloads...)
}

// Play is Unleash with a given schedule, such as a failed one cut down by hand.
// Every node must be running.
func (r *Recording) Play(schedule nemesis.Schedule, workloads ...Workload) {
	c := r.cluster
	c.t.Helper()
	c.requireRunning()
	c.t.Cleanup(func() {
		if c.t.Failed() {
			c.t.Logf("chaos: the nemesis had %v", schedule)
		}
	})
	r.skew += schedule.Skew()
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	for _, w := range workloads {
		wg.Go(func() { w(ctx) })
	}
	if err := nemesis.Run(ctx, schedule, &target{Cluster: c, beforeFault: r.sampleCounters}, r.recorder); err != nil {
		c.t.Fatalf("chaos: %v", err)
	}
}

// A target does the nemesis's faults to a cluster, whose methods fail the test
// and so leave no error to return.
type target struct {
	*Cluster
	beforeFault func()
	corrupted   string // the key
}

func (*target) Kinds() []nemesis.Kind { return nemesis.Kinds() }

func (t *target) Inflict(_ context.Context, f nemesis.Fault) error {
	t.beforeFault()
	if f.Kind.Network() {
		t.sever("%v", f)
		for _, l := range f.Links() {
			t.impair(f, l)
		}
		return nil
	}
	for _, i := range f.Nodes {
		switch f.Kind {
		case nemesis.Crash:
			t.Crash(i)
		case nemesis.Restart:
			t.Stop(i)
		case nemesis.Pause:
			t.Pause(i)
		case nemesis.Wipe:
			t.Wipe(i)
		case nemesis.Corrupt:
			if t.corrupted = t.lastingKey(i, f.Share); t.corrupted != "" {
				t.Corrupt(i, wire.DefaultBucket, t.corrupted)
			}
		case nemesis.Skew:
			t.Skew(i, f.Amount)
		case nemesis.SlowDisk:
			t.SlowDisk(i, f.Amount)
		case nemesis.FillDisk:
			t.FillDisk(i)
		}
	}
	return nil
}

func (t *target) impair(f nemesis.Fault, l nemesis.Link) {
	from, to := t.Host(l.From), t.Host(l.To)
	switch f.Kind {
	case nemesis.Partition, nemesis.Cut:
		t.network.Cut(from, to)
	case nemesis.Delay:
		t.network.Delay(from, to, f.Amount)
	case nemesis.Lose:
		t.network.Lose(from, to, f.Share)
	case nemesis.LoseReplies:
		t.LoseReplies(l.To, l.From)
	}
}

// lastingKey picks a key that node i cannot purge before it is corrupted, or "".
func (t *target) lastingKey(i int, share float64) string {
	var keys []string
	for item, err := range t.running(i).Records(wire.DefaultBucket) {
		if err == nil && len(copyOf(item.Record).Values) > 0 {
			keys = append(keys, item.Key.Name)
		}
	}
	if len(keys) == 0 {
		return ""
	}
	return keys[int(share*float64(len(keys)))%len(keys)]
}

func (t *target) Mend(_ context.Context, f nemesis.Fault) error {
	if f.Kind.Network() {
		t.Heal()
		return nil
	}
	for _, i := range f.Nodes {
		switch f.Kind {
		case nemesis.Crash, nemesis.Restart:
			t.Restart(i)
		case nemesis.Pause:
			t.Resume(i)
		case nemesis.Wipe:
			t.awaitRefill(i)
		case nemesis.Corrupt:
			if t.corrupted != "" {
				t.record(i, wire.DefaultBucket, t.corrupted) // a node knows of damage only once it reads it
				t.awaitRefill(i)
			}
		case nemesis.Skew:
			t.Skew(i, 0)
		case nemesis.SlowDisk:
			t.SlowDisk(i, 0)
		case nemesis.FillDisk:
			t.FreeDisk(i)
		}
	}
	return nil
}

func (t *target) awaitRefill(i int) {
	t.await("refill "+t.Name(i), func() []string {
		if unsure := t.Status(i).UnsurePartitions; unsure > 0 {
			return []string{fmt.Sprintf("it is unsure of %d partitions", unsure)}
		}
		return nil
	})
}
