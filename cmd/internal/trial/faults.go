package trial

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/shoal/shoal/chaos/nemesis"
	"github.com/shoal/shoal/cmd/internal/proxy"
	"github.com/shoal/shoal/node"
)

// Kinds returns the faults that can be done to a process from outside.
func Kinds() []nemesis.Kind {
	return []nemesis.Kind{
		nemesis.Partition, nemesis.Cut, nemesis.Delay, nemesis.Lose, nemesis.LoseReplies,
		nemesis.Crash, nemesis.Restart, nemesis.Pause, nemesis.Wipe,
	}
}

// A target is a cluster as a nemesis.Target.
type target struct {
	*cluster
	// trial ends when the cluster is about to be killed, and no longer worth mending.
	trial context.Context
	// wiped is the start of a wiped node, of which there is one at a time.
	wiped errgroup.Group

	mu   sync.Mutex
	open []nemesis.Fault
}

func (*target) Kinds() []nemesis.Kind  { return Kinds() }
func (t *target) Name(node int) string { return t.members[node].Name() }

func (t *target) Inflict(ctx context.Context, f nemesis.Fault) error {
	t.mu.Lock()
	t.open = append(t.open, f)
	t.mu.Unlock()
	if f.Kind.Network() {
		for _, l := range f.Links() {
			t.proxy.Change(t.members[l.From].ip, t.members[l.To].ip, func(link *proxy.Link) { breakLink(link, f) })
		}
		return nil
	}
	for _, i := range f.Nodes {
		if err := t.halt(ctx, i, f.Kind); err != nil {
			return err
		}
	}
	return nil
}

func breakLink(link *proxy.Link, f nemesis.Fault) {
	switch f.Kind {
	case nemesis.Delay:
		link.Delay = f.Amount
	case nemesis.Lose:
		link.Loss = f.Share
	case nemesis.LoseReplies:
		link.NoReplies = true
	default:
		link.Cut = true
	}
}

func (t *target) halt(ctx context.Context, i int, kind nemesis.Kind) error {
	m := t.members[i]
	if err := m.died(); err != nil {
		return err
	}
	m.detach()
	switch kind {
	case nemesis.Pause:
		return m.Freeze()
	case nemesis.Restart:
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		return m.Stop(ctx)
	}
	if m.Kill(); kind != nemesis.Wipe {
		return nil
	}
	if err := errors.Join(os.RemoveAll(node.StoreDir(t.Dirs[i])), m.Restart()); err != nil {
		return err
	}
	// The fault is recorded when this returns, which must not wait for the node.
	t.wiped.Go(func() error { return m.attach(t.trial) })
	return nil
}

func (t *target) Mend(_ context.Context, f nemesis.Fault) error {
	if f.Kind == nemesis.Wipe {
		if err := t.wiped.Wait(); err != nil {
			return err
		}
	}
	if t.trial.Err() != nil {
		return context.Cause(t.trial)
	}
	defer t.forget(f)
	switch {
	case f.Kind.Network():
		t.proxy.Heal()
		return nil
	case f.Kind == nemesis.Wipe:
		return poll(t.trial, "the wiped node to be refilled", func(ctx context.Context) (amiss, fatal error) {
			_, amiss = t.settled(ctx)
			return amiss, nil
		})
	}
	for _, i := range f.Nodes {
		revive := t.members[i].Restart
		if f.Kind == nemesis.Pause {
			revive = t.members[i].Thaw
		}
		if err := revive(); err != nil {
			return err
		}
	}
	for _, i := range f.Nodes {
		if err := t.members[i].attach(t.trial); err != nil {
			return err
		}
	}
	return nil
}

func (t *target) forget(f nemesis.Fault) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open = slices.DeleteFunc(t.open, func(g nemesis.Fault) bool { return g.String() == f.String() })
}

// openKinds returns the kinds of the faults in force, oldest first.
func (t *target) openKinds() (kinds []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range t.open {
		kinds = append(kinds, string(f.Kind))
	}
	return kinds
}
