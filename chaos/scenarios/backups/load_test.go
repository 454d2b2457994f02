package backups

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/chaos/check"
	"github.com/shoal/shoal/chaos/history"
	"github.com/shoal/shoal/chaos/workload"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/bulk"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node"
)

const bucket = wire.DefaultBucket

// noticeTime is long enough for every link to find that it is dead, or mended.
const noticeTime = 8 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// unhealed describes a cluster that mends nothing unless it is asked to.
func unhealed(nodes int) chaos.Config {
	return chaos.Config{Nodes: nodes, Configure: func(_ int, c *node.Config) { c.HintBytes, c.RepairInterval = -1, -1 }}
}

// The restored replicas are judged as if they were the first cluster's own, at
// the moment that the backup ended. Writes that overlap it count as unsynced:
// those alone may be missing.
func TestABackupUnderLoadRestoresIntoAnotherSize(t *testing.T) {
	var file bytes.Buffer
	var h *history.History
	var began, ended time.Time
	chaos.Run(t, unhealed(5), func(t *testing.T, c *chaos.Cluster) {
		r := c.Record()
		ctx, stop := context.WithCancel(t.Context())
		var load sync.WaitGroup
		defer load.Wait()
		defer stop()
		mix := r.Mix(workload.Config{Pause: 200 * time.Millisecond})
		load.Go(func() { mix(ctx) })
		// This leaves siblings, and writes that only one owner has.
		c.Partition([]int{0, 1})
		time.Sleep(2 * noticeTime)
		c.Heal()
		time.Sleep(noticeTime)

		began = time.Now()
		_, err := bulk.Backup(t.Context(), c.Client(0), &file, bulk.BackupOptions{Progress: func(bulk.BackedUp) { time.Sleep(20 * time.Millisecond) }})
		must(t, err)
		h, ended = r.History(), time.Now()
	})
	overlapping := 0
	for i := range h.Ops {
		if op := &h.Ops[i]; op.Kind.Writes() && (op.End.IsZero() || op.End.Time >= began.Sub(h.Began)) {
			op.Level.NoSync = true
			overlapping++
		}
	}

	chaos.Run(t, chaos.Config{Nodes: 2}, func(t *testing.T, c *chaos.Cluster) {
		done, err := bulk.Restore(t.Context(), c.Client(0), &file, bulk.RestoreOptions{})
		must(t, err)
		c.Converge()
		state, conflicts := &check.State{Replicas: map[string]map[string][]string{}, At: ended}, 0
		for key, copies := range c.Replicas(bucket) {
			state.Replicas[key] = map[string][]string{}
			for i, replica := range copies {
				for _, v := range replica.Record.Versions {
					state.Replicas[key][c.Name(i)] = append(state.Replicas[key][c.Name(i)], string(v.Value))
				}
			}
			conflicts += min(len(copies[0].Record.Versions)-1, 1)
		}
		report, err := check.Run(h, state, check.Options{})
		must(t, err)
		must(t, report.Err())
		if done.Keys < 50 || conflicts == 0 || overlapping < 10 {
			t.Errorf("too little was judged: %d keys, %d with siblings, %d writes during the backup", done.Keys, conflicts, overlapping)
		}
	})
}

func TestABackupHoldsAWriteThatIsOnlyAHint(t *testing.T) {
	config := chaos.Config{Nodes: 5, Configure: func(_ int, c *node.Config) { c.RepairInterval = -1 }}
	chaos.Run(t, config, func(t *testing.T, c *chaos.Cluster) {
		standIn := c.Others(c.Owners(bucket, "k")...)[0]
		cl := c.Client(standIn)
		must(t, cl.Ping(t.Context()))
		c.Partition([]int{standIn})
		time.Sleep(noticeTime)
		must(t, cl.Bucket(bucket).Put(t.Context(), "k", []byte("v"), client.Any))

		other := c.Client(c.Others(standIn)[0])
		if _, err := bulk.Backup(t.Context(), other, io.Discard, bulk.BackupOptions{}); !errors.Is(err, bulk.ErrUnsettled) {
			t.Fatalf("with the stand-in cut off: got %v", err)
		}
		var file bytes.Buffer
		_, err := bulk.Backup(t.Context(), other, &file, bulk.BackupOptions{Degraded: true})
		must(t, err)
		if contents, err := bulk.Verify(&file); err != nil || !contents.Degraded || contents.Keys[bucket] != 0 {
			t.Fatalf("a degraded backup has %+v; error %v", contents, err)
		}

		c.Heal()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			done, err := bulk.Backup(t.Context(), other, io.Discard, bulk.BackupOptions{})
			if errors.Is(err, bulk.ErrUnsettled) && time.Now().Before(deadline) {
				continue
			}
			if err != nil || done.Keys != 1 {
				t.Fatalf("the first backup to start has %d keys; error %v", done.Keys, err)
			}
			return
		}
	})
}

func TestABackupThatLosesItsQuorumIsNotWhole(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		cl := c.Client(0)
		must(t, cl.Bucket(bucket).Put(t.Context(), "k", nil))
		must(t, cl.EnsureBucket(t.Context(), "later", client.BucketConfig{}))
		var file bytes.Buffer
		_, err := bulk.Backup(t.Context(), cl, &file, bulk.BackupOptions{Progress: func(bulk.BackedUp) { c.Partition([]int{0}) }})
		if _, verdict := bulk.Verify(&file); !errors.Is(err, client.ErrUnavailable) || !errors.Is(verdict, bulk.ErrDamaged) {
			t.Errorf("the backup gave %v, and its check %v", err, verdict)
		}
	})
}

func TestABackupDoesNotWaitForAFrozenMember(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		cl := c.Client(0)
		must(t, cl.Ping(t.Context()))
		c.Pause(2)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := bulk.Backup(ctx, cl, io.Discard, bulk.BackupOptions{}); !errors.Is(err, client.ErrUnavailable) || ctx.Err() != nil {
			t.Errorf("got %v, with the context at %v", err, ctx.Err())
		}
	})
}
