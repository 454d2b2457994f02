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

// active returns the nodes that are neither stopped nor paused, and whether the
// network is whole.
func (c *Cluster) active() (nodes []int, whole bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, m := range c.machines {
		if m.node != nil && !m.paused && m.node.Err() == nil {
			nodes = append(nodes, i)
		}
	}
	return nodes, !c.severed
}

// outOfContact lists the active nodes that should see each other and do not.
func (c *Cluster) outOfContact() (lines []string) {
	nodes, whole := c.active()
	if !whole {
		return nil
	}
	for _, i := range nodes {
		status := c.Status(i)
		for _, j := range nodes {
			if slices.Contains(status.Unreachable, c.Name(j)) {
				lines = append(lines, fmt.Sprintf("%s has no contact with %s", c.Name(i), c.Name(j)))
			}
		}
	}
	return lines
}

// Converge lets time pass until the owners of every key hold the same versions
// and no hint is left. It looks at the replicas directly and sends no request,
// so the cluster gets there by itself. If it does not, the test fails with the
// keys and nodes that still differ. Stopped and paused nodes are left out; while
// there are any, hints are given three seconds, and not waited for.
func (c *Cluster) Converge() {
	c.t.Helper()
	nodes, _ := c.active()
	if len(nodes) < len(c.machines) {
		// Hints for the absent nodes will stay, so they say nothing of the rest.
		const deliveryTime = 3 * time.Second
		time.Sleep(deliveryTime)
	}
	c.await("converge", func() []string {
		lines := c.outOfContact()
		for _, i := range nodes {
			if s := c.Status(i); !s.Up {
				lines = append(lines, fmt.Sprintf("%s does not serve: %s", s.Name, s.Error))
			} else if len(nodes) == len(c.machines) && (s.Hints > 0 || s.UnsurePartitions > 0) {
				lines = append(lines, fmt.Sprintf("%s holds %d hints, and is unsure of %d partitions", s.Name, s.Hints, s.UnsurePartitions))
			}
		}
		return append(c.Differences(), lines...)
	})
}

// Replicas returns every key of a bucket that some running node holds, with the
// copy of each running owner, by node.
func (c *Cluster) Replicas(bucket string) map[string]map[int]Copy {
	c.t.Helper()
	keys, err := c.replicas(bucket)
	if err != nil {
		c.t.Fatalf("chaos: %v", err)
	}
	return keys
}

func (c *Cluster) replicas(bucket string) (map[string]map[int]Copy, error) {
	nodes, _ := c.active()
	keys := map[string]map[int]Copy{}
	for _, i := range nodes {
		for item, err := range c.running(i).Records(bucket) {
			if err != nil {
				return nil, fmt.Errorf("cannot read the records of %s: %w", c.Name(i), err)
			}
			copies := keys[item.Key.Name]
			if copies == nil {
				copies = map[int]Copy{}
				for _, owner := range c.Owners(bucket, item.Key.Name) {
					if slices.Contains(nodes, owner) {
						copies[owner] = Copy{}
					}
				}
				keys[item.Key.Name] = copies
			}
			copies[i] = copyOf(item.Record)
		}
	}
	return keys, nil
}

// Differences describes each key on which the running owners now differ, one
// to a line.
func (c *Cluster) Differences() (lines []string) {
	keys, err := c.replicas(wire.DefaultBucket)
	if err != nil {
		return []string{err.Error()}
	}
	for key, copies := range keys {
		digests := map[vclock.Digest]bool{}
		for _, held := range copies {
			digests[held.Record.Digest(0, key)] = true
		}
		if len(digests) == 1 {
			continue
		}
		var parts []string
		for _, i := range slices.Sorted(maps.Keys(copies)) {
			parts = append(parts, c.Name(i)+" has "+copies[i].String())
		}
		lines = append(lines, fmt.Sprintf("%q: %s", key, strings.Join(parts, "; ")))
	}
	slices.Sort(lines)
	return lines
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
// replaced by now: about two minutes, so it is meant for fake time. Every node
// must be running.
func (c *Cluster) Reclaim() {
	c.t.Helper()
	for i := range c.machines {
		c.running(i)
	}
	// What is stamped now may reach an owner a few epochs late, and be stamped again.
	const margin = 4
	for range vclock.Lag + margin {
		next := c.Status(0).Epoch + 1
		c.await(fmt.Sprint("reach epoch ", next), func() (lines []string) {
			for i := range c.machines {
				if s := c.Status(i); s.Epoch < next {
					lines = append(lines, fmt.Sprintf("%s is in epoch %d (swept: %t, out of contact: %v)", s.Name, s.Epoch, s.Swept, s.Unreachable))
				}
			}
			return lines
		})
	}
	c.Converge()
}
