package unary

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
)

type silent struct{ deadline time.Time }

func (s *silent) Serve(requests []link.Request) { s.deadline = requests[0].Deadline }

func TestAnUnansweredWriteIsIndeterminate(t *testing.T) {
	for method, want := range map[wire.Method]wire.Code{wire.MethodGet: wire.Code_UNAVAILABLE, wire.MethodPut: wire.Code_INDETERMINATE} {
		for _, timeout := range []time.Duration{wire.DefaultTimeout, time.Minute} {
			synctest.Test(t, func(t *testing.T) {
				ctx, began := t.Context(), time.Now()
				if timeout != wire.DefaultTimeout {
					var cancel context.CancelFunc
					ctx, cancel = context.WithTimeout(ctx, timeout)
					defer cancel()
				}
				var c silent
				_, f := Call[wire.Entry](ctx, &c, method, new(wire.Raw))
				if f.GetCode() != want || time.Since(began) != timeout || c.deadline.Sub(began) != timeout {
					t.Errorf("method %d: %v after %v, with a deadline of %v", method, f.GetCode(), time.Since(began), c.deadline.Sub(began))
				}
			})
		}
	}
}
