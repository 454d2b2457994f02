package healing

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node"
)

const bucket = wire.DefaultBucket

// scale picks a count: usual, a quarter of it with -short, or full on request.
func scale(usual, full int) int {
	switch {
	case os.Getenv("SHOAL_FULL_SCALE") == "1":
		return full
	case testing.Short():
		return usual / 4
	}
	return usual
}

// lengthy is a long wait, or a quarter of it with -short: idle members still
// work, and that is slow under the race detector.
func lengthy(d time.Duration) time.Duration { return time.Duration(scale(4, 4)) * d / 4 }

// A setting changes a node's config before each of its starts.
type setting func(i int, config *node.Config)

func hintsOff(_ int, config *node.Config)  { config.HintBytes = -1 }
func repairOff(_ int, config *node.Config) { config.RepairInterval = -1 }

func hintRoom(bytes int64) setting {
	return func(_ int, config *node.Config) { config.HintBytes = bytes }
}

// A story is one test's cluster, with what its members logged.
type story struct {
	*chaos.Cluster
	t       *testing.T
	dirs    map[int]string
	buckets map[*node.Node]*client.Bucket
	log     logBook
}

// run plays a story on a new cluster, in parallel with the other tests.
func run(t *testing.T, nodes int, play func(*story), settings ...setting) {
	t.Helper()
	t.Parallel()
	s := &story{dirs: map[int]string{}, buckets: map[*node.Node]*client.Bucket{}}
	config := chaos.Config{Nodes: nodes, Logger: slog.New(slog.NewTextHandler(&s.log, nil)), Configure: func(i int, config *node.Config) {
		s.dirs[i] = config.Dir
		for _, set := range settings {
			set(i, config)
		}
	}}
	chaos.Run(t, config, func(t *testing.T, c *chaos.Cluster) {
		s.t, s.Cluster = t, c
		play(s)
	})
}

type logBook struct {
	mu    sync.Mutex
	lines []string
}

func (l *logBook) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, string(line))
	return len(line), nil
}

// logged returns the lines of node i's log that hold all the phrases.
func (s *story) logged(i int, phrases ...string) []string {
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	return matching(s.log.lines, append(phrases, "node="+s.Name(i))...)
}

func matching(lines []string, phrases ...string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		return slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(line, p) })
	})
}

// via returns the bucket as a client beside the running node i sees it. Each
// start of the node gets a new client, since one that knew of the outage would
// choose another coordinator.
func (s *story) via(i int) *client.Bucket {
	n := s.Node(i)
	if s.buckets[n] == nil {
		s.buckets[n] = s.Client(i).Bucket(bucket)
	}
	return s.buckets[n]
}

func (s *story) all() []int { return s.Others() }

// cast returns a key's owners and the members that may stand in for them.
func (s *story) cast(key string) (owners, standIns []int) {
	owners = s.Owners(bucket, key)
	return owners, s.Others(owners...)
}

func each(nodes []int, fault func(int)) {
	for _, i := range nodes {
		fault(i)
	}
}

// delayAll gives every link between members a latency, so that fake time
// passes while they work.
func (s *story) delayAll(d time.Duration) {
	for _, from := range s.all() {
		for _, to := range s.Others(from) {
			s.Delay(from, to, d)
		}
	}
}

func (s *story) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// await lets up to ten minutes pass until done.
func (s *story) await(what string, done func() bool) {
	s.t.Helper()
	deadline := time.Now().Add(10 * time.Minute)
	for pause := time.Millisecond; !done(); pause = min(pause+pause/8, time.Second) {
		if time.Now().After(deadline) {
			s.t.Fatalf("waited ten minutes for %s", what)
		}
		time.Sleep(pause)
	}
}

func (s *story) put(via int, key, value string, options ...client.WriteOption) {
	s.t.Helper()
	s.must(s.via(via).Put(s.t.Context(), key, []byte(value), options...))
}

func (s *story) delete(via int, key string, options ...client.WriteOption) {
	s.t.Helper()
	s.must(s.via(via).Delete(s.t.Context(), key, options...))
}

func (s *story) read(via int, key string, options ...client.ReadOption) client.Entry {
	s.t.Helper()
	e, err := s.via(via).Read(s.t.Context(), key, options...)
	s.must(err)
	return e
}

func (s *story) write(via int, key, value string, version client.Version, options ...client.WriteOption) client.Entry {
	s.t.Helper()
	e, err := s.via(via).Write(s.t.Context(), key, []byte(value), version, options...)
	s.must(err)
	return e
}

// scan returns the keys that a scan through a node finds, as far as it gets.
func (s *story) scan(via int, options ...client.ReadOption) (keys []string, err error) {
	for e, err := range s.via(via).Scan(s.t.Context(), "", options...) {
		if err != nil {
			return keys, err
		}
		keys = append(keys, e.Key)
	}
	return keys, nil
}

// numbered returns n keys, in order.
func numbered(prefix string, n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf("%s/%07d", prefix, i)
	}
	return keys
}

// valueFor is the value that fill gives a key.
func valueFor(key string) string { return strings.Repeat(key+";", 8) }

// concurrently calls do for every key, many at a time.
func (s *story) concurrently(keys []string, do func(key string) error) {
	s.t.Helper()
	const callers = 128
	var g errgroup.Group
	for first := range callers {
		g.Go(func() (err error) {
			for i := first; i < len(keys) && err == nil; i += callers {
				err = do(keys[i])
			}
			return err
		})
	}
	s.must(g.Wait())
}

func (s *story) fill(via int, keys []string, options ...client.WriteOption) {
	s.t.Helper()
	b := s.via(via)
	s.concurrently(keys, func(key string) error { return b.Put(s.t.Context(), key, []byte(valueFor(key)), options...) })
}

func texts(values [][]byte) []string {
	var out []string
	for _, v := range slices.SortedFunc(slices.Values(values), bytes.Compare) {
		out = append(out, string(v))
	}
	return out
}
