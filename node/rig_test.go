package node_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/chaos/simnet"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node"
)

// A site is a simulated network, on which a test starts nodes by itself.
type site struct {
	t       *testing.T
	network *simnet.Network
	desk    *simnet.Host // where clients and Init run
}

// onSite runs test on fake time. The nodes' files are real.
func onSite(t *testing.T, test func(*testing.T, *site)) {
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Minute) }) // for memberlist's goroutines
		network := simnet.New(1)
		test(t, &site{t, network, network.Host("127.0.2.1")})
	})
}

// config describes a node with a new directory on the machine at ip.
func (s *site) config(name, ip string) node.Config {
	return s.moved(onLoopback(s.t, name), ip)
}

func (s *site) moved(c node.Config, ip string) node.Config {
	c.Listen, c.Network = ip+":7420", s.network.Host(ip)
	return c
}

func (s *site) init(n int, nodes ...*node.Node) (node.Cluster, error) {
	return node.Init(within(s.t, 10*time.Second), addrsOf(nodes), node.InitOptions{N: n, Network: s.desk})
}

func (s *site) form(nodes ...*node.Node) node.Cluster {
	s.t.Helper()
	cluster, err := s.init(0, nodes...)
	must(s.t, err)
	return cluster
}

func (s *site) dial(addrs string, options ...client.DialOption) *client.Client {
	return dial(s.t, addrs, append(options, client.Dialer(s.desk.Dial))...)
}

func (s *site) bucket(n *node.Node) *client.Bucket {
	return s.dial(n.Addr(), client.Prefer(n.Name())).Bucket(wire.DefaultBucket)
}

// onLoopback describes a node with a new directory and a free port.
func onLoopback(t *testing.T, name string) node.Config {
	return node.Config{Name: name, Dir: t.TempDir(), Listen: "127.0.0.1:0", MemoryBytes: 16 << 20}
}

func start(t *testing.T, c node.Config) *node.Node {
	t.Helper()
	n, err := node.Start(t.Context(), c)
	must(t, err)
	t.Cleanup(func() { n.Close() })
	return n
}

func startError(t *testing.T, c node.Config) error {
	n, err := node.Start(t.Context(), c)
	if err == nil {
		n.Close()
	}
	return err
}

func dial(t *testing.T, addrs string, options ...client.DialOption) *client.Client {
	t.Helper()
	c, err := client.Dial(t.Context(), addrs, options...)
	must(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func addrsOf(nodes []*node.Node) (addrs []string) {
	for _, n := range nodes {
		addrs = append(addrs, n.Addr())
	}
	return addrs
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

func wantWords(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("want an error that says %q, got: %v", word, err)
		}
	}
}

func wantValue(t *testing.T, b *client.Bucket, key, want string) {
	t.Helper()
	if v, err := b.Get(within(t, time.Minute), key); string(v) != want || err != nil {
		t.Errorf("%q is %q, %v; want %q", key, v, err, want)
	}
}
