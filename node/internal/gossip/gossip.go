// Package gossip tells which members are alive, and at which address. It never
// says who owns what. It is the only importer of memberlist.
//
// memberlist forgets a member that has been dead for half a minute, and then
// never calls it again. So a loop here keeps joining the members of the config
// that it does not list, which is what ends a long partition.
package gossip

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/work"
	"github.com/shoal/shoal/ring"
)

// News says that a member is alive at a gRPC address, or is not alive.
type News struct {
	ID    ring.ID
	Alive bool
	// Unknown makes it news of the address alone.
	Unknown bool
	Addr    string
}

// Options configures gossip.
type Options struct {
	Sockets Sockets
	// Label keeps other clusters out.
	Label string
	// Keys, if there are any, encrypt all gossip: the first is used, and any is accepted.
	Keys [][]byte
	Self cluster.Member
	// Path is where the others' addresses are saved when they change.
	Path string
	Log  *slog.Logger
	// Hear is told of members only. It must not block, and may be called just after Close.
	Hear func(News)
}

// Gossip is one member's part in the protocol.
type Gossip struct {
	list   *memberlist.Memberlist
	opts   Options
	news   work.Signal // a member is new, or has moved
	cancel context.CancelFunc
	wg     sync.WaitGroup

	mu     sync.Mutex
	others map[ring.ID]*other
}

type other struct {
	place
	// claimed is a gossip address that memberlist refused, since it knew another.
	claimed        string
	alive, joining bool
	// member is false for a node that the config does not list, or not yet.
	member bool
}

// Start takes over the sockets. It joins the others once SetMembers names them.
func Start(o Options) (*Gossip, error) {
	g := &Gossip{opts: o, news: work.NewSignal(), others: map[ring.ID]*other{}}
	if err := g.load(); err != nil {
		return nil, err
	}
	c := memberlist.DefaultLANConfig()
	c.Name = o.Self.ID.String()
	c.Label = o.Label
	var err error
	if len(o.Keys) > 0 {
		if c.Keyring, err = memberlist.NewKeyring(o.Keys, o.Keys[0]); err != nil {
			return nil, err
		}
	}
	c.Transport = newTransport(o.Sockets, o.Self.Gossip)
	c.Delegate, c.Events, c.Conflict = delegate{g}, delegate{g}, delegate{g}
	c.Logger = slog.NewLogLogger(o.Log.Handler(), slog.LevelDebug)
	c.TCPTimeout = 3 * time.Second
	c.DeadNodeReclaimTime = time.Millisecond // a member may come back at any address
	c.EnableCompression = false              // its messages are tiny, and each would cost a 64 KB table
	if g.list, err = memberlist.Create(c); err != nil {
		return nil, errors.Join(err, c.Transport.Shutdown())
	}
	ctx, cancel := context.WithCancel(context.Background())
	g.cancel = cancel
	g.wg.Go(func() { g.rejoin(ctx) })
	return g, nil
}

// Close says goodbye, briefly, and stops.
func (g *Gossip) Close() {
	g.cancel()
	_ = g.list.Leave(250 * time.Millisecond) // members that miss it notice by themselves
	_ = g.list.Shutdown()                    // always nil
	g.wg.Wait()
}

func (g *Gossip) rejoin(ctx context.Context) {
	const perRound, longestPause = 3, 2 * time.Second
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, longestPause) {
		g.mu.Lock()
		started := 0
		for _, o := range g.others { // in random order
			if !o.member || o.alive || o.joining || started == perRound {
				continue
			}
			o.joining, started = true, started+1
			addr := cmp.Or(o.claimed, o.Gossip)
			o.claimed = ""
			g.wg.Go(func() {
				_, _ = g.list.Join([]string{addr}) // tried again next round
				g.mu.Lock()
				defer g.mu.Unlock()
				o.joining = false
			})
		}
		g.mu.Unlock()
		select {
		case <-ctx.Done():
			return
		case <-g.news:
			g.save()
		case <-time.After(pause/2 + rand.N(pause)):
		}
	}
}

// A delegate is called under memberlist's lock.
type delegate struct{ g *Gossip }

func (d delegate) note(n *memberlist.Node, alive bool) {
	var id ring.ID
	if id.UnmarshalText([]byte(n.Name)) != nil {
		return
	}
	d.g.mu.Lock()
	defer d.g.mu.Unlock()
	o := d.g.other(id)
	if alive {
		d.g.move(o, place{string(n.Meta), n.Address()})
	}
	if o.alive = alive; o.member {
		d.g.opts.Hear(News{ID: id, Alive: alive, Addr: o.Addr})
	} else if !alive {
		delete(d.g.others, id)
	}
}

func (d delegate) NotifyJoin(n *memberlist.Node)   { d.note(n, true) }
func (d delegate) NotifyUpdate(n *memberlist.Node) { d.note(n, true) }
func (d delegate) NotifyLeave(n *memberlist.Node)  { d.note(n, false) }

// NotifyConflict hears of a member that moved while its old address still counted
// as alive. The new one is tried first once the old is given up.
func (d delegate) NotifyConflict(_, claim *memberlist.Node) {
	var id ring.ID
	if id.UnmarshalText([]byte(claim.Name)) != nil {
		return
	}
	d.g.mu.Lock()
	defer d.g.mu.Unlock()
	if o := d.g.others[id]; o != nil {
		o.claimed = claim.Address()
	}
}

// NodeMeta is the gRPC address, whose length the node's config has checked.
func (d delegate) NodeMeta(int) []byte { return []byte(d.g.opts.Self.Addr) }

func (delegate) NotifyMsg([]byte)                {}
func (delegate) GetBroadcasts(int, int) [][]byte { return nil }
func (delegate) LocalState(bool) []byte          { return nil }
func (delegate) MergeRemoteState([]byte, bool)   {}
