package traces

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/shoal/shoal/antientropy"
	"github.com/shoal/shoal/chaos/simdisk"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/handoff"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/epoch"
	"github.com/shoal/shoal/node/internal/replica"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// A member is the parts of a node that keep and heal records.
type member struct {
	*bench
	id        ring.ID
	name, dir string
	disk      *simdisk.Disk
	diskTurn  chan struct{}

	store   *store.Store
	marks   *replica.Marks
	view    *epoch.View
	replica *replica.Replica
	hints   *handoff.Hints
	courier *handoff.Courier
	healer  *antientropy.Healer

	// exchanged is the owners that this epoch's sweep has covered.
	exchanged map[*member]bool
	// pushed is the last batch that it sent.
	pushed *peerwire.Batch
}

var quiet = slog.New(slog.DiscardHandler)

func noRest() func(context.Context) error { return context.Context.Err }

func (m *member) start() {
	defer m.stage.enter(m)()
	var err error
	m.marks, err = replica.OpenMarks(filepath.Join(m.dir, "unsure"))
	m.must(err)
	m.view, err = epoch.Open(filepath.Join(m.dir, "epoch"))
	m.must(err)
	m.store, err = store.Open(store.Options{
		Dir: filepath.Join(m.dir, "store"), Files: lazyFiles{m.disk.Files(), m.diskTurn}, MemoryBytes: 1 << 20,
		Damaged: func(d store.Damage) error { return fmt.Errorf("no script damages a disk: %w", d.Cause) },
	})
	m.must(err)
	trees := antientropy.NewTrees(m.config.Layout(), func() uint64 { return 0 })
	m.store.Observe(trees.Observe)
	m.hints, err = handoff.Open(handoff.Options{Self: m.id, Layout: m.config.Layout, Store: m.store, Epochs: m.view, MaxBytes: 1 << 20, Actor: m.marks.Actor})
	m.must(err)

	m.replica = replica.New(m.store, m.marks, m.view, func() *cluster.Config { return m.config }, func() vclock.Time { return 0 })
	m.courier = handoff.NewCourier(m.hints, m, noRest, quiet)
	m.healer = antientropy.NewHealer(antientropy.Options{
		Self: m.id, Layout: m.config.Layout, Store: m.store, Trees: trees, Replica: m.replica, Marks: m.marks,
		Peers: m, HoldsHints: m.hints.Holds, Pacer: noRest, Log: quiet,
	})
	m.exchanged = map[*member]bool{}
	m.scrub()
}

func (m *member) powerOff() {
	defer m.stage.enter(m)()
	m.disk.PowerCut()
	m.store.Close() // it fails, with no disk
}

// crash loses everything that m has not waited for, and gives it a new actor.
func (m *member) crash() {
	m.powerOff()
	m.start()
}

func (m *member) sync() {
	defer m.stage.enter(m)()
	m.must(m.store.Sync())
}

func (m *member) scrub() {
	defer m.stage.enter(m)()
	m.must(m.healer.Scrub(m.t.Context()))
}

// enter moves m to the next epoch, which the script must have made legal.
func (m *member) enter() {
	m.t.Helper()
	now := m.view.Current()
	for _, o := range m.members {
		if e, swept := o.view.Swept(); e < now || e == now && !swept {
			m.t.Fatalf("%s may not leave epoch %d before %s is done with it", m.name, now, o.name)
		}
	}
	defer m.stage.enter(m)()
	m.must(m.view.Enter(now+1, m.store.Sync))
	clear(m.exchanged)
}

func (m *member) exchange(with *member) {
	defer m.stage.enter(m)()
	_, err := m.healer.Exchange(m.t.Context(), with.id, ring.Range(m.partition, m.partition+1))
	m.must(err)
	m.exchanged[with] = true
}

// sweep does what m still owes its epoch.
func (m *member) sweep() {
	e, swept := m.view.Swept()
	if swept {
		return
	}
	defer m.stage.enter(m)()
	sent, err := m.courier.DeliverAll(m.t.Context())
	if m.must(err); sent > 0 {
		m.sync()
	}
	for _, o := range m.owners() {
		if m.owns() && o != m && !m.exchanged[o] {
			m.exchange(o)
		}
	}
	m.must(m.view.MarkSwept(e, 0))
}

// Call carries the calls of m's courier and healer, at once.
func (m *member) Call(ctx context.Context, id ring.ID, method wire.Method, request, reply wire.Message) error {
	to := m.member(id)
	defer m.stage.enter(to)()
	var answer wire.Message
	var err error
	switch q := request.(type) {
	case *peerwire.Batch:
		m.pushed = q
		answer, err = to.replica.Push(ctx, q)
	case *peerwire.Compare:
		answer, err = to.healer.Compare(m.id, q)
	case *peerwire.Descend:
		answer, err = to.healer.Descend(ctx, q)
	case *peerwire.List:
		answer, err = to.healer.List(ctx, q)
	case *peerwire.Fetch:
		answer, err = to.healer.Fetch(ctx, q)
	default:
		err = fmt.Errorf("unexpected method %d", method)
	}
	if err != nil {
		return err
	}
	return reply.UnmarshalVTUnsafe(wire.Append(nil, answer, answer.SizeVT()))
}
