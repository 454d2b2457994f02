package chaos

import (
	"context"
	"os"
	"time"

	"github.com/shoal/shoal/chaos/simdisk"
	"github.com/shoal/shoal/node"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/store/storetest"
)

// Crash cuts node i's power. What it had not synced is gone, and the others
// hear only silence. Its clients go on.
func (c *Cluster) Crash(i int) {
	c.t.Helper()
	c.note("crash %d", i)
	c.powerOff(i)
}

func (c *Cluster) powerOff(i int) (wasRunning bool) {
	c.t.Helper()
	host, disk := c.Host(i), c.Disk(i)
	n := c.takeNode(i)
	c.network.PowerOff(host)
	disk.PowerCut()
	if n != nil {
		n.Close() // it fails, with no disk and no network
	}
	return n != nil
}

// Stop shuts node i down cleanly, as SIGTERM does.
func (c *Cluster) Stop(i int) {
	c.t.Helper()
	c.note("stop %d", i)
	c.stop(i)
}

func (c *Cluster) stop(i int) {
	c.t.Helper()
	c.network.Resume(c.Host(i))
	if n := c.takeNode(i); n != nil {
		if err := n.Shutdown(context.Background()); err != nil && n.Err() == nil {
			c.t.Fatalf("chaos: %s did not stop cleanly: %v", n.Name(), err)
		}
	}
}

// Restart starts node i on its data, after a clean stop if it is running. On a
// whole network it returns once the running nodes are in contact again. A
// node that was removed stops again as soon as it learns of that.
func (c *Cluster) Restart(i int) {
	c.t.Helper()
	c.note("restart %d", i)
	c.restart(i)
}

func (c *Cluster) restart(i int) {
	c.t.Helper()
	c.stop(i)
	c.boot(i)
	c.await("make contact again", c.outOfContact)
}

// Pause freezes node i, as far as anyone else can tell: nothing goes in or out
// until Resume, and then what was sent to it arrives late.
func (c *Cluster) Pause(i int) {
	c.t.Helper()
	c.note("pause %d", i)
	c.network.Pause(c.Host(i))
	c.setPaused(i, true)
}

// Resume ends a Pause.
func (c *Cluster) Resume(i int) {
	c.t.Helper()
	c.note("resume %d", i)
	c.network.Resume(c.Host(i))
	c.setPaused(i, false)
}

func (c *Cluster) setPaused(i int, paused bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.all()[i].paused = paused
}

// Wipe destroys all of node i's records and hints, as a new disk would. It
// stays the same member, and starts again if it was running.
func (c *Cluster) Wipe(i int) {
	c.t.Helper()
	c.note("wipe %d", i)
	if wasRunning := c.erase(i, node.StoreDir(c.machine(i).dir)); wasRunning {
		c.restart(i)
	}
}

// erase cuts node i's power, and destroys its journal and a folder.
func (c *Cluster) erase(i int, dir string) (wasRunning bool) {
	c.t.Helper()
	m := c.machine(i)
	wasRunning = c.powerOff(i)
	if err := os.RemoveAll(dir); err != nil {
		c.t.Fatalf("chaos: %v", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	m.disk = simdisk.New(c.config.Seed + uint64(len(c.faults)))
	return wasRunning
}

// Corrupt flips a bit in the stored record of a key on node i, which must be
// running and hold it. The node is restarted, so that it has no good copy in
// memory.
func (c *Cluster) Corrupt(i int, bucket, key string) {
	c.t.Helper()
	c.note("corrupt %q on %d", key, i)
	item := c.record(i, bucket, key)
	if item.Record.Empty() {
		c.t.Fatalf("chaos: cannot corrupt %q on %s, which does not hold it", key, c.Name(i))
	}
	if err := c.corrupt(i, item.Key); err != nil {
		c.t.Fatalf("chaos: cannot corrupt %q on %s: %v", key, c.Name(i), err)
	}
}

func (c *Cluster) corrupt(i int, key store.Key) error {
	c.t.Helper()
	c.stop(i)
	err := storetest.Corrupt(node.StoreDir(c.machine(i).dir), key)
	c.restart(i)
	return err
}

// Skew sets node i's wall clock ahead by d or, if d is negative, behind.
func (c *Cluster) Skew(i int, d time.Duration) {
	c.t.Helper()
	c.note("skew %d by %v", i, d)
	c.machine(i).skew.Store(int64(d))
}

// SlowDisk makes each of node i's syncs take d. Zero ends the fault.
func (c *Cluster) SlowDisk(i int, d time.Duration) {
	c.t.Helper()
	c.note("slow disk of %d to %v", i, d)
	c.Disk(i).Slow(d)
}

// FillDisk leaves node i too little space to take writes, until FreeDisk. Both
// return once a running node has noticed.
func (c *Cluster) FillDisk(i int) {
	c.t.Helper()
	c.note("fill disk of %d", i)
	c.Disk(i).Fill((store.FullMarkBytes + store.HaltMarkBytes) / 2)
	c.awaitDisk(i, true)
}

// FreeDisk ends FillDisk.
func (c *Cluster) FreeDisk(i int) {
	c.t.Helper()
	c.note("free disk of %d", i)
	c.Disk(i).Unfill()
	c.awaitDisk(i, false)
}

func (c *Cluster) awaitDisk(i int, full bool) {
	c.t.Helper()
	c.await("notice the change of free space", func() []string {
		if s := c.status(i); s != nil && s.DiskFull != full {
			return []string{c.Name(i) + " has not"}
		}
		return nil
	})
}
