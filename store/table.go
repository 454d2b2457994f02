package store

import (
	"bytes"
	"iter"
	"math/bits"

	"github.com/shoal/shoal/store/internal/disk"
)

// A slot is a key's state in memory. It is a change, which reads of Badger cannot
// see yet, or else a cached copy of what they can.
type slot struct {
	entry disk.Entry // nil in a free slot
	hash  uint64
	used  bool // read since eviction last passed it

	// The rest is zero unless this is a change.
	veiled   bool
	taken    bool  // a flush has this very state
	replaces int32 // as in disk.Write
	seq      Seq
}

// changed reports whether s, which may be nil, is a change.
func (s *slot) changed() bool { return s != nil && s.seq != 0 }

// A table holds slots by open addressing. Most of the cost of a lookup is in
// waiting for memory, and this visits two places where a Go map of pointers visits
// six. A pointer to a slot is good until the next add, remove or fit.
type table struct {
	slots []slot
	count int
}

const minSlots = 8

// home uses the high bits of a hash; the low ones have chosen the shard.
func (t *table) home(hash uint64) int {
	i, _ := bits.Mul64(hash, uint64(len(t.slots)))
	return int(i)
}

func (t *table) after(i int) int {
	if i+1 == len(t.slots) {
		return 0
	}
	return i + 1
}

// find returns the slot of id, or nil.
func (t *table) find(hash uint64, id []byte) *slot {
	for i := range t.alike(hash) {
		if s := &t.slots[i]; bytes.Equal(s.entry.ID(), id) {
			return s
		}
	}
	return nil
}

// add stores s, whose key must be absent.
func (t *table) add(s slot) {
	if t.count++; 4*t.count > 3*len(t.slots) {
		t.resize()
	}
	t.place(s)
}

func (t *table) place(s slot) {
	i := t.home(s.hash)
	for t.slots[i].entry != nil {
		i = t.after(i)
	}
	t.slots[i] = s
}

// remove frees slot i, and moves back the slots whose search would end there.
func (t *table) remove(i int) {
	distance := func(from, to int) int { return (to - from + len(t.slots)) % len(t.slots) }
	for next := t.after(i); t.slots[next].entry != nil; next = t.after(next) {
		if distance(t.home(t.slots[next].hash), next) >= distance(i, next) {
			t.slots[i], i = t.slots[next], next
		}
	}
	t.slots[i] = slot{}
	t.count--
}

// fit gives back the memory of a table that is mostly free.
func (t *table) fit() {
	if len(t.slots) > max(4*t.count, minSlots) {
		t.resize()
	}
}

func (t *table) resize() {
	old := t.slots
	t.slots = make([]slot, max(2*t.count, minSlots))
	for _, s := range old {
		if s.entry != nil {
			t.place(s)
		}
	}
}

// alike yields the indexes of the slots that have a hash, nearly always one.
func (t *table) alike(hash uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		if t.count == 0 {
			return
		}
		for i := t.home(hash); t.slots[i].entry != nil; i = t.after(i) {
			if t.slots[i].hash == hash && !yield(i) {
				return
			}
		}
	}
}

// search returns the index of a slot that has a hash and passes a test, or -1.
func (t *table) search(hash uint64, test func(*slot) bool) int {
	for i := range t.alike(hash) {
		if test(&t.slots[i]) {
			return i
		}
	}
	return -1
}
