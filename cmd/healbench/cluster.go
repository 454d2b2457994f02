package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/cmd/internal/load"
	"github.com/shoal/shoal/cmd/internal/procs"
)

const (
	valueBytes = 100
	callers    = 256
	// lagging is the node that misses writes.
	lagging = 2
)

type bench struct {
	binary, dir string
	scale       float64
	out         io.Writer
}

func (b bench) count(n int) int                    { return max(int(float64(n)*b.scale), 1) }
func (b bench) time(d time.Duration) time.Duration { return time.Duration(float64(d) * b.scale) }

type cluster struct {
	*procs.Shoal
	client *client.Client
}

// with runs use on a new cluster, and removes it.
func (b bench) with(ctx context.Context, serveFlags []string, use func(*cluster) error) error {
	dir, err := os.MkdirTemp(b.dir, "healbench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	c := new(cluster)
	if c.Shoal, err = procs.StartShoal(ctx, procs.ShoalConfig{Binary: b.binary, Dir: dir, ServeFlags: serveFlags}); err != nil {
		return err
	}
	defer c.Kill()
	if c.client, err = client.Dial(ctx, c.Seeds()); err != nil {
		return err
	}
	defer c.client.Close()
	return use(c)
}

// keys is the part of the default bucket that has one prefix.
type keys struct {
	bucket *client.Bucket
	prefix string
}

func (k keys) Put(ctx context.Context, key string, value []byte) error {
	return k.bucket.Put(ctx, k.prefix+key, value)
}

func (k keys) Get(ctx context.Context, key string) ([]byte, error) {
	return k.bucket.Get(ctx, k.prefix+key)
}

func (c *cluster) keys(prefix string) keys { return keys{c.client.Bucket(wire.DefaultBucket), prefix} }

// fill writes n new keys, and returns them and the time that it took.
func (c *cluster) fill(ctx context.Context, prefix string, n int) (*load.Dataset, time.Duration, error) {
	data, err := load.NewDataset(n, valueBytes)
	if err != nil {
		return nil, 0, err
	}
	began := time.Now()
	err = load.Preload(ctx, c.keys(prefix), data)
	return data, time.Since(began), err
}

// miss stops the lagging node, and writes n new keys without it.
func (c *cluster) miss(ctx context.Context, n int) (time.Duration, error) {
	if err := c.Nodes[lagging].Stop(ctx); err != nil {
		return 0, err
	}
	_, took, err := c.fill(ctx, "missed/", n)
	return took, err
}

// await watches the cluster's status until done says so.
func (c *cluster) await(ctx context.Context, what string, done func(*wire.ClusterStatus) bool) error {
	for deadline := time.Now().Add(5 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if status, err := c.client.Status(ctx); err != nil || done(status) {
			return err
		}
	}
	return fmt.Errorf("gave up waiting for %s", what)
}

// awaitKeys waits until the lagging node holds n keys.
func (c *cluster) awaitKeys(ctx context.Context, n int) error {
	return c.await(ctx, "the node to catch up", func(s *wire.ClusterStatus) bool {
		m := s.Members[lagging]
		return !m.Counting && m.Keys == int64(n)
	})
}
