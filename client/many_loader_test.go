package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

const loadTimeout = 5 * time.Second

func textRow(key string, values ...string) Row {
	row := Row{Key: key}
	for _, v := range values {
		row.Values = append(row.Values, Value{Data: []byte(v)})
	}
	return row
}

// numberedRows yields count rows with distinct keys, or no end of them if count
// is negative.
func numberedRows(count, size int) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		values := []Value{{Data: make([]byte, size)}}
		for i := 0; i != count; i++ {
			if !yield(Row{fmt.Sprint(i), values}, nil) {
				return
			}
		}
	}
}

func listedRows(rows []Row) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	}
}

// A write in doubt lands at the last moment that it can, or never.
func TestLoaderLeavesTheLastRowOfEachKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := make([]Row, rapid.IntRange(1, 30).Draw(t, "rows"))
		want := map[string][]string{}
		for i := range rows {
			key := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "key")
			want[key] = []string{fmt.Sprint(i, "x"), fmt.Sprint(i, "y"), fmt.Sprint(i, "z")}[:rapid.IntRange(1, 3).Draw(t, "siblings")]
			rows[i] = textRow(key, want[key]...)
		}
		faults := map[string][]string{}
		for _, key := range []string{"a", "b", "c"} {
			faults[key] = rapid.SliceOf(rapid.SampledFrom([]string{"none", "busy", "unavailable", "lost", "late"})).Draw(t, "faults")
		}
		rapid.SyncTest(t, func(t *rapid.T) {
			var mu sync.Mutex
			got, doubts := map[string][]string{}, map[string]int{}
			write := func(ctx context.Context, r Row, i int) error {
				key, v, overwrite := r.Key, r.Values[i], i == 0
				apply := func() {
					mu.Lock()
					defer mu.Unlock()
					if overwrite {
						got[key] = nil
					}
					got[key] = append(got[key], string(v.Data))
				}
				mu.Lock()
				fault, row := "none", strings.TrimRight(string(v.Data), "xyz")
				if len(faults[key]) > 0 && doubts[row] < 2 {
					fault, faults[key] = faults[key][0], faults[key][1:]
				}
				if fault == "lost" || fault == "late" {
					doubts[row]++
				}
				mu.Unlock()
				switch deadline, _ := ctx.Deadline(); fault {
				case "busy":
					return ErrBusy
				case "unavailable":
					return ErrUnavailable
				case "late":
					time.AfterFunc(time.Until(deadline)-1, apply)
					return ErrIndeterminate
				case "lost":
					return ErrIndeterminate
				}
				apply()
				return nil
			}
			var last Progress
			if err := newLoader(write, time.Hour, func(p Progress) { last = p }).load(context.Background(), listedRows(rows)); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Hour) // for any write still on its way
			mu.Lock()
			defer mu.Unlock()
			for key := range want {
				if !slices.Equal(got[key], want[key]) {
					t.Errorf("%s holds %q, want %q", key, got[key], want[key])
				}
			}
			if last.Rows != int64(len(rows)) || last.Rewritten != int64(len(doubts)) {
				t.Errorf("progress is %+v, want %d rows with %d rewritten", last, len(rows), len(doubts))
			}
		})
	})
}

func TestLoaderLetsRowsFlowPastThoseInDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rows, doubted = 2_500, 1_250 // more than can be in flight
		began := time.Now()
		var early atomic.Int64
		write := func(context.Context, Row, int) error {
			if time.Since(began) == 0 && early.Add(1) <= doubted {
				return ErrIndeterminate
			}
			return nil
		}
		if err := newLoader(write, loadTimeout, nil).load(t.Context(), numberedRows(rows, 1)); err != nil {
			t.Fatal(err)
		}
		if early.Load() != rows || time.Since(began) != loadTimeout {
			t.Errorf("%d rows went at once and all took %v, want %d and %v", early.Load(), time.Since(began), rows, loadTimeout)
		}
	})
}

func TestLoaderGivesUp(t *testing.T) {
	for _, c := range []struct {
		failure error
		within  time.Duration
	}{
		{ErrBusy, patientTimeouts * loadTimeout},
		{ErrUnavailable, patientTimeouts * loadTimeout},
		{ErrIndeterminate, patientTimeouts * loadTimeout},
		{ErrNoBucket, 0},
		{errors.Join(ErrUnavailable, ErrClosed), 0},
		{errors.Join(ErrIndeterminate, ErrClosed), 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			write := func(context.Context, Row, int) error { return c.failure }
			err := newLoader(write, loadTimeout, nil).load(t.Context(), numberedRows(-1, 1))
			if took := time.Since(began); !errors.Is(err, c.failure) || took > c.within || took < c.within/2 {
				t.Errorf("with %q: got %v after %v, want it within %v", c.failure, err, took, c.within)
			}
		})
	}
}

func TestLoaderReportsDoubtBesideAnotherFailure(t *testing.T) {
	for _, failure := range []error{ErrNoBucket, context.Canceled} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			write := func(_ context.Context, row Row, _ int) error {
				if row.Key == "0" {
					return ErrIndeterminate
				}
				if time.Sleep(time.Second); errors.Is(failure, context.Canceled) {
					cancel()
				}
				return failure
			}
			err := newLoader(write, loadTimeout, nil).load(ctx, numberedRows(2, 1))
			if !errors.Is(err, failure) || !errors.Is(err, ErrIndeterminate) {
				t.Errorf("got %v, want both %v and doubt", err, failure)
			}
		})
	}
}

func TestLoaderBoundsWhatIsInFlight(t *testing.T) {
	for _, c := range []struct{ rows, size, want int }{{15_000, 0, 1024}, {64, 1<<20 - rowBytes, 16}, {3, 2 * mostFlyingBytes, 1}} {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			flying, most := 0, 0
			count := func(n int) {
				mu.Lock()
				defer mu.Unlock()
				flying += n
				most = max(most, flying)
			}
			write := func(context.Context, Row, int) error {
				count(1)
				time.Sleep(time.Millisecond)
				count(-1)
				return nil
			}
			if err := newLoader(write, loadTimeout, nil).load(t.Context(), numberedRows(c.rows, c.size)); err != nil || most != c.want {
				t.Errorf("rows of %d bytes: %d were in flight, want %d; error %v", c.size, most, c.want, err)
			}
		})
	}
}

func TestLoaderBoundsWhatWaitsBehindOneKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var taken atomic.Int64
		rows := func(yield func(Row, error) bool) {
			for yield(textRow("k", ""), nil) {
				taken.Add(1)
			}
		}
		write := func(context.Context, Row, int) error {
			time.Sleep(time.Second)
			if n := taken.Load(); n != heldBytes/rowBytes {
				t.Errorf("%d rows are held, want %d", n, heldBytes/rowBytes)
			}
			return ErrNoBucket
		}
		if err := newLoader(write, loadTimeout, nil).load(t.Context(), rows); !errors.Is(err, ErrNoBucket) {
			t.Error(err)
		}
	})
}

// At 20 rows a second, a full window would take forty timeouts to drain.
func TestLoaderKeepsToThePaceOfASlowCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rows, each = 2000, 50 * time.Millisecond
		began, disk := time.Now(), make(chan struct{}, 1)
		write := func(ctx context.Context, row Row, _ int) error {
			disk <- struct{}{}
			defer func() { <-disk }()
			if deadline, _ := ctx.Deadline(); time.Now().After(deadline) {
				return fmt.Errorf("row %s timed out", row.Key)
			}
			time.Sleep(each)
			return nil
		}
		if err := newLoader(write, loadTimeout, nil).load(t.Context(), numberedRows(rows, 1)); err != nil || time.Since(began) != rows*each {
			t.Errorf("took %v, want %v; error %v", time.Since(began), rows*each, err)
		}
	})
}
