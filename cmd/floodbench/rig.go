package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/cmd/internal/load"
	"github.com/shoal/shoal/cmd/internal/procs"
	"github.com/shoal/shoal/ring"
)

// A rig is a filled cluster, and the requests for each of its nodes.
type rig struct {
	*procs.Shoal
	bucket   *client.Bucket
	data     *load.Dataset
	workload load.Workload
	layout   *wire.LayoutReply
	table    ring.Table

	mu      sync.Mutex
	scripts map[ring.ID]*script
}

// A plain is the rig as a store for the ordinary client.
type plain struct{ *rig }

func (p plain) Put(ctx context.Context, key string, value []byte) error {
	return p.bucket.Put(ctx, key, value)
}

func (p plain) Get(ctx context.Context, key string) ([]byte, error) { return p.bucket.Get(ctx, key) }

// A scribe also adds a request for each key to the script of its first owner.
type scribe struct{ plain }

func (s scribe) Put(ctx context.Context, key string, value []byte) error {
	p, _ := ring.Locate(key)
	s.mu.Lock()
	if to := s.scripts[s.table.Owners(p)[0]]; rand.IntN(100) < s.workload.ReadPercent {
		to.add(wire.MethodGet, &wire.GetRequest{Key: []byte(key), OmitVersion: true})
	} else {
		to.add(wire.MethodPut, &wire.PutRequest{Key: []byte(key), Value: value})
	}
	s.mu.Unlock()
	return s.plain.Put(ctx, key, value)
}

func (r *rig) fill(ctx context.Context) error {
	conn, err := link.NewConn(link.DialTCP, r.Addrs[0])
	if err != nil {
		return err
	}
	defer conn.Close()
	if r.layout, err = wire.NewKVClient(conn).Layout(ctx, new(wire.LayoutRequest)); err != nil {
		return err
	}
	if err := r.table.UnmarshalBinary(r.layout.Tables[0]); err != nil {
		return err
	}
	r.scripts = map[ring.ID]*script{}
	for _, m := range r.layout.Members {
		r.scripts[ring.ID(m.Id)] = new(script)
	}
	return load.Preload(ctx, scribe{plain{r}}, r.data)
}

// A usage is what all nodes did while they were under load.
type usage struct {
	tally
	seconds   float64
	anonBytes int64 // the most of any one node
	cpu       time.Duration
	failure   *wire.Failure
}

func (u usage) rate(count int64) float64 { return float64(count) / u.seconds }

// drive runs a hose to each node for the given time. Replies that come later do not count.
func (r *rig) drive(ctx context.Context, d time.Duration, run func(context.Context, *hose) error) (u usage, err error) {
	connected, hangUp := context.WithCancel(ctx)
	var receivers sync.WaitGroup
	defer receivers.Wait()
	defer hangUp()
	var hoses []*hose
	for _, m := range r.layout.Members {
		conn, err := link.NewConn(link.DialTCP, m.Address)
		if err != nil {
			return u, err
		}
		defer conn.Close()
		h := &hose{script: *r.scripts[ring.ID(m.Id)], answered: make(chan struct{}, 1)}
		if len(h.ends) == 0 {
			return u, fmt.Errorf("%s is the first owner of no key: use more keys", m.Name)
		}
		hello := link.Hello{Cluster: r.layout.Cluster, To: ring.ID(m.Id).String()}
		if h.stream, err = wire.NewKVClient(conn).Link(hello.Attach(connected)); err != nil {
			return u, err
		}
		if err := h.receive(); err != nil { // which tells the node's clock
			return u, err
		}
		receivers.Go(func() {
			for h.receive() == nil { //nolint:revive // a broken stream fails the sender too
			}
		})
		hoses = append(hoses, h)
	}

	running, stop := context.WithTimeout(ctx, d)
	defer stop()
	senders, running := errgroup.WithContext(running)
	began := time.Now()
	for _, h := range hoses {
		senders.Go(func() error { return run(running, h) })
	}
	if err := r.watch(running, &u); err != nil {
		return u, err
	}
	u.seconds = time.Since(began).Seconds()
	for _, h := range hoses {
		if u.tally = u.plus(h.tally()); u.failure == nil {
			u.failure = h.failure.Load()
		}
	}
	if err := senders.Wait(); err != nil {
		return u, fmt.Errorf("a node ended its link: %w", err)
	}
	return u, ctx.Err()
}

// watch measures the nodes' processes until ctx ends.
func (r *rig) watch(ctx context.Context, u *usage) error {
	var first time.Duration
	for round, ticks := 0, time.Tick(100*time.Millisecond); ; round++ {
		var cpu time.Duration
		for _, n := range r.Nodes {
			now, err := n.Usage()
			if err != nil {
				return err
			}
			cpu, u.anonBytes = cpu+now.CPU, max(u.anonBytes, now.AnonBytes)
		}
		if round == 0 {
			first = cpu
		}
		u.cpu = cpu - first
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
	}
}
