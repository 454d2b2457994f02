package load

import (
	"bytes"
	"context"
	"errors"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// memory is a correct store in which every operation takes a millisecond.
type memory struct {
	mu         sync.Mutex
	values     map[string][]byte
	puts, gets int
}

func (m *memory) Put(_ context.Context, key string, value []byte) error {
	time.Sleep(time.Millisecond)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.puts++
	m.values[key] = bytes.Clone(value)
	return nil
}

func (m *memory) Get(_ context.Context, key string) ([]byte, error) {
	time.Sleep(time.Millisecond)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.gets++
	value, ok := m.values[key]
	if !ok {
		return nil, ErrNoKey
	}
	return bytes.Clone(value), nil
}

// funcs is a store with whatever behaviour a test needs.
type funcs struct {
	put func(context.Context, string, []byte) error
	get func(context.Context, string) ([]byte, error)
}

func (f funcs) Put(ctx context.Context, key string, value []byte) error {
	return f.put(ctx, key, value)
}

func (f funcs) Get(ctx context.Context, key string) ([]byte, error) { return f.get(ctx, key) }

func dataset(t testing.TB, keys int) *Dataset {
	t.Helper()
	data, err := NewDataset(keys, 100)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func preloaded(t *testing.T, keys int) (*memory, *Dataset) {
	t.Helper()
	store, data := &memory{values: map[string][]byte{}}, dataset(t, keys)
	if err := Preload(t.Context(), store, data); err != nil {
		t.Fatal(err)
	}
	if store.puts != keys || len(store.values) != keys {
		t.Fatalf("preloading %d keys made %d puts of %d keys", keys, store.puts, len(store.values))
	}
	store.puts = 0
	return store, data
}

// shortPlan makes 4,000 operations of a millisecond, and measures 3,200.
func shortPlan(readPercent int) Plan {
	return Plan{
		Workload: Workload{ReadPercent: readPercent},
		Callers:  4, Warmup: 200 * time.Millisecond, Duration: 800 * time.Millisecond,
	}
}

func mustRun(t *testing.T, store Store, data *Dataset, plan Plan) *Result {
	t.Helper()
	result, err := Run(t.Context(), store, data, plan)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func near(got, want time.Duration) bool {
	return math.Abs(float64(got-want)) <= 0.008*float64(want)
}

func TestRunMeasuresAKnownStore(t *testing.T) {
	for name, gets := range map[string][2]int{"writes": {0, 0}, "50/50": {1900, 2100}, "reads": {4000, 4000}} {
		synctest.Test(t, func(t *testing.T) {
			workload, err := ParseWorkload(name)
			if err != nil {
				t.Fatal(err)
			}
			store, data := preloaded(t, 700)
			r := mustRun(t, store, data, shortPlan(workload.ReadPercent))
			if r.Ops != 3200 || r.OpsPerSecond() != 4000 || r.Errors != 0 || !near(r.Latency.Quantile(0.5), time.Millisecond) {
				t.Errorf("%s: %d ops, %v/s, p50 %v, error %v", name, r.Ops, r.OpsPerSecond(), r.Latency.Quantile(0.5), r.SampleError)
			}
			if store.gets+store.puts != 4000 || store.gets < gets[0] || store.gets > gets[1] {
				t.Errorf("%s: %d gets and %d puts", name, store.gets, store.puts)
			}
		})
	}
}

func TestRunCatchesWrongValues(t *testing.T) {
	faults := map[string]func(right, other []byte) ([]byte, error){
		"another key's": func(_, other []byte) ([]byte, error) { return other, nil },
		"flipped bit":   func(v, _ []byte) ([]byte, error) { v[99] ^= 1; return v, nil },
		"cut short":     func(v, _ []byte) ([]byte, error) { return v[:96], nil },
		"too long":      func(v, _ []byte) ([]byte, error) { return append(v, 0), nil },
		"zeroed":        func(v, _ []byte) ([]byte, error) { clear(v); return v, nil },
		"empty":         func(_, _ []byte) ([]byte, error) { return nil, nil },
		"missing":       func(_, _ []byte) ([]byte, error) { return nil, ErrNoKey },
	}
	for name, fault := range faults {
		synctest.Test(t, func(t *testing.T) {
			store, data := preloaded(t, 2)
			other := map[string][]byte{data.name(0): store.values[data.name(1)], data.name(1): store.values[data.name(0)]}
			r := mustRun(t, funcs{get: func(ctx context.Context, key string) ([]byte, error) {
				right, _ := store.Get(ctx, key)
				return fault(right, other[key])
			}}, data, shortPlan(100))
			want := ErrWrongValue
			if name == "missing" {
				want = ErrNoKey
			}
			if r.Ops != 0 || r.Errors != 4000 || !errors.Is(r.SampleError, want) {
				t.Errorf("%s: %d ops, %d errors such as %v", name, r.Ops, r.Errors, r.SampleError)
			}
		})
	}
}

func TestAStallAtTheEndShowsInLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := funcs{put: func(context.Context, string, []byte) error { time.Sleep(3 * time.Second); return nil }}
		r := mustRun(t, slow, dataset(t, 1), shortPlan(0))
		if r.Ops != 0 || !near(r.Latency.Quantile(0.99), 3*time.Second) {
			t.Errorf("%d ops, p99 %v", r.Ops, r.Latency.Quantile(0.99))
		}
	})
}

func TestAStoreThatNeverAnswersFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hung := funcs{put: func(ctx context.Context, _ string, _ []byte) error { <-ctx.Done(); return ctx.Err() }}
		if err := Preload(t.Context(), hung, dataset(t, 1000)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("preload: %v", err)
		}
		if r := mustRun(t, hung, dataset(t, 1), shortPlan(0)); r.Ops != 0 || r.Errors != 4 {
			t.Errorf("%d ops, %d errors", r.Ops, r.Errors)
		}
	})
}

func TestAnInterruptedRunHasNoResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, data := preloaded(t, 1)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(10*time.Millisecond, cancel)
		if _, err := Run(ctx, store, data, shortPlan(0)); !errors.Is(err, context.Canceled) || store.puts > 44 {
			t.Errorf("error %v after %d puts", err, store.puts)
		}
	})
}

func TestBadSettingsAreRefused(t *testing.T) {
	for _, plan := range []Plan{{Duration: 1}, {Callers: 1}, {Callers: 1, Duration: 1, Warmup: -1}} {
		if _, err := Run(t.Context(), nil, dataset(t, 1), plan); err == nil {
			t.Errorf("ran %+v", plan)
		}
	}
	for _, size := range [][2]int{{0, 100}, {1, MinValueBytes - 1}} {
		if _, err := NewDataset(size[0], size[1]); err == nil {
			t.Errorf("made %d keys of %d bytes", size[0], size[1])
		}
	}
	if _, err := ParseWorkload("scans"); err == nil {
		t.Error("parsed an unknown workload")
	}
}

// instant returns a caller whose store holds one key and costs almost nothing.
func instant(t testing.TB) *caller {
	held := make([]byte, 100)
	data := dataset(t, 1)
	data.values.fill(held, 0, 0)
	return newCaller(funcs{
		put: func(_ context.Context, _ string, value []byte) error { copy(held, value); return nil },
		get: func(context.Context, string) ([]byte, error) { return held, nil },
	}, data, shortPlan(50), data.chooser(Zipfian), 0)
}

func TestOperationsAllocateOnlyTheKey(t *testing.T) {
	c, ctx := instant(t), t.Context()
	allocs := testing.AllocsPerRun(10, func() {
		for range 100 {
			c.operate(ctx)
		}
	})
	if allocs > 100 || c.result.Errors != 0 {
		t.Errorf("%v allocations, %d errors", allocs, c.result.Errors)
	}
}

func BenchmarkOperation(b *testing.B) {
	c, ctx := instant(b), b.Context()
	for b.Loop() {
		c.operate(ctx)
	}
}
