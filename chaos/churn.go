package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shoal/shoal/chaos/nemesis"
	"github.com/shoal/shoal/client/wire"
)

// Changes counts the changes of members that the nemesis has seen through.
type Changes struct {
	Joined, Left, Lost, Replaced int
	// Undone counts the nodes that were lost while they were still joining.
	Undone int
	// Crashes counts the power cuts that came while a change was open.
	Crashes int
}

// Changes returns what Unleash and Play have done to the members.
func (r *Recording) Changes() Changes { return r.changes }

// A churn is the changes of members in one storm.
type churn struct {
	open int
	// orders are given in the background, since the cluster may be unable to
	// agree on them before the storm is over.
	orders  sync.WaitGroup
	ctx     context.Context
	cancel  context.CancelFunc
	settled bool

	mu      sync.Mutex
	refused error
}

func (t *target) background(f nemesis.Fault, o order) {
	ch := t.churn
	ch.orders.Go(func() {
		if err := t.insist(ch.ctx, o); err != nil {
			ch.mu.Lock()
			defer ch.mu.Unlock()
			ch.refused = errors.Join(ch.refused, fmt.Errorf("cannot %v: %w", f, err))
		}
	})
}

// endOrders gives up the orders that the cluster has not taken.
func (t *target) endOrders() {
	if t.churn != nil {
		t.churn.cancel()
		t.churn.orders.Wait()
	}
}

// beginChange uses force, so that a bucket with one replica is no obstacle. The
// plan always leaves a majority, which force therefore never overrules.
func (t *target) beginChange(f nemesis.Fault) {
	if t.churn == nil {
		t.churn = new(churn)
		t.churn.ctx, t.churn.cancel = context.WithCancel(context.Background())
	}
	t.churn.open++
	i := f.Nodes[0]
	if f.Kind.Destroys() && !t.admittedSoon(i) {
		return
	}
	t.note("%v", f)
	switch f.Kind {
	case nemesis.Join:
		const heaviest = 3
		t.machine(i).options = []Option{Weight(1 + int(f.Share*heaviest))}
		t.join(i)
	case nemesis.Leave:
		t.leave(f)
	case nemesis.Remove:
		if t.status(i).GetState() == wire.MemberStatus_JOINING {
			t.changes.Undone++
		}
		t.changes.Lost++
		t.gone[i] = true
		t.powerOff(i)
		t.background(f, t.removal(true, i))
	case nemesis.Replace:
		t.changes.Replaced++
		t.renew(i)
		t.background(f, t.replacement(true, i))
	}
}

// admittedSoon gives a blank node a moment to become a member, and reports
// whether it is one. One that died blank could be admitted at any later time, or
// never, so there would be no knowing when to remove it.
func (t *target) admittedSoon(i int) bool {
	const patience, pause = 2 * time.Second, 5 * time.Millisecond
	for deadline := time.Now().Add(patience); !t.admitted(i) && time.Now().Before(deadline); {
		time.Sleep(pause)
	}
	return t.admitted(i) && !t.Removed(i)
}

func (t *target) join(i int) {
	t.changes.Joined++
	delete(t.gone, i)
	t.renew(i)
}

// leave asks the node itself. Any other might be unable to reach it, and declare
// it lost while it still serves.
func (t *target) leave(f nemesis.Fault) {
	i := f.Nodes[0]
	o := t.removal(false, i)
	o.only = &i
	t.background(f, o)
}

// mendChange lets the storm's changes end, then undoes f.
func (t *target) mendChange(f nemesis.Fault) error {
	ch, i := t.churn, f.Nodes[0]
	if !ch.settled {
		if err := t.settle(); err != nil {
			return err
		}
		ch.settled = true
	}
	t.sampleCounters()
	switch removed := t.Removed(i); {
	case f.Kind == nemesis.Join && !removed:
		t.note("leave %d", i)
		t.changes.Left++
		t.leave(f)
	case f.Kind != nemesis.Join && removed:
		if f.Kind == nemesis.Leave && !t.gone[i] {
			t.changes.Left++
		}
		if !t.spare[i] {
			t.note("join %d", i)
			t.join(i)
		}
	}
	if ch.open--; ch.open > 0 {
		return nil
	}
	err := t.settle()
	t.endOrders()
	t.churn = nil
	for i := range t.spare {
		t.gone[i] = true
	}
	return err
}

func (t *target) settle() error {
	ch := t.churn
	defer time.AfterFunc(t.tempo.patience, ch.cancel).Stop()
	if ch.orders.Wait(); ch.refused != nil {
		return ch.refused
	}
	t.Settle()
	return nil
}

// changing reports whether some node has yet to fill, or to hand over.
func (t *target) changing() bool {
	return slices.ContainsFunc(t.Members(), func(i int) bool {
		s := t.status(i)
		return s.GetFillPartitions()+s.GetFormerPartitions() > 0
	})
}
