// Package traffic counts the requests that a member answers for clients, by
// method, outcome and latency.
//
// Counting a request takes no lock and allocates nothing. Every count only
// rises, so a reader gets rates by subtracting two reports.
package traffic

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/client/wire"
)

// latencyBoundsUs is finest where healthy requests fall.
var latencyBoundsUs = [...]uint64{
	25, 40, 60,
	100, 150, 250, 400, 600, 800,
	1e3, 1.5e3, 2.5e3, 4e3, 6e3, 8e3,
	10e3, 15e3, 25e3, 40e3, 60e3, 80e3,
	100e3, 250e3, 500e3, 1e6, 2.5e6, 5e6, 10e6,
}

var methodNames = [...]string{
	wire.MethodGet: "get", wire.MethodPut: "put", wire.MethodDelete: "delete", wire.MethodScan: "scan", wire.MethodIncr: "incr",
}

// codeSlots has room for every wire.Code.
const codeSlots = 32

const overloadMemory = 5 * time.Second

// A Meter holds one member's counts. It is safe for concurrent use.
type Meter struct {
	began   time.Time
	methods [len(methodNames)]counts
	// overloadedUntil is a time.Duration from began.
	overloadedUntil atomic.Int64
}

type counts struct {
	ok, latencySumUs atomic.Uint64
	latencies        [len(latencyBoundsUs) + 1]atomic.Uint64
	failed           [codeSlots]atomic.Uint64
}

// NewMeter returns a meter that has counted nothing.
func NewMeter() *Meter { return &Meter{began: time.Now()} }

// Answered counts one request, unless there is no such method.
func (m *Meter) Answered(method wire.Method, failure *wire.Failure, took time.Duration) {
	m.count(method, failure, took, 1)
}

// Refused counts n requests that were answered as they arrived.
func (m *Meter) Refused(method wire.Method, failure *wire.Failure, n uint64) {
	m.count(method, failure, 0, n)
}

// Overloaded reports whether a request has been refused as busy in the last few seconds.
func (m *Meter) Overloaded() bool {
	return time.Since(m.began) < time.Duration(m.overloadedUntil.Load())
}

func (m *Meter) count(method wire.Method, failure *wire.Failure, took time.Duration, n uint64) {
	if failure.GetCode() == wire.Code_BUSY {
		m.overloadedUntil.Store(int64(time.Since(m.began) + overloadMemory))
	}
	if int(method) >= len(m.methods) {
		return
	}
	c, us := &m.methods[method], uint64(took.Microseconds())
	slot, _ := slices.BinarySearch(latencyBoundsUs[:], us)
	c.latencies[slot].Add(n)
	c.latencySumUs.Add(n * us)
	switch {
	case failure == nil:
		c.ok.Add(n)
	case uint32(failure.Code) < codeSlots:
		c.failed[failure.Code].Add(n)
	default: // passed on from a member of a later release
		c.failed[wire.Code_INTERNAL].Add(n)
	}
}

// Report returns the counts so far. A request that is being counted may be in
// some of them and not yet in others.
func (m *Meter) Report() *wire.Traffic {
	t := &wire.Traffic{ElapsedMs: time.Since(m.began).Milliseconds(), LatencyBoundsUs: slices.Clone(latencyBoundsUs[:])}
	for method, name := range methodNames {
		if name == "" {
			continue
		}
		c := &m.methods[method]
		out := &wire.Traffic_Method{Name: name, Outcomes: map[string]uint64{"ok": c.ok.Load()}, LatencySumUs: c.latencySumUs.Load()}
		for code := range c.failed {
			if n := c.failed[code].Load(); n > 0 {
				out.Outcomes[strings.ToLower(wire.Code(code).String())] = n
			}
		}
		for i := range c.latencies {
			out.LatencyCounts = append(out.LatencyCounts, c.latencies[i].Load())
		}
		t.Methods = append(t.Methods, out)
	}
	return t
}
