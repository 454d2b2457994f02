package auth

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/grant"
)

// A meter counts one token's requests on this member, and keeps them to its rate.
type meter struct {
	began time.Time

	mu      sync.Mutex
	limiter *rate.Limiter // nil until a token with a rate is used
	// The requests taken in one second since began, and in the one before.
	second        int64
	current, last uint32
	throttled     uint64
}

func (m *meter) turnLocked(now time.Time) {
	if second := int64(now.Sub(m.began) / time.Second); second != m.second {
		if m.last = m.current; second != m.second+1 {
			m.last = 0
		}
		m.second, m.current = second, 0
	}
}

// take counts a request, or refuses it. A second's worth may come at once.
func (m *meter) take(g *grant.Grant) *wire.Failure {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if g.Rate > 0 && m.limiter == nil {
		m.limiter = rate.NewLimiter(rate.Limit(g.Rate), int(g.Rate))
	}
	if m.limiter == nil || m.limiter.AllowN(now, 1) {
		m.turnLocked(now)
		m.current++
		return nil
	}
	m.throttled++
	waitMs := int64((1-m.limiter.TokensAt(now))*1000/float64(g.Rate)) + 1
	f := wire.Fail(wire.Code_QUOTA, "the token %q is over its rate of %d a second on this member; retry in %d ms", g.Name, g.Rate, waitMs)
	f.RetryAfterMs = waitMs
	return f
}

func (g *Guard) meter(member *Member, hash string) *meter {
	g.mu.Lock()
	defer g.mu.Unlock()
	m := g.meters[hash]
	if m == nil {
		maps.DeleteFunc(g.meters, func(hash string, _ *meter) bool { return member.Grant(hash) == nil })
		m = &meter{began: g.began}
		g.meters[hash] = m
	}
	return m
}

// Report fills in the member's keys, and its count of each token that it has seen.
func (g *Guard) Report(to *wire.MemberStatus) {
	member := g.member.Load()
	if g.keys == nil || member == nil {
		return
	}
	to.KeyIds = g.keys.IDs()
	g.mu.Lock()
	defer g.mu.Unlock()
	for hash, m := range g.meters {
		if token := member.Grant(hash); token != nil {
			m.mu.Lock()
			m.turnLocked(time.Now())
			to.Tokens = append(to.Tokens, &wire.TokenUse{Name: token.Name, Rate: token.Rate, Used: m.last, Throttled: m.throttled})
			m.mu.Unlock()
		}
	}
	slices.SortFunc(to.Tokens, func(a, b *wire.TokenUse) int { return cmp.Compare(a.Name, b.Name) })
}
