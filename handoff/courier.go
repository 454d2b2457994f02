package handoff

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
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
	// resting has the targets whose disks were full, and when to try each again.
	resting map[ring.ID]time.Time
}

// NewCourier returns a courier. pacer returns a function that is called after
// each batch, and may rest.
func NewCourier(h *Hints, peers Peers, pacer func() func(context.Context) error, log *slog.Logger) *Courier {
	return &Courier{hints: h, peers: peers, pacer: pacer, log: log, news: make(chan struct{}, 1), busy: map[ring.ID]chan struct{}{}, resting: map[ring.ID]time.Time{}}
}

const (
	// interval is how often delivery is tried without news of the target.
	interval   = time.Second
	batchRows  = 256
	batchBytes = 512 << 10
	// Hints for a full disk stay, and each delivery reads them all again to find
	// the deletes. So it is followed by a rest, in proportion to its length.
	fullRestFactor  = 10
	longestFullRest = time.Minute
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
			if c.rests(target) || c.begin(target) != nil {
				continue
			}
			wg.Go(func() {
				began := time.Now()
				_, err := c.deliver(ctx, target)
				if err != nil {
					c.log.Debug("hints must wait", "error", err)
				}
				if wire.DiskFull(err) {
					c.mu.Lock()
					defer c.mu.Unlock()
					c.resting[target] = time.Now().Add(min(fullRestFactor*time.Since(began), longestFullRest))
				}
			})
		}
	}
}

func (c *Courier) rests(target ring.ID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.resting, func(_ ring.ID, until time.Time) bool { return time.Until(until) <= 0 })
	_, rests := c.resting[target]
	return rests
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
	d := &delivery{Courier: c}
	for _, s := range c.hints.ledger.list(func(s slot) bool { return s.target == target }) {
		// An open slot may never run dry, so it gets one pass. A sealed one
		// takes only stragglers, and gets passes until it is empty.
		for sealed, again := s.epoch < c.hints.opts.Epochs.Entered(), true; again; {
			foundEmpty := c.hints.ledger.watch(s)
			n, err := d.pass(ctx, s)
			if sent += n; err != nil {
				return sent, err
			}
			if n == 0 && d.full == nil {
				foundEmpty()
			}
			again = sealed && n > 0 && d.full == nil
		}
	}
	return sent, d.full
}

// A delivery is one go at the hints for a target.
type delivery struct {
	*Courier
	// full is the refusal of a full disk. After it, only deletes are sent.
	full error
}

// pass goes once through a slot. It works from a cursor, so it does not step
// over the hints that it has just deleted, and it ends where the slot ended when
// it began, so it does not chase keys that are written in ascending order.
func (c *delivery) pass(ctx context.Context, s slot) (sent int, err error) {
	pace := c.pacer()
	for after, end := "", c.hints.ledger.greatest(s); after < end; {
		readIn := c.hints.opts.Epochs.Current()
		items, err := c.read(s, after)
		if err != nil || len(items) == 0 {
			return sent, err
		}
		after = items[len(items)-1].Key.Name
		counter := &c.hints.delivered
		if s.ghost(c.hints.opts.Epochs.Current()) {
			counter = &c.hints.dropped
		} else if items, err = c.offer(ctx, s.target, items, readIn); err != nil {
			return sent, err
		}
		for _, item := range items {
			_, k := parseName(item.Key.Name)
			if err := c.hints.remove(s, k, item.Record); err != nil {
				return sent, err
			}
			counter.Add(1)
			sent++
		}
		if err := pace(ctx); err != nil {
			return sent, err
		}
	}
	return sent, nil
}

// offer sends hints, and returns those that were acknowledged.
func (c *delivery) offer(ctx context.Context, target ring.ID, items []store.Item, readIn vclock.Epoch) ([]store.Item, error) {
	if c.full == nil {
		err := c.send(ctx, target, items, readIn)
		if !wire.DiskFull(err) {
			return items, err
		}
		c.full = err
	}
	items = slices.DeleteFunc(items, func(item store.Item) bool { return item.Record.Values() > 0 })
	return items, c.send(ctx, target, items, readIn)
}

// send gives each hint to target or, if that no longer owns its key, to every
// member that does. A hint of a bucket that is gone goes nowhere.
func (c *Courier) send(ctx context.Context, target ring.ID, items []store.Item, readIn vclock.Epoch) error {
	layout, rows := c.hints.opts.Layout(), map[ring.ID][]*peerwire.Row{}
	for _, item := range items {
		_, k := parseName(item.Key.Name)
		row := &peerwire.Row{Bucket: k.Bucket, Key: []byte(k.Name), Record: item.Encoded}
		p, _ := ring.Locate(k.Name)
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
		q := &peerwire.Batch{Epoch: uint64(readIn), Config: layout.Version, Rows: theirs}
		if err := c.peers.Call(ctx, to, peerwire.MethodPush, q, new(peerwire.Empty)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Courier) read(s slot, after string) (items []store.Item, err error) {
	bytes := 0
	for item, err := range c.hints.opts.Store.Scan(store.Hints, 0, string(s.prefix()), after) {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
		if bytes += len(item.Encoded); len(items) == batchRows || bytes >= batchBytes {
			break
		}
	}
	return items, nil
}
