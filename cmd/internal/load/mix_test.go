package load

import (
	"bytes"
	"compress/flate"
	"context"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// listing is a memory that can scan, and lets a test spoil the list of keys.
type listing struct {
	*memory
	scans int
	spoil func(keys []string, limit int) []string
}

func firstKeys(keys []string, limit int) []string { return keys[:min(limit, len(keys))] }

func (l *listing) Scan(_ context.Context, span Span, each func(string, []byte)) error {
	time.Sleep(time.Millisecond)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.scans++
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(l.values)), func(k string) bool { return k <= span.After || k >= span.Before })
	slices.Sort(keys)
	for _, key := range l.spoil(keys, span.Limit) {
		each(key, l.values[key])
	}
	return nil
}

func mixPlan(t *testing.T, name string) Plan {
	t.Helper()
	workload, err := ParseWorkload(name)
	if err != nil {
		t.Fatal(err)
	}
	return Plan{Workload: workload, Callers: 4, Duration: 250 * time.Millisecond}
}

func TestEachMixHasItsShares(t *testing.T) {
	// Gets, puts, scans and new keys, for each 100 operations.
	for name, want := range map[string][4]float64{
		"inserts": {0, 100, 0, 100}, "ycsb-a": {50, 50, 0, 0}, "ycsb-b": {95, 5, 0, 0}, "ycsb-c": {100, 0, 0, 0},
		"ycsb-d": {95, 5, 0, 5}, "ycsb-e": {0, 5, 95, 5}, "ycsb-f": {100, 50, 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			m, data := preloaded(t, 150)
			store, attempts := &listing{memory: m, spoil: firstKeys}, int64(0)
			for range 2 { // keys must be new in a second run too
				r := mustRun(t, store, data, mixPlan(t, name))
				if attempts += r.Attempts; r.Errors != 0 {
					t.Errorf("%s: %v", name, r.SampleError)
				}
			}
			for i, n := range []int{m.gets, m.puts, store.scans, len(m.values) - 150} {
				if got := 100 * float64(n) / float64(attempts); math.Abs(got-want[i]) > min(want[i]/2, 5) {
					t.Errorf("%s: figure %d is %.1f, want %v", name, i, got, want)
				}
			}
		})
	}
}

func TestScansAreChecked(t *testing.T) {
	for name, spoil := range map[string]func([]string, int) []string{
		"a gap":     func(k []string, n int) []string { return firstKeys(k[min(1, len(k)):], n) },
		"cut short": func(k []string, n int) []string { return firstKeys(k, n-1) },
		"too long":  func(k []string, n int) []string { return append(firstKeys(k, n), "key000000149") },
		"reversed":  func(k []string, n int) []string { k = firstKeys(k, n); slices.Reverse(k); return k },
	} {
		synctest.Test(t, func(t *testing.T) {
			m, data := preloaded(t, 150)
			plan := Plan{Workload: Workload{ScanPercent: 100}, Callers: 1, Duration: 100 * time.Millisecond}
			if r := mustRun(t, &listing{memory: m, spoil: spoil}, data, plan); r.Errors < 60 {
				t.Errorf("%s: only %d of %d scans failed", name, r.Errors, r.Attempts)
			}
		})
	}
	if _, err := Run(t.Context(), funcs{}, dataset(t, 1), mixPlan(t, "ycsb-e")); !errors.Is(err, ErrNoScans) {
		t.Errorf("scans of a store that has none: %v", err)
	}
}

func TestAKeyIsPresentOnlyOnceAllBeforeItAre(t *testing.T) {
	var n inserts
	n.startAt(10)
	first, second := n.begin(), n.begin()
	n.end(second, true)
	n.end(first, false)
	if again := n.begin(); again != first || n.present.Load() != 10 {
		t.Errorf("after %d failed came %d, with %d present", first, again, n.present.Load())
	}
	if n.end(first, true); n.present.Load() != 12 {
		t.Errorf("%d present", n.present.Load())
	}
}

func TestTheHottestKeyGetsItsShare(t *testing.T) {
	const keys, draws = 100_000, 100_000
	// The sums of rank^-0.99 over 10^10 and 10^5 ranks.
	for by, want := range map[Distribution]float64{Zipfian: 1 / 26.469, Latest: 1 / 12.778} {
		choose, random, counts := dataset(t, keys).chooser(by), rand.New(rand.NewPCG(1, 2)), make([]int, keys)
		for range draws {
			counts[choose(random)]++
		}
		most := slices.Max(counts)
		if got := float64(most) / draws; math.Abs(got/want-1) > 0.05 || (counts[keys-1] == most) != (by == Latest) {
			t.Errorf("%s: key %d got %.4f, want %.4f", by, slices.Index(counts, most), got, want)
		}
	}
}

func TestOnlyTextCompresses(t *testing.T) {
	for kind, want := range map[Kind][2]float64{Random: {0.99, 1.01}, Text: {2, 3.5}} {
		data, err := NewDatasetOf(kind, 16, 4096)
		if err != nil {
			t.Fatal(err)
		}
		var packed bytes.Buffer
		w, _ := flate.NewWriter(&packed, flate.DefaultCompression)
		for _, value := range data.All() {
			_, _ = w.Write(value)
		}
		w.Close()
		if got := float64(16*4096) / float64(packed.Len()); got < want[0] || got > want[1] {
			t.Errorf("%s compresses by %.2f, want %v", kind, got, want)
		}
	}
}

func TestEveryRequestThatIsDueIsAccountedFor(t *testing.T) {
	for _, timeout := range []time.Duration{0, time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			hung := funcs{put: func(ctx context.Context, _ string, _ []byte) error { <-ctx.Done(); return ctx.Err() }}
			began := time.Now()
			r := mustRun(t, hung, dataset(t, 1), Plan{Callers: 3, Rate: 100, Duration: time.Second, Timeout: timeout})
			if r.Errors != 100 || (time.Since(began) > patience) != (timeout == 0) {
				t.Errorf("timeout %v: %d errors in %v", timeout, r.Errors, time.Since(began))
			}
		})
	}
}
