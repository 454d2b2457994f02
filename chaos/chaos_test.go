package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A witness takes a test's place, and keeps what would have been printed.
type witness struct {
	*testing.T
	output strings.Builder
	failed bool
}

func (w *witness) Failed() bool                    { return w.failed }
func (w *witness) Logf(format string, args ...any) { fmt.Fprintf(&w.output, format+"\n", args...) }

func (w *witness) Fatalf(format string, args ...any) {
	w.Logf(format, args...)
	w.failed = true
	runtime.Goexit()
}

// outputOf returns what a test on fake time prints, which is nothing unless it fails.
func outputOf(t *testing.T, test func(chaos.TB)) string {
	w := new(witness)
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Minute) }) // as in chaos.Run
		w.T = t
		done := make(chan struct{})
		go func() {
			defer close(done)
			test(w)
		}()
		<-done
	})
	return w.output.String()
}

func wantOutput(t *testing.T, output string, patterns ...string) {
	t.Helper()
	for _, p := range patterns {
		if !regexp.MustCompile(p).MatchString(output) {
			t.Errorf("the output does not match %s:\n%s", p, output)
		}
	}
}

func TestConvergeNamesWhatDiffers(t *testing.T) {
	output := outputOf(t, func(tb chaos.TB) {
		c := chaos.Start(tb, chaos.Config{Seed: 42})
		c.Partition([]int{0}, []int{1})
		left, right := c.Client(0).Bucket("default").With(client.One), c.Client(1).Bucket("default").With(client.One)
		if err := errors.Join(left.Put(context.Background(), "cart", []byte("tea")), right.Delete(context.Background(), "cart")); err != nil {
			tb.Fatalf("%v", err)
		}
		c.Converge()
	})
	wantOutput(t, output, "did not converge", `"cart": n0 has "tea" \(.*\); n1 has a tombstone \(.*\); n2 has nothing`,
		"n0 holds 2 hints", "seed 42", `partition \[\[0\] \[1\]\]`)
}

func TestMisuseFailsTheTest(t *testing.T) {
	for want, misuse := range map[string]func(*chaos.Cluster){
		"there is no node 1":      func(c *chaos.Cluster) { c.Crash(1) },
		"named twice":             func(c *chaos.Cluster) { c.Partition([]int{0}, []int{0}) },
		"from 0 to 1, not 30":     func(c *chaos.Cluster) { c.Lose(0, 0, 30) },
		"which does not hold it":  func(c *chaos.Cluster) { c.Corrupt(0, "default", "k") },
		"n0 is stopped; Restart ": func(c *chaos.Cluster) { c.Stop(0); c.Record().Check() },
	} {
		wantOutput(t, outputOf(t, func(tb chaos.TB) { misuse(chaos.Start(tb, chaos.Config{Nodes: 1})) }), want)
	}
}

func TestBothSidesOfAPartitionEndAsSiblings(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 5}, func(t *testing.T, c *chaos.Cluster) {
		owners := c.Owners("default", "ann")
		left, right := c.Client(owners[0]).Bucket("default"), c.Client(owners[1]).Bucket("default")
		c.Partition(owners[:1])
		must(t, left.Put(t.Context(), "ann", []byte("tea"), client.Any))
		must(t, right.Put(t.Context(), "ann", []byte("milk"), client.Any))
		time.Sleep(10 * time.Minute)
		if err := left.Put(t.Context(), "ann", []byte("no")); !errors.Is(err, client.ErrUnavailable) {
			t.Errorf("a quorum write on the small side gave %v", err)
		}
		if len(c.Differences()) != 1 {
			t.Errorf("the differences are %q", c.Differences())
		}
		c.Heal()
		c.Converge()
		for _, i := range owners {
			if held := c.Replica(i, "default", "ann"); len(held.Values) != 2 {
				t.Errorf("node %d has %v", i, held)
			}
		}
	})
}

func TestReclaimForgetsADelete(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		b := c.Client(0).Bucket("default")
		must(t, b.Put(t.Context(), "k", []byte("v")))
		c.Crash(2)
		must(t, b.Delete(t.Context(), "k"))
		c.Restart(2)
		c.Reclaim()
		if left := c.Replicas("default"); len(left) != 0 {
			t.Errorf("the replicas still hold %v", left)
		}
	})
}

func TestOneNodeOnRealTime(t *testing.T) {
	t.Parallel()
	b := chaos.Start(t, chaos.Config{Nodes: 1}).Client(0).Bucket("default")
	must(t, b.Put(t.Context(), "k", []byte("v")))
	if v, err := b.Get(t.Context(), "k", client.All); string(v) != "v" {
		t.Errorf("got %q, %v", v, err)
	}
}

// BenchmarkPartitionHealConverge is a whole test on five nodes, from start to
// cleanup. It is on real time, since a benchmark cannot enter a synctest bubble.
func BenchmarkPartitionHealConverge(b *testing.B) {
	benchmarkTest(b, func(tb chaos.TB) {
		c := chaos.Start(tb, chaos.Config{Nodes: 5})
		owners := c.Owners("default", "ann")
		c.Partition(owners[:1])
		for _, i := range owners[:2] {
			if err := c.Client(i).Bucket("default").Put(b.Context(), "ann", []byte(c.Name(i)), client.Any); err != nil {
				b.Fatal(err)
			}
		}
		c.Heal()
		c.Converge()
	})
}

func BenchmarkStartOneNode(b *testing.B) {
	benchmarkTest(b, func(tb chaos.TB) {
		if err := chaos.Start(tb, chaos.Config{Nodes: 1}).Client(0).Bucket("default").Put(b.Context(), "k", nil); err != nil {
			b.Fatal(err)
		}
	})
}

// A round is one iteration of a benchmark, with cleanups of its own.
type round struct {
	*testing.B
	cleanups []func()
}

func (r *round) Cleanup(f func()) { r.cleanups = append(r.cleanups, f) }

func benchmarkTest(b *testing.B, test func(chaos.TB)) {
	for b.Loop() {
		r := &round{B: b}
		test(r)
		for _, cleanup := range slices.Backward(r.cleanups) {
			cleanup()
		}
	}
}
