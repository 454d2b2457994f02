package admin

import (
	"context"
	"slices"
	"time"

	"github.com/shoal/shoal/client/trust"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/grant"
)

// CreateToken makes a token. The reply is the only place where its secret ever is.
func (a *Admin) CreateToken(ctx context.Context, q *wire.Token) (*wire.NewToken, error) {
	keys, now := a.Guard.Keys(), int64(a.Clock.Now())
	rights, err := grant.ParseRights(q.Rights)
	switch {
	case keys == nil:
		return nil, wire.Fail(wire.Code_PRECONDITION, `the cluster has no key, so it checks no tokens; make one with "shoal keygen", and restart the nodes with --key-file`)
	case trust.Redact(q.Name) != q.Name:
		return nil, errSecretAsName
	case err != nil:
		return nil, wire.Fail(wire.Code_INVALID, "%v", err)
	case q.ExpiresMs != 0 && q.ExpiresMs <= now:
		return nil, wire.Fail(wire.Code_INVALID, "the token would have expired already; the cluster's time is %s", time.UnixMilli(now).UTC().Format(time.RFC3339))
	}
	token := keys.NewToken()
	g := grant.Grant{
		Name: q.Name, Hash: token.Hash(), KeyID: token.KeyID(), CreatedMs: now, ExpiresMs: q.ExpiresMs,
		Rights: rights, Buckets: slices.Compact(slices.Sorted(slices.Values(q.Buckets))), Prefix: q.Prefix, Rate: q.Rate,
	}
	if _, err := a.Roster.Change(ctx, cluster.CreateToken(g)); err != nil {
		return nil, err
	}
	a.Log.Info("created a token", "token", g.Name, "rights", g.Rights.String())
	return &wire.NewToken{Token: g.Describe(now), Secret: token.Reveal()}, nil
}

var errSecretAsName = wire.Fail(wire.Code_INVALID, "a secret was given in place of the token's name")

// Tokens lists the tokens, with their use.
func (a *Admin) Tokens(ctx context.Context, _ *wire.StatusRequest) (*wire.TokenList, error) {
	_ = a.Roster.Refresh(ctx) // in a minority, the list is as good as this member knows
	v, list, named := a.Roster.View(), new(wire.TokenList), map[string]*wire.Token{}
	for _, g := range v.Tokens {
		named[g.Name] = g.Describe(int64(a.Clock.Now()))
		list.Tokens = append(list.Tokens, named[g.Name])
	}
	for _, report := range a.reports(ctx, v) {
		for _, use := range report.Tokens {
			if t := named[use.Name]; t != nil {
				t.Used, t.Throttled = max(t.Used, use.Used), t.Throttled+use.Throttled
			}
		}
	}
	return list, nil
}

// RevokeToken ends a token, and says which members may not know yet.
func (a *Admin) RevokeToken(ctx context.Context, q *wire.RevokeTokenRequest) (*wire.Revocation, error) {
	if trust.Redact(q.Name) != q.Name {
		return nil, errSecretAsName
	}
	if f := a.Roster.Refresh(ctx); f != nil {
		return nil, f
	}
	g, f := a.Roster.Config().TokenNamed(q.Name)
	if f != nil {
		return nil, f
	}
	config, err := a.Roster.Propose(ctx, cluster.RevokeToken(g.Hash))
	if err != nil {
		return nil, err
	}
	a.Log.Info("revoked a token", "token", g.Name)
	done := new(wire.Revocation)
	for _, report := range a.reports(ctx, a.Roster.View()) {
		if report.ConfigVersion < config.Version {
			done.Unconfirmed = append(done.Unconfirmed, report.Name)
		}
	}
	return done, nil
}
