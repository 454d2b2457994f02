package client

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/shoal/shoal/client/trust"
	"github.com/shoal/shoal/client/wire"
)

// Token makes the client use TLS, and present a token from "shoal token create".
// The token also tells it how to know the cluster, so it needs no other file.
// An empty token is ignored. Dial refuses a malformed one with an error that is
// both ErrInvalid and ErrDenied.
func Token(token string) DialOption {
	if strings.TrimSpace(token) == "" {
		return func(*Client) {}
	}
	return func(c *Client) {
		c.caller = func() (*trust.Caller, error) {
			t, err := trust.ParseToken(token)
			if err != nil {
				return nil, &opError{text: err.Error(), causes: []error{ErrInvalid, ErrDenied}}
			}
			return t.Caller(), nil
		}
	}
}

// KeyFile makes the client use TLS, with every right that the cluster's key
// gives an operator. An application should have a Token instead. An empty path
// is ignored.
func KeyFile(path string) DialOption {
	if path == "" {
		return func(*Client) {}
	}
	return func(c *Client) {
		c.caller = func() (*trust.Caller, error) {
			keys, err := trust.ReadKeys(path)
			if err != nil {
				return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
			}
			return keys.Caller(trust.Operator)
		}
	}
}

// A refusal is the cluster's word that the client's credential is no good. A
// link that is refused only counts as down, since one member may be behind or
// may be a stranger. A search that no member ends with its layout settles it.
type refusal struct {
	last  atomic.Pointer[wire.Failure] // nil unless the last search was refused
	first chan struct{}                // closed once one has been
	once  sync.Once
}

// note takes in the end of a search, which is nil if it found a member.
func (r *refusal) note(f *wire.Failure) {
	if f == nil || f.Code != wire.Code_DENIED {
		r.last.Store(nil)
		return
	}
	r.last.Store(f)
	r.once.Do(func() { close(r.first) })
}
