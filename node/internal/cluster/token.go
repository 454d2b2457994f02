package cluster

import (
	"cmp"
	"slices"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/grant"
)

// MaxTokens keeps the config small, since every change sends all of it.
const MaxTokens = 1000

// Token finds a token by its hash, or returns nil.
func (c *Config) Token(hash string) *grant.Grant { return c.tokens[hash] }

func (c *Config) findToken(name string) (at int, found bool) {
	return slices.BinarySearchFunc(c.Tokens, name, func(g grant.Grant, name string) int { return cmp.Compare(g.Name, name) })
}

// TokenNamed finds a token by its name.
func (c *Config) TokenNamed(name string) (*grant.Grant, *wire.Failure) {
	if err := checkName("token name", name); err != nil {
		return nil, wire.Fail(wire.Code_INVALID, "%v", err)
	}
	if at, found := c.findToken(name); found {
		return &c.Tokens[at], nil
	}
	return nil, wire.Fail(wire.Code_PRECONDITION, `there is no token %q; "shoal token ls" lists them`, name)
}

// CreateToken adds a token.
func CreateToken(g grant.Grant) Change {
	return func(c *Config) error {
		err := cmp.Or(checkName("token name", g.Name), g.Check())
		for _, bucket := range g.Buckets {
			err = cmp.Or(err, checkName("bucket name", bucket))
		}
		at, taken := c.findToken(g.Name)
		switch {
		case err != nil:
			return wire.Fail(wire.Code_INVALID, "%v", err)
		case taken:
			return wire.Fail(wire.Code_PRECONDITION, "the token %q already exists; revoke it, or choose another name", g.Name)
		case len(c.Tokens) >= MaxTokens:
			return wire.Fail(wire.Code_TOO_LARGE, "the cluster has %d tokens, which is the limit; revoke those that have expired", MaxTokens)
		}
		c.Tokens = slices.Insert(c.Tokens, at, g)
		return nil
	}
}

// RevokeToken removes the token with the given hash. So a proposal that is held
// up removes no later token of the same name.
func RevokeToken(hash string) Change {
	return func(c *Config) error {
		if c.Token(hash) == nil {
			return ErrUnchanged
		}
		c.Tokens = slices.DeleteFunc(c.Tokens, func(g grant.Grant) bool { return g.Hash == hash })
		return nil
	}
}
