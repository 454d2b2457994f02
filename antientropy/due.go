package antientropy

import (
	"math"
	"sync/atomic"

	"github.com/shoal/shoal/vclock"
)

// A dueWatch knows the first horizon at which a scrub could prune anything.
// It may be early, and is never late. The zero value is due now.
type dueWatch struct {
	// Entries that wait only for an epoch.
	epoch atomic.Uint64
	// Entries that also wait for an expiry.
	expiringEpoch, expiry atomic.Uint64
}

func (w *dueWatch) reset() {
	w.epoch.Store(math.MaxUint64)
	w.expiringEpoch.Store(math.MaxUint64)
	w.expiry.Store(math.MaxUint64)
}

func (w *dueWatch) note(r vclock.Record) {
	for _, e := range r.Clock {
		switch due := r.Due(e); {
		case due == vclock.Never:
		case due.Expired == 0:
			lower(&w.epoch, uint64(due.Epoch))
		default:
			lower(&w.expiringEpoch, uint64(due.Epoch))
			lower(&w.expiry, uint64(due.Expired))
		}
	}
}

func lower(a *atomic.Uint64, to uint64) {
	for old := a.Load(); to < old && !a.CompareAndSwap(old, to); {
		old = a.Load()
	}
}

func (w *dueWatch) reached(h vclock.Horizon) bool {
	return w.epoch.Load() <= uint64(h.Epoch) || w.expiringEpoch.Load() <= uint64(h.Epoch) && w.expiry.Load() <= uint64(h.Expired)
}
