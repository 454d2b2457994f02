package nemesis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shoal/shoal/chaos/history"
)

// A Target is a cluster that faults can be done to. Run calls it from its own
// goroutine, one call at a time.
type Target interface {
	// Kinds returns the faults that the target supports, for Config.Kinds.
	Kinds() []Kind
	// Name returns the name of a node.
	Name(node int) string
	// Inflict starts a fault.
	Inflict(ctx context.Context, f Fault) error
	// Mend ends a fault. For one that destroys data, it returns once the node has
	// got back what the others hold. Once the last of a storm's changes of members
	// is mended, the cluster has the nodes that it began with, and no change is open.
	Mend(ctx context.Context, f Fault) error
}

// A step starts or ends the fault with the given index.
type step struct {
	at    time.Duration
	rank  int
	fault int
}

// The order of steps at one instant. The network is mended first so that nodes
// start again into a whole one, and lost data and changes of members last, since
// they take all the rest.
const (
	inflict = iota
	mendNetwork
	mendNode
	mendData
	mendMembers
)

func (s Schedule) steps() (steps []step) {
	for i, f := range s.Faults {
		rank := mendNode
		switch {
		case f.Kind.Network():
			rank = mendNetwork
		case f.Kind.Changes():
			rank = mendMembers
		case f.Kind.Destroys():
			rank = mendData
		}
		steps = append(steps, step{f.Start, inflict, i}, step{f.End, rank, i})
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Or(cmp.Compare(a.at, b.at), a.rank-b.rank) })
	return steps
}

// Run carries out a schedule, and records its faults. The time that the target
// takes over a step is added to the schedule's, so that it eats into no calm.
//
// If ctx ends or a step fails, Run starts no more faults, mends those that are
// open, and returns the error with the seed and the schedule.
func Run(ctx context.Context, s Schedule, target Target, recorder *history.Recorder) error {
	for _, f := range s.Faults {
		if !slices.Contains(target.Kinds(), f.Kind) {
			return fmt.Errorf("nemesis: the target has no fault %q; plan with its kinds, %v", f.Kind, target.Kinds())
		}
	}
	var (
		err  error
		now  time.Duration
		open = map[int]func(){}
	)
	for _, st := range s.steps() {
		if err == nil {
			err, now = sleep(ctx, st.at-now), st.at
		}
		f := s.Faults[st.fault]
		if st.rank == inflict && err == nil {
			open[st.fault], err = start(ctx, f, target, recorder)
		} else if end := open[st.fault]; end != nil {
			if failure := target.Mend(context.WithoutCancel(ctx), f); failure != nil {
				err = errors.Join(err, fmt.Errorf("cannot mend %v: %w", f, failure))
			} else {
				end()
			}
		}
	}
	if err == nil {
		err = sleep(ctx, s.Duration-now)
	}
	if err != nil {
		return fmt.Errorf("nemesis: %w\n%v", err, s)
	}
	return nil
}

// start inflicts a fault, and returns the function that records its end. A fault
// that failed may be half done, so it is recorded and mended like any other.
func start(ctx context.Context, f Fault, target Target, recorder *history.Recorder) (end func(), err error) {
	if err = target.Inflict(ctx, f); err != nil {
		err = fmt.Errorf("cannot inflict %v: %w", f, err)
	}
	return recorder.Fault(history.Fault{
		Kind: string(f.Kind), Nodes: names(f.Nodes, target.Name), Detail: f.detail(target.Name), Destroys: f.Kind.Destroys(),
	}), err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
