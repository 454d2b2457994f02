package check

import (
	"errors"
	"time"

	"github.com/shoal/shoal/chaos/history"
)

// ErrNotUnique means that a history cannot be judged, because two writes gave a
// key the same value.
var ErrNotUnique = errors.New("values written to a key must be unique; put a counter in each")

// Options say how far the cluster's clocks may have been off.
type Options struct {
	// Skew is the most by which any two wall clocks differed, counting every
	// setting that each had during the run. A value may expire this much early.
	Skew time.Duration
	// Overrun is how long after its deadline a write may still be applied. It is
	// zero in fake time. Real processes can stall between checking and acting.
	Overrun time.Duration
}

// A State is what the replicas held in the end. Take it when clients and faults
// have stopped, all deadlines have passed, and repair has had its time.
type State struct {
	// Replicas maps key, then node, to the live values there. List every owner of a
	// key, also those that hold nothing. A key that is left out is held by no one.
	Replicas map[string]map[string][]string
	// At is when the last replica was read. If it is zero, any value with a TTL
	// may have expired.
	At time.Time
}

// Run judges h and final against every [Promise]. If final is nil it judges only
// what clients saw, which leaves out [NothingLost] and [Convergent].
//
// An error means that the history cannot be judged. Broken promises are in the report.
func Run(h *history.History, final *State, opts Options) (*Report, error) {
	if err := h.Validate(); err != nil {
		return nil, err
	}
	report := new(Report)
	disks := newLosses(h.Faults)
	for _, part := range splitByKey(h, final) {
		k, err := newKey(part, disks, opts, report)
		if err != nil {
			return nil, err
		}
		k.checkSiblings()
		for quorum, reads := range k.freshReads() {
			k.checkFresh(quorum, reads)
			k.checkReturns(quorum, reads)
		}
		if final != nil {
			at := forever
			if !final.At.IsZero() {
				at = history.Moment{Seq: forever.Seq, Time: final.At.Sub(h.Began)}
			}
			k.checkFinal(final.Replicas[k.name], at)
		}
	}
	return report, nil
}
