package members

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/chaos/history"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

const bucket = wire.DefaultBucket

// size picks a count: for -short, for every day, or for SHOAL_FULL_SCALE.
func size(short, usual, full int) int {
	if os.Getenv("SHOAL_FULL_SCALE") == "1" {
		return full
	}
	return map[bool]int{true: short, false: usual}[testing.Short()]
}

// A story is one test's cluster.
type story struct {
	*chaos.Cluster
	*testing.T
}

func tell(t *testing.T, config chaos.Config, play func(story)) {
	t.Helper()
	t.Parallel()
	chaos.Run(t, config, func(t *testing.T, c *chaos.Cluster) { play(story{c, t}) })
}

func (s story) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// latency delays every link, those of nodes that are still to be added too, so
// that a change takes time. Converge still holds the network to be whole.
func (s story) latency(d time.Duration) {
	const nodes = 20
	network := s.Network()
	for from := range nodes {
		for to := range nodes {
			if from != to {
				network.Delay(network.Host(fmt.Sprint("127.0.1.", from+1)), network.Host(fmt.Sprint("127.0.1.", to+1)), d)
			}
		}
	}
}

// await looks every few milliseconds, so as to miss no stage of a change.
func (s story) await(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("waited a minute for %s", what)
		}
	}
}

// report is node i's status, or nil while it is blank.
func (s story) report(i int) *wire.MemberStatus {
	status, _ := s.Node(i).Status()
	return status
}

// stored is a set of keys, in order, each of which has itself for its value.
type stored []string

func numbered(count int) stored {
	keys := make(stored, count)
	for i := range keys {
		keys[i] = fmt.Sprintf("stored/%05d", i)
	}
	return keys
}

func (s story) store(b *client.Bucket, count int, options ...client.WriteOption) stored {
	s.Helper()
	keys := numbered(count)
	s.must(keys.each(func(key string) error { return b.Put(s.Context(), key, []byte(key), options...) }))
	return keys
}

func (keys stored) each(do func(key string) error) error {
	var g errgroup.Group
	g.SetLimit(256)
	for _, key := range keys {
		g.Go(func() error { return do(key) })
	}
	return g.Wait()
}

func (keys stored) read(ctx context.Context, b *client.Bucket) error {
	return keys.each(func(key string) error {
		v, err := b.Get(ctx, key)
		if err == nil && string(v) != key {
			err = fmt.Errorf("%s has the value %q", key, v)
		}
		return err
	})
}

// wantOnOwners fails unless each key is on its n owners, and on no other node.
func (s story) wantOnOwners(bucket string, keys stored, n int) {
	s.Helper()
	held := s.Replicas(bucket)
	for _, key := range keys {
		owners := s.Owners(bucket, key)
		lacks := func(i int) bool { v := held[key][i].Values; return len(v) != 1 || string(v[0]) != key }
		if len(owners) != n || len(held[key]) != n || slices.ContainsFunc(owners, lacks) {
			s.Fatalf("%s should be on %d owners; they are %v, and the copies %v", key, n, owners, held[key])
		}
	}
}

// keyWhere returns a key whose owners pass a test.
func (s story) keyWhere(test func(owners []int) bool) string {
	s.Helper()
	for i := range 10_000 {
		if key := fmt.Sprint("k", i); test(s.Owners(bucket, key)) {
			return key
		}
	}
	s.Fatal("no key has such owners")
	return ""
}

// meanwhile runs workloads until the function that it returns is called.
func (s story) meanwhile(workloads ...chaos.Workload) (stop func()) {
	ctx, cancel := context.WithCancel(s.Context())
	var wg sync.WaitGroup
	for _, w := range workloads {
		wg.Go(func() { w(ctx) })
	}
	stop = func() {
		cancel()
		wg.Wait()
	}
	s.Cleanup(stop)
	return stop
}

// every repeats a round, with a pause after each. A round is never cut short.
func every(pause time.Duration, round func(ctx context.Context, n int)) chaos.Workload {
	return func(ctx context.Context) {
		for n := 0; ctx.Err() == nil; n++ {
			round(context.WithoutCancel(ctx), n)
			time.Sleep(pause)
		}
	}
}

// putThenGet has a caller beside each of some nodes overwrite keys at Quorum, and
// read each back beside the next node. The recording is left to judge them.
func putThenGet(r *chaos.Recording, pause time.Duration, nodes []int, options ...client.DialOption) (callers []chaos.Workload) {
	const keys = 20
	for at, i := range nodes {
		writer, reader := r.Bucket(i, options...), r.Bucket(nodes[(at+1)%len(nodes)], options...)
		callers = append(callers, every(pause, func(ctx context.Context, n int) {
			key := fmt.Sprint("load/", i, "/", n%keys)
			_, _ = reader.Read(ctx, key)
			_ = writer.Put(ctx, key, fmt.Append(nil, n))
			_, _ = reader.Read(ctx, key)
		}))
	}
	return callers
}

// wantNoFailure checks a recording, and that all its requests succeeded.
func (s story) wantNoFailure(r *chaos.Recording) {
	s.Helper()
	if r.Check().FreshReads == 0 {
		s.Error("no read was bound to be fresh")
	}
	for _, op := range r.History().Ops {
		if op.Outcome != history.Acknowledged {
			s.Fatalf("a request failed: %v", op)
		}
	}
}
