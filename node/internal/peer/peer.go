// Package peer keeps the link to each other member, and judges the member by
// both that link and gossip.
package peer

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/gossip"
	"github.com/shoal/shoal/ring"
)

// A Peer is another member.
type Peer struct {
	ID   ring.ID
	Link *link.Link

	name, addr atomic.Pointer[string]
	news       atomic.Pointer[gossip.News] // nil until gossip has any
}

// Name is the member's name, which changes if another takes its place.
func (p *Peer) Name() string { return *p.name.Load() }

// Addr is where the member was last known to be.
func (p *Peer) Addr() string { return *p.addr.Load() }

// Alive reports whether gossip lists the member.
func (p *Peer) Alive() bool {
	news := p.news.Load()
	return news != nil && news.Alive
}

// Suspect reports whether the member is unlikely to answer. An open link
// outweighs gossip.
func (p *Peer) Suspect() bool {
	news := p.news.Load()
	return p.Link.Health() >= link.Stalled || news != nil && !news.Alive && !p.Link.Up()
}

// LinkOf is for link.Rank.
func LinkOf(p *Peer) *link.Link { return p.Link }

// callTimeout is the deadline of a background call whose context has none.
const callTimeout = time.Minute

// Call makes one background call and waits for its reply. A failure is a
// *wire.Failure inside an error that names the member.
func (p *Peer) Call(ctx context.Context, method wire.Method, request, reply wire.Message) error {
	deadline, ok := ctx.Deadline()
	if !ok {
		deadline = time.Now().Add(callTimeout)
	}
	body, f := p.Link.Do(ctx, link.Call{Method: method, Body: request, Deadline: deadline})
	if f == nil {
		f = wire.Decode(body, reply)
	}
	if f != nil {
		return fmt.Errorf("%s: %w", p.Name(), f)
	}
	return nil
}
