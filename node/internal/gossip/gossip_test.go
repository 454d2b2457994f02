package gossip

import (
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/chaos/simnet"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/ring"
)

// A listener is a member that notes who is alive, and where.
type listener struct {
	*Gossip
	mu    sync.Mutex
	alive map[ring.ID]string
}

func memberAt(id ring.ID, machine int) cluster.Member {
	return cluster.Member{ID: id, Addr: fmt.Sprint("machine", machine), Gossip: fmt.Sprintf("127.0.1.%d:7421", machine)}
}

var founders = []cluster.Member{memberAt(1, 1), memberAt(2, 2), memberAt(3, 3)}

func listen(t *testing.T, network *simnet.Network, label string, id ring.ID, machine int) *listener {
	t.Helper()
	host, self := network.Host(fmt.Sprint("127.0.1.", machine)), memberAt(id, machine)
	sockets, l := Sockets{Dial: host.Dial}, &listener{alive: map[ring.ID]string{}}
	var err error
	if sockets.Streams, err = host.Listen(self.Gossip); err != nil {
		t.Fatal(err)
	}
	if sockets.Packets, err = host.ListenPacket(self.Gossip); err != nil {
		t.Fatal(err)
	}
	hear := func(news News) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if delete(l.alive, news.ID); news.Alive {
			l.alive[news.ID] = news.Addr
		}
	}
	l.Gossip, err = Start(Options{
		Sockets: sockets, Label: label, Self: self, Hear: hear,
		Path: filepath.Join(t.TempDir(), "addresses"), Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	l.SetMembers(founders)
	return l
}

func (l *listener) wantAfter(t *testing.T, d time.Duration, alive map[ring.ID]string) {
	t.Helper()
	time.Sleep(d)
	l.mu.Lock()
	defer l.mu.Unlock()
	if !maps.Equal(l.alive, alive) {
		t.Errorf("after %v more, %v hears %v; want %v", d, l.opts.Self.ID, l.alive, alive)
	}
}

func TestNewsFollowsPartitionsMovesAndStrangers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		defer time.Sleep(time.Minute) // for memberlist's goroutines
		const settle = 15 * time.Second
		network := simnet.New(1)
		a, b, c := listen(t, network, "ours", 1, 1), listen(t, network, "ours", 2, 2), listen(t, network, "ours", 3, 3)
		defer a.Close()
		defer b.Close()
		all, two := map[ring.ID]string{2: "machine2", 3: "machine3"}, map[ring.ID]string{2: "machine2"}
		a.wantAfter(t, time.Second, all)

		// The split lasts until memberlist has forgotten the other side.
		network.Partition([]*simnet.Host{network.Host("127.0.1.3")})
		a.wantAfter(t, 5*time.Minute, two)
		network.Heal()
		a.wantAfter(t, settle, all)

		c.Close()
		a.wantAfter(t, time.Second, two)
		stranger := listen(t, network, "theirs", 3, 3)
		defer stranger.Close()
		a.wantAfter(t, settle, two)
		stranger.wantAfter(t, 0, nil)

		defer listen(t, network, "ours", 3, 4).Close()
		a.wantAfter(t, settle, map[ring.ID]string{2: "machine2", 3: "machine4"})
		restarted, moved := &Gossip{opts: a.opts, others: map[ring.ID]*other{}}, memberAt(3, 4)
		if err := restarted.load(); err != nil || len(restarted.others) != 2 || restarted.others[3].place != (place{moved.Addr, moved.Gossip}) {
			t.Errorf("the saved addresses are %v, %v", restarted.others, err)
		}
	})
}

// memberlist refuses the new address for as long as it thinks the old one alive.
func TestAMemberThatCrashesAndMovesIsFoundOnceItsOldAddressIsGivenUp(t *testing.T) {
	for range 5 { // a periodic exchange of state may come to the rescue by chance
		synctest.Test(t, func(t *testing.T) {
			defer time.Sleep(time.Minute) // for memberlist's goroutines
			network := simnet.New(1)
			a, b, c := listen(t, network, "ours", 1, 1), listen(t, network, "ours", 2, 2), listen(t, network, "ours", 3, 3)
			defer a.Close()
			defer b.Close()
			time.Sleep(time.Second)
			network.PowerOff(network.Host("127.0.1.3"))
			c.Close()
			defer listen(t, network, "ours", 3, 4).Close()
			a.wantAfter(t, 15*time.Second, map[ring.ID]string{2: "machine2", 3: "machine4"})
		})
	}
}
