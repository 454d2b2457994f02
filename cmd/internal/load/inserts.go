package load

import (
	"sync"
	"sync/atomic"
)

// inserts hands out new keys, and knows which of them may be read.
type inserts struct {
	// present is a number below which every key has been written.
	present atomic.Int64

	mu     sync.Mutex
	next   int
	open   map[int]bool // handed out, and not yet written
	failed []int        // open keys to hand out again; at most one per caller
}

func (n *inserts) startAt(key int) {
	n.next, n.open = key, map[int]bool{}
	n.present.Store(int64(key))
}

func (n *inserts) begin() (key int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.failed) > 0 {
		key, n.failed = n.failed[0], n.failed[1:]
		return key
	}
	key = n.next
	n.next++
	n.open[key] = true
	return key
}

func (n *inserts) end(key int, written bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !written {
		n.failed = append(n.failed, key)
		return
	}
	delete(n.open, key)
	present := int(n.present.Load())
	for present < n.next && !n.open[present] {
		present++
	}
	n.present.Store(int64(present))
}
