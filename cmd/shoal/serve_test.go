package main

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/node"
)

// A tappedNetwork is the real one, and keeps the listeners that it opens.
type tappedNetwork struct{ listeners []net.Listener }

func (n *tappedNetwork) Listen(addr string) (net.Listener, error) {
	listener, err := net.Listen("tcp", addr)
	n.listeners = append(n.listeners, listener)
	return listener, err
}

func (*tappedNetwork) ListenPacket(addr string) (net.PacketConn, error) {
	return net.ListenPacket("udp", addr)
}

func (*tappedNetwork) Dial(ctx context.Context, addr string) (net.Conn, error) {
	return link.DialTCP(ctx, addr)
}

func TestANodeThatStopsByItselfEndsTheRun(t *testing.T) {
	var network tappedNetwork
	var nodes []*node.Node
	for _, name := range []string{"a", "b"} {
		n, err := node.Start(t.Context(), node.Config{Name: name, Dir: t.TempDir(), Listen: "127.0.0.1:0", Network: &network})
		must(t, err)
		defer n.Close()
		nodes = append(nodes, n)
	}
	network.listeners[0].Close()
	err := runNodes(t.Context(), nodes)
	if !errors.Is(err, net.ErrClosed) || !strings.HasPrefix(err.Error(), "node a stopped") || exitStatus(err) != exitFailure {
		t.Errorf("got %v, want the failure of a", err)
	}
	select {
	case <-nodes[1].Done():
	default:
		t.Error("b is still running")
	}
}
