package simnet_test

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/shoal/shoal/chaos/simnet"
)

func TestCarriesGRPC(t *testing.T) {
	inBubble(t, func(t *testing.T, w world) {
		serve := func(h *simnet.Host) {
			s := grpc.NewServer()
			grpc_health_v1.RegisterHealthServer(s, health.NewServer())
			go s.Serve(must(h.Listen(":80"))) //nolint:errcheck // ends with the power or with Stop
			t.Cleanup(s.Stop)
		}
		serve(w.b)
		conn := must(grpc.NewClient("passthrough:///127.0.1.2:80",
			grpc.WithContextDialer(w.a.Dial), grpc.WithTransportCredentials(insecure.NewCredentials())))
		defer conn.Close()
		expect := func(when string, want codes.Code) {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			_, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
			if status.Code(err) != want {
				t.Errorf("%s: got %v, want %v", when, err, want)
			}
		}
		expect("at first", codes.OK)
		w.Partition([]*simnet.Host{w.a})
		expect("partitioned", codes.DeadlineExceeded)
		w.Heal()
		expect("healed", codes.OK)
		w.PowerOff(w.b)
		expect("off", codes.DeadlineExceeded)
		serve(w.PowerOn(w.b))
		time.Sleep(time.Second)
		expect("on again", codes.OK)
	})
}

// A transport puts memberlist on a host.
type transport struct {
	host     *simnet.Host
	listener net.Listener
	socket   net.PacketConn
	packets  chan *memberlist.Packet
	streams  chan net.Conn
}

func newTransport(h *simnet.Host) *transport {
	t := &transport{h, must(h.Listen(":90")), must(h.ListenPacket(":90")), make(chan *memberlist.Packet, 100), make(chan net.Conn, 100)}
	go func() {
		for c, err := t.listener.Accept(); err == nil; c, err = t.listener.Accept() {
			t.streams <- c
		}
	}()
	go func() {
		for {
			b := make([]byte, 1500)
			n, from, err := t.socket.ReadFrom(b)
			if err != nil {
				return
			}
			t.packets <- &memberlist.Packet{Buf: b[:n], From: from, Timestamp: time.Now()}
		}
	}()
	return t
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn           { return t.streams }
func (t *transport) Shutdown() error                     { t.listener.Close(); return t.socket.Close() }

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return net.ParseIP(t.host.IP()), 90, nil
}

func (t *transport) WriteTo(b []byte, addr string) (time.Time, error) {
	return time.Now(), errOf(t.socket.WriteTo(b, must(net.ResolveUDPAddr("udp", addr))))
}

func (t *transport) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return t.host.Dial(ctx, addr)
}

func TestCarriesMemberlist(t *testing.T) {
	inBubble(t, func(t *testing.T, w world) {
		defer time.Sleep(time.Minute) // memberlist does not wait for its probes to end
		var lists []*memberlist.Memberlist
		for _, h := range []*simnet.Host{w.a, w.b, w.Host("127.0.1.3")} {
			config := memberlist.DefaultLANConfig()
			config.Name, config.Transport, config.LogOutput = h.IP(), newTransport(h), io.Discard
			list := must(memberlist.Create(config))
			defer list.Shutdown() //nolint:errcheck // always nil
			must(list.Join([]string{"127.0.1.1:90"}))
			lists = append(lists, list)
		}
		expect := func(members ...int) {
			t.Helper()
			time.Sleep(2 * time.Minute)
			for i, list := range lists {
				if got := list.NumMembers(); got != members[i] {
					t.Errorf("node %d sees %d members, want %d", i, got, members[i])
				}
			}
		}
		expect(3, 3, 3)
		w.Partition([]*simnet.Host{w.a})
		expect(1, 2, 2)
		w.Heal()
		must(lists[0].Join([]string{"127.0.1.2:90"}))
		expect(3, 3, 3)
	})
}
