package node_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/trust"
	"github.com/shoal/shoal/node"
)

// A tap keeps all that a machine sends in packets, and on connections that it dials.
type tap struct {
	node.Network
	sent *logBook
}

func (t tap) Dial(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := t.Network.Dial(ctx, addr)
	return tappedConn{conn, t.sent}, err
}

func (t tap) ListenPacket(addr string) (net.PacketConn, error) {
	conn, err := t.Network.ListenPacket(addr)
	return tappedPackets{conn, t.sent}, err
}

type tappedConn struct {
	net.Conn
	sent *logBook
}

func (c tappedConn) Write(b []byte) (int, error) {
	_, _ = c.sent.Write(b)
	return c.Conn.Write(b)
}

type tappedPackets struct {
	net.PacketConn
	sent *logBook
}

func (c tappedPackets) WriteTo(b []byte, to net.Addr) (int, error) {
	_, _ = c.sent.Write(b)
	return c.PacketConn.WriteTo(b, to)
}

func TestWithAKeyNothingCanBeReadOnTheWire(t *testing.T) {
	for _, withKey := range []bool{false, true} {
		onSite(t, func(t *testing.T, s *site) {
			var byNodes, byClient logBook
			var nodes []*node.Node
			keyFile := ""
			if withKey {
				keyFile = saveKeys(t, trust.NewKeys())
			}
			for _, name := range []string{"1", "2"} {
				c := s.config(name, "127.0.1."+name)
				c.KeyFile, c.Network = keyFile, tap{c.Network, &byNodes}
				nodes = append(nodes, start(t, c))
			}
			must(t, errorOf(node.Init(within(t, time.Minute), addrsOf(nodes), node.InitOptions{Network: s.desk, KeyFile: keyFile})))
			c := dial(t, nodes[0].Addr(), client.KeyFile(keyFile), client.Dialer(tap{s.desk, &byClient}.Dial))
			must(t, c.Bucket("").Put(t.Context(), "k", []byte("a private value"), client.All))
			time.Sleep(2 * time.Second)
			for what, readable := range map[string]bool{
				"a client's request": strings.Contains(byClient.String(), "a private value"),
				"a replica":          strings.Contains(byNodes.String(), "a private value"),
				"a probe of gossip":  strings.Contains(byNodes.String(), "SourceNode"),
				"a join of gossip":   strings.Contains(byNodes.String(), "UserStateLen"),
			} {
				if readable == withKey {
					t.Errorf("whether %s can be read is %t, and whether there is a key too", what, readable)
				}
			}
		})
	}
}
