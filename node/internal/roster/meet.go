package roster

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/work"
	"github.com/shoal/shoal/ring"
)

const warnInterval = time.Minute

// keepInTouch visits the members that are out of contact, and the seeds. Links
// and gossip refuse a node that they do not know, so this is how a member finds
// one that has moved or is far behind, and how it learns that it was removed.
func (r *Roster) keepInTouch(ctx context.Context) {
	const perRound, longestPause = 3, 3 * time.Second
	for _, addr := range r.opts.Seeds {
		r.visit(ctx, addr) // one of another cluster is worth a warning in any case
	}
	for pause := 200 * time.Millisecond; work.Sleep(ctx, pause/2+rand.N(pause)) == nil; pause = min(2*pause, longestPause) {
		var addrs []string
		for _, p := range r.View().Peers.All() {
			if !p.Alive() || p.Link.Health() == link.Down {
				addrs = append(addrs, p.Addr())
			}
		}
		if len(addrs) > 0 {
			addrs = append(addrs, r.opts.Seeds...)
		}
		rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
		var wg sync.WaitGroup
		for _, addr := range addrs[:min(len(addrs), perRound)] {
			wg.Go(func() { r.visit(ctx, addr) })
		}
		wg.Wait()
	}
}

func (r *Roster) visit(ctx context.Context, addr string) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	other, f := r.visitor.Identify(ctx, addr)
	if f.GetCode() == wire.Code_DENIED {
		r.warn.Do(func() { r.opts.Log.Warn("another node does not share this one's key", "addr", addr, "error", f) })
	}
	if f != nil || other.Config == nil || other.Member.ID == r.opts.Self.ID {
		return
	}
	if err := r.Meet(ctx, other.Config, other.Member); err == nil {
		_, _ = r.visitor.Install(ctx, addr, r.Config(), r.opts.Self) // tried again next round
	} else if ctx.Err() == nil && r.stopped.Load() == nil {
		r.warn.Do(func() { r.opts.Log.Warn("refused another node", "addr", addr, "error", err) })
	}
}

// Meet takes in another node's config, and where that node has met some members.
func (r *Roster) Meet(ctx context.Context, config *cluster.Config, seen ...cluster.Member) error {
	if err := r.Adopt(ctx, config); err != nil {
		return err
	}
	for _, m := range seen {
		r.opts.Suggest(m)
	}
	return nil
}

// Join has a blank node admitted. One that has a member's name is refused, and
// listed among the Candidates for as long as it keeps asking.
func (r *Roster) Join(ctx context.Context, m cluster.Member) error {
	if r.Config().Serves(m.ID) {
		return nil
	}
	if f := r.Vet(ctx, m); f != nil {
		return f
	}
	_, err := r.Change(ctx, cluster.Admit(m))
	if err != nil && r.clashes(m) {
		r.waiting.note(m)
		return cluster.NameTaken(m.Name)
	}
	return err
}

// Vet checks that a blank node answers at its address. One that did not would
// stall the change that brought it in.
func (r *Roster) Vet(ctx context.Context, m cluster.Member) *wire.Failure {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if there, f := r.visitor.Identify(ctx, m.Addr); f != nil {
		return wire.Fail(wire.Code_INVALID, "%s cannot reach the node at its advertised address, %s: %v", r.opts.Self.Name, m.Addr, f)
	} else if there.Member.ID != m.ID || there.Config != nil && there.Config.Cluster != r.Config().Cluster {
		return wire.Fail(wire.Code_INVALID, "another node answers at the advertised address, %s", m.Addr)
	}
	return nil
}

// CheckAddress warns if this member cannot reach itself where it tells others
// to. That is no reason to stop: some networks do not lead a node back to itself.
func (r *Roster) CheckAddress(ctx context.Context) {
	const tries, pause = 5, 2 * time.Second // a new DNS name may take a moment
	var f *wire.Failure
	for range tries {
		if f = r.Vet(ctx, r.opts.Self); f == nil || work.Sleep(ctx, pause) != nil {
			return
		}
	}
	r.opts.Log.Warn("the node does not answer at its advertised address; if others take it for down, restart it with another --advertise", "error", f)
}

// clashes reports whether another member has m's name. It needs no majority.
func (r *Roster) clashes(m cluster.Member) bool {
	holder, f := r.Config().Named(m.Name)
	return f == nil && holder.ID != m.ID
}

// Candidates returns the blank nodes that have lately asked this member to join
// under a name that is taken.
func (r *Roster) Candidates() []cluster.Member {
	return slices.DeleteFunc(r.waiting.list(), func(m cluster.Member) bool { return r.Config().Serves(m.ID) })
}

// candidacy is how long a blank node's request is remembered.
const candidacy = 10 * time.Second

type waiting struct {
	mu    sync.Mutex
	nodes map[ring.ID]candidate
}

type candidate struct {
	cluster.Member
	asked time.Time
}

func (w *waiting) note(m cluster.Member) {
	if len(w.list()) >= ring.MaxMembers {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.nodes == nil {
		w.nodes = map[ring.ID]candidate{}
	}
	w.nodes[m.ID] = candidate{m, time.Now()}
}

func (w *waiting) list() (members []cluster.Member) {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.nodes, func(_ ring.ID, c candidate) bool { return time.Since(c.asked) > candidacy })
	for _, c := range w.nodes {
		members = append(members, c.Member)
	}
	return members
}
