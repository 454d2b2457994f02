package node_test

import (
	"testing"
	"time"

	"github.com/shoal/shoal/chaos/simnet"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/node"
)

func TestAChangeOfTheConfigAsksForTheNewestOnce(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		a, b := s.config("a", "127.0.1.1"), s.config("b", "127.0.1.2")
		nodes := []*node.Node{start(t, a), start(t, b)}
		s.form(nodes...)
		c := s.dial(nodes[0].Addr(), client.Prefer("a"))
		must(t, c.Wait(t.Context()))
		const roundTrip = 20 * time.Millisecond
		s.network.Delay(a.Network.(*simnet.Host), b.Network.(*simnet.Host), roundTrip)
		trips := func(err func() error) time.Duration {
			began := time.Now()
			must(t, err())
			return time.Since(began) / roundTrip
		}
		ensure := trips(func() error { return c.EnsureBucket(t.Context(), "b", client.BucketConfig{}) })
		set := trips(func() error { return c.SetBucket(t.Context(), "b", client.BucketChange{Newest: new(true)}) })
		drop := trips(func() error { return c.DropBucket(t.Context(), "b") })
		if ensure != set || drop != set {
			t.Errorf("in round trips, EnsureBucket took %d, SetBucket %d and DropBucket %d", ensure, set, drop)
		}
	})
}
