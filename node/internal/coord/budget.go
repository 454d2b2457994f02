package coord

import "sync/atomic"

// A budget caps hedged reads at a share of all reads, so that hedging cannot
// double the load of a cluster that is slow because it is loaded.
type budget struct{ debt atomic.Int64 }

const (
	readsPerHedge = 10
	hedgeBurst    = 100
)

func (b *budget) earn() {
	if b.debt.Load() > 0 {
		b.debt.Add(-1)
	}
}

func (b *budget) spend() bool {
	if b.debt.Load() >= hedgeBurst*readsPerHedge {
		return false
	}
	b.debt.Add(readsPerHedge)
	return true
}
