package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

const (
	nodes = 5
	key   = "cart/ann"
	// patience is how long any one step may take on a machine that is very busy.
	patience = time.Minute
)

type story struct {
	*stage
	ctx     context.Context
	out     io.Writer
	cluster *chaos.Cluster
	owners  []int
	split   bool // the first owner is cut off from the other two
}

func (s *story) tell() {
	c := s.cluster
	s.owners = slices.Sorted(slices.Values(c.Owners(wire.DefaultBucket, key)))
	if len(s.owners) != 3 {
		s.Fatalf("the cart has %d owners, and the story needs three", len(s.owners))
	}
	small := []int{s.owners[0], c.Others(s.owners...)[0]}
	slices.Sort(small)
	phone := c.Client(s.owners[0], client.Timeout(patience)).Bucket(wire.DefaultBucket)
	laptop := c.Client(s.owners[1], client.Timeout(patience)).Bucket(wire.DefaultBucket)

	s.say("%d Shoal nodes are up. Ann's cart is kept on %s.", c.Config().Nodes, s.names(s.owners, ", "))
	s.say("\n1. Ann puts tea in her cart.")
	s.must(laptop.Put(s.ctx, key, []byte("tea"), client.All))
	s.show("[tea]", "[tea]", "[tea]")

	c.Partition(small)
	s.split = true
	s.say("\n2. The network splits: %s ╳ %s. Both sides go on taking writes.", s.names(small, " "), s.names(c.Others(small...), " "))
	s.add(phone, "milk", client.Any)
	s.say("   Her phone adds milk at level Any; her laptop adds eggs at level Quorum.")
	s.add(laptop, "eggs", client.Quorum)
	s.show("[milk tea]", "[eggs tea]", "[eggs tea]")

	s.say("\n3. The small side soon gives up on the rest, and refuses a write at Quorum.")
	s.refuse(phone)
	s.show("[milk tea]", "[eggs tea]", "[eggs tea]")

	c.Heal()
	s.split = false
	s.say("\n4. The network heals. Neither write saw the other, so each replica keeps both.")
	const both = "[eggs tea][milk tea]"
	s.show(both, both, both)

	conflict, err := phone.Read(s.ctx, key)
	s.must(err)
	if got := carts(conflict.Values); got != both {
		s.Fatalf("a read gave %s, not %s", got, both)
	}
	s.say("\n5. Her phone reads the %d siblings, merges them, and writes the result back.", len(conflict.Values))
	_, err = phone.Write(s.ctx, key, merge(conflict.Values...), conflict.Version)
	s.must(err)
	const merged = "[eggs milk tea]"
	s.show(merged, merged, merged)

	if differences := c.Differences(); len(differences) > 0 {
		s.Fatalf("the replicas differ: %s", differences)
	}
	s.say("\nThe replicas are equal, and no acknowledged write was lost.")
}

// merge is the union of carts, which are lists of words.
func merge(carts ...[]byte) []byte {
	var items []string
	for _, cart := range carts {
		items = append(items, strings.Fields(string(cart))...)
	}
	slices.Sort(items)
	return []byte(strings.Join(slices.Compact(items), " "))
}

func (s *story) add(b *client.Bucket, item string, level client.Level) {
	cart, err := b.Read(s.ctx, key, level)
	s.must(err)
	_, err = b.Write(s.ctx, key, merge(append(cart.Values, []byte(item))...), cart.Version, level)
	s.must(err)
}

// refuse shows a quorum write being refused. Until a node has given up on its
// peers it would try the write, whose outcome is then in doubt. A read finds
// out when it has, and changes nothing.
func (s *story) refuse(b *client.Bucket) {
	if _, err := b.Read(s.ctx, key, client.Quorum); !errors.Is(err, client.ErrUnavailable) {
		s.Fatalf("a quorum read on the small side gave %v", err)
	}
	err := b.Put(s.ctx, key, []byte("jam"), client.Quorum)
	missed, ok := errors.AsType[*client.LevelError](err)
	if !ok || !errors.Is(err, client.ErrUnavailable) {
		s.Fatalf("a quorum write on the small side gave %v", err)
	}
	s.say("     put %q: %v: %d of %d required owners answered", key, client.ErrUnavailable, missed.Answered, missed.Needed)
}

// show waits until each owner holds what it should, and prints that. It reads
// the replicas directly, so it repairs nothing.
func (s *story) show(want ...string) {
	held := make([]string, len(s.owners))
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		s.must(s.ctx.Err())
		for i, owner := range s.owners {
			held[i] = carts(s.cluster.Replica(owner, wire.DefaultBucket, key).Values)
		}
		if slices.Equal(held, want) {
			break
		}
		if time.Now().After(deadline) {
			s.Fatalf("%s hold %q, not %q", s.names(s.owners, ", "), held, want)
		}
	}
	line := "   "
	for i, owner := range s.owners {
		gap := " "
		if s.split && i == 1 {
			gap = "╳"
		}
		line += fmt.Sprintf("%s %s %-21s", gap, s.cluster.Name(owner), held[i])
	}
	s.say("%s", strings.TrimRight(line, " "))
}

func carts(values [][]byte) string {
	var shown []string
	for _, v := range values {
		shown = append(shown, "["+string(v)+"]")
	}
	slices.Sort(shown)
	return strings.Join(shown, "")
}

func (s *story) names(nodes []int, separator string) string {
	var names []string
	for _, i := range nodes {
		names = append(names, s.cluster.Name(i))
	}
	return strings.Join(names, separator)
}

func (s *story) say(format string, args ...any) {
	_, err := fmt.Fprintf(s.out, format+"\n", args...)
	s.must(err)
}

func (s *story) must(err error) {
	if err != nil {
		s.Fatalf("%v", err)
	}
}
