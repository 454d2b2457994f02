package store

import (
	"bytes"

	"github.com/shoal/shoal/store/internal/disk"
)

// A cache holds flushed records of one shard, under its lock. It is keyed by
// hash, so a record costs the collector one pointer; two keys with one hash
// merely displace each other.
type cache struct {
	slots map[uint64]cached
	bytes int64
}

type cached struct {
	entry disk.Entry
	used  bool // read since shrink last passed it
}

// slotOverhead is the memory that the map spends on a record.
const slotOverhead = 64

func cost(e disk.Entry) int64 { return int64(cap(e) + slotOverhead) }

// get returns nil if id is not cached. With use, the hit counts for keeping it.
func (c *cache) get(hash uint64, id []byte, use bool) disk.Entry {
	slot, ok := c.slots[hash]
	if !ok || !bytes.Equal(slot.entry.ID(), id) {
		return nil
	}
	if use && !slot.used {
		c.slots[hash] = cached{slot.entry, true}
	}
	return slot.entry
}

// put adds e, if it is a record and fits within limit.
func (c *cache) put(hash uint64, e disk.Entry, limit int64) {
	if e.Deleted() || cost(e) > limit {
		return
	}
	if c.slots == nil {
		c.slots = make(map[uint64]cached)
	}
	c.remove(hash)
	c.shrink(limit - cost(e))
	c.slots[hash] = cached{entry: e}
	c.bytes += cost(e)
}

func (c *cache) remove(hash uint64) {
	if slot, ok := c.slots[hash]; ok {
		delete(c.slots, hash)
		c.bytes -= cost(slot.entry)
	}
}

// shrink evicts down to limit. A range over a map starts at a random place, and
// a record that was used is passed over once.
func (c *cache) shrink(limit int64) {
	for limit = max(limit, 0); c.bytes > limit; {
		for hash, slot := range c.slots {
			if slot.used {
				c.slots[hash] = cached{entry: slot.entry}
			} else if c.remove(hash); c.bytes <= limit {
				return
			}
		}
	}
}
