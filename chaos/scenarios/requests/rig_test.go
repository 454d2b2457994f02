package requests

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node"
)

const bucket = wire.DefaultBucket

// noticeTime is long enough for every link to find that it is dead, or mended.
const noticeTime = 8 * time.Second

// unhealed describes a cluster with neither hints nor repair.
func unhealed(nodes int) chaos.Config {
	return chaos.Config{Nodes: nodes, Configure: func(_ int, c *node.Config) { c.HintBytes, c.RepairInterval = -1, -1 }}
}

// via returns the bucket as a new client sees it, with an open link to node i.
func via(t *testing.T, c *chaos.Cluster, i int, options ...client.DialOption) *client.Bucket {
	t.Helper()
	cl := c.Client(i, options...)
	must(t, cl.Ping(t.Context()))
	return cl.Bucket(bucket)
}

// isolate cuts each of the nodes off, and lets the others notice.
func isolate(c *chaos.Cluster, nodes ...int) {
	c.Partition(slices.Collect(slices.Chunk(nodes, 1))...)
	time.Sleep(noticeTime)
}

func mend(c *chaos.Cluster) {
	c.Heal()
	time.Sleep(noticeTime)
}

func numbered(prefix string, count int) (keys []string) {
	for i := range count {
		keys = append(keys, fmt.Sprintf("%s%05d", prefix, i))
	}
	return keys
}

func inParallel(t *testing.T, keys []string, do func(key string) error) {
	t.Helper()
	var g errgroup.Group
	g.SetLimit(256)
	for _, key := range keys {
		g.Go(func() error { return do(key) })
	}
	must(t, g.Wait())
}

// total adds up a counter over the running nodes.
func total(c *chaos.Cluster, counter func(*wire.Counters) uint64) (sum uint64) {
	for _, i := range c.Others() {
		if c.Node(i) != nil {
			sum += counter(c.Status(i).Counters)
		}
	}
	return sum
}

// scaled is the count for a full run, or a fifth of it for a short one.
func scaled(count int) int {
	if testing.Short() {
		return count / 5
	}
	return count
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

var classes = []error{
	client.ErrNotFound, client.ErrConflict, client.ErrUnavailable, client.ErrIndeterminate,
	client.ErrBusy, client.ErrTooLarge, client.ErrNoBucket, client.ErrInvalid, client.ErrPrecondition,
}

// wantError checks that err is of the given class and no other, and has the words.
func wantError(t *testing.T, err, class error, words ...string) {
	t.Helper()
	for _, other := range classes {
		if is := errors.Is(err, other); is != errors.Is(class, other) {
			t.Errorf("want only %q, but matching %q is %t for: %v", class, other, is, err)
			return
		}
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error does not say %q: %v", word, err)
		}
	}
}

func wantLevel(t *testing.T, c *chaos.Cluster, err error, needed, answered int, missing ...int) {
	t.Helper()
	level, ok := errors.AsType[*client.LevelError](err)
	if !ok {
		t.Errorf("no LevelError in: %v", err)
		return
	}
	// A request that cannot succeed does not wait for the healthy members.
	unheard := 0
	for name, reason := range level.Missing {
		if reason == "no answer yet" && !slices.ContainsFunc(missing, func(i int) bool { return c.Name(i) == name }) {
			unheard++
		}
	}
	if level.Needed != needed || level.Answered+unheard != answered || len(level.Missing)-unheard != len(missing) {
		t.Errorf("got %+v, want %d of %d, without %v", *level, answered, needed, missing)
	}
	for _, i := range missing {
		if level.Missing[c.Name(i)] == "" || !strings.Contains(err.Error(), c.Name(i)+": ") {
			t.Errorf("no reason is given for %s in %v: %v", c.Name(i), level.Missing, err)
		}
	}
}

func wantValues(t *testing.T, got [][]byte, want ...string) {
	t.Helper()
	var texts []string
	for _, v := range got {
		texts = append(texts, string(v))
	}
	if slices.Sort(texts); !slices.Equal(texts, slices.Sorted(slices.Values(want))) {
		t.Errorf("the values are %.40q, want %.40q", texts, want)
	}
}

// wantRead reads key, checks its values, and returns its version.
func wantRead(t *testing.T, b *client.Bucket, key string, want ...string) client.Version {
	t.Helper()
	e, err := b.Read(t.Context(), key)
	must(t, err)
	wantValues(t, e.Values, want...)
	return e.Version
}

func wantNowhere(t *testing.T, c *chaos.Cluster, key string) {
	t.Helper()
	for _, i := range c.Others() {
		if held := c.Replica(i, bucket, key); !held.Record.Empty() {
			t.Errorf("%s holds %v of %q", c.Name(i), held, key)
		}
	}
}
