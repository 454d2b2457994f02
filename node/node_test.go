package node_test

import (
	"errors"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/shoal/shoal/chaos/simdisk"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/node"
)

func TestCloseLeavesNothingRunning(t *testing.T) {
	before := goleak.IgnoreCurrent()
	nodes := []*node.Node{start(t, onLoopback(t, "a")), start(t, onLoopback(t, "b")), start(t, onLoopback(t, "blank"))}
	ctx := within(t, time.Minute)
	must(t, errorOf(node.Init(ctx, addrsOf(nodes[:2]), node.InitOptions{})))
	c := dial(t, nodes[0].Addr())
	must(t, c.Wait(ctx))
	must(t, c.Bucket("default").Put(ctx, "k", []byte("v"), client.All))

	for _, n := range nodes { // while the client's links are open
		must(t, errors.Join(n.Close(), n.Close(), n.Err()))
		<-n.Done()
	}
	must(t, c.Close())
	// memberlist's probe may sleep out its interval after Shutdown.
	for goleak.Find(before) != nil && ctx.Err() == nil {
		t.Log("waiting for goroutines to end")
	}
	goleak.VerifyNone(t, before)
}

func TestCloseDoesNotWaitForAConnectionThatSaysNothing(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		c := s.config("a", "127.0.1.1")
		n := start(t, c)
		s.form(n)
		for _, addr := range []string{n.Addr(), n.GossipAddr()} {
			mute, err := s.desk.Dial(t.Context(), addr)
			must(t, err)
			defer mute.Close()
		}
		time.Sleep(time.Second)
		began := time.Now()
		must(t, n.Close())
		if took := time.Since(began); took > 5*time.Second {
			t.Errorf("Close took %v", took)
		}
		start(t, c) // the ports and the directory are free
	})
}

func TestANodeStopsWhenASyncFails(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		c, disk, broken := s.config("a", "127.0.1.1"), simdisk.New(1), errors.New("bad sector")
		c.Files = disk.Files()
		n := start(t, c)
		s.form(n)
		b := s.bucket(n)
		must(t, b.Put(t.Context(), "k", []byte("v")))
		disk.FailSync(broken)
		if err := b.Put(t.Context(), "other", nil); !errors.Is(err, client.ErrIndeterminate) {
			t.Errorf("a write that was not synced gave %v", err)
		}
		time.Sleep(5 * time.Second)
		if !errors.Is(n.Err(), broken) {
			t.Fatalf("the node's error is %v", n.Err())
		}
		disk.FailSync(nil)
		start(t, c)
		wantValue(t, b, "k", "v")
	})
}
