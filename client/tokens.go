package client

import (
	"context"
	"time"

	"github.com/shoal/shoal/client/trust"
	"github.com/shoal/shoal/client/wire"
)

// A Right is something that a token may do.
type Right string

// The rights.
const (
	// MayRead allows gets, scans, queries and inspection.
	MayRead Right = "read"
	// MayWrite allows puts and deletes. A write that is answered with the key's
	// values, as Write and Incr are, needs MayRead too.
	MayWrite Right = "write"
	// MaySeeStatus allows the status, the metrics and the dashboard.
	MaySeeStatus Right = "status"
	// MayAdminister allows everything or, with Buckets, everything to those buckets.
	MayAdminister Right = "admin"
)

// A TokenConfig says what a token allows. Only Allow is required.
type TokenConfig struct {
	Allow []Right
	// Buckets and Prefix confine it to those buckets, and to keys that start so.
	Buckets []string
	Prefix  string
	// Expires is when it stops working.
	Expires time.Time
	// Rate is the most requests a second that each member takes from it.
	Rate uint32
}

// CreateToken makes a token. Its secret, for the Token option, is in this
// reply only. A name that is taken gives ErrPrecondition.
func (c *Client) CreateToken(ctx context.Context, name string, config TokenConfig) (*wire.NewToken, error) {
	q := &wire.Token{Name: name, Buckets: config.Buckets, Prefix: []byte(config.Prefix), Rate: config.Rate}
	for _, right := range config.Allow {
		q.Rights = append(q.Rights, string(right))
	}
	if !config.Expires.IsZero() {
		q.ExpiresMs = max(config.Expires.UnixMilli(), 1)
	}
	return change(ctx, c, "create token", trust.Redact(name), func(ctx context.Context, a wire.AdminClient) (*wire.NewToken, error) {
		return a.CreateToken(ctx, q)
	})
}

// Tokens lists the tokens by name, with their use and without their secrets.
func (c *Client) Tokens(ctx context.Context) (list *wire.TokenList, err error) {
	ctx, cancel := context.WithDeadline(ctx, c.deadline(ctx))
	defer cancel()
	err = c.admin(ctx, "list tokens", "", func(a wire.AdminClient) (err error) {
		list, err = a.Tokens(ctx, new(wire.StatusRequest))
		return err
	})
	return list, err
}

// RevokeToken ends a token, also on connections that are open. The reply names
// the members that could not be told. An unknown name gives ErrPrecondition.
func (c *Client) RevokeToken(ctx context.Context, name string) (*wire.Revocation, error) {
	return change(ctx, c, "revoke token", trust.Redact(name), func(ctx context.Context, a wire.AdminClient) (*wire.Revocation, error) {
		return a.RevokeToken(ctx, &wire.RevokeTokenRequest{Name: name})
	})
}
