package peerapi

import (
	"cmp"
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

// planned is a request that names the config on which it was planned.
type planned[Q any] interface {
	*Q
	wire.Message
	GetConfig() uint64
}

// gated is taskOf behind the layout gate. An answer counts only if the layout
// stood throughout, since a former owner drops records. A member that is out of
// step with the epoch shows its records to no one.
func gated[Q any, PQ planned[Q], R wire.Message](m *Member, from ring.ID, f func(context.Context, PQ) (R, error)) task {
	return taskOf(func(ctx context.Context, q PQ) (none R, _ error) {
		if failure := cmp.Or(m.Roster.Admit(ctx, from, q.GetConfig()), m.Epochs.Refusal()); failure != nil {
			return none, failure
		}
		reply, err := f(ctx, q)
		if stale := m.Roster.Config().Gate(q.GetConfig()); stale != nil {
			return none, stale
		}
		return reply, err
	})
}

// tasks returns the background methods, as served to the member from.
func (m *Member) tasks(from ring.ID) map[wire.Method]task {
	compare := func(_ context.Context, q *peerwire.Compare) (*peerwire.Digests, error) {
		return m.Healer.Compare(from, q)
	}
	scan := func(ctx context.Context, q *peerwire.Scan) (*peerwire.Scanned, error) {
		if f := m.Epochs.Hear(vclock.Epoch(q.Epoch)); f != nil {
			return nil, f
		}
		return m.Replica.Scan(ctx, m.Self.ID, q)
	}
	pulse := func(_ context.Context, q *peerwire.Pulse) (*peerwire.Pulse, error) {
		return m.Keeper.Pulse(from, q), nil
	}
	vote := func(ctx context.Context, q *peerwire.Paxos) (*peerwire.Paxos, error) {
		return m.Roster.Vote(ctx, from, q)
	}
	return map[wire.Method]task{
		peerwire.MethodScan:     gated(m, from, scan),
		peerwire.MethodPush:     gated(m, from, m.Replica.Push),
		peerwire.MethodCompare:  gated(m, from, compare),
		peerwire.MethodDescend:  gated(m, from, m.Healer.Descend),
		peerwire.MethodList:     gated(m, from, m.Healer.List),
		peerwire.MethodFetch:    gated(m, from, m.Healer.Fetch),
		peerwire.MethodMend:     gated(m, from, m.Mend),
		peerwire.MethodEvaluate: gated(m, from, m.Queries.Step),
		peerwire.MethodVouch:    gated(m, from, m.Queries.Vouch),
		peerwire.MethodPulse:    taskOf(pulse),
		peerwire.MethodStatus:   taskOf(m.OwnStatus),
		peerwire.MethodUsage:    taskOf(m.OwnUsage),
		peerwire.MethodHotKeys:  taskOf(m.OwnHotKeys),
		peerwire.MethodInspect:  taskOf(m.OwnCopies),
		peerwire.MethodConfig:   taskOf(m.Roster.Swap),
		peerwire.MethodAgree:    taskOf(vote),
		peerwire.MethodFilled:   taskOf(m.Mover.Filled),
		peerwire.MethodProbe:    taskOf(m.Probe),
	}
}

// sort hands each of a frame's requests to its queue.
func (m *Member) sort(from ring.ID, requests []link.Request, tasks map[wire.Method]task) {
	var forwarded []link.Request
	replicaWork := requests[:0]
	v := m.Roster.View()
	removed := v.Peers.Get(from) == nil // since its link was opened
	for i := range requests {
		if method := requests[i].Method; removed && method != peerwire.MethodConfig {
			requests[i].Reply(nil, v.Stale())
		} else if method == peerwire.MethodMerge || method == peerwire.MethodRead {
			replicaWork = append(replicaWork, requests[i])
		} else if t := tasks[method]; t != nil {
			m.start(requests[i], t)
		} else {
			forwarded = append(forwarded, requests[i])
		}
	}
	m.Answer(from, replicaWork)
	m.ServeForwarded(forwarded)
}

func (m *Member) start(r link.Request, t task) {
	m.Background.Go(&r, replyBytes, func(ctx context.Context) {
		if reply, err := t(ctx, r.Body); err != nil {
			f := replica.Failure(err)
			r.Reply(nil, &wire.Failure{Code: f.Code, Message: wire.Fail(f.Code, "%v", err).Message, Version: f.Version, DiskFull: f.DiskFull}) // err may name a third member
		} else {
			r.Reply(reply, nil)
		}
	})
}
