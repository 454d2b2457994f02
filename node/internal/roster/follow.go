package roster

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/peer"
	"github.com/shoal/shoal/node/internal/work"
	"github.com/shoal/shoal/ring"
)

// callTimeout bounds each call about the config, so that one silent member
// holds up nothing for long.
const callTimeout = 2 * time.Second

// A claim says that a member has a version of the config.
type claim struct {
	from    ring.ID
	version uint64
}

// Hear takes note of another member's config, and fetches it in the background
// if it is newer. A digest of zero is unknown.
func (r *Roster) Hear(from ring.ID, version, digest uint64) {
	switch own := r.View(); {
	case version > own.Version:
		select {
		case r.informant <- claim{from, version}:
		default:
		}
	case version == own.Version && digest != 0 && digest != own.Digest():
		// It may be of another generation, which only the whole config tells.
		select {
		case r.informant <- claim{from, 0}:
		default:
		}
	}
}

// Run follows the others' configs until ctx ends.
func (r *Roster) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { r.keepInTouch(ctx) })
	wg.Go(func() { r.finishRounds(ctx) })
	for {
		select {
		case <-ctx.Done():
			return
		case c := <-r.informant:
			if p := r.View().Peers.Get(c.from); p != nil && c.version == 0 {
				_ = r.fetch(ctx, p, 0)
			} else {
				_ = r.CatchUp(ctx, c.from, c.version) // the next pulse says so again
			}
		}
	}
}

// Call makes one background call to another member, and takes note if that has
// a newer config.
func (r *Roster) Call(ctx context.Context, to ring.ID, method wire.Method, request, reply wire.Message) error {
	p := r.View().Peers.Get(to)
	if p == nil {
		return wire.Fail(wire.Code_UNAVAILABLE, "there is no other member %v", to)
	}
	err := p.Call(ctx, method, request, reply)
	if f, ok := errors.AsType[*wire.Failure](err); ok && f.Code == wire.Code_STALE {
		r.Hear(to, f.Version, 0)
	}
	return err
}

// CatchUp returns once the member has adopted a version that the member from has.
func (r *Roster) CatchUp(ctx context.Context, from ring.ID, version uint64) *wire.Failure {
	if r.Adopted().Version >= version {
		return nil
	}
	err := r.fetching.Take(ctx)
	if err == nil {
		defer r.fetching.Give()
		if p := r.View().Peers.Get(from); p != nil && r.Adopted().Version < version {
			err = r.fetch(ctx, p, r.Adopted().Version)
		}
	}
	switch {
	case r.Adopted().Version >= version:
		return nil
	case r.stopped.Load() != nil:
		return r.stopped.Load()
	}
	return wire.Fail(wire.Code_UNAVAILABLE, "%s could not get version %d of the config: %v", r.opts.Self.Name, version, err)
}

// Admit is the layout gate for background work that the member from planned on
// a version of the config.
func (r *Roster) Admit(ctx context.Context, from ring.ID, version uint64) *wire.Failure {
	if f := r.CatchUp(ctx, from, version); f != nil {
		return f
	}
	return r.View().Gate(version)
}

// fetch adopts p's config if it is later than the given version.
func (r *Roster) fetch(ctx context.Context, p *peer.Peer, after uint64) error {
	reply, err := swap(ctx, p, &peerwire.Config{Version: after})
	if err != nil || reply == nil {
		return err
	}
	return r.Adopt(ctx, reply)
}

// swap returns p's config, or nil if that is no later than the one named in q.
func swap(ctx context.Context, p *peer.Peer, q *peerwire.Config) (*cluster.Config, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply := new(peerwire.Config)
	if err := p.Call(ctx, peerwire.MethodConfig, q, reply); err != nil || reply.Json == nil {
		return nil, err
	}
	return cluster.Parse(reply.Json)
}

// Swap answers another member: it adopts the config that was sent, if any, and
// returns its own if that is later.
func (r *Roster) Swap(ctx context.Context, q *peerwire.Config) (*peerwire.Config, error) {
	if q.Json != nil {
		c, err := cluster.Parse(q.Json)
		if err == nil {
			err = r.Adopt(ctx, c)
		}
		if err != nil {
			return nil, err
		}
	}
	if own := r.Config(); own.Version > q.Version {
		return &peerwire.Config{Version: own.Version, Json: own.Encode()}, nil
	}
	return new(peerwire.Config), nil
}

// An answer is the end of one of askAll's calls.
type answer[R any] struct {
	from  ring.ID
	reply R
	err   error
}

// askAll calls some peers at once, and gives each answer to take until that
// returns true. It reports whether it did.
func askAll[R any](ctx context.Context, peers []*peer.Peer, ask func(context.Context, *peer.Peer) (R, error), take func(answer[R]) bool) bool {
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	answers := make(chan answer[R], len(peers))
	for _, p := range peers {
		wg.Go(func() {
			reply, err := ask(ctx, p)
			answers <- answer[R]{p.ID, reply, err}
		})
	}
	for range peers {
		if take(<-answers) {
			return true
		}
	}
	return false
}

// refreshes lets the callers of Refresh that come at about one time share a round.
type refreshes struct {
	turn    work.Turn
	begun   atomic.Uint64
	pace    *rate.Limiter
	failure *wire.Failure // of the last
}

// The most rounds in a second, and at once, however many ask for one.
const refreshRate, refreshBurst = 50, 20

// Refresh returns once the member has every change that had succeeded before
// the call. It needs a majority of the voters.
func (r *Roster) Refresh(ctx context.Context) *wire.Failure {
	s := &r.refreshes
	before := s.begun.Load()
	if err := s.turn.Take(ctx); err != nil {
		return r.noMajority()
	}
	defer s.turn.Give()
	if s.begun.Load() == before {
		_ = work.Sleep(ctx, s.pace.Reserve().Delay())
		s.begun.Add(1)
		s.failure = r.refresh(context.WithoutCancel(ctx)) // others rely on it too
	}
	return s.failure
}

func (r *Roster) refresh(ctx context.Context) *wire.Failure {
	for {
		v := r.View()
		heard := map[ring.ID]bool{r.opts.Self.ID: true}
		enough := func() bool { return v.Majority(func(id ring.ID) bool { return heard[id] }) }
		ask := func(ctx context.Context, p *peer.Peer) (*cluster.Config, error) {
			return swap(ctx, p, &peerwire.Config{Version: v.Version})
		}
		done := enough() || askAll(ctx, v.Peers.All(), ask, func(a answer[*cluster.Config]) bool {
			heard[a.from] = a.err == nil && (a.reply == nil || r.Adopt(ctx, a.reply) == nil)
			return r.View() != v || enough()
		})
		switch {
		case !done:
			return r.noMajority()
		case r.View() == v:
			return nil
		}
	}
}

func (r *Roster) noMajority() *wire.Failure {
	if f := r.stopped.Load(); f != nil {
		return f
	}
	return wire.Fail(wire.Code_UNAVAILABLE, `%s cannot reach a majority of the members; "shoal status" says which are down`, r.opts.Self.Name)
}
