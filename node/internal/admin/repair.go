package admin

import (
	"context"
	"slices"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/work"
	"github.com/shoal/shoal/ring"
)

const (
	// A repair of few members is cut into about this many exchanges, to show progress.
	repairSteps = 24
	stepTimeout = 24 * time.Hour
	// busyPause is the wait for a member that is still building its trees.
	busyPause = 50 * time.Millisecond
)

// Mend does one step of a repair on this member.
func (a *Admin) Mend(ctx context.Context, q *peerwire.Mend) (*wire.RepairProgress, error) {
	if f := a.Epochs.Refusal(); f != nil {
		return nil, f
	}
	if q.Peer == 0 {
		sent, err := a.Courier.DeliverAll(ctx)
		return &wire.RepairProgress{HintsDelivered: uint64(sent)}, err
	}
	moved, err := a.Healer.Exchange(ctx, ring.ID(q.Peer), ring.Range(ring.Partition(q.From), ring.Partition(q.To)))
	return &wire.RepairProgress{RecordsExchanged: moved.Records, ExchangeBytes: moved.Bytes}, err
}

type step struct {
	member cluster.Member
	mend   *peerwire.Mend
}

// steps delivers all hints, so that every write is on some owner, and then has
// every two members exchange.
func (a *Admin) steps() (steps []step) {
	config := a.Roster.Config()
	members := slices.DeleteFunc(slices.Clone(config.Members), func(m cluster.Member) bool { return m.Exit == cluster.Lost })
	for _, m := range members {
		steps = append(steps, step{m, &peerwire.Mend{Config: config.Version}})
	}
	parts := max(repairSteps/max(len(members)*(len(members)-1)/2, 1), 1)
	for s := range parts {
		from, to := s*ring.Partitions/parts, (s+1)*ring.Partitions/parts
		for i, m := range members {
			for _, other := range members[i+1:] {
				steps = append(steps, step{m, &peerwire.Mend{Peer: uint64(other.ID), From: uint32(from), To: uint32(to), Config: config.Version}})
			}
		}
	}
	return steps
}

// Repair puts every write that was acknowledged before it began on all its owners.
func (a *Admin) Repair(ctx context.Context, progress func(*wire.RepairProgress) error) error {
	steps := a.steps()
	total := &wire.RepairProgress{Steps: uint32(len(steps))}
	for _, s := range steps {
		done, err := a.run(ctx, s)
		if err != nil {
			return wire.Fail(wire.Code_UNAVAILABLE, "a repair needs every member: %v", err)
		}
		total = &wire.RepairProgress{
			Steps: total.Steps, StepsDone: total.StepsDone + 1, HintsDelivered: total.HintsDelivered + done.HintsDelivered,
			RecordsExchanged: total.RecordsExchanged + done.RecordsExchanged, ExchangeBytes: total.ExchangeBytes + done.ExchangeBytes,
		}
		if err := progress(total); err != nil {
			return err
		}
	}
	return nil
}

func (a *Admin) run(ctx context.Context, s step) (*wire.RepairProgress, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	for {
		done, err := ask(ctx, a, s.member, peerwire.MethodMend, a.Mend, s.mend)
		if err == nil || wire.FailureOf(err, wire.Code_UNAVAILABLE).Code != wire.Code_BUSY {
			return done, err
		}
		if work.Sleep(ctx, busyPause) != nil {
			return nil, err
		}
	}
}
