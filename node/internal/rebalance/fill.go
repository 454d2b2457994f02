package rebalance

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/work"
	"github.com/shoal/shoal/ring"
)

// takeShare has the member put in the tables once it can serve, or moved in
// them if the operator has given it another zone or weight.
func (s *shift) takeShare(context.Context) error {
	zone, weight, misplaced := s.wanted(s.self)
	if !misplaced {
		return nil
	}
	if err := s.ready(); err != nil {
		return err
	}
	return s.propose(cluster.Place(s.Self, zone, weight))
}

// wanted returns the zone and weight that the member is to have, and whether the
// tables have yet to be planned with them.
func (m *Mover) wanted(self cluster.Member) (zone string, weight int, misplaced bool) {
	zone, weight = cmp.Or(m.Zone, self.Zone), cmp.Or(m.Weight, self.Weight)
	return zone, weight, self.Exit == cluster.Staying && (self.Stage == cluster.Arriving || zone != self.Zone || weight != self.Weight)
}

func toFill(l *ring.Layout, id ring.ID) ring.Scope {
	return l.Select(func(pl *ring.Placement, p ring.Partition) bool { return pl.Fills(id, p) })
}

func (s *shift) fill(ctx context.Context) error {
	if !s.view.Joint() || s.did(&s.filled, s.view) {
		return nil
	}
	s.fillsDone.Store(0)
	if err := s.ready(); err != nil {
		return err
	}
	if err := s.Healer.Fill(ctx, s.view.Layout(), func(partitions int) { s.fillsDone.Add(int64(partitions)) }); err != nil {
		return err
	}
	s.filled.Store(&s.term)
	return nil
}

// Filled tells another member for which layout this one has filled.
func (m *Mover) Filled(context.Context, *peerwire.Empty) (*peerwire.Filled, error) {
	v := m.Roster.View()
	if unsure, _ := m.Marks.Unsure(); unsure.Len() > 0 || !m.did(&m.filled, v) {
		return new(peerwire.Filled), nil
	}
	return &peerwire.Filled{Since: v.Since}, nil
}

// finish ends a change once all its fills are done. Every member tries, so that
// no one of them is needed.
func (s *shift) finish(ctx context.Context) error {
	if !s.view.Joint() {
		return nil
	}
	l := s.view.Layout()
	// This member is asked first, so the others hear little while all are at work.
	for _, id := range slices.Concat([]ring.ID{s.Self}, l.Members) {
		if fills := toFill(l, id); fills.Len() > 0 {
			if err := s.awaitFill(ctx, id); err != nil {
				return err
			}
		}
	}
	// They take turns, to spare a contest.
	const turn = 100 * time.Millisecond
	if err := work.Sleep(ctx, turn*time.Duration(slices.Index(l.Members, s.Self))); err != nil {
		return err
	}
	return s.propose(cluster.Finish(s.view.Since))
}

func (s *shift) awaitFill(ctx context.Context, id ring.ID) error {
	const longestPause = 500 * time.Millisecond
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, longestPause) {
		filled := new(peerwire.Filled)
		if id == s.Self {
			filled, _ = s.Filled(ctx, nil)
		} else {
			_ = s.Roster.Call(ctx, id, peerwire.MethodFilled, new(peerwire.Empty), filled) // silence is a no
		}
		if filled.Since == s.view.Since {
			return nil
		}
		if err := work.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}
