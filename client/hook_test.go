package client_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestHooksSeeEachCallOnceWithItsContextAndError(t *testing.T) {
	type traceKey struct{}
	chaos.Run(t, chaos.Config{Nodes: 1}, func(t *testing.T, c *chaos.Cluster) {
		var got, order []string
		cl := c.Client(0, client.Observe(func(ctx context.Context, op client.Op) func(error) {
			order = append(order, "outer")
			return func(err error) {
				order = append(order, "outer ends")
				got = append(got, fmt.Sprintln(ctx.Value(traceKey{}), op.Name, op.Bucket, op.Key, errors.Is(err, client.ErrNotFound)))
			}
		}), client.Observe(func(context.Context, client.Op) func(error) {
			return nil
		}), client.Observe(func(context.Context, client.Op) func(error) {
			order = append(order, "inner")
			return func(error) { order = append(order, "inner ends") }
		}))
		ctx, b := context.WithValue(t.Context(), traceKey{}, "trace"), cl.Bucket("default")
		numbers := client.Typed[int](b, nil)

		must(t, cl.Ping(ctx))
		if want := []string{"outer", "inner", "inner ends", "outer ends"}; !slices.Equal(order, want) {
			t.Errorf("the order was %q, want %q", order, want)
		}
		_, _ = b.Get(ctx, "k")
		must(t, numbers.Put(ctx, "k", 1))
		must(t, errorOf(numbers.Get(ctx, "k")))
		must(t, errorOf(numbers.Update(ctx, "k", func(*int) error { return nil })))
		must(t, errorOf(b.Read(ctx, "k")))
		for _, err := range b.Scan(ctx, "k") {
			must(t, err)
		}
		must(t, b.Delete(ctx, "k"))
		must(t, errorOf(b.Create(ctx, "k", nil)))

		want := []string{"trace ping   false\n", "trace get default k true\n"}
		for _, name := range []string{"put", "get", "update", "read", "scan", "delete", "create"} {
			want = append(want, "trace "+name+" default k false\n")
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}
