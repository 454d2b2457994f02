package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"syscall"

	"github.com/shoal/shoal/node/internal/gossip"
)

// A Network gives a node its sockets. Addresses are HOST:PORT.
type Network interface {
	Listen(addr string) (net.Listener, error)
	ListenPacket(addr string) (net.PacketConn, error)
	Dial(ctx context.Context, addr string) (net.Conn, error)
}

// A realNetwork dials from the IPv4 address that the node listens on, so that
// firewalls can tell the nodes of one machine apart.
type realNetwork struct{ from netip.Addr }

func newRealNetwork(listen string) realNetwork {
	addr, _ := netip.ParseAddrPort(listen) // a name leaves the choice to the system
	return realNetwork{addr.Addr()}
}

func (realNetwork) Listen(addr string) (net.Listener, error) { return net.Listen("tcp", addr) }

func (realNetwork) ListenPacket(addr string) (net.PacketConn, error) {
	return net.ListenPacket("udp", addr)
}

func (r realNetwork) Dial(ctx context.Context, addr string) (net.Conn, error) {
	var d net.Dialer
	if to, _ := netip.ParseAddrPort(addr); r.from.Is4() && to.Addr().Is4() && to.Addr().IsLoopback() == r.from.IsLoopback() {
		d.LocalAddr = &net.TCPAddr{IP: r.from.AsSlice()}
	}
	return d.DialContext(ctx, "tcp", addr)
}

// listenForGossip binds one port for both streams and packets.
func listenForGossip(network Network, addr string) (gossip.Sockets, error) {
	const tries = 10
	for try := 1; ; try++ {
		streams, err := network.Listen(addr)
		if err == nil {
			var packets net.PacketConn
			if packets, err = network.ListenPacket(streams.Addr().String()); err == nil {
				return gossip.Sockets{Streams: streams, Packets: packets, Dial: network.Dial}, nil
			}
			streams.Close()
		}
		// A port that was picked as free for TCP may be taken for UDP.
		if !strings.HasSuffix(addr, ":0") || !errors.Is(err, syscall.EADDRINUSE) || try == tries {
			return gossip.Sockets{}, fmt.Errorf("cannot listen for gossip on %s: %w", addr, err)
		}
	}
}
