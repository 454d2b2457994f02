package client

import (
	"context"
	"slices"
)

// An Op is one call, as a Hook sees it.
type Op struct {
	// Name is "get", "read", "put", "create", "swap", "delete", "incr", "update",
	// "scan", "query" or "ping". Write counts as a put, and DeleteVersion as a delete. Each
	// page of a scan is one Op, and so is each request of PutMany and ReadMany.
	Name   string
	Bucket string
	// Key is the prefix, in a scan or a query.
	Key string
}

// A Hook is called with the caller's context as an Op begins, and the function
// that it returns, unless nil, with the Op's error as it ends. Retries and
// failovers lie in between. A Hook must be safe for concurrent use.
type Hook func(ctx context.Context, op Op) (end func(error))

// Observe adds a hook, for metrics, tracing or logging. Hooks begin in the order
// given, and end in the reverse.
func Observe(h Hook) DialOption { return func(c *Client) { c.hooks = append(c.hooks, h) } }

// observers is the hooks that wait for the end of one Op.
type observers []func(error)

func (b *Bucket) begin(ctx context.Context, name, key string) observers {
	return b.client.begin(ctx, Op{name, b.name, key})
}

func (c *Client) begin(ctx context.Context, op Op) (o observers) {
	for _, h := range c.hooks {
		if end := h(ctx, op); end != nil {
			o = append(o, end)
		}
	}
	return o
}

func (o observers) end(err *error) {
	for _, end := range slices.Backward(o) {
		end(*err)
	}
}
