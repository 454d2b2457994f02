package requests

import (
	"bytes"
	"context"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

func scanKeys(ctx context.Context, b *client.Bucket, prefix string) (keys []string, err error) {
	for e, err := range b.Scan(ctx, prefix) {
		if err != nil {
			return keys, err
		}
		keys = append(keys, e.Key)
	}
	return keys, nil
}

// wantKeys checks both Scan and Keys.
func wantKeys(t *testing.T, b *client.Bucket, prefix string, want []string) {
	t.Helper()
	scanned, err := scanKeys(t.Context(), b, prefix)
	must(t, err)
	var listed []string
	for key, err := range b.Keys(t.Context(), prefix) {
		must(t, err)
		listed = append(listed, key)
	}
	if !slices.Equal(scanned, want) || !slices.Equal(listed, want) {
		t.Errorf("under %q, Scan differs by:\n%s\nand Keys by:\n%s", prefix, cmp.Diff(want, scanned), cmp.Diff(want, listed))
	}
}

func putAll(t *testing.T, b *client.Bucket, keys []string, value string) {
	t.Helper()
	inParallel(t, keys, func(key string) error { return b.Put(t.Context(), key, []byte(value)) })
}

func TestALimitEndsAScanAndSizesItsPages(t *testing.T) {
	chaos.Run(t, unhealed(3), func(t *testing.T, c *chaos.Cluster) {
		pages := 0
		b := via(t, c, 0, client.Observe(func(_ context.Context, op client.Op) func(error) {
			if op.Name == "scan" {
				pages++
			}
			return nil
		})).With(client.All)
		keys := numbered("k/", 400)
		putAll(t, b, keys, "v")
		wantKeys(t, b.With(client.Limit(250)), "", keys[:250])
		if pages != 2 {
			t.Errorf("two scans took %d pages", pages)
		}
		inParallel(t, keys[:300], func(key string) error { return b.Delete(t.Context(), key) })
		pages = 0
		if wantKeys(t, b.With(client.Limit(3)), "", keys[300:303]); pages > 2*8 {
			t.Errorf("two scans took %d pages to pass 300 deleted keys", pages)
		}
		wantKeys(t, b.With(client.Limit(101)), "", keys[300:])
		wantKeys(t, b.With(client.Limit(0)), "", keys[300:])
	})
}

func TestScanGivesEachKeyInOrderOverManyPages(t *testing.T) {
	chaos.Run(t, unhealed(7), func(t *testing.T, c *chaos.Cluster) {
		ctx, b := t.Context(), via(t, c, 0, client.Prefer("")).With(client.All)
		wantKeys(t, b, "", nil)
		middle := numbered("m/", wire.MaxPageEntries+250)
		keys := slices.Concat([]string{"a", "m", "m/"}, middle, []string{"m0", "z"})
		putAll(t, b, keys, "v")

		for i, level := range []client.Level{client.One, client.Quorum, client.All} {
			wantKeys(t, via(t, c, i).With(level), "", keys)
		}
		wantKeys(t, b, "m/", keys[2:len(keys)-2])
		wantKeys(t, b, "m/000", middle[:100]) // exactly a first page
		wantKeys(t, b, "n", nil)

		for after, want := range map[string]string{"a": "m/", "m/": middle[0], middle[7]: middle[8], middle[7] + "x": middle[8], "m0": ""} {
			first := ""
			for e, err := range b.ScanAfter(ctx, "m/", after) {
				must(t, err)
				first = e.Key
				break
			}
			if first != want {
				t.Errorf("after %q comes %q, want %q", after, first, want)
			}
		}

		// An entry's version is as good as a read's.
		for e, err := range b.Scan(ctx, "z") {
			must(t, err)
			must(t, errorOf(b.Write(ctx, e.Key, []byte("w"), e.Version)))
		}
		wantRead(t, b, "z", "w")
	})
}

func TestScanMergesStaleReplicasBeforeItHidesDeletes(t *testing.T) {
	chaos.Run(t, unhealed(3), func(t *testing.T, c *chaos.Cluster) {
		ctx, b := t.Context(), via(t, c, 0)
		// The run of deletes is longer than the first two pages together.
		gone, added := numbered("gone", wire.MaxPageEntries+150), numbered("added", 150)
		putAll(t, b.With(client.All), append([]string{"kept", "split"}, gone...), "old")
		base := wantRead(t, b, "split", "old")
		isolate(c, 2)
		inParallel(t, gone, func(key string) error { return b.Delete(ctx, key) })
		putAll(t, b, append([]string{"kept"}, added...), "new")
		must(t, errorOf(b.Write(ctx, "split", []byte("left"), base)))
		must(t, errorOf(via(t, c, 2).Write(ctx, "split", []byte("right"), base, client.One)))
		mend(c)

		stale := via(t, c, 2)
		wantKeys(t, stale.With(client.One), "gone", gone)
		for _, b := range []*client.Bucket{stale, b.With(client.All)} {
			wantKeys(t, b, "", slices.Concat(added, []string{"kept", "split"}))
			wantKeys(t, b, "gone", nil)
			for e, err := range b.ScanAfter(ctx, "", "h") {
				must(t, err)
				wantValues(t, e.Values, map[string][]string{"kept": {"new"}, "split": {"left", "right"}}[e.Key]...)
			}
		}
	})
}

func TestScanCarriesValuesLargerThanAPage(t *testing.T) {
	chaos.Run(t, unhealed(4), func(t *testing.T, c *chaos.Cluster) {
		b, keys := via(t, c, 0), numbered("k", 6)
		valueOf := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, []int{1200 << 10, 1, 400 << 10}[i%3]) }
		for i, key := range keys {
			must(t, b.Put(t.Context(), key, valueOf(i)))
		}
		i := 0
		for e, err := range b.Scan(t.Context(), "") {
			must(t, err)
			if e.Key != keys[i] || len(e.Values) != 1 || !bytes.Equal(e.Values[0], valueOf(i)) {
				t.Errorf("entry %d is %q, with %d values", i, e.Key, len(e.Values))
			}
			i++
		}
		if i != len(keys) {
			t.Errorf("%d entries, want %d", i, len(keys))
		}
	})
}

func TestScanOutlivesItsMemberAndFailsWithoutEnoughOwners(t *testing.T) {
	count := 400
	if os.Getenv("SHOAL_FULL_SCALE") != "" {
		count = 10_000
	}
	chaos.Run(t, unhealed(5), func(t *testing.T, c *chaos.Cluster) {
		ctx, keys := t.Context(), numbered("k", count)
		b, writer := via(t, c, 0), via(t, c, 1)
		putAll(t, writer.With(client.All), keys, "old")

		var seen []string
		for e, err := range b.Scan(ctx, "") {
			must(t, err)
			if seen = append(seen, e.Key); len(seen) == 1 {
				putAll(t, writer, keys, "new")
				c.Crash(0)
			}
			if e.Key == keys[len(keys)-1] {
				wantValues(t, e.Values, "new")
			}
		}
		if diff := cmp.Diff(keys, seen); diff != "" {
			t.Errorf("the scan differs by:\n%s", diff)
		}

		// Two of five are a majority of some partition's owners.
		lost := slices.DeleteFunc(c.Owners(bucket, keyOwnedBy(t, c, keys, 0)), func(i int) bool { return i == 0 })[0]
		b = via(t, c, c.Others(0, lost)[0])
		seen = nil
		var failure error
		for e, err := range b.Scan(ctx, "") {
			if failure != nil {
				t.Fatalf("an item came after the error %v", failure)
			}
			if failure = err; err == nil {
				seen = append(seen, e.Key)
			}
			if len(seen) == 1 && err == nil {
				c.Crash(lost)
			}
		}
		wantError(t, failure, client.ErrUnavailable, "scan")
		wantLevel(t, c, failure, 2, 1, 0, lost)
		if len(seen) == len(keys) || !slices.Equal(seen, keys[:len(seen)]) {
			t.Errorf("before the error came %q", seen)
		}
		time.Sleep(noticeTime)
		wantError(t, errorOf(scanKeys(ctx, b.With(client.Sloppy), "no such prefix")), client.ErrUnavailable)
		wantKeys(t, b.With(client.One), "", keys)
	})
}

func keyOwnedBy(t *testing.T, c *chaos.Cluster, keys []string, owner int) string {
	t.Helper()
	i := slices.IndexFunc(keys, func(key string) bool { return slices.Contains(c.Owners(bucket, key), owner) })
	if i < 0 {
		t.Fatalf("%s owns none of the keys", c.Name(owner))
	}
	return keys[i]
}
