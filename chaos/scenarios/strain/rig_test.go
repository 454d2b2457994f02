package strain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

const bucket = wire.DefaultBucket

// routed returns a client that sends each key to an owner, as a service's does.
func routed(t *testing.T, c *chaos.Cluster) *client.Client {
	t.Helper()
	cl, err := client.Dial(t.Context(), c.Addrs(), c.Dialer(0))
	must(t, err)
	t.Cleanup(func() { cl.Close() })
	must(t, cl.Ping(t.Context()))
	return cl
}

func numbered(prefix string, count int) (keys []string) {
	for i := range count {
		keys = append(keys, fmt.Sprintf("%s%05d", prefix, i))
	}
	return keys
}

func each(t *testing.T, keys []string, do func(key string) error) {
	t.Helper()
	var g errgroup.Group
	g.SetLimit(64)
	for _, key := range keys {
		g.Go(func() error { return do(key) })
	}
	must(t, g.Wait())
}

// A steady is a caller that makes one request after another, with a pause between.
type steady struct {
	stop func()
	took []time.Duration
	errs []error
}

func steadily(t *testing.T, pause time.Duration, request func(i int) error) *steady {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	s := &steady{stop: func() { cancel(); running.Wait() }}
	running.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			began := time.Now()
			if err := request(i); err != nil {
				s.errs = append(s.errs, err)
			}
			s.took = append(s.took, time.Since(began))
			time.Sleep(pause)
		}
	})
	t.Cleanup(s.stop)
	return s
}

// want stops the caller, and checks that all its requests succeeded, and the given share of them in time.
func (s *steady) want(t *testing.T, what string, share float64, within time.Duration) {
	t.Helper()
	s.stop()
	if len(s.errs) > 0 || len(s.took) < 10 {
		t.Fatalf("%d of %d %s failed: %.500v", len(s.errs), len(s.took), what, errors.Join(s.errs...))
	}
	slices.Sort(s.took)
	if took := s.took[int(share*float64(len(s.took)-1))]; took > within {
		t.Errorf("%.0f%% of %d %s took up to %v, want %v", 100*share, len(s.took), what, took, within)
	}
}

func await(t *testing.T, what string, within time.Duration, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(within); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", within, what)
		}
	}
}

func hints(c *chaos.Cluster) (held int64) {
	for _, i := range c.Others() {
		held += c.Status(i).Hints
	}
	return held
}

func status(t *testing.T, cl *client.Client) *wire.ClusterStatus {
	t.Helper()
	s, err := cl.Status(t.Context())
	must(t, err)
	return s
}

func wantText(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is not in: %s", word, text)
		}
	}
}

func wantError(t *testing.T, err, class error, words ...string) {
	t.Helper()
	if !errors.Is(err, class) || errors.Is(err, client.ErrIndeterminate) {
		t.Fatalf("got %v, want %v", err, class)
	}
	wantText(t, err.Error(), words...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }
