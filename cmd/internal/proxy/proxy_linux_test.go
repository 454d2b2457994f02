package proxy

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/shoal/shoal/cmd/internal/procs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience = 20 * time.Second
	// silence is how long a test listens for what must never come. A slow machine
	// can make such a check miss a bug, but never fail.
	silence = 50 * time.Millisecond
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type host struct {
	Route
	ip      netip.Addr
	streams *net.TCPListener
	packets *net.UDPConn
}

func start(t *testing.T) (p *Proxy, a, b, c host) {
	port := uint16(must(procs.FreePorts(2)))
	var hosts []host
	var routes []Route
	for i := range byte(3) {
		ip := netip.AddrFrom4([4]byte{127, 0, 0, 2 + i})
		r := Route{Front: netip.AddrPortFrom(ip, port), Back: netip.AddrPortFrom(ip, port+1)}
		h := host{r, ip, must(net.ListenTCP("tcp", net.TCPAddrFromAddrPort(r.Back))), must(net.ListenUDP("udp", net.UDPAddrFromAddrPort(r.Back)))}
		t.Cleanup(func() { h.streams.Close(); h.packets.Close() })
		hosts, routes = append(hosts, h), append(routes, r)
	}
	p = must(Start(routes, routes))
	t.Cleanup(p.Close)
	return p, hosts[0], hosts[1], hosts[2]
}

func (h host) dial(t *testing.T, to host) *net.TCPConn {
	conn := must(net.DialTCP("tcp", &net.TCPAddr{IP: h.ip.AsSlice()}, net.TCPAddrFromAddrPort(to.Front)))
	t.Cleanup(func() { conn.Close() })
	return conn
}

func (h host) accept(t *testing.T) *net.TCPConn {
	must(0, h.streams.SetDeadline(time.Now().Add(patience)))
	conn := must(h.streams.AcceptTCP())
	t.Cleanup(func() { conn.Close() })
	return conn
}

func (h host) send(to host, text string) { must(h.packets.WriteToUDPAddrPort([]byte(text), to.Front)) }

func hear(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	must(0, conn.SetReadDeadline(time.Now().Add(patience)))
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
		t.Fatalf("heard %q and %v, want %q", got, err, want)
	}
}

func hearNothing(t *testing.T, conn net.Conn) {
	t.Helper()
	must(0, conn.SetReadDeadline(time.Now().Add(silence)))
	if n, err := conn.Read(make([]byte, 100)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("heard %d bytes and %v, want silence", n, err)
	}
}

func cut(l *Link) { l.Cut = true }

func TestACutHoldsBackOneDirectionOfOnePair(t *testing.T) {
	p, a, b, c := start(t)
	ab, ba := a.dial(t, b), b.accept(t)
	cb, bc := c.dial(t, b), b.accept(t)
	p.Change(a.ip, b.ip, cut)
	must(io.WriteString(ab, "held"))
	must(0, ab.CloseWrite())
	must(io.WriteString(ba, "back"))
	must(io.WriteString(cb, "beside"))
	hear(t, ab, "back")
	hear(t, bc, "beside")
	hearNothing(t, ba)
	p.Heal()
	hear(t, ba, "held")
	if rest := must(io.ReadAll(ba)); len(rest) > 0 {
		t.Errorf("then came %q", rest)
	}
}

func TestAStreamIsWholeAfterMoreThanTheProxyHolds(t *testing.T) {
	p, a, b, _ := start(t)
	ab, ba := a.dial(t, b), b.accept(t)
	data := make([]byte, 4*chunkBytes*maxChunks)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	p.Change(a.ip, b.ip, cut)
	go func() {
		must(ab.Write(data))
		ab.Close()
	}()
	hearNothing(t, ba)
	p.Change(a.ip, b.ip, func(l *Link) { *l = Link{Loss: 0.2} })
	must(0, ba.SetReadDeadline(time.Now().Add(patience)))
	if got := must(io.ReadAll(ba)); !bytes.Equal(got, data) {
		t.Errorf("%d bytes arrived, which are not the %d sent", len(got), len(data))
	}
}

func TestAHandshakeNeedsBothDirections(t *testing.T) {
	p, a, b, _ := start(t)
	p.Change(b.ip, a.ip, cut)
	abandoned, patient := a.dial(t, b), a.dial(t, b)
	must(io.WriteString(abandoned, "abandoned"))
	must(io.WriteString(patient, "patient"))
	must(0, abandoned.CloseWrite())
	must(0, abandoned.SetReadDeadline(time.Now().Add(patience)))
	must(io.ReadAll(abandoned)) // the proxy has let it go
	hearNothing(t, patient)
	p.Heal()
	hear(t, b.accept(t), "patient")
}

func TestLostRepliesLetRequestsPassBothWays(t *testing.T) {
	p, a, b, _ := start(t)
	p.Change(b.ip, a.ip, func(l *Link) { l.NoReplies = true })
	ab, ba := a.dial(t, b), b.accept(t)
	must(io.WriteString(ab, "request"))
	hear(t, ba, "request")
	must(io.WriteString(ba, "reply"))
	must(io.WriteString(b.dial(t, a), "request"))
	hear(t, a.accept(t), "request")
	hearNothing(t, ab)
	p.Heal()
	hear(t, ab, "reply")
}

func TestACallToNoOneIsClosed(t *testing.T) {
	_, a, b, _ := start(t)
	b.streams.Close()
	ab := a.dial(t, b)
	must(0, ab.SetReadDeadline(time.Now().Add(patience)))
	must(io.ReadAll(ab))
}

func TestPacketsAreDroppedAndAnsweredThroughTheProxy(t *testing.T) {
	for _, broken := range []Link{{Cut: true}, {Loss: 1}} {
		p, a, b, c := start(t)
		p.Change(a.ip, b.ip, func(l *Link) { *l = broken })
		a.send(b, "lost")
		c.send(b, "from")
		hear(t, b.packets, "from")
		b.send(a, "back")
		must(0, a.packets.SetReadDeadline(time.Now().Add(patience)))
		if _, from, err := a.packets.ReadFromUDPAddrPort(make([]byte, 10)); from != b.Front {
			t.Errorf("a packet came from %v (%v), want %v", from, err, b.Front)
		}
		p.Heal()
		hearNothing(t, b.packets)
		a.send(b, "anew")
		hear(t, b.packets, "anew")
	}
}

func TestDelay(t *testing.T) {
	p, a, b, _ := start(t)
	ab, ba := a.dial(t, b), b.accept(t)
	p.Change(a.ip, b.ip, func(l *Link) { l.Delay = silence })
	for conn, send := range map[net.Conn]func(){ba: func() { must(io.WriteString(ab, "late")) }, b.packets: func() { a.send(b, "late") }} {
		began := time.Now()
		send()
		if hear(t, conn, "late"); time.Since(began) < silence {
			t.Errorf("over %s it took only %v", conn.LocalAddr().Network(), time.Since(began))
		}
	}
}

func TestAFailedStartKeepsNoPort(t *testing.T) {
	_, a, _, _ := start(t)
	free := Route{Front: netip.AddrPortFrom(netip.MustParseAddr("127.0.0.9"), a.Front.Port())}
	if _, err := Start([]Route{free, a.Route}, []Route{free}); err == nil {
		t.Fatal("a second proxy started on the same front")
	}
	must(Start([]Route{free}, []Route{free})).Close()
}
