package simnet_test

import (
	"net"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos/simnet"
)

// drain returns the packets that arrive within a minute.
func drain(t *testing.T, c net.PacketConn) (got []string) {
	t.Helper()
	wantErr(t, c.SetReadDeadline(time.Now().Add(time.Minute)), nil)
	for b := make([]byte, 100); ; {
		n, _, err := c.ReadFrom(b)
		if err != nil {
			return got
		}
		got = append(got, string(b[:n]))
	}
}

func TestPacketFaults(t *testing.T) {
	inBubble(t, func(t *testing.T, w world) {
		a, b := must(w.a.ListenPacket(":0")), must(w.b.ListenPacket(":0"))
		send := func(text string) { must(a.WriteTo([]byte(text), b.LocalAddr())) }
		expect := func(want ...string) {
			t.Helper()
			if got := drain(t, b); !slices.Equal(got, want) {
				t.Fatalf("received %q, want %q", got, want)
			}
		}
		w.Partition([]*simnet.Host{w.a})
		send("dropped")
		w.Heal()
		w.Delay(w.a, w.b, time.Second)
		send("slow")
		w.Heal()
		send("fast")
		expect("fast", "slow")

		w.Pause(w.b)
		send("late")
		expect()
		w.Resume(w.b)
		w.Pause(w.a)
		send("dropped")
		w.Resume(w.a)
		expect("late")

		must(a.WriteTo(nil, &net.UDPAddr{IP: net.IPv4(127, 0, 1, 9), Port: 1}))
		wantErr(t, errOf(a.WriteTo(make([]byte, 1<<16), b.LocalAddr())), syscall.EMSGSIZE)
		for range 600 {
			send("x")
		}
		expect(slices.Repeat([]string{"x"}, 512)...)
	})
}

func TestSeedDecidesLosses(t *testing.T) {
	inBubble(t, func(t *testing.T, _ world) {
		survivors := func(seed uint64) []string {
			w := newWorld(seed)
			a, b := must(w.a.ListenPacket(":0")), must(w.b.ListenPacket(":0"))
			w.Lose(w.a, w.b, 0.25)
			for i := range 400 {
				must(a.WriteTo([]byte(strconv.Itoa(i)), b.LocalAddr()))
			}
			return drain(t, b)
		}
		got := survivors(1)
		if len(got) < 270 || len(got) > 330 {
			t.Errorf("%d of 400 packets arrived, want about 300", len(got))
		}
		if !slices.Equal(got, survivors(1)) || slices.Equal(got, survivors(2)) {
			t.Error("losses do not follow the seed")
		}
	})
}
