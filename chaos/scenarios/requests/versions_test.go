package requests

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

func TestTwoWritesFromOneVersionLeaveTwoSiblings(t *testing.T) {
	chaos.Run(t, unhealed(3), func(t *testing.T, c *chaos.Cluster) {
		ctx, first := t.Context(), via(t, c, 0)
		for key, second := range map[string]*client.Bucket{"one coordinator": first, "two coordinators": via(t, c, 1)} {
			must(t, first.Put(ctx, key, []byte("base"), client.All))
			base := wantRead(t, first, key, "base")
			tea, err := first.Write(ctx, key, []byte("tea"), base, client.All)
			must(t, err)
			wantValues(t, tea.Values, "tea")
			milk, err := second.Write(ctx, key, []byte("milk"), base, client.All)
			must(t, err)
			wantValues(t, milk.Values, "tea", "milk")
			wantError(t, errorOf(first.Get(ctx, key)), client.ErrConflict, key, "2 siblings")

			// A write's version covers what that write returned, and no more.
			must(t, errorOf(first.Write(ctx, key, []byte("green tea"), tea.Version)))
			both := wantRead(t, second, key, "green tea", "milk")
			must(t, errorOf(second.Write(ctx, key, []byte("latte"), both)))
			wantRead(t, first, key, "latte")
		}

		for range 2 {
			must(t, errorOf(first.Write(ctx, "equal", []byte("same"), "")))
		}
		wantRead(t, first, "equal", "same", "same")
		if v, err := first.Get(ctx, "equal"); string(v) != "same" {
			t.Errorf("Get of equal siblings gave %q, %v", v, err)
		}
		must(t, first.Put(ctx, "equal", []byte("new")))
		wantRead(t, first, "equal", "new")
	})
}

func TestTwoClientsTakingTurnsNeverSeeMoreThanTwoSiblings(t *testing.T) {
	chaos.Run(t, unhealed(3), func(t *testing.T, c *chaos.Cluster) {
		for _, second := range []int{0, 1} {
			key, writers := fmt.Sprint("via", second), [2]*client.Bucket{via(t, c, 0), via(t, c, second)}
			var versions [2]client.Version
			turns := 2 * scaled(500)
			for turn := range turns {
				e, err := writers[turn%2].Write(t.Context(), key, fmt.Append(nil, turn), versions[turn%2], client.All)
				must(t, err)
				if versions[turn%2] = e.Version; len(e.Values) != min(turn+1, 2) {
					t.Fatalf("turn %d left %q", turn, e.Values)
				}
			}
			wantRead(t, writers[0], key, fmt.Sprint(turns-2), fmt.Sprint(turns-1))
			if clock := c.Replica(2, bucket, key).Record.Clock; len(clock) != second+1 {
				t.Errorf("%d coordinators left the clock %v", second+1, clock)
			}
		}
	})
}

func TestOverwriteThroughAStaleOwnerReplacesTheOlderValue(t *testing.T) {
	chaos.Run(t, unhealed(3), func(t *testing.T, c *chaos.Cluster) {
		ctx := t.Context()
		wantSecondRounds := func(want uint64) {
			t.Helper()
			if got := total(c, (*wire.Counters).GetSecondRounds); got != want {
				t.Errorf("%d second rounds, want %d", got, want)
			}
		}
		for i := range 6 {
			must(t, via(t, c, i%3).Put(ctx, "put", fmt.Append(nil, i), client.All))
		}
		wantSecondRounds(0)

		isolate(c, 2)
		fresh := via(t, c, 0)
		for _, key := range []string{"put", "delete", "write"} {
			must(t, fresh.Put(ctx, key, []byte("older")))
		}
		mend(c)
		wantValues(t, c.Replica(2, bucket, "put").Values, "5")

		stale := via(t, c, 2)
		must(t, stale.Put(ctx, "put", []byte("newer")))
		wantSecondRounds(1)
		must(t, stale.Delete(ctx, "delete"))
		wantSecondRounds(2)
		must(t, errorOf(stale.Write(ctx, "write", []byte("beside"), "")))
		wantSecondRounds(2)

		synctest.Wait()
		for i := range 3 {
			wantValues(t, c.Replica(i, bucket, "put").Values, "newer")
			wantValues(t, c.Replica(i, bucket, "delete").Values)
		}
		wantRead(t, fresh, "write", "older", "beside")
	})
}

func TestDeletesRemoveOnlyWhatTheySaw(t *testing.T) {
	chaos.Run(t, unhealed(3), func(t *testing.T, c *chaos.Cluster) {
		ctx, a, b := t.Context(), via(t, c, 0), via(t, c, 1)
		for _, deleteFirst := range []bool{true, false} {
			must(t, a.Put(ctx, "k", []byte("base")))
			base := wantRead(t, a, "k", "base")
			steps := []func() error{
				func() error { return errorOf(b.Write(ctx, "k", []byte("kept"), base)) },
				func() error { return a.DeleteVersion(ctx, "k", base) },
			}
			if deleteFirst {
				slices.Reverse(steps)
			}
			for _, step := range steps {
				must(t, step())
			}
			if v, err := a.Get(ctx, "k"); string(v) != "kept" {
				t.Errorf("a value beside a delete gave %q, %v", v, err)
			}
		}
		must(t, a.DeleteVersion(ctx, "k", ""))
		must(t, a.DeleteVersion(ctx, "k", wantRead(t, b, "k", "kept")))
		wantError(t, errorOf(b.Get(ctx, "k")), client.ErrNotFound, `"k"`)

		// The version of an absent key replaces its tombstones.
		must(t, errorOf(b.Write(ctx, "k", []byte("again"), wantRead(t, b, "k"), client.All)))
		if held := c.Replica(2, bucket, "k"); len(held.Record.Versions) != 1 {
			t.Errorf("the record is %v", held)
		}
		must(t, a.Delete(ctx, "never written"))
	})
}

func TestKeysAndValuesAreAnyBytes(t *testing.T) {
	chaos.Run(t, unhealed(3), func(t *testing.T, c *chaos.Cluster) {
		ctx, writer, reader := t.Context(), via(t, c, 0), via(t, c, 1)
		keys := []string{"\x00", "\x00\x00", " ", "a", "a\x00", "a//b", "a/b", "é", "\xff", "\xff\x00", "\xff\xff"}
		for _, key := range keys {
			must(t, writer.Put(ctx, key, []byte(key+"\xfe\x00")))
		}
		for _, key := range keys {
			wantRead(t, reader, key, key+"\xfe\x00")
		}
		wantKeys(t, reader, "", keys)
		wantKeys(t, reader, "\x00", keys[:2])
		wantKeys(t, reader, "\xff", keys[8:])

		for _, empty := range [][]byte{nil, {}} {
			must(t, writer.Put(ctx, "empty", empty))
			if v, err := reader.Get(ctx, "empty"); v == nil || len(v) != 0 {
				t.Errorf("an empty value gave %#v, %v", v, err)
			}
			wantKeys(t, reader, "empty", []string{"empty"})
		}
	})
}

func TestAValueComesWithItsTypeAndTimes(t *testing.T) {
	chaos.Run(t, unhealed(3), func(t *testing.T, c *chaos.Cluster) {
		ctx, b := t.Context(), via(t, c, 0).With(client.TTL(time.Second))
		written := time.Now().Truncate(time.Millisecond)
		must(t, b.Put(ctx, "brief", []byte("v"), client.ContentType("text/plain")))
		must(t, b.Put(ctx, "lasting", []byte("v"), client.TTL(0)))
		must(t, b.Put(ctx, "dated", []byte("v"), client.ExpiresAt(written.Add(time.Hour))))
		e, err := b.Read(ctx, "brief")
		must(t, err)
		if info := e.Info[0]; info.ContentType != "text/plain" || !info.Written.Equal(written) || e.Expires.Sub(written) != time.Second {
			t.Errorf("written at %v, and read %+v", written, e)
		}
		time.Sleep(time.Second + time.Millisecond)
		wantError(t, errorOf(b.Get(ctx, "brief")), client.ErrNotFound)
		wantKeys(t, b, "", []string{"dated", "lasting"})
	})
}
