package roster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/peer"
	"github.com/shoal/shoal/node/internal/statefile"
	"github.com/shoal/shoal/node/internal/work"
	"github.com/shoal/shoal/ring"
)

// ErrRemoved is why a member stops once its cluster no longer has it.
var ErrRemoved = errors.New("the node has been removed from its cluster")

// A View is one config, and the links to its members.
type View struct {
	*cluster.Config
	Peers      *peer.Set
	LastChange Ended
	superseded chan struct{}
}

// Ended is a layout change whose end this member has seen since it started.
type Ended struct {
	Layout *ring.Layout // the joint one
	At     time.Time
}

// Superseded is closed once a later config is adopted.
func (v *View) Superseded() <-chan struct{} { return v.superseded }

// Options configures a Roster.
type Options struct {
	Self cluster.Member
	// ConfigPath and VotePath are where the config and the acceptor are stored.
	ConfigPath, VotePath string
	// Seeds are addresses at which to look for members that are out of contact.
	Seeds []string
	Dial  link.Dialer
	Log   *slog.Logger

	// Prepare is called with each new config before anything else sees it.
	Prepare func(*cluster.Config)
	// Settle is called once the new view is in use. It must wait for the changes
	// that older ones admitted, and sync them.
	Settle func(*View) error
	// Suggest is told where a member was met.
	Suggest func(cluster.Member)
	// Stop is told why the member must stop. It must not block.
	Stop func(error)
}

// A Roster is one member's config, as it changes.
type Roster struct {
	opts    Options
	visitor peer.Visitor
	// view is the newest. adopted is the same, but for the moment of a change.
	view, adopted atomic.Pointer[View]
	stopped       atomic.Pointer[wire.Failure]

	adopting, fetching, proposing work.Turn
	// informant is a member that has a newer config.
	informant chan claim
	refreshes refreshes
	acceptor  acceptor
	waiting   waiting
	warn      rate.Sometimes
}

// Open returns the roster of a member that has stored config.
func Open(config *cluster.Config, o Options) (*Roster, error) {
	r := &Roster{
		opts: o, visitor: peer.Visitor{Dial: o.Dial}, informant: make(chan claim, 1), warn: rate.Sometimes{Interval: warnInterval},
		adopting: work.NewTurn(), fetching: work.NewTurn(), proposing: work.NewTurn(),
		refreshes: refreshes{turn: work.NewTurn(), pace: rate.NewLimiter(refreshRate, refreshBurst)}, acceptor: acceptor{path: o.VotePath},
	}
	if _, err := statefile.Load(o.VotePath, &r.acceptor.state); err != nil {
		return nil, fmt.Errorf("%w; replace the member", err)
	}
	peers := peer.NewSet(peer.Options{Self: o.Self.ID, Dial: o.Dial, Config: r.Config, Log: o.Log})
	v := &View{Config: config, Peers: peers.For(config), superseded: make(chan struct{})}
	r.view.Store(v)
	r.adopted.Store(v)
	return r, nil
}

// View returns the newest view, on which requests are planned.
func (r *Roster) View() *View { return r.view.Load() }

// Adopted returns the newest view whose older ones have no change in progress.
func (r *Roster) Adopted() *View { return r.adopted.Load() }

// Config returns the config of View.
func (r *Roster) Config() *cluster.Config { return r.View().Config }

// Layout returns the layout of View.
func (r *Roster) Layout() *ring.Layout { return r.View().Layout() }

// Close closes the links, after which no config is adopted.
func (r *Roster) Close() {
	_ = r.adopting.Take(context.Background())
	defer r.adopting.Give()
	r.stopped.CompareAndSwap(nil, wire.Stopping())
	r.View().Peers.Close(nil)
}

func (r *Roster) stop(why error) *wire.Failure {
	if r.stopped.CompareAndSwap(nil, wire.Fail(wire.Code_UNREACHABLE, "%v", why)) {
		r.opts.Stop(why)
	}
	return r.stopped.Load()
}

func (r *Roster) forked(version uint64) *wire.Failure {
	return r.stop(fmt.Errorf("another member has a different config of version %d, so a data directory was copied or put back; "+
		"keep the members that agree, and replace the rest", version))
}

// Adopt takes on a config that has been chosen, unless the member has it or a
// later one. It fails for one of another cluster, or of a rival generation.
func (r *Roster) Adopt(ctx context.Context, c *cluster.Config) error {
	if err := r.adopting.Take(ctx); err != nil {
		return err
	}
	defer r.adopting.Give()
	old, removed := r.View(), !c.Serves(r.opts.Self.ID)
	switch descends := slices.Contains(c.Forebears, old.Generation); {
	case r.stopped.Load() != nil:
		return r.stopped.Load()
	case c.Cluster != old.Cluster:
		return fmt.Errorf("it belongs to cluster %s, not to %s", c.Cluster, old.Cluster)
	case descends && (removed || c.Version > old.Version):
	case slices.Contains(old.Forebears, c.Generation):
		return nil
	case c.Generation != old.Generation:
		return fmt.Errorf("it belongs to generation %s of the cluster, which has parted from %s by a forced removal", c.Generation, old.Generation)
	case c.Version == old.Version && c.Digest() != old.Digest():
		return r.forked(c.Version)
	case c.Version <= old.Version:
		return nil
	}
	if err := statefile.Write(r.opts.ConfigPath, c.Encode()); err != nil {
		return err
	}
	if removed {
		return r.stop(ErrRemoved)
	}
	r.opts.Prepare(c)
	next := &View{Config: c, Peers: old.Peers.For(c), LastChange: old.LastChange, superseded: make(chan struct{})}
	if old.Joint() && c.Since != old.Since {
		next.LastChange = Ended{old.Layout(), time.Now()}
	}
	r.view.Store(next)
	old.Peers.Close(next.Peers)
	if err := r.opts.Settle(next); err != nil {
		return r.stop(err)
	}
	r.adopted.Store(next)
	close(old.superseded)
	r.opts.Log.Info("adopted a new config", "version", c.Version, "members", len(c.Members), "changing", c.Joint())
	return nil
}
