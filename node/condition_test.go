package node_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

func TestUnaryCallsTakeConditionsAndGiveTags(t *testing.T) {
	ctx, n, conn := stock(t)
	formAlone(ctx, t, n)
	kv, key := wire.NewKVClient(conn), []byte("k")
	put := func(c *wire.Condition) (*wire.Entry, error) {
		return kv.Put(ctx, &wire.PutRequest{Key: key, Value: []byte("same"), Condition: c})
	}
	refused := func(err error, words string) {
		t.Helper()
		wantStatus(t, err, codes.FailedPrecondition, wire.Code_PRECONDITION, words)
	}
	// tagOf checks that a write's reply has the tag that a read then gives.
	tagOf := func(written *wire.Entry, err error) string {
		t.Helper()
		must(t, err)
		read, err := kv.Get(ctx, &wire.GetRequest{Key: key, WithTag: true})
		if err != nil || read.Tag != written.Tag || (read.Tag == "") != (len(read.Values) == 0) {
			t.Fatalf("the write gave %v, and the read %v, %v", written, read, err)
		}
		return read.Tag
	}

	refused(errorOf(put(&wire.Condition{Present: true})), "no value")
	refused(errorOf(put(&wire.Condition{Tags: []string{""}})), "no value")
	wantStatus(t, errorOf(put(&wire.Condition{Unchanged: true})), codes.InvalidArgument, wire.Code_INVALID, "needs a version")
	first := tagOf(put(&wire.Condition{Absent: true}))
	second := tagOf(put(&wire.Condition{Tags: []string{"another", first}}))
	refused(errorOf(put(&wire.Condition{Tags: []string{first}})), "changed")
	refused(errorOf(kv.Delete(ctx, &wire.DeleteRequest{Key: key, Condition: &wire.Condition{Tags: []string{first}}})), "changed")

	// A tombstone beside a value is no part of its tag.
	if got := tagOf(kv.Delete(ctx, &wire.DeleteRequest{Key: key, Version: new("")})); got != second {
		t.Errorf("a delete of nothing changed the tag from %s to %s", second, got)
	}
	if got := tagOf(kv.Delete(ctx, &wire.DeleteRequest{Key: key, Condition: &wire.Condition{Tags: []string{second}}})); got != "" {
		t.Errorf("a deleted key has the tag %s", got)
	}

	counted, err := kv.Incr(ctx, &wire.IncrRequest{Key: key, Delta: -3, TtlMs: new(int64(60_000))})
	if tagOf(counted, err); string(counted.Values[0].Data) != "-3" || !counted.Values[0].Counter {
		t.Errorf("an increment gave %v", counted)
	}
	kept, err := kv.Put(ctx, &wire.PutRequest{Key: key, KeepExpiry: true})
	if tagOf(kept, err); len(kept.Values) != 1 || kept.Values[0].Counter || kept.Values[0].ExpiresMs != counted.Values[0].ExpiresMs {
		t.Errorf("a put over %v gave %v", counted, kept)
	}
}

func TestCountersAndUpdatesLoseNothingWhileOwnersComeAndGo(t *testing.T) {
	type key struct {
		bucket, name     string
		counted, updated atomic.Int64
	}
	onSite(t, func(t *testing.T, s *site) {
		_, nodes := three(s)
		c := s.dial(nodes[0].Addr())
		// With one replica, a key that moves and moves back has been dropped in between.
		must(t, c.EnsureBucket(t.Context(), "single", client.BucketConfig{N: 1}))
		var keys []*key
		for i := range 8 {
			keys = append(keys, &key{bucket: []string{"default", "single"}[i%2], name: fmt.Sprint(i)})
		}
		// Messages take time, so that a change of layout meets writes in flight.
		for from := range 4 {
			for to := range 4 {
				if from != to {
					s.network.Delay(s.network.Host(fmt.Sprint("127.0.1.", from+1)), s.network.Host(fmt.Sprint("127.0.1.", to+1)), time.Duration(10+10*from)*time.Millisecond)
				}
			}
		}
		var wg sync.WaitGroup
		running, stop := context.WithCancel(t.Context())
		defer wg.Wait()
		defer stop()
		repeat := func(do func() error) {
			wg.Go(func() {
				for ; running.Err() == nil; time.Sleep(200 * time.Millisecond) {
					if err := do(); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		for _, through := range []*client.Client{c, s.dial(nodes[1].Addr(), client.Prefer("b"))} {
			for _, k := range keys {
				b := through.Bucket(k.bucket)
				repeat(func() error {
					k.counted.Add(1)
					return errorOf(b.Incr(t.Context(), "n"+k.name, 1))
				})
				repeat(func() error {
					k.updated.Add(1)
					return errorOf(client.Typed[int](b, nil).Update(t.Context(), k.name, func(n *int) error { *n++; return nil }))
				})
			}
		}
		s.joiner("d", "127.0.1.4", nodes[0])
		awaitMembers(t, c, 4)
		remove(t, c, false, "d")
		time.Sleep(time.Second)
		stop()
		wg.Wait()

		for _, k := range keys {
			wantValue(t, c.Bucket(k.bucket), "n"+k.name, fmt.Sprint(k.counted.Load()))
			wantValue(t, c.Bucket(k.bucket), k.name, fmt.Sprint(k.updated.Load()))
		}
	})
}

func TestABucketsTTLAndNewestApplyToCountersAndUpdates(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		a := start(t, s.config("a", "127.0.1.1"))
		s.form(a)
		ctx, c := t.Context(), s.dial(a.Addr())
		must(t, c.EnsureBucket(ctx, "brief", client.BucketConfig{TTL: 3 * time.Second, Newest: true}))
		b := c.Bucket("brief")
		for range 3 { // each begins the TTL anew
			must(t, errorOf(b.Incr(ctx, "counter", 1)))
			must(t, errorOf(client.Typed[int](b, nil).Update(ctx, "number", func(n *int) error { *n++; return nil })))
			time.Sleep(2 * time.Second)
		}
		wantValue(t, b, "counter", "3")
		wantValue(t, b, "number", "3")
		time.Sleep(time.Second)
		for key, err := range b.Keys(ctx, "") {
			t.Errorf("%q is still there; error %v", key, err)
		}

		// A version stands for the siblings that Newest hides, too.
		must(t, errorOf(b.Incr(ctx, "k", 1)))
		time.Sleep(time.Millisecond)
		e, err := b.Write(ctx, "k", []byte("later"), "")
		must(t, err)
		wantValue(t, b, "k", "later")
		must(t, errorOf(b.Swap(ctx, "k", []byte("last"), e.Version)))
	})
}
