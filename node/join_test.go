package node_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node"
)

// joiner starts a blank node that joins through seed.
func (s *site) joiner(name, ip string, seed *node.Node) *node.Node {
	c := s.config(name, ip)
	c.Join = []string{seed.Addr()}
	return start(s.t, c)
}

func awaitMembers(t *testing.T, c *client.Client, members int) {
	t.Helper()
	for ctx := within(t, time.Minute); ; time.Sleep(100 * time.Millisecond) {
		must(t, c.Wait(ctx))
		status, err := c.Status(ctx)
		if must(t, err); len(status.Members) == members && !status.Changing {
			return
		}
	}
}

func remove(t *testing.T, c *client.Client, force bool, names ...string) {
	t.Helper()
	removal, err := c.Remove(t.Context(), force, names...)
	must(t, err)
	var last any
	if err := c.AwaitRemoval(within(t, time.Minute), removal, func(s *wire.ClusterStatus) { last = s }); err != nil {
		t.Fatalf("%v; the last status was %v", err, last)
	}
}

const someKeys = 300

func fillBucket(t *testing.T, b *client.Bucket) {
	t.Helper()
	for i := range someKeys {
		must(t, b.Put(t.Context(), fmt.Sprint(i), []byte(fmt.Sprint("v", i))))
	}
}

func wantBucket(t *testing.T, b *client.Bucket) {
	t.Helper()
	for i := range someKeys {
		wantValue(t, b.With(client.One), fmt.Sprint(i), fmt.Sprint("v", i))
	}
}

func TestAClusterGrowsFromOneNodeAndShrinksToAnother(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		a := start(t, s.config("a", "127.0.1.1"))
		nodes := []*node.Node{a, s.joiner("b", "127.0.1.2", a)}
		time.Sleep(time.Minute)
		if _, err := nodes[1].Status(); err == nil {
			t.Fatal("a node that was told to join founded a cluster")
		}
		s.form(a)
		c := s.dial(a.Addr())
		must(t, c.EnsureBucket(t.Context(), "single", client.BucketConfig{N: 1}))
		buckets := []*client.Bucket{c.Bucket("default"), c.Bucket("single")}
		for _, b := range buckets {
			fillBucket(t, b)
		}
		for i, name := range []string{"c", "d", "e"} {
			nodes = append(nodes, s.joiner(name, fmt.Sprint("127.0.1.", i+3), a))
		}
		awaitMembers(t, c, 5)
		var copies int64
		for _, n := range nodes {
			status, err := n.Status()
			must(t, err)
			copies += status.Keys
		}
		if want := int64(someKeys * (3 + 1)); copies != want {
			t.Errorf("the members hold %d copies, want %d", copies, want)
		}
		for _, b := range buckets {
			wantBucket(t, b)
		}

		remove(t, c, false, "a", "b")
		remove(t, c, false, "c")
		remove(t, c, false, "d")
		for _, n := range nodes[:4] {
			if <-n.Done(); !errors.Is(n.Err(), node.ErrRemoved) {
				t.Errorf("%s stopped with %v", n.Name(), n.Err())
			}
		}
		for _, b := range buckets {
			wantBucket(t, b)
		}
		wantWords(t, errorOf(c.Remove(t.Context(), true, "e")), "no member to hold the data")
	})
}

func TestALostMajorityIsOverruledOnlyByForce(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		configs := []node.Config{s.config("a", "127.0.1.1"), s.config("b", "127.0.1.2"), s.config("c", "127.0.1.3")}
		a, b, c := start(t, configs[0]), start(t, configs[1]), start(t, configs[2])
		s.form(a, b, c)
		cl := s.dial(a.Addr())
		fillBucket(t, cl.Bucket("default").With(client.All))
		must(t, errors.Join(b.Close(), c.Close()))
		wantWords(t, errorOf(cl.AllBuckets(t.Context())), "majority")
		wantWords(t, errorOf(cl.Remove(t.Context(), true, "b")), "no answer from c either")
		wantWords(t, errorOf(cl.Remove(t.Context(), false, "b", "c")), "no majority", "lose a majority of their owners", "--force")
		remove(t, cl, true, "b", "c")
		wantBucket(t, cl.Bucket("default"))
		must(t, cl.Bucket("default").Put(t.Context(), "k", nil))

		b = start(t, configs[1])
		if <-b.Done(); !errors.Is(b.Err(), node.ErrRemoved) || !errors.Is(startError(t, configs[1]), node.ErrRemoved) {
			t.Errorf("a member that was declared lost came back, and stopped with %v", b.Err())
		}
	})
}

func TestABlankNodeWithAMembersNameWaitsToReplaceIt(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		a, b, c := start(t, s.config("a", "127.0.1.1")), start(t, s.config("b", "127.0.1.2")), start(t, s.config("c", "127.0.1.3"))
		s.form(a, b, c)
		cl := s.dial(a.Addr())
		fillBucket(t, cl.Bucket("default"))
		must(t, c.Close())
		wantWords(t, errorOf(cl.Replace(t.Context(), false, "c")), "no blank node")

		heir := s.joiner("c", "127.0.1.3", b) // at the old one's address
		time.Sleep(time.Minute)
		status, err := cl.Status(t.Context())
		must(t, err)
		if _, blank := heir.Status(); blank == nil || status.Members[2].Up {
			t.Fatalf("the blank node passed for the member: %v", status)
		}
		wantWords(t, errors.New(fmt.Sprint(status.Problems)), "shoal node replace c")
		removal, err := cl.Replace(t.Context(), false, "c")
		must(t, err)
		must(t, cl.AwaitRemoval(within(t, time.Minute), removal, nil))
		awaitMembers(t, cl, 3)
		wantBucket(t, s.bucket(heir))
	})
}
