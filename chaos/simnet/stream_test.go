package simnet_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/nettest"

	"github.com/shoal/shoal/chaos/simnet"
)

// A world is a network with two hosts.
type world struct {
	*simnet.Network
	a, b *simnet.Host
}

func newWorld(seed uint64) world {
	n := simnet.New(seed)
	return world{n, n.Host("127.0.1.1"), n.Host("127.0.1.2")}
}

func inBubble(t *testing.T, f func(*testing.T, world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { f(t, newWorld(1)) })
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errOf[T any](_ T, err error) error { return err }

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func connect(from, to *simnet.Host) (dialled, accepted net.Conn) {
	l := must(to.Listen(":0"))
	defer l.Close()
	return must(from.Dial(context.Background(), l.Addr().String())), must(l.Accept())
}

func say(c net.Conn, text string) { must(io.WriteString(c, text)) }

// hear expects text within a minute. An empty text expects silence.
func hear(t *testing.T, c net.Conn, text string) {
	t.Helper()
	wantErr(t, c.SetReadDeadline(time.Now().Add(time.Minute)), nil)
	b := make([]byte, 100)
	n, err := c.Read(b)
	if string(b[:n]) != text || text == "" && !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %q, %v; want %q", b[:n], err, text)
	}
	wantErr(t, c.SetReadDeadline(time.Time{}), nil)
}

func readErr(c net.Conn) error { return errOf(c.Read(make([]byte, 1))) }

func dialErr(h *simnet.Host, addr string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return errOf(h.Dial(ctx, addr))
}

func TestConnContract(t *testing.T) {
	nettest.TestConn(t, func() (c1, c2 net.Conn, stop func(), err error) {
		w := newWorld(1)
		c1, c2 = connect(w.a, w.b)
		return c1, c2, func() { c1.Close(); c2.Close() }, nil
	})
}

func TestAddresses(t *testing.T) {
	w := newWorld(1)
	w.Name("b.test", w.b)
	l := must(w.b.Listen("0.0.0.0:80"))
	c := must(w.a.Dial(t.Context(), "b.test:80"))
	if got := c.RemoteAddr().(*net.TCPAddr).String(); got != "127.0.1.2:80" {
		t.Errorf("dialled %s", got)
	}
	if got := must(w.a.LookupHost(t.Context(), "b.test")); got[0] != w.b.IP() {
		t.Errorf("b.test is %v", got)
	}
	wantErr(t, errOf(w.b.Listen("b.test:80")), syscall.EADDRINUSE)
	wantErr(t, errOf(w.b.ListenPacket(":80")), nil)
	wantErr(t, errOf(w.b.ListenPacket(":80")), syscall.EADDRINUSE)
	wantErr(t, errOf(w.a.Listen("127.0.1.2:81")), syscall.EADDRNOTAVAIL)
	wantErr(t, dialErr(w.a, "127.0.1.2:81"), syscall.ECONNREFUSED)
	wantErr(t, dialErr(w.a, "127.0.1.9:80"), syscall.EHOSTUNREACH)
	if _, ok := errors.AsType[*net.DNSError](dialErr(w.a, "c.test:80")); !ok {
		t.Error("an unknown name gave no DNS error")
	}
	for _, addr := range []string{"", "b.test", "b.test:65536"} {
		if _, ok := errors.AsType[*net.AddrError](dialErr(w.a, addr)); !ok {
			t.Errorf("%q gave no address error", addr)
		}
	}

	l.Close()
	wantErr(t, readErr(c), syscall.ECONNRESET)
	wantErr(t, errOf(l.Accept()), net.ErrClosed)
	wantErr(t, errOf(w.b.Listen(":80")), nil)
}

func TestPartitionHoldsBytesClosesAndDials(t *testing.T) {
	inBubble(t, func(t *testing.T, w world) {
		a, b := connect(w.a, w.b)
		must(w.b.Listen(":80"))
		say(a, "before")
		w.Partition([]*simnet.Host{w.a})
		say(a, "during")
		a.Close()
		hear(t, b, "before")
		hear(t, b, "")
		say(b, "unaware")
		wantErr(t, dialErr(w.a, "127.0.1.2:80"), context.DeadlineExceeded)

		time.AfterFunc(time.Second, w.Heal)
		wantErr(t, dialErr(w.a, "127.0.1.2:80"), nil)
		hear(t, b, "during")
		wantErr(t, readErr(b), io.EOF)
		wantErr(t, errOf(b.Write([]byte("x"))), syscall.EPIPE)
		if got := w.Sent(w.a, w.b); got != 12 {
			t.Errorf("counted %d bytes, want 12", got)
		}
	})
}

func TestOneWayFaults(t *testing.T) {
	inBubble(t, func(t *testing.T, w world) {
		a, b := connect(w.a, w.b)
		w.Cut(w.a, w.b)
		say(a, "ping")
		say(b, "pong")
		hear(t, a, "pong")
		hear(t, b, "")
		wantErr(t, dialErr(w.b, "127.0.1.1:80"), context.DeadlineExceeded)
		w.Heal()
		hear(t, b, "ping")

		w.LoseReplies(w.a, w.b)
		say(a, "request")
		hear(t, b, "request")
		say(b, "reply")
		hear(t, a, "")
		b2, a2 := connect(w.b, w.a)
		say(b2, "other way")
		hear(t, a2, "other way")
		w.Heal()
		hear(t, a, "reply")
	})
}

func TestDelay(t *testing.T) {
	inBubble(t, func(t *testing.T, w world) {
		w.Delay(w.a, w.b, time.Second)
		start := time.Now()
		a, b := connect(w.a, w.b)
		say(a, "x")
		hear(t, b, "x")
		say(b, "y")
		hear(t, a, "y")
		w.Delay(w.a, w.b, time.Hour)
		say(a, "z")
		w.Heal()
		hear(t, b, "z")
		if got := time.Since(start); got != 2*time.Second {
			t.Errorf("took %v, want 1s for the dial and 1s for the request", got)
		}
	})
}

func TestLossStallsAStreamButKeepsItWhole(t *testing.T) {
	inBubble(t, func(t *testing.T, w world) {
		a, b := connect(w.a, w.b)
		w.Lose(w.a, w.b, 0.3)
		start := time.Now()
		var want []byte
		for i := range byte(200) {
			want = append(want, i)
			must(a.Write([]byte{i}))
		}
		a.Close()
		if got := must(io.ReadAll(b)); !bytes.Equal(got, want) || time.Since(start) < 200*time.Millisecond {
			t.Errorf("read %v after %v", got, time.Since(start))
		}
	})
}

func TestFullStreamPushesBackAndKeepsWritesApart(t *testing.T) {
	inBubble(t, func(t *testing.T, w world) {
		a, b := connect(w.a, w.b)
		const size = 1 << 20
		var writers sync.WaitGroup
		for i := range byte(4) {
			writers.Go(func() { must(a.Write(bytes.Repeat([]byte{i}, size))) })
		}
		synctest.Wait()
		if got := w.Sent(w.a, w.b); got != 256<<10 {
			t.Errorf("buffered %d bytes", got)
		}
		for range 4 {
			got := make([]byte, size)
			must(io.ReadFull(b, got))
			if bytes.Count(got, got[:1]) != size {
				t.Error("writes were interleaved")
			}
		}
		writers.Wait()

		w.Delay(w.b, w.a, time.Second)
		time.AfterFunc(time.Second, func() { b.Close() })
		wantErr(t, errOf(a.Write(make([]byte, size))), syscall.EPIPE)
	})
}

func TestPause(t *testing.T) {
	inBubble(t, func(t *testing.T, w world) {
		a, b := connect(w.a, w.b)
		w.Pause(w.b)
		say(a, "in")
		say(b, "out")
		w.Heal()
		hear(t, a, "")
		hear(t, b, "")
		w.Resume(w.b)
		hear(t, a, "out")
		hear(t, b, "in")
	})
}

func TestPowerCut(t *testing.T) {
	inBubble(t, func(t *testing.T, w world) {
		a, b := connect(w.a, w.b)
		l, packets := must(w.b.Listen(":80")), must(w.b.ListenPacket(":80"))
		var blocked sync.WaitGroup
		for _, call := range []func() error{
			func() error { return readErr(b) },
			func() error { return errOf(l.Accept()) },
			func() error { _, _, err := packets.ReadFrom(nil); return err },
		} {
			blocked.Go(func() {
				if err := call(); !errors.Is(err, simnet.ErrPoweredOff) || !errors.Is(err, net.ErrClosed) {
					t.Errorf("a blocked call returned %v", err)
				}
			})
		}
		say(b, "arrived")
		w.Delay(w.b, w.a, time.Second)
		say(b, "on its way")
		synctest.Wait()
		w.PowerOff(w.b)
		blocked.Wait()
		w.Heal()
		b.Close()
		hear(t, a, "arrived")
		say(a, "anyone?")
		hear(t, a, "")
		wantErr(t, dialErr(w.a, "127.0.1.2:80"), context.DeadlineExceeded)

		w.Partition([]*simnet.Host{w.a})
		again := w.PowerOn(w.b)
		hear(t, a, "")
		w.Heal()
		wantErr(t, readErr(a), syscall.ECONNRESET)
		must(again.Listen(":80"))
		l.Close()
		wantErr(t, dialErr(w.a, "127.0.1.2:80"), nil)
		wantErr(t, dialErr(w.b, "127.0.1.2:80"), simnet.ErrPoweredOff)
		wantErr(t, errOf(w.b.Listen(":81")), simnet.ErrPoweredOff)
		wantErr(t, errOf(packets.WriteTo(nil, packets.LocalAddr())), simnet.ErrPoweredOff)
	})
}

func TestFollowerSharesFaultsButNotFate(t *testing.T) {
	inBubble(t, func(t *testing.T, w world) {
		client := w.Host("127.0.2.1")
		w.Follow(client, w.a)
		w.Partition([]*simnet.Host{w.a})
		wantErr(t, dialErr(client, "127.0.1.1:80"), syscall.ECONNREFUSED)
		wantErr(t, dialErr(client, "127.0.1.2:80"), context.DeadlineExceeded)
		w.Heal()
		w.Cut(w.b, w.a)
		wantErr(t, dialErr(client, "127.0.1.2:80"), context.DeadlineExceeded)
		w.Heal()
		w.Pause(w.a)
		wantErr(t, dialErr(client, "127.0.1.2:80"), syscall.ECONNREFUSED)
		w.PowerOff(w.a)
		wantErr(t, dialErr(client, "127.0.1.2:80"), syscall.ECONNREFUSED)
	})
}

func BenchmarkRoundTrip(b *testing.B) {
	w := newWorld(1)
	client, server := connect(w.a, w.b)
	defer client.Close()
	go io.Copy(server, server) //nolint:errcheck // ends when the client closes
	message := make([]byte, 200)
	b.ReportAllocs()
	for b.Loop() {
		must(client.Write(message))
		must(io.ReadFull(client, message))
	}
}
