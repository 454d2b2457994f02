package node

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/shoal/shoal/antientropy"
	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/handoff"
	"github.com/shoal/shoal/node/internal/admin"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/coord"
	"github.com/shoal/shoal/node/internal/epoch"
	"github.com/shoal/shoal/node/internal/gossip"
	"github.com/shoal/shoal/node/internal/peerapi"
	"github.com/shoal/shoal/node/internal/query"
	"github.com/shoal/shoal/node/internal/quota"
	"github.com/shoal/shoal/node/internal/rebalance"
	"github.com/shoal/shoal/node/internal/replica"
	"github.com/shoal/shoal/node/internal/roster"
	"github.com/shoal/shoal/node/internal/statefile"
	"github.com/shoal/shoal/node/internal/walltime"
	"github.com/shoal/shoal/node/internal/work"
	"github.com/shoal/shoal/ring"
)

// firstPulseWait is the longest that clients' requests wait, after a start, for
// the member to learn the others' epochs and clocks.
const firstPulseWait = 500 * time.Millisecond

// A member is the parts of a node that exist once it is in a cluster.
type member struct {
	peerapi.Member
	gossip *gossip.Gossip
	cancel context.CancelFunc
	loops  sync.WaitGroup
}

func (n *Node) startMember(config *cluster.Config) (*member, error) {
	m := new(member)
	if err := m.assemble(n, config); err != nil {
		return nil, err
	}
	var err error
	m.gossip, err = gossip.Start(gossip.Options{
		Sockets: n.sockets, Label: config.Cluster, Keys: n.security.gossipKeys, Self: n.self, Path: n.dir.file(addressFile), Log: n.config.Logger,
		Hear: func(news gossip.News) {
			if m.Roster.View().Peers.Hear(news); news.Alive {
				m.Courier.Wake()
			}
		},
	})
	if err != nil {
		m.Pool.Close()
		return nil, err
	}
	m.follow(m.Roster.View())
	ctx, cancel := context.WithCancel(context.Background())
	m.cancel = cancel
	m.loops.Go(func() { m.Roster.Run(ctx) })
	if n.config.Advertise != "" {
		m.loops.Go(func() { m.Roster.CheckAddress(ctx) })
	}
	m.loops.Go(func() { m.Courier.Run(ctx) })
	m.loops.Go(func() { m.Healer.Run(ctx) })
	m.loops.Go(func() { m.FollowQuotas(ctx) })
	heard := make(chan struct{})
	m.loops.Go(func() {
		open := sync.OnceFunc(func() {
			m.Pool.Open()
			close(heard)
		})
		defer open()
		defer time.AfterFunc(firstPulseWait, open).Stop()
		m.Keeper.Run(ctx, open)
	})
	m.loops.Go(func() {
		<-heard
		m.Mover.Run(ctx)
	})
	return m, nil
}

// assemble makes the parts. Only the pool is running when it returns.
func (m *member) assemble(n *Node, config *cluster.Config) error {
	c, d, self := n.config, n.dir, n.self
	epochs, err := epoch.Open(d.file(epochFile))
	if err != nil {
		return err
	}
	trees, err := openTrees(d, config)
	if err != nil {
		return err
	}
	members, err := roster.Open(config, roster.Options{
		Self: self, ConfigPath: d.file(configFile), VotePath: d.file(voteFile), Seeds: c.Join, Dial: n.security.dial, Log: c.Logger,
		Prepare: func(next *cluster.Config) { trees.Follow(next.Layout()) },
		Settle: func(v *roster.View) error {
			m.follow(v)
			return d.store.Sync()
		},
		Suggest: func(other cluster.Member) { m.gossip.Suggest(other) },
		Stop:    n.fail,
	})
	if err != nil {
		return err
	}
	hints, err := handoff.Open(handoff.Options{Self: self.ID, Layout: members.Layout, Store: d.store, Epochs: epochs, MaxBytes: c.HintBytes, Actor: d.marks.Actor})
	if err != nil {
		return err
	}
	clock, pool, links := walltime.New(c.Now), work.NewPool(), new(link.Server)
	d.store.Expect(links.Open)
	records := replica.New(d.store, d.marks, epochs, members.Config, clock.Expired)
	courier := handoff.NewCourier(hints, m, pool.Pacer, c.Logger)
	healer := antientropy.NewHealer(antientropy.Options{
		Self: self.ID, Layout: members.Layout, Store: d.store, Trees: trees, Replica: records, Marks: d.marks,
		Peers: members, HoldsHints: hints.Holds, Pacer: pool.Pacer, Interval: c.RepairInterval, Log: c.Logger,
	})
	m.Background = work.NewTasks()
	m.Admin = &admin.Admin{
		Coordinator: coord.New(coord.Options{
			Self: self, Roster: members, Store: d.store, Replica: records, Hints: hints, Epochs: epochs, Clock: clock, Pool: pool,
			Quotas: quota.NewLedger(self.ID, trees.Growth),
		}),
		Guard: n.security.guard, Log: c.Logger,
		Links: links, Marks: d.marks, Trees: trees, Courier: courier, Healer: healer, RepairOff: c.RepairInterval == 0,
		Mover: rebalance.New(rebalance.Options{
			Self: self.ID, Zone: c.Zone, Weight: c.Weight, Roster: members, Store: d.store, Replica: records, Marks: d.marks, Epochs: epochs,
			Trees: trees, Healer: healer, Hints: hints, Courier: courier, Pacer: pool.Pacer, Shun: links.Shun, Log: c.Logger,
		}),
	}
	m.Queries = query.New(m.Coordinator, d.marks, healer)
	m.Keeper = &epoch.Keeper{View: epochs, Roster: members, Clock: clock, Log: c.Logger, Interval: c.EpochInterval, Sync: d.store.Sync, Unsure: m.unsure}
	if !m.RepairOff {
		m.Keeper.Sweep = m.sweep
	}
	return nil
}

// follow tells the parts of a new view.
func (m *member) follow(v *roster.View) {
	var others []ring.ID
	for _, p := range v.Peers.All() {
		others = append(others, p.ID)
	}
	m.Clock.SetPeers(others)
	m.gossip.SetMembers(v.Members)
	m.Epochs.SetLayout(v.Since)
	m.Links.Announce(v.Version)
}

// Call carries the courier's calls, some of which are for this very member.
func (m *member) Call(ctx context.Context, to ring.ID, method wire.Method, request, reply wire.Message) error {
	if batch, ok := request.(*peerwire.Batch); ok && to == m.Self.ID {
		_, err := m.Replica.Push(ctx, batch)
		return err
	}
	return m.Roster.Call(ctx, to, method, request, reply)
}

// openTrees loads the trees that a clean stop saved, and deletes the file: it
// would be wrong after the first write. Without it, the scrub builds them.
func openTrees(d *dataDir, config *cluster.Config) (*antientropy.Trees, error) {
	trees := antientropy.NewTrees(config.Layout(), func() uint64 {
		_, losses := d.marks.Unsure()
		return losses
	})
	if saved, err := statefile.Read(d.file(treesFile)); err == nil {
		// A start that went no further may have found a loss since they were saved.
		if unsure, _ := d.marks.Unsure(); unsure.Len() == 0 {
			_ = trees.Load(saved)
		}
	} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, statefile.ErrDamaged) {
		return nil, err
	}
	d.store.Observe(trees.Observe)
	return trees, statefile.Remove(d.file(treesFile))
}

func (m *member) unsure() bool {
	partitions, _ := m.Marks.Unsure()
	return partitions.Len() > 0 || !m.Mover.Settled()
}

// sweep is what a member owes each epoch.
func (m *member) sweep(ctx context.Context) error {
	if m.Roster.Config().Joint() {
		return nil // it would not count: the layout that follows needs its own
	}
	if _, err := m.Courier.DeliverAll(ctx); err != nil {
		return err
	}
	if err := m.Healer.ExchangeAll(ctx, everything); err != nil {
		return err
	}
	return m.Store.Sync()
}

// stop ends everything that uses the store. Links close before the pool does,
// so that the writes still on them leave their hints.
func (m *member) stop() {
	m.cancel()
	m.loops.Go(m.gossip.Close)
	m.Roster.Close()
	m.Close()
	m.Background.Close()
	m.loops.Wait()
	m.Pool.Close()
}
