package handoff

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
)

// Peers calls the other members.
type Peers interface {
	Call(ctx context.Context, to ring.ID, method wire.Method, request, reply wire.Message) error
}

// A Courier delivers a member's hints.
type Courier struct {
	hints *Hints
	peers Peers
	pacer func() func(context.Context) error
	log   *slog.Logger

	routes map[ring.ID]*route
}

// A route leads to one target, and carries one delivery at a time.
type route struct{ turn, news chan struct{} }

// NewCourier returns a courier to the given targets. pacer returns a function
// that is called after each batch, and may rest.
func NewCourier(h *Hints, peers Peers, targets []ring.ID, pacer func() func(context.Context) error, log *slog.Logger) *Courier {
	c := &Courier{hints: h, peers: peers, pacer: pacer, log: log, routes: map[ring.ID]*route{}}
	for _, id := range targets {
		c.routes[id] = &route{make(chan struct{}, 1), make(chan struct{}, 1)}
	}
	return c
}

const (
	// interval is how often delivery is tried without news of the target.
	interval   = time.Second
	batchRows  = 256
	batchBytes = 512 << 10
)

// Run delivers until ctx ends.
func (c *Courier) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	for target, r := range c.routes {
		wg.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case <-r.news:
				}
				if _, err := c.deliver(ctx, target); err != nil {
					c.log.Debug("hints must wait", "error", err)
				}
			}
		})
	}
	for ticker := time.NewTicker(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for _, s := range c.hints.ledger.list(func(slot) bool { return true }) {
			c.Wake(s.target)
		}
	}
}

// Wake has the hints for target delivered now.
func (c *Courier) Wake(target ring.ID) {
	if r := c.routes[target]; r != nil {
		select {
		case r.news <- struct{}{}:
		default:
		}
	}
}

// DeliverAll delivers every hint that is held when it begins, and returns how
// many it sent. Unless it fails, the sealed ones among them are deleted,
// though that is not yet synced.
func (c *Courier) DeliverAll(ctx context.Context) (sent int, err error) {
	for target := range c.routes {
		n, targetErr := c.deliver(ctx, target)
		sent, err = sent+n, errors.Join(err, targetErr)
	}
	return sent, err
}

func (c *Courier) deliver(ctx context.Context, target ring.ID) (sent int, err error) {
	select {
	case c.routes[target].turn <- struct{}{}:
		defer func() { <-c.routes[target].turn }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	for _, s := range c.hints.ledger.list(func(s slot) bool { return s.target == target }) {
		// An open slot may never run dry, so it gets one pass. A sealed one
		// takes only stragglers, and gets passes until it is empty.
		for sealed, again := s.epoch < c.hints.opts.Epochs.Entered(), true; again; {
			foundEmpty := c.hints.ledger.watch(s)
			n, err := c.pass(ctx, s)
			if sent += n; err != nil {
				return sent, err
			}
			if n == 0 {
				foundEmpty()
			}
			again = sealed && n > 0
		}
	}
	return sent, nil
}

// pass goes once through a slot. It works from a cursor, so it does not step
// over the hints that it has just deleted, and it ends where the slot ended when
// it began, so it does not chase keys that are written in ascending order.
func (c *Courier) pass(ctx context.Context, s slot) (sent int, err error) {
	pace := c.pacer()
	for after, end := "", c.hints.ledger.greatest(s); after < end; {
		batch, items, err := c.read(s, after)
		if err != nil || len(items) == 0 {
			return sent, err
		}
		counter := &c.hints.delivered
		if s.ghost(c.hints.opts.Epochs.Current()) {
			counter = &c.hints.dropped
		} else if err := c.peers.Call(ctx, s.target, peerwire.MethodPush, batch, new(peerwire.Empty)); err != nil {
			return sent, err
		}
		for _, item := range items {
			_, k := parseName(item.Key.Name)
			if err := c.hints.remove(s, k, item.Record); err != nil {
				return sent, err
			}
			counter.Add(1)
			sent, after = sent+1, item.Key.Name
		}
		if err := pace(ctx); err != nil {
			return sent, err
		}
	}
	return sent, nil
}

func (c *Courier) read(s slot, after string) (batch *peerwire.Batch, items []store.Item, err error) {
	batch = &peerwire.Batch{Epoch: uint64(c.hints.opts.Epochs.Current())}
	bytes := 0
	for item, err := range c.hints.opts.Store.Scan(store.Hints, 0, string(s.prefix()), after) {
		if err != nil {
			return nil, nil, err
		}
		_, k := parseName(item.Key.Name)
		batch.Rows = append(batch.Rows, &peerwire.Row{Bucket: k.Bucket, Key: []byte(k.Name), Record: item.Encoded})
		items = append(items, item)
		if bytes += len(item.Encoded); len(items) == batchRows || bytes >= batchBytes {
			break
		}
	}
	return batch, items, nil
}
