package link

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/client/wire"
)

func TestAnUnansweredCallEndsAtItsDeadline(t *testing.T) {
	for method, want := range map[wire.Method]wire.Code{wire.MethodGet: wire.Code_UNAVAILABLE, wire.MethodPut: wire.Code_INDETERMINATE} {
		for _, timeout := range []time.Duration{wire.DefaultTimeout, time.Minute} {
			synctest.Test(t, func(t *testing.T) {
				ctx, began := t.Context(), time.Now()
				if timeout != wire.DefaultTimeout {
					var cancel context.CancelFunc
					ctx, cancel = context.WithTimeout(ctx, timeout)
					defer cancel()
				}
				var deadline time.Time
				_, f := new(Server).Call(ctx, method, new(wire.Raw), func(requests []Request) { deadline = requests[0].Deadline })
				if f.GetCode() != want || time.Since(began) != timeout || deadline.Sub(began) != timeout {
					t.Errorf("method %d: %v after %v, with a deadline of %v", method, f.GetCode(), time.Since(began), deadline.Sub(began))
				}
			})
		}
	}
}
