package query_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

func TestValuesReadAsTheyDoForGet(t *testing.T) {
	t.Run("at a glance", func(t *testing.T) { valuesReadAsForGet(t, 0) })
	t.Run("in steps", func(t *testing.T) { valuesReadAsForGet(t, 20) })
}

func valuesReadAsForGet(t *testing.T, tombstones int) {
	inWorld(t, chaos.Config{Nodes: 3}, 0, func(w *world) {
		t, ctx, c := w.t, w.t.Context(), w.Client(0)
		must(t, c.EnsureBucket(ctx, "newest", client.BucketConfig{Newest: true}))
		for name, siblings := range map[string]uint64{wire.DefaultBucket: 1, "newest": 0} {
			b := c.Bucket(name)
			for i := range tombstones {
				must(t, b.Delete(ctx, fmt.Sprint(i)))
			}
			must(t, b.Put(ctx, "expired", []byte("1"), client.TTL(time.Second)))
			must(t, b.Put(ctx, "deleted", []byte("2")))
			must(t, b.Delete(ctx, "deleted"))
			must(t, b.Put(ctx, "\xff", []byte("3"), client.TTL(time.Hour)))
			for i, value := range []string{"20", "10"} {
				_, err := w.Client(i, client.Prefer(w.Name(i))).Bucket(name).Incr(ctx, "counter", 4)
				must(t, err)
				_, err = b.Write(ctx, "differ", []byte(value), "")
				must(t, err)
				_, err = b.Write(ctx, "same", []byte("5"), "")
				must(t, err)
				time.Sleep(time.Second)
			}
			result := b.Query(ctx, client.Query{})
			var got list
			for row, err := range result.Rows {
				var key any
				var value int
				must(t, errors.Join(err, row.Scan(&key, &value)))
				got = append(got, fmt.Sprintf("%q %v %d", row.Key, key, value))
			}
			want := list{`"counter" counter 8`, `"differ" differ 10`, `"same" same 5`, `"\xff" map[base64:/w==] 3`}
			if s := result.Summary; !slices.Equal(got, want) || s.Read != 4 || s.Siblings != siblings || !slices.Equal(result.Columns, list{"key", "value"}) {
				t.Errorf("%s: got %q, %q, %v", name, result.Columns, got, s)
			}
		}
	})
}

func TestWhatCannotBeAnsweredIsAnError(t *testing.T) {
	inWorld(t, chaos.Config{Nodes: 3}, 600, func(w *world) {
		t, c := w.t, w.Client(0)
		must(t, w.keys.Put(t.Context(), "z", []byte(`"`+strings.Repeat("a", 100_000)+`"`)))
		refused := func(want error, words string, b *client.Bucket, q client.Query, options ...client.ReadOption) {
			t.Helper()
			if _, err := ask(t, b, q, options...); !errors.Is(err, want) || !strings.Contains(err.Error(), words) {
				t.Errorf("got %v, want %v with %q", err, want, words)
			}
		}
		refused(client.ErrInvalid, "^", w.keys, client.Query{Where: "value.n >"})
		refused(client.ErrInvalid, "has 3 replicas", w.keys, client.Query{}, client.R(4))
		refused(client.ErrNoBucket, "nope", c.Bucket("nope"), client.Query{})
		refused(client.ErrTooLarge, "prefix", w.keys, client.Query{Prefix: strings.Repeat("k", wire.MaxKeyBytes+1)})
		refused(client.ErrTooLarge, `on the key "z"`, w.keys, client.Query{Select: list{`value.replace("a", value)`}})

		must(t, c.EnsureBucket(t.Context(), "doomed", client.BucketConfig{}))
		w.Pause(2) // which a query at All waits for
		dropped := false
		refused(client.ErrNoBucket, "dropped", c.Bucket("doomed").With(client.All), client.Query{Progress: func(*wire.QuerySummary) {
			if !dropped {
				dropped = true
				must(t, c.DropBucket(t.Context(), "doomed"))
			}
		}})
	})
}

func TestAQueryEndsWithItsCallerAndAMemberRunsOnlySoMany(t *testing.T) {
	inWorld(t, chaos.Config{Nodes: 3}, 600, func(w *world) {
		const most = 16
		w.slowLinks(400 * time.Millisecond)
		ctx, leave := context.WithCancel(w.t.Context())
		begun, ended := make(chan struct{}, most), make(chan error)
		for range most {
			go func() {
				announce := sync.OnceFunc(func() { begun <- struct{}{} })
				var last error
				for _, last = range w.keys.Query(ctx, client.Query{Count: true, Progress: func(*wire.QuerySummary) { announce() }}).Rows {
					continue
				}
				ended <- last
			}()
		}
		for range most {
			<-begun
		}
		// With next to no time, a query cannot wait for its turn.
		start := func() (started bool, err error) {
			ctx, cancel := context.WithTimeout(w.t.Context(), 50*time.Millisecond)
			defer cancel()
			for _, err = range w.keys.Query(ctx, client.Query{Progress: func(*wire.QuerySummary) { started = true }}).Rows {
				break
			}
			return started, err
		}
		if started, err := start(); started || !errors.Is(err, client.ErrBusy) {
			w.t.Errorf("one query too many: %v", err)
		}
		leave()
		for range most {
			if err := <-ended; !errors.Is(err, context.Canceled) {
				w.t.Errorf("a query that was given up: %v", err)
			}
		}
		if started, err := start(); !started {
			w.t.Errorf("the queries that were given up are still running: %v", err)
		}
	})
}

func TestLongRowsComeInOrderPastASlowOwner(t *testing.T) {
	inWorld(t, chaos.Config{Nodes: 3, N: 1}, 0, func(w *world) {
		keys := 120
		if testing.Short() {
			keys = 12
		}
		for i := range keys {
			must(w.t, w.keys.Put(w.t.Context(), fmt.Sprint(1000+i), []byte(`"`+strings.Repeat("a", 2000)+`"`)))
		}
		w.Delay(1, 0, 300*time.Millisecond)
		next := 1000
		// The other two have more rows between them than may be held.
		for row, err := range w.keys.Query(w.t.Context(), client.Query{Select: list{`value.replace("a", "` + strings.Repeat("b", 150) + `")`}}).Rows {
			if must(w.t, err); row.Key != fmt.Sprint(next) {
				w.t.Fatalf("got the key %s, want %d", row.Key, next)
			}
			next++
		}
		if next != 1000+keys {
			w.t.Errorf("the rows ended before %d", next)
		}
	})
}

func TestACallerThatStopsReadingLosesItsQuery(t *testing.T) {
	inWorld(t, chaos.Config{Nodes: 1}, 220, func(w *world) {
		var last error
		stall := sync.OnceFunc(func() { time.Sleep(6 * time.Minute) })
		for _, last = range w.keys.Query(w.t.Context(), wideRows()).Rows {
			stall()
		}
		if !errors.Is(last, client.ErrUnavailable) || !strings.Contains(last.Error(), "none of its rows were read") {
			w.t.Errorf("the last item was %v", last)
		}
	})
}
