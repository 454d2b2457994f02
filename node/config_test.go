package node_test

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoal/shoal/node"
)

// A forbiddenNetwork fails the test if anything is bound.
type forbiddenNetwork struct {
	node.Network
	t *testing.T
}

func (n forbiddenNetwork) Listen(addr string) (net.Listener, error) {
	n.t.Errorf("the node tried to bind %s", addr)
	return nil, errors.ErrUnsupported
}

func TestABadConfigIsRefusedBeforeAnythingIsBoundOrMade(t *testing.T) {
	for _, test := range []struct {
		change func(*node.Config)
		words  string
	}{
		{func(c *node.Config) { c.Listen = "0.0.0.0:7420" }, "only loopback"},
		{func(c *node.Config) { c.Listen = ":7420" }, "only loopback"},
		{func(c *node.Config) { c.Listen = "[::]:7420" }, "only loopback"},
		{func(c *node.Config) { c.Listen = "192.0.2.1:7420" }, "only loopback"},
		{func(c *node.Config) { c.Listen = "localhost.invalid:7420" }, "only loopback"},
		{func(c *node.Config) { c.Gossip = "0.0.0.0:7421" }, "only loopback"},
		{func(c *node.Config) { c.Gossip, c.Advertise = ":7421", "127.0.0.1:7420" }, "only loopback"},
		{func(c *node.Config) { c.Listen = "127.0.0.1" }, "HOST:PORT"},
		{func(c *node.Config) { c.Listen = "127.0.0.1:65536" }, "65535"},
		{func(c *node.Config) { c.Listen = "127.0.0.1:65535" }, "65535"}, // no room for gossip
		{func(c *node.Config) { c.Listen = "127.0.0.1:65534" }, "HTTP"},
		{func(c *node.Config) { c.HTTP = "0.0.0.0:7422" }, "only loopback"},
		{func(c *node.Config) { c.HTTP = "none" }, "HOST:PORT"},
		{func(c *node.Config) { c.Advertise = "nowhere" }, "HOST:PORT"},
		{func(c *node.Config) { c.AdvertiseGossip = "name:7421" }, "IP:PORT"},
		{func(c *node.Config) { c.Name = "" }, "name"},
		{func(c *node.Config) { c.Name = strings.Repeat("a", 64) }, "63"},
		{func(c *node.Config) { c.Zone = "a b" }, "zone"},
		{func(c *node.Config) { c.Weight = 101 }, "weight"},
		{func(c *node.Config) { c.Weight = -1 }, "weight"},
		{func(c *node.Config) { c.Dir = "" }, "directory"},
		{func(c *node.Config) { c.EpochInterval = -1 }, "epoch"},
	} {
		c := onLoopback(t, "a")
		c.Dir, c.Network = filepath.Join(c.Dir, "data"), forbiddenNetwork{t: t}
		test.change(&c)
		err := startError(t, c)
		if wantWords(t, err, test.words); !errors.Is(err, node.ErrConfig) {
			t.Errorf("not an ErrConfig: %v", err)
		}
		if _, statErr := os.Stat(c.Dir); statErr == nil {
			t.Errorf("the directory was made, despite: %v", err)
		}
	}
}

func TestAPortInUseIsNamedAndNothingStaysHeld(t *testing.T) {
	other := start(t, onLoopback(t, "other"))
	c := onLoopback(t, strings.Repeat("a", 63))
	c.Weight = 100
	for _, ports := range [][2]string{{other.Addr(), c.Listen}, {c.Listen, other.GossipAddr()}} {
		clashing := c
		clashing.Listen, clashing.Gossip = ports[0], ports[1]
		wantWords(t, startError(t, clashing), "cannot listen", "in use")
	}
	start(t, c)

	// Gossip's packets are bound after its streams, so the two stream ports must be let go.
	onSite(t, func(t *testing.T, s *site) {
		c := s.config("a", "127.0.1.1")
		packets, err := c.Network.ListenPacket("127.0.1.1:7421")
		must(t, err)
		wantWords(t, startError(t, c), "gossip", "127.0.1.1:7421", "in use")
		must(t, packets.Close())
		start(t, c)
	})
}

func TestHTTPFollowsGossipUnlessItIsMovedOrOff(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		c := s.config("a", "127.0.1.1")
		squatter, err := c.Network.Listen("127.0.1.1:7422")
		must(t, err)
		wantWords(t, startError(t, c), "HTTP", "127.0.1.1:7422", "in use")
		must(t, squatter.Close())
		for _, test := range []struct{ gossip, http, want string }{
			{"", "", "127.0.1.1:7422"}, {"127.0.1.1:9000", "", "127.0.1.1:9001"}, {"", "127.0.1.1:80", "127.0.1.1:80"}, {"", node.NoHTTP, ""},
		} {
			c.Gossip, c.HTTP = test.gossip, test.http
			n := start(t, c)
			if n.HTTPAddr() != test.want {
				t.Errorf("%+v: HTTP is at %q", test, n.HTTPAddr())
			}
			must(t, n.Close())
		}
	})
}
