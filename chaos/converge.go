package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/vclock"
)

// await lets time pass until nothing is amiss, or fails the test with what still is.
func (c *Cluster) await(goal string, amiss func() []string) {
	c.t.Helper()
	const longestPause, shownLines = 2 * time.Second, 20
	deadline := time.Now().Add(c.tempo.patience)
	for pause := time.Millisecond; ; pause = min(pause*3/2, longestPause) {
		time.Sleep(pause) // on fake time, this also lets everything in flight land
		lines := amiss()
		if len(lines) == 0 {
			return
		}
		if time.Now().After(deadline) {
			if more := len(lines) - shownLines; more > 0 {
				lines = append(lines[:shownLines], fmt.Sprintf("and %d more", more))
			}
			c.t.Fatalf("chaos: the cluster did not %s within %v:\n\t%s", goal, c.tempo.patience, strings.Join(lines, "\n\t"))
		}
	}
}

// awake reports whether node i is neither stopped nor paused.
func (c *Cluster) awake(i int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.all()[i]
	return m.node != nil && !m.paused && m.node.Err() == nil
}

// active returns the members that are awake and not blank, and whether the
// network is whole.
func (c *Cluster) active() (nodes []int, whole bool) {
	for _, i := range c.Members() {
		if n := c.Node(i); n != nil && c.awake(i) {
			if _, err := n.Outline(); err == nil {
				nodes = append(nodes, i)
			}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return nodes, !c.severed
}

// outOfContact lists the active nodes that should see each other and do not.
func (c *Cluster) outOfContact() (lines []string) {
	nodes, whole := c.active()
	if !whole {
		return nil
	}
	for _, i := range nodes {
		unreachable := c.status(i).GetUnreachable()
		for _, j := range nodes {
			if slices.Contains(unreachable, c.Name(j)) {
				lines = append(lines, fmt.Sprintf("%s has no contact with %s", c.Name(i), c.Name(j)))
			}
		}
	}
	return lines
}

// Converge lets time pass until no change of members is open, the owners of
// every key in every bucket hold the same versions, and no hint or former owner's
// copy is left. It looks at the replicas directly and sends no request, so the
// cluster gets there by itself. If it does not, the test fails with the keys and
// nodes that still differ. Stopped and paused members are left out; while there
// are any, hints are given three seconds, and not waited for.
func (c *Cluster) Converge() {
	c.t.Helper()
	absent := slices.ContainsFunc(c.Members(), func(i int) bool { return !c.awake(i) })
	if absent {
		// Hints for the absent nodes will stay, so they say nothing of the rest.
		const deliveryTime = 3 * time.Second
		time.Sleep(deliveryTime)
	}
	c.await("converge", func() []string {
		lines := append(c.unsettled(), c.outOfContact()...)
		nodes, _ := c.active()
		for _, i := range nodes {
			if s := c.status(i); !s.GetUp() {
				lines = append(lines, fmt.Sprintf("%s does not serve: %s", c.Name(i), s.GetError()))
			} else if !absent && (s.Hints > 0 || s.UnsurePartitions > 0) {
				lines = append(lines, fmt.Sprintf("%s holds %d hints, and is unsure of %d partitions", s.Name, s.Hints, s.UnsurePartitions))
			}
		}
		return append(lines, c.Differences()...)
	})
}

// Replicas returns every key of a bucket that some running member holds, with
// the copy of each running owner, and of any former owner that has one, by node.
func (c *Cluster) Replicas(bucket string) map[string]map[int]Copy {
	c.t.Helper()
	keys, _, err := c.replicas(bucket)
	if err != nil {
		c.t.Fatalf("chaos: %v", err)
	}
	return keys
}

// replicas also returns the nodes that hold each key and do not own it.
func (c *Cluster) replicas(bucket string) (keys map[string]map[int]Copy, strays map[string][]int, _ error) {
	nodes, _ := c.active()
	witness, _ := c.survey()
	keys, strays = map[string]map[int]Copy{}, map[string][]int{}
	for _, i := range nodes {
		for item, err := range c.running(i).Records(bucket) {
			if err != nil {
				return nil, nil, fmt.Errorf("cannot read the records of %s: %w", c.Name(i), err)
			}
			key := item.Key.Name
			if keys[key] == nil {
				keys[key] = map[int]Copy{}
				owners, err := c.owners(witness, bucket, key)
				if err != nil {
					return nil, nil, err
				}
				for _, owner := range owners {
					if slices.Contains(nodes, owner) {
						keys[key][owner] = Copy{}
					}
				}
			}
			if _, owns := keys[key][i]; !owns {
				strays[key] = append(strays[key], i)
			}
			keys[key][i] = copyOf(item.Record)
		}
	}
	return keys, strays, nil
}

// Differences describes each key on which the running owners now differ, or that
// a former owner still holds, one to a line. It names the bucket unless that is
// "default".
func (c *Cluster) Differences() (lines []string) {
	_, newest := c.survey()
	for _, bucket := range newest.Buckets {
		keys, strays, err := c.replicas(bucket)
		if err != nil {
			return []string{err.Error()}
		}
		where := ""
		if bucket != wire.DefaultBucket {
			where = " in " + bucket
		}
		for key, copies := range keys {
			if difference := c.difference(key, copies, strays[key]); difference != "" {
				lines = append(lines, fmt.Sprintf("%q%s: %s", key, where, difference))
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func (c *Cluster) difference(key string, copies map[int]Copy, strays []int) string {
	digests := map[vclock.Digest]bool{}
	for _, held := range copies {
		digests[held.Record.Digest(0, key)] = true
	}
	if len(digests) == 1 && len(strays) == 0 {
		return ""
	}
	var parts []string
	for _, i := range slices.Sorted(maps.Keys(copies)) {
		holder := c.Name(i)
		if slices.Contains(strays, i) {
			holder += ", which is no owner,"
		}
		parts = append(parts, holder+" has "+copies[i].String())
	}
	return strings.Join(parts, "; ")
}

func (c Copy) String() string {
	var parts []string
	for _, v := range c.Record.Versions {
		if v.Kind == vclock.Tombstone {
			parts = append(parts, fmt.Sprintf("a tombstone (%v)", v.Dot))
		} else {
			parts = append(parts, fmt.Sprintf("%.40q (%v)", v.Value, v.Dot))
		}
	}
	if len(parts) == 0 {
		return "nothing"
	}
	return strings.Join(parts, " and ")
}

// Reclaim lets enough epochs pass for the cluster to forget what is deleted or
// replaced by now: about two minutes, so it is meant for fake time. Every member
// must be running.
func (c *Cluster) Reclaim() {
	c.t.Helper()
	c.requireRunning()
	c.Settle()
	members := c.Members()
	// What is stamped now may reach an owner a few epochs late, and be stamped again.
	const margin = 4
	for range vclock.Lag + margin {
		next := c.Status(members[0]).Epoch + 1
		c.await(fmt.Sprint("reach epoch ", next), func() (lines []string) {
			for _, i := range members {
				if s := c.Status(i); s.Epoch < next {
					lines = append(lines, fmt.Sprintf("%s is in epoch %d (swept: %t, out of contact: %v)", s.Name, s.Epoch, s.Swept, s.Unreachable))
				}
			}
			return lines
		})
	}
	c.Converge()
}
