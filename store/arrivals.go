package store

import (
	"strings"
	"sync"

	"github.com/google/btree"

	"github.com/shoal/shoal/store/internal/disk"
)

// arrivals lists the keys that the memory table has and Badger may lack. A scan
// finds every other key in Badger, so an overwrite pays nothing for order.
type arrivals struct {
	mu sync.Mutex
	// Oldest first. There are two during a flush, and otherwise one.
	waves []*wave
}

// A wave is the arrivals between two flushes. They are sorted only when
// somebody asks, and each only once.
type wave struct {
	ids            []string // under arrivals.mu; only ever appended to
	byName, byLeaf order
}

type order struct {
	mu     sync.Mutex
	keys   *btree.BTreeG[string]
	sorted int // how many of the wave's IDs have been taken in
}

func (a *arrivals) add(id string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	w := a.waves[len(a.waves)-1]
	w.ids = append(w.ids, id)
}

// rotate begins a new wave.
func (a *arrivals) rotate() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waves = append(a.waves, new(wave))
}

// settle forgets all waves but the newest, once reads of Badger can see them.
func (a *arrivals) settle() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waves = []*wave{a.waves[len(a.waves)-1]}
}

// sorted returns every arrival so far, as record keys or as index keys. Keys
// stay in the result when they are flushed.
func (a *arrivals) sorted(index bool) (all orders) {
	a.mu.Lock()
	waves := a.waves
	a.mu.Unlock()
	for _, w := range waves {
		a.mu.Lock()
		ids := w.ids
		a.mu.Unlock()
		if len(ids) == 0 {
			continue
		}
		o := &w.byName
		if index {
			o = &w.byLeaf
		}
		o.catchUp(ids, index)
		all = append(all, o)
	}
	return all
}

func (o *order) catchUp(ids []string, index bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.keys == nil {
		o.keys = btree.NewOrderedG[string](32)
	}
	for ; o.sorted < len(ids); o.sorted++ {
		if id := ids[o.sorted]; !index {
			o.keys.ReplaceOrInsert(id)
		} else if id[0] == disk.RecordTag {
			o.keys.ReplaceOrInsert(disk.IndexKey(id))
		}
	}
}

type orders []*order

// first returns the least key that begins with prefix and is not below from, or
// "" if there is none.
func (all orders) first(prefix, from string) (least string) {
	for _, o := range all {
		o.mu.Lock()
		o.keys.AscendGreaterOrEqual(from, func(key string) bool {
			if strings.HasPrefix(key, prefix) && (least == "" || key < least) {
				least = key
			}
			return false
		})
		o.mu.Unlock()
	}
	return least
}
