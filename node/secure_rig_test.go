package node_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos/simnet"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/trust"
	"github.com/shoal/shoal/node"
)

// A keyed is a cluster with a key, on a site. Its addresses are not loopback.
type keyed struct {
	*site
	keys    *trust.Keys
	keyFile string
	configs []node.Config
	nodes   []*node.Node
	root    *client.Client // has the key
}

func saveKeys(t *testing.T, keys *trust.Keys) string {
	path := filepath.Join(t.TempDir(), "cluster.key")
	must(t, os.WriteFile(path, keys.Encode(), 0o600))
	return path
}

// keyed forms a cluster of the given size and N. adjust changes each node's config.
func (s *site) keyed(size, n int, adjust ...func(int, *node.Config)) *keyed {
	k := &keyed{site: s, keys: trust.NewKeys()}
	k.keyFile = saveKeys(s.t, k.keys)
	for i := range size {
		c := k.blank(i)
		for _, change := range adjust {
			change(i, &c)
		}
		k.configs, k.nodes = append(k.configs, c), append(k.nodes, start(s.t, c))
	}
	must(s.t, errorOf(node.Init(within(s.t, 10*time.Second), addrsOf(k.nodes), node.InitOptions{N: n, Network: s.desk, KeyFile: k.keyFile})))
	k.root = k.client(client.KeyFile(k.keyFile))
	must(s.t, k.root.Wait(within(s.t, time.Minute)))
	return k
}

func (k *keyed) blank(i int) node.Config {
	c := k.config(string(rune('a'+i)), "192.0.2."+string(rune('1'+i)))
	c.KeyFile = k.keyFile
	return c
}

func (k *keyed) client(options ...client.DialOption) *client.Client {
	return k.dial(strings.Join(addrsOf(k.nodes), ","), options...)
}

// at returns a client that sends everything to one node.
func (k *keyed) at(i int, token string) *client.Client {
	return k.dial(k.nodes[i].Addr(), client.Token(token), client.Prefer(k.nodes[i].Name()))
}

func (k *keyed) token(name string, config client.TokenConfig, allow ...client.Right) string {
	k.t.Helper()
	config.Allow = allow
	made, err := k.root.CreateToken(k.t.Context(), name, config)
	must(k.t, err)
	return made.Secret
}

// conn returns a bare gRPC connection to the first node.
func (k *keyed) conn(dial link.Dialer) *link.Conn {
	conn, err := link.NewConn(dial, k.nodes[0].Addr())
	must(k.t, err)
	k.t.Cleanup(func() { conn.Close() })
	return conn
}

func (k *keyed) asOperator() *link.Conn {
	caller, err := k.keys.Caller(trust.Operator)
	must(k.t, err)
	return k.conn(caller.Dialer(k.desk.Dial))
}

// cutOff parts one node from the others. Clients still reach them all.
func (k *keyed) cutOff(i int) {
	for j := range k.configs {
		if one, other := k.configs[i].Network.(*simnet.Host), k.configs[j].Network.(*simnet.Host); i != j {
			k.network.Cut(one, other)
			k.network.Cut(other, one)
		}
	}
}
