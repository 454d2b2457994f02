package rebalance

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/antientropy"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/handoff"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/epoch"
	"github.com/shoal/shoal/node/internal/replica"
	"github.com/shoal/shoal/node/internal/roster"
	"github.com/shoal/shoal/node/internal/work"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
)

// Options is what a Mover works with.
type Options struct {
	Self ring.ID
	// Zone and Weight, where they are set, are what the operator wants the
	// member to have.
	Zone   string
	Weight int

	Roster  *roster.Roster
	Store   *store.Store
	Replica *replica.Replica
	Marks   *replica.Marks
	Epochs  *epoch.View
	Trees   *antientropy.Trees
	Healer  *antientropy.Healer
	Hints   *handoff.Hints
	Courier *handoff.Courier
	Pacer   func() func(context.Context) error
	// Shun sends clients elsewhere, before the member departs.
	Shun func(context.Context)
	Log  *slog.Logger
}

// A Mover does one member's duties.
type Mover struct {
	Options
	// filled and tidy are the last terms in which those duties were done.
	filled, tidy atomic.Pointer[term]
	fillsDone    atomic.Int64
	dropped      atomic.Uint64
	purged       map[uint32]bool
	stuck        atomic.Pointer[error]
}

// A term is a time in which the layout stays and the member loses no data.
type term struct{ since, losses uint64 }

// New returns a mover, which does nothing until Run.
func New(o Options) *Mover { return &Mover{Options: o, purged: map[uint32]bool{}} }

func (m *Mover) termOf(v *roster.View) term {
	_, losses := m.Marks.Unsure()
	return term{v.Since, losses}
}

func (m *Mover) did(duty *atomic.Pointer[term], v *roster.View) bool {
	done := duty.Load()
	return done != nil && *done == m.termOf(v)
}

// A shift is the duties of one config.
type shift struct {
	*Mover
	view *roster.View
	term term
	self cluster.Member
	// lasting outlives the shift. A proposal uses it, since adopting its result
	// ends the shift before the others have been told.
	lasting context.Context
}

// Run works until ctx ends.
func (m *Mover) Run(ctx context.Context) {
	for ctx.Err() == nil {
		v := m.Roster.Adopted()
		s := &shift{Mover: m, view: v, term: m.termOf(v), lasting: ctx}
		s.self, _ = v.Member(m.Self)
		s.run(ctx)
	}
}

func (s *shift) run(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	s.stuck.Store(nil)
	for _, duty := range []func(context.Context) error{s.takeShare, s.fill, s.finish, s.clear, s.purge} {
		wg.Go(func() { s.insist(ctx, duty) })
	}
	for s.termOf(s.view) == s.term {
		select {
		case <-ctx.Done():
			return
		case <-s.view.Superseded():
			return
		case <-time.After(time.Second):
		}
	}
}

// errWaiting is the error of a duty whose time has not come.
var errWaiting = errors.New("not yet")

// insist tries a duty until it is done.
func (s *shift) insist(ctx context.Context, duty func(context.Context) error) {
	const longestPause, stuckAfter = time.Second, 30 * time.Second
	var reported *error
	defer func() { s.stuck.CompareAndSwap(reported, nil) }()
	for pause, began := 10*time.Millisecond, time.Now(); ; pause = min(2*pause, longestPause) {
		err := duty(ctx)
		if err == nil || work.Sleep(ctx, pause) != nil {
			return
		}
		if !errors.Is(err, errWaiting) {
			s.Log.Debug("a change of layout must wait", "error", err)
			if time.Since(began) > stuckAfter {
				reported = &err
				s.stuck.Store(reported)
			}
		}
	}
}

// ready fails until the member knows the epoch and what it holds.
func (s *shift) ready() error {
	if s.Epochs.Refusal() != nil || !s.Trees.Built() {
		return errWaiting
	}
	return nil
}

func (s *shift) propose(change cluster.Change) error {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(s.lasting, patience)
	defer cancel()
	_, err := s.Roster.Change(ctx, change)
	return err
}

// Settled reports whether the member has no part left to play in a change.
func (m *Mover) Settled() bool {
	v := m.Roster.View()
	self, _ := v.Member(m.Self)
	return !v.Joint() && self.State() == wire.MemberStatus_ACTIVE && m.did(&m.tidy, v)
}

// Report fills in the member's progress, and returns why it has long made none, or nil.
func (m *Mover) Report(to *wire.MemberStatus) error {
	v := m.Roster.View()
	fills, former := toFill(v.Layout(), m.Self), m.Trees.Former(v.Layout(), m.Self)
	to.FillPartitions, to.FormerPartitions, to.Settled = uint32(fills.Len()), uint32(former.Len()), m.Settled()
	if to.FilledPartitions = to.FillPartitions; !m.did(&m.filled, v) && fills.Len() > 0 {
		// The last counts once every source has confirmed them all.
		to.FilledPartitions = uint32(min(int(m.fillsDone.Load()), fills.Len()-1))
	}
	if self, ok := v.Member(m.Self); ok {
		_, _, to.Misplaced = m.wanted(self)
	}
	to.Counters.RecordsDropped = m.dropped.Load()
	if err := m.stuck.Load(); err != nil {
		return *err
	}
	return nil
}
