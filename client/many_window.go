package client

import "sync"

const (
	// rowBytes is what a row weighs beside its values, which is about its
	// goroutine's stack. So one limit bounds both rows and bytes: at most 1,024
	// rows are in flight, and 4,096 held.
	rowBytes         = 16 << 10
	leastFlyingBytes = 128 << 10
	mostFlyingBytes  = 16 << 20
	heldBytes        = 64 << 20
)

func weight(row Row) int64 { return rowBytes + row.Size() }

// A pace is what a finished row says about the size of its window.
type pace int8

const (
	steady pace = iota
	faster
	slower
)

// A window admits weight up to a limit, in order of arrival. The limit doubles
// with each round of quick rows and halves with each round of slow ones, so on
// a slow link or disk rows wait here, where their deadlines have not begun.
type window struct {
	least, most int64
	turn        chan struct{} // held by the first in line
	mu          sync.Mutex
	room        sync.Cond
	used, limit int64
}

func newWindow(least, most int64) *window {
	w := &window{least: least, most: most, limit: least, turn: make(chan struct{}, 1)}
	w.room.L = &w.mu
	return w
}

// take waits for room. A weight over the limit goes alone. It needs no context,
// because every row that has room gives it back when its own context ends.
func (w *window) take(weight int64) {
	w.turn <- struct{}{}
	w.mu.Lock()
	for w.used > 0 && w.used+weight > w.limit {
		w.room.Wait()
	}
	w.used += weight
	w.mu.Unlock()
	<-w.turn
}

func (w *window) give(weight int64, p pace) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.used -= weight
	switch p {
	case faster:
		w.limit = min(w.limit+weight, w.most)
	case slower:
		w.limit = max(w.limit-weight/2, w.least)
	}
	w.room.Signal()
}
