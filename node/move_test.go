package node_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/node"
)

// A transcript keeps what a node logs at the level of a warning or above.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func transcribe(c *node.Config) *transcript {
	log := new(transcript)
	c.Logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	return log
}

func (l *transcript) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

// Error lets wantWords read it.
func (l *transcript) Error() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func wantAddresses(t *testing.T, c *client.Client, want ...string) {
	t.Helper()
	must(t, c.Wait(within(t, time.Minute)))
	status, err := c.Status(t.Context())
	must(t, err)
	var got []string
	for _, m := range status.Members {
		got = append(got, m.Address)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("the members are at %v, want %v", got, want)
	}
}

func TestAMemberComesBackOnAnotherAddress(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		configs, nodes := three(s)
		c := s.dial(nodes[0].Addr())
		b := c.Bucket("default")
		must(t, b.Put(t.Context(), "k", []byte("old"), client.All))
		must(t, nodes[2].Close())
		must(t, b.Put(t.Context(), "k", []byte("missed")))

		moved := s.moved(configs[2], "127.0.3.3")
		moved.Advertise = "c.test:7420"
		s.network.Name("c.test", s.network.Host("127.0.3.3"))
		log := transcribe(&moved)
		start(t, moved)
		wantAddresses(t, c, "127.0.1.1:7420", "127.0.1.2:7420", "c.test:7420")
		if strings.Contains(log.Error(), "advertised") {
			t.Errorf("a good address drew a warning: %v", log)
		}

		// A later joiner finds it too, though it is not where the cluster was formed.
		s.joiner("d", "127.0.1.4", nodes[0])
		awaitMembers(t, c, 4)
		wantValue(t, b.With(client.All), "k", "missed")
	})
}

func TestMembersThatAllMoveAtOnceAreIntroducedAgain(t *testing.T) {
	for _, way := range []string{"join", "init"} {
		t.Run(way, func(t *testing.T) {
			onSite(t, func(t *testing.T, s *site) {
				configs, nodes := three(s)
				s.network.Name("seed.test", s.network.Host("127.0.1.1"))
				old := s.dial("seed.test:7420").Bucket("default").With(client.All)
				must(t, old.Put(t.Context(), "k", []byte("v")))
				for _, n := range nodes {
					must(t, n.Close())
				}
				for i := range nodes {
					configs[i] = s.moved(configs[i], fmt.Sprint("127.0.3.", i+1))
					if way == "join" {
						configs[i].Join = []string{"seed.test:7420"}
					}
					nodes[i] = start(t, configs[i])
				}
				// The name still leads to the old place, so nothing tells them of each other.
				c := s.dial(nodes[0].Addr())
				if err := c.Wait(within(t, 20*time.Second)); err == nil {
					t.Fatal("the members found each other by themselves")
				}

				s.network.Name("seed.test", s.network.Host("127.0.3.2"))
				if way == "init" && s.form(nodes...).Created {
					t.Error("a repeated init made a new cluster")
				}
				wantAddresses(t, c, addrsOf(nodes)...)
				// Every address that this client knows is dead, so it has resolved the name again.
				wantValue(t, old, "k", "v")
			})
		})
	}
}

func TestANodeOfAnotherClusterIsRefusedAndTheLogSaysWhy(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		ours, config := start(t, s.config("a", "127.0.1.1")), s.config("x", "127.0.1.9")
		stranger := start(t, config)
		ourCluster, theirCluster := s.form(ours), s.form(stranger)
		must(t, s.bucket(stranger).Put(t.Context(), "theirs", []byte("v")))
		must(t, stranger.Close())

		config.Join = []string{ours.Addr()}
		log := transcribe(&config)
		stranger = start(t, config)
		time.Sleep(time.Minute)
		wantWords(t, log, "refused another node", ours.Addr(), ourCluster.ID, theirCluster.ID)
		wantAddresses(t, s.dial(ours.Addr()), ours.Addr())
		wantWords(t, errorOf(s.bucket(ours).Get(t.Context(), "theirs")), "not found")
		wantValue(t, s.bucket(stranger), "theirs", "v")
	})
}

func TestAJoinerThatAdvertisesABadAddressIsRefused(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		a := start(t, s.config("a", "127.0.1.1"))
		s.form(a)
		c, config := s.dial(a.Addr()), s.config("b", "127.0.1.2")
		config.Join = []string{a.Addr()}
		for advertise, why := range map[string]string{
			"127.0.1.2:9":       "a cannot reach the node at its advertised address, 127.0.1.2:9",
			"nowhere.test:7420": "a cannot reach the node at its advertised address, nowhere.test:7420",
			a.Addr():            "another node answers at the advertised address, " + a.Addr(),
		} {
			config.Advertise = advertise
			log := transcribe(&config)
			b := start(t, config)
			time.Sleep(15 * time.Second)
			wantWords(t, log, "has not joined", why)
			wantAddresses(t, c, a.Addr())
			must(t, b.Close())
		}
		config.Advertise = ""
		start(t, config)
		awaitMembers(t, c, 2)
	})
}

func TestAFounderOrAMemberThatAdvertisesABadAddressIsTold(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		a, config := start(t, s.config("a", "127.0.1.1")), s.config("b", "127.0.1.2")
		config.Advertise = a.Addr()
		b := start(t, config)
		wantWords(t, errorOf(s.init(0, a, b)), "both advertise "+a.Addr())
		must(t, b.Close())

		config.Advertise = "127.0.1.2:9"
		log := transcribe(&config)
		b = start(t, config)
		s.form(a, b)
		time.Sleep(time.Minute)
		wantWords(t, log, "does not answer at its advertised address", "127.0.1.2:9", "--advertise")
		must(t, b.Close())

		// A restart mends it, though the config still has the bad address.
		config.Advertise = ""
		b = start(t, config)
		wantAddresses(t, s.dial(a.Addr()), a.Addr(), b.Addr())
	})
}

func TestWaitCoversTheChangeThatANewWeightIsAboutToBegin(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		configs := []node.Config{s.config("a", "127.0.1.1"), s.config("b", "127.0.1.2")}
		a, b := start(t, configs[0]), start(t, configs[1])
		must(t, errorOf(s.init(1, a, b)))
		// With no majority the change cannot begin.
		must(t, errors.Join(a.Close(), b.Close()))
		configs[0].Weight = 3
		c := s.dial(start(t, configs[0]).Addr())
		status, err := c.Status(t.Context())
		if must(t, err); !status.Changing {
			t.Error("the status shows no change, so a wait could end before it")
		}

		start(t, configs[1])
		must(t, c.Wait(within(t, time.Minute)))
		status, err = c.Status(t.Context())
		if must(t, err); status.Members[0].Share < 0.7 {
			t.Errorf("a has %v of the keys, with three quarters of the weight", status.Members[0].Share)
		}
	})
}
