package client_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
)

// These tests run in synctest bubbles, which fail if a goroutine outlives them.

func putAndGet(ctx context.Context, b *client.Bucket, key string) error {
	value := time.Now().String()
	if err := b.Put(ctx, key, []byte(value)); err != nil {
		return err
	}
	got, err := b.Get(ctx, key)
	if err == nil && string(got) != value {
		return fmt.Errorf("%q is %q, want %q", key, got, value)
	}
	return err
}

// useEveryMember fails unless keys of all the members can be written and read.
func useEveryMember(t *testing.T, b *client.Bucket) {
	t.Helper()
	for i := range 30 {
		if err := putAndGet(t.Context(), b, fmt.Sprint("k", i)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAClientWithOneSeedFailsOver(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		seed, _, _ := strings.Cut(c.Addrs(), ",")
		cl, err := client.Dial(t.Context(), seed, c.Dialer(0))
		if err != nil {
			t.Fatal(err)
		}
		defer cl.Close()
		b := cl.Bucket("default")
		useEveryMember(t, b)

		// A clean stop is known at once, and costs no request.
		c.Stop(0)
		synctest.Wait()
		useEveryMember(t, b)
		c.Restart(0)
		time.Sleep(5 * time.Second)
		useEveryMember(t, b)

		// A crash is silent: it costs the one write that finds it out.
		c.Crash(1)
		var failures []error
		for i := range 30 {
			if err := putAndGet(t.Context(), b, fmt.Sprint("k", i)); err != nil {
				failures = append(failures, err)
			}
		}
		if len(failures) != 1 || !errors.Is(failures[0], client.ErrIndeterminate) {
			t.Errorf("the failures are %v", failures)
		}
	})
}

func TestAClientRecoversAfterEveryMemberWasGone(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		b := c.Client(0, client.Prefer(""), client.Timeout(3*time.Second)).Bucket("default")
		useEveryMember(t, b)
		for i := range 3 {
			c.Crash(i)
		}
		unconnected := c.Client(0).Bucket("default")
		for range 40 { // long enough for any backoff to reach its limit
			began := time.Now()
			_, err := b.Get(t.Context(), "k0")
			if took := time.Since(began); !errors.Is(err, client.ErrUnavailable) || took.Round(100*time.Millisecond) != 3*time.Second {
				t.Fatalf("after %v, a read gave %v", took, err)
			}
		}
		if err := b.Put(t.Context(), "k0", nil); !errors.Is(err, client.ErrUnavailable) {
			t.Errorf("a write that could not be sent gave %v", err)
		}
		for i := range 3 {
			c.Restart(i)
		}
		useEveryMember(t, b)
		useEveryMember(t, unconnected)
	})
}

func TestCloseEndsTheCallsThatWaitForAMember(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hang := func(ctx context.Context, _ string) (net.Conn, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		c, err := client.Dial(t.Context(), "a.test:1,b.test:1", client.Dialer(hang), client.Timeout(time.Hour))
		if err != nil {
			t.Fatal(err)
		}
		calls := map[string]func(context.Context) error{
			"Ping":   c.Ping,
			"Wait":   c.Wait,
			"Repair": func(ctx context.Context) error { return c.Repair(ctx, nil) },
			"Put":    func(ctx context.Context) error { return c.Bucket("default").Put(ctx, "k", nil) },
		}
		ended := make(chan string, len(calls))
		for name, call := range calls {
			go func() {
				if err := call(t.Context()); !errors.Is(err, client.ErrClosed) {
					t.Errorf("%s gave %v", name, err)
				}
				ended <- name
			}()
		}
		time.Sleep(time.Second)
		c.Close()
		if synctest.Wait(); len(ended) != len(calls) {
			t.Errorf("only %d of %d calls had ended after Close", len(ended), len(calls))
		}
		for range calls {
			<-ended
		}
	})
}

func TestDialRefusesBadArguments(t *testing.T) {
	never := client.Dialer(func(_ context.Context, addr string) (net.Conn, error) {
		t.Errorf("dialled %s", addr)
		return nil, errors.ErrUnsupported
	})
	for _, test := range []struct {
		addrs   string
		timeout time.Duration
		words   string
	}{
		{" , ", time.Second, "no address"},
		{"a.test:1,b.test", time.Second, `"b.test" is not HOST:PORT`},
		{"a.test:65536", time.Second, "HOST:PORT"},
		{"http://a.test:1", time.Second, "HOST:PORT"},
		{"a.test:1", 0, "timeout"},
	} {
		_, err := client.Dial(t.Context(), test.addrs, never, client.Timeout(test.timeout))
		if !errors.Is(err, client.ErrInvalid) || !strings.Contains(err.Error(), test.words) {
			t.Errorf("%+v gave %v", test, err)
		}
	}
}
