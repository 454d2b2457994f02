package backups

import (
	"bytes"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/bulk"
)

// An increment that only an absent owner has is what a restore leaves behind if
// that owner dies under it.
func TestACounterIsNotDoubledByAnOwnerThatReturns(t *testing.T) {
	chaos.Run(t, unhealed(3), func(t *testing.T, c *chaos.Cluster) {
		ctx, lone, other := t.Context(), c.Client(0), c.Client(1)
		_, err := lone.Bucket(bucket).Incr(ctx, "n", 42)
		must(t, err)
		var file, export bytes.Buffer
		_, err = bulk.Backup(ctx, other, &file, bulk.BackupOptions{})
		must(t, err)
		_, err = bulk.Export(ctx, other.Bucket(bucket), "", &export, nil)
		must(t, err)

		for name, write := range map[string]func() error{
			"merge": func() error {
				_, err := bulk.Restore(ctx, other, bytes.NewReader(file.Bytes()), bulk.RestoreOptions{Bucket: bucket, As: "merge", Merge: true})
				return err
			},
			"import": func() error {
				_, err := bulk.Import(ctx, other.Bucket("import"), bulk.Lines(bytes.NewReader(export.Bytes())), nil)
				return err
			},
		} {
			must(t, lone.EnsureBucket(ctx, name, client.BucketConfig{}))
			must(t, lone.Bucket(name).Put(ctx, "occupied", nil, client.All))
			c.Partition([]int{0})
			time.Sleep(noticeTime)
			_, err = lone.Bucket(name).Incr(ctx, "n", 42, client.One)
			must(t, err)
			if err := write(); !errors.Is(err, client.ErrUnavailable) {
				t.Errorf("%s without an owner: got %v", name, err)
			}
			c.Heal()
			time.Sleep(noticeTime)
			for range 2 {
				must(t, write())
				if total, err := other.Bucket(name).Get(ctx, "n", client.All); err != nil || string(total) != "42" {
					t.Errorf("%s left %q; error %v", name, total, err)
				}
			}
		}
	})
}

func TestATotalPast64BitsKeepsItsDigits(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 2}, func(t *testing.T, c *chaos.Cluster) {
		ctx, sides := t.Context(), []*client.Client{c.Client(0), c.Client(1)}
		c.Partition([]int{0})
		time.Sleep(noticeTime)
		for _, side := range sides {
			_, err := side.Bucket(bucket).Incr(ctx, "n", math.MaxInt64, client.One)
			must(t, err)
		}
		c.Heal()
		c.Converge()
		var file bytes.Buffer
		_, err := bulk.Backup(ctx, sides[0], &file, bulk.BackupOptions{})
		must(t, err)
		_, err = bulk.Restore(ctx, sides[0], &file, bulk.RestoreOptions{Bucket: bucket, As: "copy"})
		must(t, err)
		if total, err := sides[0].Bucket("copy").Get(ctx, "n"); err != nil || string(total) != "18446744073709551614" {
			t.Errorf("got %q; error %v", total, err)
		}
	})
}
