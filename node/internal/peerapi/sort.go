package peerapi

import (
	"context"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/replica"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/vclock"
)

// replyBytes is charged to the background queue for each task's reply.
const replyBytes = 64 << 10

// A task serves one background method.
type task func(ctx context.Context, body []byte) (wire.Message, error)

// taskOf makes a task of a function over decoded messages.
func taskOf[Q any, PQ interface {
	*Q
	wire.Message
}, R wire.Message](f func(context.Context, PQ) (R, error)) task {
	return func(ctx context.Context, body []byte) (wire.Message, error) {
		q := PQ(new(Q))
		if failure := wire.Decode(body, q); failure != nil {
			return nil, failure
		}
		return f(ctx, q)
	}
}

// tasks returns the background methods, as served to the member from.
func (m *Member) tasks(from ring.ID) map[wire.Method]task {
	// A member that is out of step with the epoch shows its records to no one.
	inStep := func(t task) task {
		return func(ctx context.Context, body []byte) (wire.Message, error) {
			if f := m.Epochs.Refusal(); f != nil {
				return nil, f
			}
			return t(ctx, body)
		}
	}
	compare := func(_ context.Context, q *peerwire.Compare) (*peerwire.Digests, error) {
		return m.Healer.Compare(from, q)
	}
	scan := func(ctx context.Context, q *peerwire.Scan) (*peerwire.Scanned, error) {
		if f := m.Epochs.Hear(vclock.Epoch(q.Epoch)); f != nil {
			return nil, f
		}
		return m.Replica.Scan(ctx, q)
	}
	return map[wire.Method]task{
		peerwire.MethodScan:    taskOf(scan),
		peerwire.MethodPush:    inStep(taskOf(m.Replica.Push)),
		peerwire.MethodCompare: inStep(taskOf(compare)),
		peerwire.MethodDescend: inStep(taskOf(m.Healer.Descend)),
		peerwire.MethodList:    inStep(taskOf(m.Healer.List)),
		peerwire.MethodFetch:   inStep(taskOf(m.Healer.Fetch)),
		peerwire.MethodPulse:   taskOf(m.Keeper.Pulse),
		peerwire.MethodMend:    taskOf(m.Mend),
		peerwire.MethodStatus:  taskOf(m.OwnStatus),
		peerwire.MethodInspect: taskOf(m.OwnCopies),
	}
}

// sort hands each of a frame's requests to its queue.
func (m *Member) sort(requests []link.Request, tasks map[wire.Method]task) {
	var forwarded []link.Request
	replicaWork := requests[:0]
	for i := range requests {
		if method := requests[i].Method; method == peerwire.MethodMerge || method == peerwire.MethodRead {
			replicaWork = append(replicaWork, requests[i])
		} else if t := tasks[method]; t != nil {
			m.start(requests[i], t)
		} else {
			forwarded = append(forwarded, requests[i])
		}
	}
	m.Answer(replicaWork)
	m.ServeForwarded(forwarded)
}

func (m *Member) start(r link.Request, t task) {
	m.Background.Go(&r, replyBytes, func(ctx context.Context) {
		if reply, err := t(ctx, r.Body); err != nil {
			f := replica.Failure(err)
			r.Reply(nil, wire.Fail(f.Code, "%v", err)) // err may name a third member
		} else {
			r.Reply(reply, nil)
		}
	})
}
