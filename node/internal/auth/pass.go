package auth

import (
	"context"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/grant"
)

// A Pass stands for a caller whose credential was good when it was shown.
type Pass struct {
	root   bool // the caller has the key, or the node has none
	guard  *Guard
	member *Member
	hash   string
	meter  *meter
}

type passKey struct{}

// Attach returns ctx with p in it.
func (p Pass) Attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, passKey{}, p)
}

// PassOf returns the pass in ctx, or else the zero one.
func PassOf(ctx context.Context) Pass {
	p, _ := ctx.Value(passKey{}).(Pass)
	return p
}

var everything = &grant.Grant{Rights: grant.Admin}

func (p Pass) grant() (*grant.Grant, *wire.Failure) {
	switch {
	case p.root:
		return everything, nil
	case p.member == nil:
		return nil, wire.Unknown("the caller was not checked")
	}
	g := p.member.Grant(p.hash)
	switch {
	case g == nil:
		return nil, wire.Unknown("the token was revoked, or is not this cluster's")
	case g.ExpiresMs != 0 && g.Expired(p.member.NowMs()):
		return nil, wire.Unknown("the token %q expired at %s", g.Name, time.UnixMilli(g.ExpiresMs).UTC().Format(time.RFC3339))
	}
	return g, nil
}

// Check returns nil if the caller may now do what takes n.
func (p Pass) Check(n grant.Need) *wire.Failure {
	g, f := p.grant()
	if f != nil {
		return f
	}
	return g.Refusal(n)
}

// Spend is Check for a request, which counts against the token's rate.
func (p Pass) Spend(n grant.Need) *wire.Failure {
	g, f := p.grant()
	if f == nil {
		f = g.Refusal(n)
	} else if p.guard != nil { // the token has ended under an open link
		p.guard.invalid.Add(1)
	}
	if f != nil || p.root {
		return f
	}
	return p.meter.take(g)
}

// Sees reports whether the caller may know of a bucket.
func (p Pass) Sees(bucket string) bool {
	g, f := p.grant()
	return f == nil && g.Sees(bucket)
}

// Buckets returns those of a listing that the caller may know of. It leaves out
// the sizes if they count keys beyond the token's prefix.
func (p Pass) Buckets(all []*wire.Bucket) (seen []*wire.Bucket) {
	g, f := p.grant()
	for _, b := range all {
		if f != nil || !g.Sees(b.Name) {
			continue
		}
		if len(g.Prefix) > 0 {
			b = &wire.Bucket{Name: b.Name, N: b.N, TtlMs: b.TtlMs, Newest: b.Newest}
		}
		seen = append(seen, b)
	}
	return seen
}

// watchPause is how long a call that sends nothing may outlive its token.
const watchPause = 250 * time.Millisecond

// Watch returns a context for a long call, which ends with p's token. Its cause
// is then the failure.
func (p Pass) Watch(ctx context.Context) (context.Context, func()) {
	if p.root {
		return ctx, func() {}
	}
	ctx, end := context.WithCancelCause(ctx)
	go func() {
		for tick := time.Tick(watchPause); ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case <-tick:
				if f := p.Check(grant.Anyone()); f != nil {
					end(f)
				}
			}
		}
	}()
	return ctx, func() { end(nil) }
}
