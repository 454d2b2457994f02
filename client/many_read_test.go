package client_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
)

func TestReadManyKeepsOrderOverlapsReadsAndStaysBounded(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 2}, func(t *testing.T, c *chaos.Cluster) {
		const count, delay = 1000, 10 * time.Millisecond
		ctx, b := t.Context(), c.Client(0).Bucket("default")
		for i := 0; i < count; i += 50 {
			must(t, b.Put(ctx, fmt.Sprint(i), fmt.Append(nil, i)))
		}
		must(t, b.Put(ctx, "large", make([]byte, 4<<20)))

		// ahead reads keys, and returns how far the requests got ahead of the answers.
		ahead := func(count int, keyOf func(int) string, check func(int, client.Entry)) (most int) {
			asked, answered := 0, 0
			for e, err := range b.ReadMany(ctx, func(yield func(string) bool) {
				for i := range count {
					if asked++; !yield(keyOf(i)) {
						return
					}
				}
			}) {
				must(t, err)
				check(answered, e)
				most, answered = max(most, asked-answered), answered+1
			}
			if answered != count {
				t.Errorf("%d entries came for %d keys", answered, count)
			}
			return most
		}
		if most := ahead(10, func(int) string { return "large" }, func(int, client.Entry) {}); most > 4 {
			t.Errorf("%d reads of 4 MiB were open at once", most)
		}
		c.Delay(0, 1, delay)
		began := time.Now()
		most := ahead(count, func(i int) string { return fmt.Sprint(i) }, func(i int, e client.Entry) {
			if want := i%50 == 0; e.Key != fmt.Sprint(i) || (len(e.Values) > 0) != want || want && string(e.Values[0]) != e.Key {
				t.Fatalf("entry %d is %q: %q", i, e.Key, e.Values)
			}
		})
		if took := time.Since(began); most > 128 || took > count*delay/20 {
			t.Errorf("it took %v, with %d reads open", took, most)
		}

		var keys []string
		var last error
		for e, err := range b.ReadMany(ctx, slices.Values([]string{"0", "", "50"})) {
			keys, last = append(keys, e.Key), err
		}
		if !slices.Equal(keys, []string{"0", ""}) || !errors.Is(last, client.ErrInvalid) {
			t.Errorf("a bad key gave %q, %v", keys, last)
		}
		for _, err := range b.ReadMany(ctx, slices.Values(slices.Repeat([]string{"0"}, count))) {
			must(t, err)
			break
		}
	})
}
