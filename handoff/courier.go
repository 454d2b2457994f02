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

// Peers calls the members, this one included.
type Peers interface {
	Call(ctx context.Context, to ring.ID, method wire.Method, request, reply wire.Message) error
}

// A Courier delivers a member's hints.
type Courier struct {
	hints *Hints
	peers Peers
	pacer func() func(context.Context) error
	log   *slog.Logger

	news chan struct{}

	mu sync.Mutex
	// busy has the targets to which a delivery is under way. Each channel is
	// closed when that ends.
	busy map[ring.ID]chan struct{}
}

// NewCourier returns a courier. pacer returns a function that is called after
// each batch, and may rest.
func NewCourier(h *Hints, peers Peers, pacer func() func(context.Context) error, log *slog.Logger) *Courier {
	return &Courier{hints: h, peers: peers, pacer: pacer, log: log, news: make(chan struct{}, 1), busy: map[ring.ID]chan struct{}{}}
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
	for ticker := time.NewTicker(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-c.news:
		}
		for _, target := range c.hints.ledger.targets() {
			if c.begin(target) != nil {
				continue
			}
			wg.Go(func() {
				if _, err := c.deliver(ctx, target); err != nil {
					c.log.Debug("hints must wait", "error", err)
				}
			})
		}
	}
}

// Wake has the hints delivered now, on news that a member is back.
func (c *Courier) Wake() {
	select {
	case c.news <- struct{}{}:
	default:
	}
}

// begin claims a target for one delivery, or returns what to wait for.
func (c *Courier) begin(target ring.ID) (other <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if other = c.busy[target]; other == nil {
		c.busy[target] = make(chan struct{})
	}
	return other
}

func (c *Courier) end(target ring.ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.busy[target])
	delete(c.busy, target)
}

// DeliverAll delivers every hint that is held when it begins, and returns how
// many it sent. Unless it fails, the sealed ones among them are deleted,
// though that is not yet synced.
func (c *Courier) DeliverAll(ctx context.Context) (sent int, err error) {
	for _, target := range c.hints.ledger.targets() {
		for other := c.begin(target); other != nil; other = c.begin(target) {
			select {
			case <-other:
			case <-ctx.Done():
				return sent, ctx.Err()
			}
		}
		n, targetErr := c.deliver(ctx, target)
		sent, err = sent+n, errors.Join(err, targetErr)
	}
	return sent, err
}

// deliver ends the delivery that begin claimed.
func (c *Courier) deliver(ctx context.Context, target ring.ID) (sent int, err error) {
	defer c.end(target)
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
		} else if err := c.send(ctx, s.target, batch); err != nil {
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

// send gives each row to target or, if that no longer owns its key, to every
// member that does. A row of a bucket that is gone goes nowhere.
func (c *Courier) send(ctx context.Context, target ring.ID, batch *peerwire.Batch) error {
	layout, rows := c.hints.opts.Layout(), map[ring.ID][]*peerwire.Row{}
	for _, row := range batch.Rows {
		p, _ := ring.Locate(string(row.Key))
		switch placement := layout.Buckets[row.Bucket]; {
		case placement == nil:
		case placement.Owns(target, p):
			rows[target] = append(rows[target], row)
		default:
			for _, owner := range placement.Owners(p) {
				rows[owner] = append(rows[owner], row)
			}
		}
	}
	for to, theirs := range rows {
		q := &peerwire.Batch{Epoch: batch.Epoch, Config: layout.Version, Rows: theirs}
		if err := c.peers.Call(ctx, to, peerwire.MethodPush, q, new(peerwire.Empty)); err != nil {
			return err
		}
	}
	return nil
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
