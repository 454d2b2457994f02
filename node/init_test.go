package node_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/node"
)

// blanks starts a blank node for each letter of names, each on its own machine.
func blanks(s *site, names string) (nodes []*node.Node) {
	for i, name := range names {
		nodes = append(nodes, start(s.t, s.config(string(name), fmt.Sprint("127.0.1.", i+1))))
	}
	return nodes
}

func countBlank(nodes []*node.Node) (blank int) {
	for _, n := range nodes {
		if _, err := n.Status(); err != nil {
			blank++
		}
	}
	return blank
}

func TestABlankNodeTakesNoWriteUntilInitWhichIsSafeToRepeat(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		nodes := blanks(s, "cab")
		b := s.bucket(nodes[0])
		for _, err := range []error{b.Put(t.Context(), "early", nil, client.Any), errorOf(b.Get(t.Context(), "early"))} {
			if wantWords(t, err, "no cluster", "shoal init"); !errors.Is(err, client.ErrUnavailable) {
				t.Errorf("not an ErrUnavailable: %v", err)
			}
		}

		first, err := s.init(2, nodes...)
		if err != nil || !first.Created || first.N != 2 || !slices.Equal(first.Members, []string{"a", "b", "c"}) {
			t.Fatalf("Init gave %+v, %v", first, err)
		}
		must(t, b.Put(t.Context(), "k", []byte("v"), client.All))
		slices.Reverse(nodes)
		for _, n := range []int{0, 2} {
			if again, err := s.init(n, nodes...); err != nil || again.Created || again.ID != first.ID || again.N != 2 {
				t.Errorf("Init again gave %+v, %v", again, err)
			}
		}
		wantValue(t, b, "k", "v")
		if _, err := b.Get(t.Context(), "early", client.All); !errors.Is(err, client.ErrNotFound) {
			t.Errorf("the refused write gave %v", err)
		}
	})
}

// A countedNetwork calls before with the number of each dial, from 1.
type countedNetwork struct {
	node.Network
	dials  atomic.Int32
	before func(dial int32) error
}

func (n *countedNetwork) Dial(ctx context.Context, addr string) (net.Conn, error) {
	if err := n.before(n.dials.Add(1)); err != nil {
		return nil, err
	}
	return n.Network.Dial(ctx, addr)
}

func TestAnInterruptedInitIsFinishedByTheNext(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		nodes := blanks(s, "abc")
		// Three dials identify the nodes, and the fourth installs on one.
		failing := &countedNetwork{Network: s.desk, before: func(dial int32) error {
			if dial > 4 {
				return errors.New("unplugged")
			}
			return nil
		}}
		_, err := node.Init(within(t, time.Second), addrsOf(nodes), node.InitOptions{N: 2, Network: failing})
		if wantWords(t, err, "no node answers", "unplugged"); !errors.Is(err, context.DeadlineExceeded) || countBlank(nodes) != 2 {
			t.Fatalf("%d nodes are blank after: %v", countBlank(nodes), err)
		}
		if cluster := s.form(nodes...); !cluster.Created || cluster.N != 2 {
			t.Errorf("the second Init gave %+v", cluster)
		}
		must(t, s.dial(nodes[0].Addr()).Wait(within(t, time.Minute)))
	})
}

func TestTwoInitsAtOnceFormOneCluster(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		nodes := blanks(s, "abc")
		// Both have seen only blank nodes before either installs.
		var identified, done sync.WaitGroup
		identified.Add(2)
		var clusters [2]node.Cluster
		var errs [2]error
		for i := range 2 {
			addrs := addrsOf(nodes)
			slices.Reverse(nodes)
			network := &countedNetwork{Network: s.desk, before: func(dial int32) error {
				if dial == 4 {
					identified.Done()
					identified.Wait()
				}
				return nil
			}}
			done.Go(func() { clusters[i], errs[i] = node.Init(t.Context(), addrs, node.InitOptions{Network: network}) })
		}
		done.Wait()
		must(t, errors.Join(errs[:]...))
		if clusters[0].ID != clusters[1].ID || s.form(nodes...).ID != clusters[0].ID {
			t.Errorf("the two formed %+v", clusters)
		}
	})
}

func TestInitWaitsForANodeToListen(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		c, formed := s.config("a", "127.0.1.1"), make(chan error)
		go func() {
			formed <- errorOf(node.Init(t.Context(), []string{c.Listen}, node.InitOptions{Network: s.desk}))
		}()
		time.Sleep(time.Second)
		n := start(t, c)
		must(t, <-formed)
		must(t, errorOf(n.Status()))
	})
}

func TestInitRefusesWhatDoesNotMatchAndChangesNothing(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		nodes := blanks(s, "abcdd")
		a, b, c, d, twin := nodes[0], nodes[1], nodes[2], nodes[3], nodes[4]
		ours, theirs := s.form(a, b), s.form(c)
		wantWords(t, errorOf(s.init(2, a, b)), "N=3", "changed to 2")
		wantWords(t, errorOf(s.init(0, a)), ours.ID, "2 members, not 1")
		wantWords(t, errorOf(s.init(0, a, b, d)), ours.ID, d.Addr(), "not a member")
		wantWords(t, errorOf(s.init(0, a, b, c)), ours.ID, theirs.ID, "another cluster")
		wantWords(t, errorOf(s.init(0, d, twin)), `two nodes are named "d"`)
		for words, err := range map[string]error{
			"same node":  errorOf(s.init(0, d, d)),
			"not 8":      errorOf(s.init(8, d)),
			"not -1":     errorOf(s.init(-1, d)),
			"no address": errorOf(s.init(0)),
			"HOST:PORT":  errorOf(node.Init(t.Context(), []string{d.Addr(), "d"}, node.InitOptions{Network: s.desk})),
		} {
			if wantWords(t, err, words); !errors.Is(err, node.ErrConfig) {
				t.Errorf("not an ErrConfig: %v", err)
			}
		}
		if countBlank(nodes) != 2 || s.form(a, b).ID != ours.ID {
			t.Errorf("a refused Init changed a node: %d are blank", countBlank(nodes))
		}
		must(t, errorOf(s.init(7, d)))
	})
}
