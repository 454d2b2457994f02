package chaos

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/shoal/shoal/chaos/nemesis"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/store"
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
	config.Seed, config.Nodes = cmp.Or(config.Seed, c.config.Seed), len(c.Members())
	schedule, err := nemesis.Plan(config)
	if err != nil {
		c.t.Fatalf("chaos: %v", err)
	}
	r.Play(schedule, workloads...)
}

// Play is Unleash with a given schedule, such as a failed one cut down by hand.
// Every member must be running. The schedule's nodes are the members in order,
// and then those that it has join.
func (r *Recording) Play(schedule nemesis.Schedule, workloads ...Workload) {
	c := r.cluster
	c.t.Helper()
	c.requireRunning()
	c.t.Cleanup(func() {
		if c.t.Failed() {
			c.t.Logf("chaos: the nemesis had %v", schedule)
		}
	})
	t := &target{Cluster: c, Recording: r, spare: map[int]bool{}, gone: map[int]bool{}}
	schedule = t.cast(schedule)
	r.skew += schedule.Skew()
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	for _, w := range workloads {
		wg.Go(func() { w(ctx) })
	}
	defer t.endOrders()
	if err := nemesis.Run(ctx, schedule, t, r.recorder); err != nil {
		c.t.Fatalf("chaos: %v", err)
	}
}

// A target does the nemesis's faults to a cluster, whose methods fail the test
// and so leave no error to return.
type target struct {
	*Cluster
	*Recording
	corrupted string // the key
	churn     *churn // nil unless a storm is changing the members
	// spare has the nodes that are there only to join, and gone the nodes that no
	// fault may start.
	spare, gone map[int]bool
}

// cast returns a schedule in the cluster's numbers, and makes room for its joiners.
func (t *target) cast(s nemesis.Schedule) nemesis.Schedule {
	roles := t.Members()
	numbers := func(nodes []int) (out []int) {
		for _, role := range nodes {
			if role < 0 {
				t.t.Fatalf("chaos: there is no node %d", role)
			}
			for role >= len(roles) {
				i := t.build()
				t.mu.Lock()
				t.all()[i].dismissed = true
				t.mu.Unlock()
				roles, t.spare[i], t.gone[i] = append(roles, i), true, true
			}
			out = append(out, roles[role])
		}
		return out
	}
	s.Faults = slices.Clone(s.Faults)
	for n := range s.Faults {
		f := &s.Faults[n]
		f.Nodes, f.Peers = numbers(f.Nodes), numbers(f.Peers)
		if f.Kind.Changes() && (len(f.Nodes) != 1 || f.Kind == nemesis.Join && !t.spare[f.Nodes[0]]) {
			t.t.Fatalf("chaos: cannot %v: a change is of one node, and a joiner is numbered after the members", *f)
		}
	}
	return s
}

// present returns those of a fault's nodes that are there to suffer it.
func (t *target) present(f nemesis.Fault) []int {
	return slices.DeleteFunc(slices.Clone(f.Nodes), func(i int) bool { return t.gone[i] })
}

func (*target) Kinds() []nemesis.Kind { return nemesis.AllKinds() }

func (t *target) Inflict(_ context.Context, f nemesis.Fault) error {
	t.sampleCounters()
	if f.Kind.Changes() {
		t.beginChange(f)
		return nil
	}
	if f.Kind == nemesis.Crash && t.churn != nil && t.changing() {
		t.changes.Crashes++
	}
	if f.Kind.Network() {
		t.sever("%v", f)
		for _, l := range f.Links() {
			t.impair(f, l)
		}
		return nil
	}
	for _, i := range t.present(f) {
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
			if err := t.corruptSome(i, f.Share); err != nil {
				return err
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

// corruptSome damages a record that node i cannot purge meanwhile, if it has one.
func (t *target) corruptSome(i int, share float64) error {
	if t.corrupted = ""; t.status(i) == nil {
		return nil
	}
	var keys []store.Key
	for item, err := range t.Node(i).Records(wire.DefaultBucket) {
		if err == nil && len(copyOf(item.Record).Values) > 0 {
			keys = append(keys, item.Key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	key := keys[int(share*float64(len(keys)))%len(keys)]
	t.note("corrupt %q on %d", key.Name, i)
	t.corrupted = key.Name
	// In a change, the node may drop the record while it stops.
	if err := t.corrupt(i, key); t.churn == nil {
		return err
	}
	return nil
}

func (t *target) Mend(_ context.Context, f nemesis.Fault) error {
	if f.Kind.Changes() {
		return t.mendChange(f)
	}
	if f.Kind.Network() {
		t.Heal()
		return nil
	}
	for _, i := range t.present(f) {
		switch f.Kind {
		case nemesis.Crash, nemesis.Restart:
			t.Restart(i)
		case nemesis.Pause:
			t.Resume(i)
		case nemesis.Wipe:
			t.awaitRefill(i)
		case nemesis.Corrupt:
			if t.corrupted != "" && t.status(i) != nil {
				_, _ = t.Node(i).Record(wire.DefaultBucket, t.corrupted) // a node knows of damage only once it reads it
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
		if unsure := t.status(i).GetUnsurePartitions(); unsure > 0 {
			return []string{fmt.Sprintf("it is unsure of %d partitions", unsure)}
		}
		return nil
	})
}
