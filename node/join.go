package node

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/peer"
	"github.com/shoal/shoal/node/internal/work"
)

// join asks the seeds to admit the node, for as long as it is blank. It never
// founds a cluster: two nodes that each did would never become one.
func (n *Node) join(ctx context.Context) {
	// Each seed gets a head start on the next, so that usually only one proposes
	// the change, and yet a silent one holds up nothing.
	const headStart = 250 * time.Millisecond
	var wg sync.WaitGroup
	defer wg.Wait()
	for i, addr := range n.config.Join {
		wg.Go(func() {
			if work.Sleep(ctx, time.Duration(i)*headStart) == nil {
				n.keepAsking(ctx, addr)
			}
		})
	}
}

func (n *Node) keepAsking(ctx context.Context, addr string) {
	const longestPause = time.Second
	blank := func() bool {
		_, err := n.asMember()
		return err != nil
	}
	told := ""
	for pause := 50 * time.Millisecond; blank(); pause = min(2*pause, longestPause) {
		if f := n.joinThrough(ctx, addr); f != nil && ctx.Err() == nil && told != f.Message && blank() {
			told = f.Message
			n.config.Logger.Warn("the node has not joined yet, and keeps trying", "through", addr, "error", f)
		}
		if work.Sleep(ctx, pause/2+rand.N(pause)) != nil {
			return
		}
	}
}

func (n *Node) joinThrough(ctx context.Context, addr string) *wire.Failure {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	seed, f := peer.Visitor{Dial: n.security.dial}.Join(ctx, addr, n.self)
	if f != nil {
		return f
	}
	if seed.Config == nil {
		return wire.Blank()
	}
	if err := n.install(ctx, seed.Config, seed.Member); err != nil {
		return wire.FailureOf(err, wire.Code_INTERNAL)
	}
	return nil
}
