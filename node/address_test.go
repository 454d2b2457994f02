package node_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/node"
)

func three(s *site) (configs []node.Config, nodes []*node.Node) {
	for i, name := range []string{"a", "b", "c"} {
		configs = append(configs, s.config(name, fmt.Sprint("127.0.1.", i+1)))
		nodes = append(nodes, start(s.t, configs[i]))
	}
	s.form(nodes...)
	return configs, nodes
}

func TestAStrangerAtAMembersAddressNeitherCountsNorIsWrittenTo(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		_, nodes := three(s)
		c := s.dial(nodes[2].Addr(), client.Prefer("c"))
		b := c.Bucket("default")
		must(t, b.Put(t.Context(), "k", []byte("v"), client.All))
		must(t, nodes[2].Close())

		stranger := start(t, s.config("c", "127.0.1.3"))
		refused := func(words string) {
			t.Helper()
			time.Sleep(10 * time.Second)
			err := b.Put(t.Context(), "k", []byte("all"), client.All)
			if wantWords(t, err, words); !errors.Is(err, client.ErrUnavailable) {
				t.Errorf("not an ErrUnavailable: %v", err)
			}
		}
		refused("no cluster")
		theirs := s.form(stranger)
		refused("belongs to cluster " + theirs.ID)

		// The client's only seed now leads to the stranger, past a fetch of the layout.
		time.Sleep(2 * time.Minute)
		wantValue(t, b, "k", "v")
		must(t, b.Put(t.Context(), "k", []byte("ours")))
		for item, err := range stranger.Records("default") {
			t.Errorf("the stranger holds %v, %v", item.Key, err)
		}
		status, err := s.dial(nodes[0].Addr()).Status(t.Context())
		if err != nil || status.AllUp || status.Members[2].Up {
			t.Errorf("the status is %v, %v", status, err)
		}
	})
}

func TestAClientFollowsItsSeedNameAsEveryMemberMoves(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		configs, nodes := three(s)
		s.network.Name("seed.test", s.network.Host("127.0.1.1"))
		c := s.dial("seed.test:7420")
		b := c.Bucket("default").With(client.All)
		must(t, b.Put(t.Context(), "k", []byte("v")))

		// The client sees none of the moves, so every address that it knows is dead.
		s.network.Pause(s.desk)
		for i := range nodes {
			must(t, nodes[i].Close())
			nodes[i] = start(t, s.moved(configs[i], fmt.Sprint("127.0.3.", i+1)))
			must(t, dial(t, nodes[i].Addr(), client.Dialer(s.network.Host("127.0.2.2").Dial)).Wait(within(t, 2*time.Minute)))
		}
		time.Sleep(10 * time.Second) // for its links to die
		s.network.Name("seed.test", s.network.Host("127.0.3.2"))
		s.network.Resume(s.desk)
		wantValue(t, b, "k", "v")

		// It has learnt the others' addresses too.
		must(t, nodes[1].Close())
		wantValue(t, b.With(client.Quorum), "k", "v")
	})
}

func TestAMovedMemberIsFoundAfterTheOthersRestart(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		configs, nodes := three(s)
		for _, n := range nodes {
			must(t, n.Close())
		}
		// Only c is where the config says, and the first two have swapped places.
		a := start(t, s.moved(configs[0], "127.0.1.2"))
		start(t, s.moved(configs[1], "127.0.1.1"))
		start(t, configs[2])
		must(t, s.dial(a.Addr()).Wait(within(t, time.Minute)))
		must(t, s.bucket(a).Put(t.Context(), "k", []byte("v"), client.All))
	})
}
