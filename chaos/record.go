package chaos

import (
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shoal/shoal/chaos/check"
	"github.com/shoal/shoal/chaos/history"
	"github.com/shoal/shoal/chaos/workload"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node"
	"github.com/shoal/shoal/vclock"
)

// A Recording is a history of requests to the bucket "default", to be checked
// against what the replicas hold in the end.
//
// Wipe, Corrupt, Skew, Replace and the removal of a dead node excuse some losses,
// and the checkers know of them only if they come through Unleash or Play. Any
// other fault can be called directly.
type Recording struct {
	cluster  *Cluster
	recorder *history.Recorder
	skew     time.Duration
	changes  Changes
	// counters has the last ones seen of each start of each node.
	counters map[*node.Node]*wire.Counters
}

// Record starts a recording. The keys that it is used for must be absent, and be
// written through its buckets only, with a different value each time.
func (c *Cluster) Record() *Recording {
	return &Recording{cluster: c, recorder: workload.NewRecorder(), counters: map[*node.Node]*wire.Counters{}}
}

// Bucket returns the bucket "default" of a new Cluster.Client(i), which records
// every call.
func (r *Recording) Bucket(i int, options ...client.DialOption) *workload.Bucket {
	c := r.cluster
	c.t.Helper()
	owners := func() int { return min(c.config.N, len(c.all())) }
	return workload.RecordGrowing(c.Client(i, options...).Bucket(wire.DefaultBucket), r.recorder, "beside "+c.Name(i), owners)
}

// Mix returns the standard workload, with a client beside each node. The even
// ones send to that node, and the odd ones to each key's owners. The config's
// Seed is the cluster's unless one is given. A recording has room for one run of
// it, since a second would write the same values.
func (r *Recording) Mix(config workload.Config) Workload {
	c := r.cluster
	c.t.Helper()
	if config.Seed == 0 {
		config.Seed = c.config.Seed
	}
	var buckets []*workload.Bucket
	for _, i := range c.Members() {
		buckets = append(buckets, r.Bucket(i, client.Prefer([]string{c.Name(i), ""}[i%2])))
	}
	return func(ctx context.Context) { workload.Run(ctx, config, buckets...) }
}

// History returns what has been recorded so far.
func (r *Recording) History() *history.History { return r.recorder.History() }

// Check lets the cluster converge, and fails the test if the history or the
// replicas break a promise. Call it when the requests have ended and the faults
// are mended. The report's counts tell whether there was anything to judge.
func (r *Recording) Check() *check.Report {
	r.cluster.t.Helper()
	report := r.Judge()
	if err := report.Err(); err != nil {
		r.cluster.t.Fatalf("chaos: %v", err)
	}
	return report
}

// Judge is Check for a test that expects violations: it only reports them.
func (r *Recording) Judge() *check.Report {
	c := r.cluster
	c.t.Helper()
	c.requireRunning()
	h := r.History()
	time.Sleep(min(time.Until(lastDoubt(h)), c.tempo.patience))
	c.Converge()
	options := check.Options{Skew: r.skew}
	if c.tempo == realTime {
		options.Overrun = time.Second
	}
	report, err := check.Run(h, r.finalState(h), options)
	if err != nil {
		c.t.Fatalf("chaos: cannot judge the history: %v", err)
	}
	return report
}

// lastDoubt returns the time until which some write of h may still be applied.
func lastDoubt(h *history.History) time.Time {
	var last time.Duration
	for _, op := range h.Ops {
		if op.Outcome == history.Indeterminate {
			last = max(last, op.Deadline)
		}
	}
	return h.Began.Add(last)
}

// finalState returns the live values of the keys that h uses. Each owner removes
// an expired value in its own time, so those are left out.
func (r *Recording) finalState(h *history.History) *check.State {
	c := r.cluster
	c.t.Helper()
	held := c.Replicas(wire.DefaultBucket)
	state := &check.State{Replicas: map[string]map[string][]string{}, At: time.Now()}
	for _, op := range h.Ops {
		if op.Kind == history.Scan || state.Replicas[op.Key] != nil {
			continue
		}
		state.Replicas[op.Key] = map[string][]string{}
		for i, replica := range held[op.Key] {
			var values []string
			for _, v := range replica.Record.Versions {
				if v.Kind != vclock.Tombstone && (v.Expires == 0 || int64(v.Expires) > state.At.UnixMilli()) {
					values = append(values, string(v.Value))
				}
			}
			state.Replicas[op.Key][c.Name(i)] = values
		}
	}
	return state
}

func (r *Recording) sampleCounters() {
	for i := range r.cluster.all() {
		if n := r.cluster.Node(i); n != nil {
			if status, err := n.Status(); err == nil {
				r.counters[n] = status.Counters
			}
		}
	}
}

// Counters returns the sum of the nodes' counters. A node's own start from zero
// when it restarts; these carry on across the restarts of Unleash and Play.
func (r *Recording) Counters() *wire.Counters {
	r.sampleCounters()
	return SumCounters(slices.Collect(maps.Values(r.counters))...)
}

// SumCounters adds up the counters of several nodes, or of several runs.
func SumCounters(all ...*wire.Counters) *wire.Counters {
	total := new(wire.Counters)
	sum := total.ProtoReflect()
	for _, counters := range all {
		for field, value := range counters.ProtoReflect().Range {
			sum.Set(field, protoreflect.ValueOfUint64(sum.Get(field).Uint()+value.Uint()))
		}
	}
	return total
}
