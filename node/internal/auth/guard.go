package auth

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/client/trust"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/grant"
)

// A Member is what a guard needs of a node that is in a cluster.
type Member struct {
	// Grant finds a token in the newest config by its hash, or returns nil.
	Grant func(hash string) *grant.Grant
	// Refresh returns once the config has every change that had succeeded before.
	Refresh func(context.Context) *wire.Failure
	// NowMs is the cluster's time, which one wrong clock does not move.
	NowMs func() int64
}

// A Guard checks the callers of one node.
type Guard struct {
	keys   *trust.Keys
	member atomic.Pointer[Member]
	began  time.Time
	// strangers counts the calls in progress that came with no known credential.
	strangers atomic.Int32
	// missing and invalid are for Refused.
	missing, invalid atomic.Uint64

	mu     sync.Mutex
	meters map[string]*meter // by hash
	// round is the refresh that has yet to begin, if any caller waits for one.
	round     *round
	lastRound time.Time
}

// New returns a guard. With nil keys, it lets everyone do everything.
func New(keys *trust.Keys) *Guard {
	return &Guard{keys: keys, began: time.Now(), meters: map[string]*meter{}}
}

// Open begins to take tokens, now that the node is a member.
func (g *Guard) Open(m Member) { g.member.Store(&m) }

// Keys returns the node's keys, or nil.
func (g *Guard) Keys() *trust.Keys { return g.keys }

// Refused counts the requests that were refused for coming with no credential,
// and with one that is not valid.
func (g *Guard) Refused() (missing, invalid uint64) { return g.missing.Load(), g.invalid.Load() }

// Admit returns the pass of the caller who sent the given Authorization header.
func (g *Guard) Admit(ctx context.Context, authorization string) (Pass, *wire.Failure) {
	if g.keys == nil {
		return Pass{root: true}, nil
	}
	hash, f := hashOf(authorization)
	switch {
	case f == nil:
		return g.passFor(ctx, hash)
	case authorization == "":
		g.missing.Add(1)
	default:
		g.invalid.Add(1)
	}
	return Pass{}, f
}

// hashOf returns the hash of the token in an Authorization header.
func hashOf(authorization string) (string, *wire.Failure) {
	scheme, text, _ := strings.Cut(strings.TrimSpace(authorization), " ")
	switch {
	case scheme == "":
		return "", wire.Unknown(`a token is needed, as "Authorization: Bearer TOKEN"; make one with "shoal token create"`)
	case !strings.EqualFold(scheme, "Bearer"):
		return "", wire.Unknown(`the Authorization header is not "Bearer TOKEN"`)
	}
	token, err := trust.ParseToken(text)
	if err != nil {
		return "", wire.Unknown("%v", err)
	}
	return token.Hash(), nil
}

// passFor returns the pass of a caller who has proved to have the token with the
// given hash.
func (g *Guard) passFor(ctx context.Context, hash string) (Pass, *wire.Failure) {
	m := g.member.Load()
	if m == nil {
		return Pass{}, wire.Blank()
	}
	if m.Grant(hash) == nil {
		if f := g.refresh(ctx, m); f != nil && m.Grant(hash) == nil {
			return Pass{}, wire.Fail(wire.Code_UNAVAILABLE, "the token is not known to this member, which cannot ask the others: %s", f.Message)
		}
	}
	p := Pass{guard: g, member: m, hash: hash}
	if _, f := p.grant(); f != nil {
		g.invalid.Add(1)
		return Pass{}, f
	}
	p.meter = g.meter(m, hash)
	return p, nil
}

const (
	// roundPause is the least time between the refreshes that tokens cause.
	roundPause = 100 * time.Millisecond
	// roundTimeout leaves a client time to hear the answer.
	roundTimeout = time.Second
)

type round struct {
	done    chan struct{}
	failure *wire.Failure
}

// refresh waits for a round that begins after the call. Whoever asks first
// runs it, to its end, since the others rely on it.
func (g *Guard) refresh(ctx context.Context, m *Member) *wire.Failure {
	g.mu.Lock()
	r, first, pause := g.round, g.round == nil, roundPause-time.Since(g.lastRound)
	if first {
		r = &round{done: make(chan struct{})}
		g.round = r
	}
	g.mu.Unlock()
	if first {
		time.Sleep(pause)
		g.mu.Lock()
		g.round, g.lastRound = nil, time.Now()
		g.mu.Unlock()
		whole, cancel := context.WithTimeout(context.WithoutCancel(ctx), roundTimeout)
		defer cancel()
		r.failure = m.Refresh(whole)
		close(r.done)
	}
	select {
	case <-r.done:
		return r.failure
	case <-ctx.Done():
		return wire.Fail(wire.Code_UNAVAILABLE, "%v", ctx.Err())
	}
}
