package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shoal/shoal/cmd/internal/load"
	"github.com/shoal/shoal/cmd/internal/load/shoalstore"
	"github.com/shoal/shoal/cmd/internal/procs"
)

const (
	probeInterval = 10 * time.Millisecond
	probeTimeout  = "1s"
)

// crash kills a node under a load of writes, which goes on while it starts again.
func (g *growth) crash(ctx context.Context) error {
	plan := g.plan(load.Workload{Name: "writes"})
	plan.Warmup, plan.Duration, plan.Stop = 0, g.duration+patience, new(atomic.Bool)
	var result *load.Result
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		result, err = load.Run(ctx, shoalstore.Store{Bucket: g.bucket}, g.data, plan)
		return err
	})
	both.Go(func() error {
		defer plan.Stop.Store(true)
		if err := pause(ctx, g.duration/2); err != nil {
			return err
		}
		return g.killAndStart(ctx, len(g.Nodes)-1)
	})
	if err := both.Wait(); err != nil {
		return err
	}
	g.report("the writes around the crash: %.0f requests/s, %s", result.OpsPerSecond(), failures(result))
	return nil
}

// killAndStart sends its probes to the node's own port. At quorum the other two
// could answer for it, so it is level all that shows its own copy in service.
func (g *growth) killAndStart(ctx context.Context, node int) error {
	web, err := newHTTP(g.Addrs[node])
	if err != nil {
		return err
	}
	defer web.client.CloseIdleConnections()
	g.Nodes[node].Kill()
	began := time.Now()
	if err := g.Nodes[node].Restart(); err != nil {
		return err
	}
	return g.whileUp(ctx, func(ctx context.Context) error {
		return inTurn([]string{"quorum", "all"}, func(level string) error {
			for {
				err := probe(ctx, web, level)
				if err == nil {
					break
				}
				if ended := pause(ctx, probeInterval); ended != nil {
					return fmt.Errorf("wait for the node to serve at level %s: %w; last: %w", level, ended, err)
				}
			}
			g.report("after SIGKILL, the node served a write and a read at level %s %.2f s from its start", level, time.Since(began).Seconds())
			return nil
		})
	})
}

// probe writes a new key through one node, and reads it back. A key of its own for
// each try keeps a write that lands late from becoming a sibling.
func probe(ctx context.Context, web httpAPI, level string) error {
	stamp := strconv.FormatInt(time.Now().UnixNano(), 10)
	path := keyPath("probe/"+stamp) + "?timeout=" + probeTimeout + "&level=" + level
	if _, err := web.do(ctx, http.MethodPut, path, []byte(stamp)); err != nil {
		return err
	}
	value, err := web.do(ctx, http.MethodGet, path, nil)
	if err == nil && string(value) != stamp {
		err = fmt.Errorf("read %q after writing %q", value, stamp)
	}
	return err
}

// restart stops every node, and starts them on the same data with more flags.
func (g *growth) restart(ctx context.Context, flags []string) error {
	stopping, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := inTurn(g.Nodes, func(node *procs.Child) error { return node.Stop(stopping) }); err != nil {
		return err
	}
	g.peaks.take()
	g.most = 0
	began := time.Now()
	if err := inTurn(g.Nodes, func(node *procs.Child) error { return node.RestartWith(flags...) }); err != nil {
		return err
	}
	if err := g.whileUp(ctx, g.client.Wait); err != nil {
		return err
	}
	g.report("all nodes were up and equal %.1f s after their start", time.Since(began).Seconds())
	return nil
}

// whileUp runs wait until a node ends or patience does, and then says which it was.
func (g *growth) whileUp(ctx context.Context, wait func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ctx, unwatch := g.Nodes.Watch(ctx)
	defer unwatch()
	if err := wait(ctx); err != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	return nil
}
