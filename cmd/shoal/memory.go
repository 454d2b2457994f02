package main

import (
	"errors"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/dustin/go-humanize"
)

// A memoryBudget is a flag for the anonymous memory of one node's process.
type memoryBudget int64

const (
	defaultMemory memoryBudget = 256 << 20
	leastMemory   memoryBudget = 96_000_000
	mostMemory    memoryBudget = 1 << 40
)

func (m *memoryBudget) Type() string   { return "size" }
func (m *memoryBudget) String() string { return size(int64(*m)) }

func (m *memoryBudget) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n < uint64(leastMemory) || n > uint64(mostMemory) {
		return errors.New("it must be a size from 96MB to 1TiB, such as 1GiB")
	}
	*m = memoryBudget(n)
	return nil
}

// forStore is node.Config.MemoryBytes. The rest goes to what every node needs, to
// Badger's compactions, and to garbage between collections.
func (m memoryBudget) forStore() int64 {
	const fixed = 56 << 20
	return int64(m-fixed) * 2 / 5
}

const (
	gcPercent = 400
	// A compaction in Badger keeps five or more goroutines busy for a while. With
	// no more threads than that, requests queue behind them for hundreds of
	// milliseconds; with spare ones, the kernel lets a woken thread go first.
	minThreads = 8
)

// tuneRuntime trades memory, up to a soft limit, for less time spent
// collecting. The operator's own settings win.
func (m memoryBudget) tuneRuntime(nodes int) {
	if os.Getenv("GOMEMLIMIT") == "" {
		// The heap passes its limit in bursts, and is not all that a process holds.
		debug.SetMemoryLimit(int64(nodes) * int64(m) * 7 / 8)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	// Fewer threads than cores means a CPU quota, which more would only exhaust sooner.
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) == runtime.NumCPU() && runtime.NumCPU() < minThreads {
		runtime.GOMAXPROCS(minThreads)
	}
}
