package strain

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
)

// sized returns a value that makes key count for the given bytes.
func sized(key string, bytes int) []byte { return make([]byte, bytes-len(key)) }

func TestAQuotaShowsFirstAndThenRefusesOnlyGrowth(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		ctx, cl := t.Context(), routed(t, c)
		must(t, cl.CreateBucket(ctx, "small", client.BucketConfig{MaxBytes: 1000}))
		b := cl.Bucket("small").With(client.All)
		put := func(key string, bytes int) error { return b.Put(ctx, key, sized(key, bytes)) }

		must(t, put("a", 790))
		if s := status(t, cl); len(s.Notes)+len(s.Problems) > 0 {
			t.Errorf("the status has %q and %q", s.Notes, s.Problems)
		}
		must(t, put("b", 110))
		wantText(t, fmt.Sprint(status(t, cl).Notes), "bucket small holds 900 B, which is 90% of its quota of 1000 B")
		wantError(t, put("c", 101), client.ErrQuota, "holds 900 B", "101 B more", "quota of 1000 B", "shoal bucket set small --max-bytes")
		must(t, put("c", 100))
		wantText(t, fmt.Sprint(status(t, cl).Problems), "100% of its quota", "shoal bucket set small --max-bytes")

		time.Sleep(2 * time.Second) // a new reading must not count those writes again, nor forget them
		wantError(t, put("c", 101), client.ErrQuota)
		wantError(t, errorOf(b.Write(ctx, "c", []byte("sibling"), "")), client.ErrQuota)
		wantError(t, errorOf(b.Create(ctx, "d", nil)), client.ErrQuota)
		wantError(t, errorOf(b.Incr(ctx, "d", 1)), client.ErrQuota)
		if held := c.Replicas("small"); len(held) != 3 {
			t.Errorf("a refused write left a trace: %v", held)
		}
		must(t, cl.Bucket(bucket).Put(ctx, "other", make([]byte, 2000)))
		must(t, put("c", 100))
		must(t, b.Delete(ctx, "b"))
		must(t, put("d", 110))

		// Over its quota, a bucket still takes what does not add to it.
		must(t, cl.SetBucket(ctx, "small", client.BucketChange{MaxBytes: new(int64(10))}))
		must(t, cl.EnsureBucket(ctx, "small", client.BucketConfig{MaxBytes: 1000}))
		must(t, put("a", 50))
		must(t, b.Delete(ctx, "c"))
		must(t, b.Delete(ctx, "absent"))
		wantError(t, put("e", 1), client.ErrQuota, "quota of 10 B")
		must(t, cl.SetBucket(ctx, "small", client.BucketChange{MaxBytes: new(int64(0))}))
		time.Sleep(time.Second)
		must(t, put("e", 5000))
		wantError(t, cl.SetBucket(ctx, "small", client.BucketChange{MaxBytes: new(int64(-1))}), client.ErrInvalid, "quota")
	})
}

func TestAQuotaCountsKeysThatAMemberDoesNotOwn(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 5}, func(t *testing.T, c *chaos.Cluster) {
		const quota, large, small = 100_000, 60_000, 100
		ctx, cl := t.Context(), routed(t, c)
		must(t, cl.CreateBucket(ctx, "spread", client.BucketConfig{N: 1, MaxBytes: quota}))
		b := cl.Bucket("spread")
		// By its own share, this key's owner would think the bucket full, and the others empty.
		must(t, b.Put(ctx, "large", sized("large", large)))
		time.Sleep(2 * time.Second)

		used := large
		for _, key := range numbered("k", quota/small) {
			err := b.Put(ctx, key, sized(key, small))
			if errors.Is(err, client.ErrQuota) {
				break
			}
			must(t, err)
			used += small
			time.Sleep(10 * time.Millisecond)
		}
		const secondOfWrites = 100 * small
		if used < quota-secondOfWrites || used > quota+secondOfWrites {
			t.Errorf("the first refusal came at %d bytes, with a quota of %d", used, quota)
		}
	})
}

func TestHealingIgnoresQuotas(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		ctx := t.Context()
		must(t, c.Client(0).SetBucket(ctx, bucket, client.BucketChange{MaxBytes: new(int64(1000))}))
		time.Sleep(time.Second)
		c.Partition([]int{0})
		time.Sleep(10 * time.Second)
		for i, key := range []string{"left", "right"} {
			must(t, c.Client(i).Bucket(bucket).Put(ctx, key, sized(key, 900), client.One))
		}
		c.Heal()
		c.Converge()
		c.Wipe(2)
		c.Converge()
		if keys := c.Status(2).Keys; keys != 2 {
			t.Errorf("the wiped member got %d keys back", keys)
		}
		wantText(t, strings.Join(status(t, c.Client(0)).Problems, "\n"), "180% of its quota")
		wantError(t, c.Client(2).Bucket(bucket).Put(ctx, "more", nil), client.ErrQuota)
	})
}
