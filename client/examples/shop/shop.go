package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/addwins"
)

const (
	sessionLife  = 30 * time.Minute
	maxCartItems = 200
)

var (
	errNoSession  = errors.New("the session is unknown or has expired; log in again")
	errCartFull   = fmt.Errorf("a cart holds at most %d items", maxCartItems)
	errOutOfSight = fmt.Errorf("%w: the item is not in the part of the cart that can be reached; try again later", client.ErrUnavailable)
)

type cart struct {
	Items addwins.Set[string] `json:"items"`
}

func mergeCarts(a, b cart) cart { return cart{a.Items.Merge(b.Items)} }

// A session is written once, under a random key, so it needs no merge.
type session struct {
	User string `json:"user"`
}

type shop struct {
	carts    *client.TypedBucket[cart]
	sessions *client.TypedBucket[session]
	counters *client.Bucket
}

func newShop(c *client.Client) *shop {
	b := c.Bucket("default")
	return &shop{
		carts:    client.Typed(b, mergeCarts),
		sessions: client.Typed[session](b.With(client.TTL(sessionLife)), nil),
		counters: b,
	}
}

// orAny makes a call at Quorum, whose reads are fresh, and falls back on Any where
// most owners are out of reach. Only a call that certainly did nothing is repeated.
func orAny[T any](call func(client.Level) (T, error)) (T, error) {
	result, err := call(client.Quorum)
	if errors.Is(err, client.ErrUnavailable) {
		return call(client.Any)
	}
	return result, err
}

// sessionKey keeps tokens out of the cluster, and out of its errors.
func sessionKey(token string) string { return fmt.Sprintf("session/%x", sha256.Sum256([]byte(token))) }

func (s *shop) logIn(ctx context.Context, user string) (token string, err error) {
	return orAny(func(level client.Level) (string, error) {
		token := rand.Text()
		return token, s.sessions.Put(ctx, sessionKey(token), session{user}, level)
	})
}

// logOut has no fallback: it is done only when most owners know of it.
func (s *shop) logOut(ctx context.Context, token string) error {
	return s.sessions.Delete(ctx, sessionKey(token))
}

func (s *shop) user(ctx context.Context, token string) (string, error) {
	found, err := orAny(func(level client.Level) (session, error) { return s.sessions.Get(ctx, sessionKey(token), level) })
	if errors.Is(err, client.ErrNotFound) {
		return "", errNoSession
	}
	return found.User, err
}

func (s *shop) cart(ctx context.Context, user string) (cart, error) {
	c, err := orAny(func(level client.Level) (cart, error) { return s.carts.Get(ctx, "cart/"+user, level) })
	if errors.Is(err, client.ErrNotFound) {
		return cart{}, nil
	}
	return c, err
}

func (s *shop) add(ctx context.Context, user, item string) (cart, error) {
	return s.change(ctx, user, func(c *cart, _ client.Level) error {
		if c.Items.Len() >= maxCartItems && !c.Items.Has(item) {
			return errCartFull
		}
		c.Items.Add(item)
		return nil
	})
}

// remove cancels only the adds that it sees. At Any, a cart without the item may
// just be out of date, and the item would be back once the network heals.
func (s *shop) remove(ctx context.Context, user, item string) (cart, error) {
	return s.change(ctx, user, func(c *cart, level client.Level) error {
		if level == client.Any && !c.Items.Has(item) {
			return errOutOfSight
		}
		c.Items.Remove(item)
		return nil
	})
}

func (s *shop) change(ctx context.Context, user string, change func(*cart, client.Level) error) (cart, error) {
	return orAny(func(level client.Level) (cart, error) {
		return s.carts.Update(ctx, "cart/"+user, func(c *cart) error { return change(c, level) }, level)
	})
}

func (s *shop) like(ctx context.Context, item string) (likes int64, err error) {
	return orAny(func(level client.Level) (int64, error) { return s.counters.Incr(ctx, "likes/"+item, 1, level) })
}
