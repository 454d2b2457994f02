// Package unary makes one request of a coordinator and waits for the answer.
// The edges that have a goroutine for each request, unary gRPC and HTTP, share it.
//
// A write whose answer was not waited for is indeterminate, never unavailable.
package unary

import (
	"context"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
)

// A Coordinator queues requests, and replies to each once.
type Coordinator interface {
	Serve([]link.Request)
}

// Call returns c's answer to q, which is empty if the method has none. It waits
// until ctx ends or, if that has no deadline, for wire.DefaultTimeout.
func Call[R any](ctx context.Context, c Coordinator, method wire.Method, q wire.Message) (*R, *wire.Failure) {
	deadline, ok := ctx.Deadline()
	var late <-chan time.Time
	if !ok {
		// A timer costs less than a context, which would register with its parent.
		timer := time.NewTimer(wire.DefaultTimeout)
		defer timer.Stop()
		deadline, late = time.Now().Add(wire.DefaultTimeout), timer.C
	}
	type answer struct {
		body    wire.Message
		failure *wire.Failure
	}
	done := make(chan answer, 1)
	c.Serve([]link.Request{link.LocalRequest(method, q, deadline, func(body wire.Message, f *wire.Failure) { done <- answer{body, f} })})
	var cause error
	select {
	case a := <-done:
		if a.failure != nil {
			return nil, a.failure
		}
		if reply, ok := any(a.body).(*R); ok {
			return reply, nil
		}
		return new(R), nil
	case <-ctx.Done():
		cause = ctx.Err()
	case <-late:
		cause = context.DeadlineExceeded
	}
	if method.Writes() {
		return nil, wire.Fail(wire.Code_INDETERMINATE, "%v", cause)
	}
	return nil, wire.Fail(wire.Code_UNAVAILABLE, "%v", cause)
}
