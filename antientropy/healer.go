package antientropy

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// Replica is the path by which records change.
type Replica interface {
	Push(context.Context, *peerwire.Batch) (*peerwire.Empty, error)
	Tidy(context.Context, store.Key) (store.Item, error)
	Horizon() vclock.Horizon
}

// Marks is where the member may have lost data.
type Marks interface {
	Lose(ring.Set) error
	Unsure() (partitions ring.Set, losses uint64)
	Clear(losses uint64, except ring.Set) error
	News() <-chan struct{}
}

// Peers calls the other members.
type Peers interface {
	Call(ctx context.Context, to ring.ID, method wire.Method, request, reply wire.Message) error
}

// Options configures a Healer.
type Options struct {
	Self ring.ID
	// Layout returns the member's newest.
	Layout  func() *ring.Layout
	Store   *store.Store
	Trees   *Trees
	Replica Replica
	Marks   Marks
	Peers   Peers
	// HoldsHints reports whether hints for a member are waiting. They will do
	// most of what a routine exchange with it would.
	HoldsHints func(ring.ID) bool
	// Pacer returns a function that is called after each step, and may rest.
	Pacer func() func(context.Context) error
	// Interval is the pause between routine exchanges with a member. At zero
	// there are none.
	Interval time.Duration
	Log      *slog.Logger
}

// A Healer runs one member's exchanges and scrubs, and answers those of others.
type Healer struct {
	opts  Options
	pairs sync.Map // of *pair, by ring.ID
	// scrubRest adds up the time that scrubs have rested.
	scrubRest time.Duration

	exchanges, scrubs atomic.Uint64
	mended, shifted   meter
}

// A meter adds up what exchanges have moved.
type meter struct{ records, bytes atomic.Uint64 }

func (m *meter) read() Moved { return Moved{m.records.Load(), m.bytes.Load()} }

// A pair is this member and one other. It runs one exchange at a time.
type pair struct {
	turn chan struct{}
	last atomic.Pointer[time.Time] // when the last whole exchange began
}

// NewHealer returns a healer, which does nothing by itself until Run.
func NewHealer(o Options) *Healer { return &Healer{opts: o} }

func (h *Healer) pair(other ring.ID) *pair {
	p, _ := h.pairs.LoadOrStore(other, &pair{turn: make(chan struct{}, 1)})
	return p.(*pair)
}

func (h *Healer) others(l *ring.Layout) iter.Seq[ring.ID] {
	return func(yield func(ring.ID) bool) {
		for _, id := range l.Members {
			if id != h.opts.Self && !yield(id) {
				return
			}
		}
	}
}

var everything = ring.Range(0, ring.Partitions)

// Run works until ctx ends.
func (h *Healer) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { h.tend(ctx) })
	for stops := map[ring.ID]context.CancelFunc{}; h.opts.Interval > 0; {
		l := h.opts.Layout()
		for id, stop := range stops {
			if !slices.Contains(l.Members, id) {
				stop()
				delete(stops, id)
				h.pairs.Delete(id)
			}
		}
		for id := range h.others(l) {
			if stops[id] == nil {
				whileMember, stop := context.WithCancel(ctx)
				stops[id] = stop
				wg.Go(func() { h.keepEqual(whileMember, id) })
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(h.opts.Interval):
		}
	}
}

func (h *Healer) keepEqual(ctx context.Context, other ring.ID) {
	// Hints put an exchange off for only so many rounds: they may be stuck.
	const patientRounds = 6
	for missed := 0; ; missed++ {
		select {
		case <-ctx.Done():
			return
		case <-time.After(h.opts.Interval/2 + rand.N(h.opts.Interval)):
		}
		mode := mend
		if missed < patientRounds {
			if mode = routine; h.opts.HoldsHints(other) {
				continue
			}
		}
		if _, err := h.equalize(ctx, other, everything, mode); err != nil {
			h.opts.Log.Debug("an exchange must wait", "error", err)
		} else {
			missed = -1
		}
	}
}

// ExchangeAll runs an exchange over some partitions with each of their other owners.
func (h *Healer) ExchangeAll(ctx context.Context, partitions ring.Set) (err error) {
	for other := range h.others(h.opts.Layout()) {
		if _, err = h.Exchange(ctx, other, partitions); err != nil {
			break
		}
	}
	return err
}

// refill clears the marks of the partitions whose settled owners have all
// answered. A partition that the member no longer owns stays marked until it is
// dropped, so that its handover spreads no old state.
func (h *Healer) refill(ctx context.Context, unsure ring.Set, losses uint64) (err error) {
	l, self := h.opts.Layout(), h.opts.Self
	former := h.opts.Trees.Former(l, self)
	left := former.Partitions()
	for other := range h.others(l) {
		scope := l.Select(func(pl *ring.Placement, p ring.Partition) bool {
			return unsure.Has(p) && pl.Owns(self, p) && pl.Holds(other, p)
		})
		if _, failed := h.exchange(ctx, job{layout: l, other: other, scope: scope}); failed != nil {
			err = failed
			left.AddAll(scope.Partitions())
		}
	}
	left.Keep(unsure)
	if left == unsure {
		return err
	}
	h.opts.Log.Info("refilled from the other owners", "partitions", unsure.Len()-left.Len())
	return errors.Join(err, h.opts.Marks.Clear(losses, left))
}

// tend scrubs when that is called for, and makes the member sure again after a loss.
func (h *Healer) tend(ctx context.Context) {
	const (
		poll = time.Second
		// A scrub that only prunes waits this many times as long as the last worked.
		restFactor = 50
		// period is the longest time between scrubs.
		period = 6 * time.Hour
	)
	var rested time.Time
	for last := time.Now(); ; {
		due := h.opts.Trees.due.reached(h.opts.Replica.Horizon()) && time.Now().After(rested)
		var err error
		if began := time.Now(); !h.opts.Trees.Built() || due || time.Since(last) > period {
			h.scrubRest = 0
			err = h.Scrub(ctx)
			last = time.Now()
			rested = last.Add(restFactor * (last.Sub(began) - h.scrubRest))
		}
		if unsure, losses := h.opts.Marks.Unsure(); err == nil && unsure.Len() > 0 {
			err = h.refill(ctx, unsure, losses)
		}
		if err != nil && !errors.Is(err, context.Canceled) {
			h.opts.Log.Debug("mending must wait", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-h.opts.Marks.News():
		case <-time.After(poll):
		}
	}
}

// Stats counts what a Healer has done.
type Stats struct {
	// Moved is by repair, and Shifted by fills and handovers.
	Moved
	Shifted           Moved
	Exchanges, Scrubs uint64
	// LastRepair is the time before which every write is known to have been
	// compared with every other owner. It is zero if there is none yet.
	LastRepair time.Time
}

// Stats returns the present figures.
func (h *Healer) Stats() Stats {
	s := Stats{h.mended.read(), h.shifted.read(), h.exchanges.Load(), h.scrubs.Load(), time.Now()}
	for other := range h.others(h.opts.Layout()) {
		if last := h.pair(other).last.Load(); last == nil {
			s.LastRepair = time.Time{}
		} else if last.Before(s.LastRepair) {
			s.LastRepair = *last
		}
	}
	return s
}
