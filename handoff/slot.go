package handoff

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// A slot is the hints of one epoch for one target. A hint's name in the store
// is its target, epoch, bucket and key, with the numbers big-endian.
type slot struct {
	target ring.ID
	epoch  vclock.Epoch
}

const (
	slotBytes   = 8 + 8
	prefixBytes = slotBytes + 4
)

// ghost reports whether the slot was swept empty before epoch now. Whatever is
// found in it has been uncovered by damage, and may have been deleted since.
func (s slot) ghost(now vclock.Epoch) bool { return s.epoch+3 <= now }

func (s slot) prefix() []byte {
	b := binary.BigEndian.AppendUint64(make([]byte, 0, 96), uint64(s.target))
	return binary.BigEndian.AppendUint64(b, uint64(s.epoch))
}

func (s slot) key(k Key) store.Key {
	name := append(binary.BigEndian.AppendUint32(s.prefix(), k.Bucket), k.Name...)
	return store.Key{Space: store.Hints, Name: string(name)}
}

func parseName(name string) (slot, Key) {
	b := []byte(name[:prefixBytes])
	return slot{ring.ID(binary.BigEndian.Uint64(b)), vclock.Epoch(binary.BigEndian.Uint64(b[8:]))},
		Key{binary.BigEndian.Uint32(b[slotBytes:]), name[prefixBytes:]}
}

// A Load is an amount of hints.
type Load struct{ Hints, Bytes int64 }

func (l Load) plus(o Load) Load  { return Load{l.Hints + o.Hints, l.Bytes + o.Bytes} }
func (l Load) minus(o Load) Load { return Load{l.Hints - o.Hints, l.Bytes - o.Bytes} }

// loadOf is what a hint counts for. It needs no encoding, so it is a little high.
func loadOf(k Key, r vclock.Record) Load {
	if r.Empty() {
		return Load{}
	}
	return Load{1, int64(prefixBytes + len(k.Name) + r.MaxEncodedSize())}
}

// A ledger knows which slots are in use. A slot is listed from before a hint
// is written to it, so no reader of the ledger misses a hint.
type ledger struct {
	mu    sync.Mutex
	total Load
	slots map[slot]*account
}

type account struct {
	Load
	writers int
	changes uint64
	// greatest is no less than the name of any hint in the slot.
	greatest string
}

// begin announces a change to the named hint in s, which end completes.
func (l *ledger) begin(s slot, name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.slots[s] == nil {
		l.slots[s] = new(account)
	}
	a := l.slots[s]
	a.writers, a.greatest = a.writers+1, max(a.greatest, name)
}

// greatest returns a name that no hint now in s comes after.
func (l *ledger) greatest(s slot) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := l.slots[s]; a != nil {
		return a.greatest
	}
	return ""
}

func (l *ledger) end(s slot, change Load) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.slots[s]
	a.Load, a.writers, a.changes = a.plus(change), a.writers-1, a.changes+1
	l.total = l.total.plus(change)
	if a.Hints == 0 && a.writers == 0 {
		delete(l.slots, s)
	}
}

// watch returns a function to call if s is then found empty in the store. It
// writes off hints that were lost to damage.
func (l *ledger) watch(s slot) (foundEmpty func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.slots[s]
	if a == nil {
		return func() {}
	}
	changes := a.changes
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.slots[s] == a && a.changes == changes && a.writers == 0 {
			l.total = l.total.minus(a.Load)
			delete(l.slots, s)
		}
	}
}

// list returns the slots in use that pass the filter, oldest first.
func (l *ledger) list(keep func(slot) bool) (slots []slot) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for s := range l.slots {
		if keep(s) {
			slots = append(slots, s)
		}
	}
	slices.SortFunc(slots, func(a, b slot) int { return int(a.epoch) - int(b.epoch) })
	return slots
}

// targets returns the members for which there are hints.
func (l *ledger) targets() (ids []ring.ID) {
	for _, s := range l.list(func(slot) bool { return true }) {
		ids = append(ids, s.target)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (l *ledger) load() Load {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.total
}
