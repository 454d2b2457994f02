package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/cmd/internal/procs"
)

// A cluster is three nodes at their defaults, with a client.
type cluster struct {
	*procs.Shoal
	client *client.Client
	bucket *client.Bucket
}

// onNewCluster gives work an empty cluster, and leaves nothing of it behind.
func (b bench) onNewCluster(ctx context.Context, work func(cluster) error) error {
	dir := filepath.Join(b.dir, "cluster")
	defer os.RemoveAll(dir)
	nodes, err := procs.StartShoal(ctx, procs.ShoalConfig{Binary: b.binary, Dir: dir})
	if err != nil {
		return err
	}
	defer nodes.Kill()
	c, err := client.Dial(ctx, nodes.Seeds())
	if err != nil {
		return err
	}
	defer c.Close()
	if err := c.Ping(ctx); err != nil {
		return err
	}
	return work(cluster{nodes, c, c.Bucket(wire.DefaultBucket)})
}

// cpu is the time that the nodes' present processes have used together.
func (c cluster) cpu() (total time.Duration, _ error) {
	for _, node := range c.Nodes {
		usage, err := node.Usage()
		if err != nil {
			return 0, err
		}
		total += usage.CPU
	}
	return total, nil
}

// settle waits for a window in which the nodes together use at most a twentieth
// of a core. It reports false if none began within limit.
func (c cluster) settle(ctx context.Context, window, limit time.Duration) (bool, error) {
	before, err := c.cpu()
	if err != nil {
		return false, err
	}
	for began := time.Now(); time.Since(began) < limit; {
		if err := pause(ctx, window); err != nil {
			return false, err
		}
		after, err := c.cpu()
		if err != nil {
			return false, err
		}
		if after-before <= window/20 {
			return true, nil
		}
		before = after
	}
	return false, nil
}

// diskBytes is the space that each node's files take, less their holes.
func (c cluster) diskBytes() ([]int64, error) {
	sizes := make([]int64, len(c.Dirs))
	for i, dir := range c.Dirs {
		err := filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
			switch {
			case err == nil:
				sizes[i] += info.Sys().(*syscall.Stat_t).Blocks * 512
			case !errors.Is(err, fs.ErrNotExist): // a compaction may have just removed it
				return err
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return sizes, nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
