package client_test

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
)

func wantIs(t *testing.T, err, class error) {
	t.Helper()
	if !errors.Is(err, class) || errors.Is(err, client.ErrIndeterminate) != errors.Is(class, client.ErrIndeterminate) {
		t.Errorf("got %v, want %q", err, class)
	}
}

func wantNumber(t *testing.T, numbers *client.TypedBucket[int], key string, want int) {
	t.Helper()
	if got, err := numbers.Get(t.Context(), key); got != want || err != nil {
		t.Errorf("%q is %d, %v; want %d", key, got, err, want)
	}
}

func increment(n *int) error { *n++; return nil }

func TestTypedValuesAreJSONAndSiblingsAreMerged(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 1}, func(t *testing.T, c *chaos.Cluster) {
		ctx, b := t.Context(), c.Client(0).Bucket("default")
		plain, highest := client.Typed[int](b, nil), client.Typed(b, func(a, b int) int { return max(a, b) })
		for key, values := range map[string][]string{"b/equal": {"4", "4"}, "c/split": {"-7", "-3", "-5"}, "d/text": {"tea"}} {
			for _, v := range values {
				must(t, errorOf(b.Write(ctx, key, []byte(v), "")))
			}
		}
		must(t, plain.Put(ctx, "a/one", 1, client.TTL(time.Hour)))
		if e, err := b.Read(ctx, "a/one"); err != nil || string(e.Values[0]) != "1" || e.Info[0].ContentType != "application/json" {
			t.Errorf("stored as %+v, %v", e, err)
		}
		wantIs(t, errorOf(plain.Get(ctx, "absent")), client.ErrNotFound)
		wantNumber(t, plain, "b/equal", 4)
		wantIs(t, errorOf(plain.Update(ctx, "b/equal", increment)), client.ErrConflict)
		wantIs(t, errorOf(plain.Get(ctx, "c/split")), client.ErrConflict)
		wantNumber(t, highest, "c/split", -3)

		var items []string
		for item, err := range highest.Scan(ctx, "") {
			items = append(items, fmt.Sprint(item.Key, " ", item.Value, item.Expires.IsZero(), err == nil))
		}
		if want := []string{"a/one 1 false true", "b/equal 4 true true", "c/split -3 true true", "d/text 0 true false"}; !slices.Equal(items, want) {
			t.Errorf("the scan gave %q, want %q", items, want)
		}

		must(t, errorOf(highest.Update(ctx, "c/split", increment)))
		wantNumber(t, plain, "c/split", -2)
		if _, err := highest.Update(ctx, "d/text", increment); err == nil {
			t.Error("a value that is no number was updated")
		}
		if v, err := b.Get(ctx, "d/text"); string(v) != "tea" {
			t.Errorf("it became %q, %v", v, err)
		}
		wantIs(t, client.Typed[float64](b, nil).Put(ctx, "nan", math.NaN()), client.ErrInvalid)
	})
}

func refused[T any](t *testing.T, b *client.Bucket) bool {
	var zero T
	err := client.Typed[T](b, nil).Put(t.Context(), "k", zero)
	if err != nil {
		wantIs(t, err, client.ErrInvalid)
		wantIs(t, errorOf(client.Typed[T](b, nil).Get(t.Context(), "k")), client.ErrInvalid)
		wantIs(t, errorOf(client.Typed[T](b, nil).Update(t.Context(), "k", nil)), client.ErrInvalid)
	}
	return err != nil
}

func TestATypeThatJSONWouldEncodeAsNothingIsRefused(t *testing.T) {
	type hidden struct{ _ int }
	type skipped struct {
		N int `json:"-"`
	}
	type shown struct{ N int }
	type tree struct{ Children []tree }
	chaos.Run(t, chaos.Config{Nodes: 1}, func(t *testing.T, c *chaos.Cluster) {
		b := c.Client(0).Bucket("default")
		unfit := []bool{refused[hidden](t, b), refused[*hidden](t, b), refused[[]hidden](t, b), refused[skipped](t, b), refused[struct{ H hidden }](t, b)}
		fit := []bool{
			refused[struct{ shown }](t, b), refused[time.Time](t, b), refused[netip.Addr](t, b), refused[tree](t, b),
			refused[map[string]struct{}](t, b), refused[any](t, b), refused[struct {
				*sync.Mutex
				N int
			}](t, b),
		}
		if slices.Contains(unfit, false) || slices.Contains(fit, true) {
			t.Errorf("refused: %v of the unfit types, and %v of the fit", unfit, fit)
		}
	})
}
