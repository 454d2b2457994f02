package node

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/shoal/shoal/antientropy"
	"github.com/shoal/shoal/handoff"
	"github.com/shoal/shoal/node/internal/admin"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/coord"
	"github.com/shoal/shoal/node/internal/epoch"
	"github.com/shoal/shoal/node/internal/gossip"
	"github.com/shoal/shoal/node/internal/peer"
	"github.com/shoal/shoal/node/internal/peerapi"
	"github.com/shoal/shoal/node/internal/replica"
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

func startMember(c Config, d *dataDir, self cluster.Member, config *cluster.Config, sockets gossip.Sockets) (*member, error) {
	view, err := epoch.Open(d.file(epochFile))
	if err != nil {
		return nil, err
	}
	trees, err := openTrees(d, config)
	if err != nil {
		return nil, err
	}
	hints, err := handoff.Open(handoff.Options{Store: d.store, Epochs: view, MaxBytes: c.HintBytes, Actor: d.marks.Actor})
	if err != nil {
		return nil, err
	}
	located := *config
	if located.Members, err = gossip.LastSeen(d.file(addressFile), config.Members); err != nil {
		return nil, err
	}
	peers := peer.NewSet(&located, self.ID, c.Network.Dial, c.Logger)
	var others []ring.ID
	for _, p := range peers.All() {
		others = append(others, p.ID)
	}
	clock, pool := walltime.New(c.Now, len(others)), work.NewPool()
	records := replica.New(d.store, d.marks, view, clock.Expired)

	m := new(member)
	m.Background = work.NewTasks()
	m.Admin = &admin.Admin{
		Coordinator: coord.New(coord.Options{
			Self: self, Config: config, Peers: peers, Store: d.store, Replica: records, Hints: hints, Epochs: view, Clock: clock, Pool: pool,
		}),
		Marks: d.marks, Trees: trees, RepairOff: c.RepairInterval == 0,
		Courier: handoff.NewCourier(hints, peers, others, pool.Pacer, c.Logger),
		Healer: antientropy.NewHealer(antientropy.Options{
			Self: self.ID, Others: others, Tables: config.Tables, Store: d.store, Trees: trees, Replica: records, Marks: d.marks,
			Peers: peers, HoldsHints: hints.Holds, Pacer: pool.Pacer, Interval: c.RepairInterval, Log: c.Logger,
		}),
	}
	m.Keeper = &epoch.Keeper{View: view, Peers: peers, Clock: clock, Log: c.Logger, Interval: c.EpochInterval, Sync: d.store.Sync, Unsure: m.unsure}
	if !m.RepairOff {
		m.Keeper.Sweep = m.sweep
	}
	m.gossip, err = gossip.Start(gossip.Options{
		Sockets: sockets, Label: config.Cluster + config.Generation, Self: self, Members: located.Members, Path: d.file(addressFile), Log: c.Logger,
		Hear: func(news gossip.News) {
			if peers.Hear(news); news.Alive {
				m.Courier.Wake(news.ID)
			}
		},
	})
	if err != nil {
		pool.Close()
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	m.cancel = cancel
	m.loops.Go(func() { m.Courier.Run(ctx) })
	m.loops.Go(func() { m.Healer.Run(ctx) })
	m.loops.Go(func() {
		open := sync.OnceFunc(pool.Open)
		defer time.AfterFunc(firstPulseWait, open).Stop()
		m.Keeper.Run(ctx, open)
	})
	return m, nil
}

// openTrees loads the trees that a clean stop saved, and deletes the file: it
// would be wrong after the first write. Without it, the scrub builds them.
func openTrees(d *dataDir, config *cluster.Config) (*antientropy.Trees, error) {
	var ns []int
	for _, t := range config.Tables {
		ns = append(ns, t.N())
	}
	trees := antientropy.NewTrees(ns, config.N, func() uint64 {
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
	return partitions.Len() > 0
}

// sweep is what a member owes each epoch.
func (m *member) sweep(ctx context.Context) error {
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
	m.Peers.Close()
	m.Close()
	m.Background.Close()
	m.loops.Wait()
	m.Pool.Close()
}
