package check

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/shoal/shoal/chaos/history"
)

// The model is a small replicated store of one key, with sets of dots in place of
// clocks. Messages are delayed and lost, and nodes lose power and disks. It runs
// on one goroutine, inside a synctest bubble.

const (
	modelOwners = 3 // one more node is a stand-in
	modelSkew   = 4 * time.Millisecond
)

var errMaybe = errors.New("may have been applied")

// A bug is a way to break the model.
type bug string

const (
	lyingDisk      bug = "a disk lies about syncing"
	droppedSibling bug = "a merge drops a sibling"
	earlyPurge     bug = "tombstones are purged early"
	countedTwice   bug = "a read counts one node twice"
	noSecondRound  bug = "an overwrite takes no second round"
	falseRefusal   bug = "a write that timed out is reported as refused"
	lateWrite      bug = "a write is applied after its deadline"
	noRepair       bug = "there is no repair"
)

type version struct {
	dot     int
	value   string // empty in a tombstone
	expires time.Time
}

// A record is never changed once made.
type record struct {
	seen big.Int
	live []version
}

func (r *record) covers(v version) bool { return r.seen.Bit(v.dot) == 1 }

func (r *record) values(now time.Time) (values [][]byte) {
	for _, v := range r.live {
		if v.value != "" && (v.expires.IsZero() || v.expires.After(now)) {
			values = append(values, []byte(v.value))
		}
	}
	return values
}

type node struct {
	memory, disk *record
	clock        time.Duration
	life         int
}

// A token is a version that a client holds.
type token struct {
	from    history.ID
	context *record
}

type model struct {
	*rand.Rand
	bug     bug
	rec     *history.Recorder
	nodes   [modelOwners + 1]node
	pending []func()
	tokens  []token
	damage  []func()
	dots    int
	ops     int

	// Each run draws its own mix, as rare traces need some things to be absent.
	kinds  []history.Kind
	levels []history.Level
	ttl    bool
}

func simulate(seed uint64, b bug) (*history.History, *State) {
	m := &model{Rand: rand.New(rand.NewPCG(seed, 0)), bug: b, rec: history.NewRecorder(errMaybe), tokens: []token{{0, &record{}}}}
	for i := range m.nodes {
		m.nodes[i] = node{memory: &record{}, disk: &record{}, clock: time.Duration(m.Int64N(int64(modelSkew))) - modelSkew/2}
	}
	m.kinds, m.ttl = []history.Kind{history.Read, history.Read, history.Scan}, m.IntN(4) == 0
	for range 1 + m.IntN(4) {
		m.kinds = append(m.kinds, pick(m, []history.Kind{history.Put, history.Put, history.Write, history.Write, history.Write, history.Delete, history.DeleteVersion}))
	}
	m.levels = []history.Level{history.Quorum(modelOwners)}
	for range m.IntN(4) {
		m.levels = append(m.levels, history.Level{N: modelOwners, R: 1 + m.IntN(3), W: 1 + m.IntN(3), Sloppy: m.IntN(4) == 0, NoSync: m.IntN(4) == 0})
	}
	busy, lossy, wipes := 2+m.IntN(10), m.IntN(10), m.IntN(4) == 0
	for range 50 + m.IntN(500) {
		switch dice := m.IntN(100); {
		case dice < busy:
			m.request()
		case dice < 20:
			time.Sleep(time.Millisecond)
		case dice < 20+lossy && len(m.pending) > 0:
			m.take()
		case dice == 30:
			m.crash(m.IntN(len(m.nodes)))
		case dice == 31:
			m.store(m.IntN(len(m.nodes)), m.nodes[m.IntN(len(m.nodes))].memory, m.IntN(2) == 0)
		case dice == 32 && wipes:
			m.wipe(m.IntN(len(m.nodes)))
		case dice == 33 && m.IntN(4) == 0:
			m.repair()
		case len(m.pending) > 0:
			m.take()()
		}
	}
	m.repair()
	final := &State{Replicas: map[string]map[string][]string{"k": {}}, At: time.Now()}
	for i := range modelOwners {
		values := []string{}
		for _, v := range m.nodes[i].memory.values(m.now(i)) {
			values = append(values, string(v))
		}
		final.Replicas["k"][fmt.Sprint(i)] = values
	}
	return m.rec.History(), final
}

func pick[T any](m *model, from []T) T { return from[m.IntN(len(from))] }

func (m *model) now(node int) time.Time { return time.Now().Add(m.nodes[node].clock) }

func (m *model) later(event func()) { m.pending = append(m.pending, event) }

// take mostly picks a recent event, so that some are left waiting for long.
func (m *model) take() func() {
	i := max(m.IntN(len(m.pending)), m.IntN(len(m.pending)))
	event := m.pending[i]
	m.pending = slices.Delete(m.pending, i, i+1)
	return event
}

func (m *model) merge(a, b *record) *record {
	var r record
	r.seen.Or(&a.seen, &b.seen)
	for _, v := range a.live {
		if !b.covers(v) || slices.Contains(b.live, v) {
			r.live = append(r.live, v)
		}
	}
	for _, v := range b.live {
		if !a.covers(v) {
			r.live = append(r.live, v)
		}
	}
	if m.bug == droppedSibling && len(r.live) > 1 {
		r.live = r.live[1:]
	}
	return &r
}

func (m *model) store(node int, r *record, sync bool) {
	n := &m.nodes[node]
	n.memory = m.merge(n.memory, r)
	if m.bug == earlyPurge && len(n.memory.values(m.now(node))) == 0 {
		n.memory = &record{}
	}
	if sync && m.bug != lyingDisk {
		n.disk = n.memory
	}
}

func (m *model) crash(node int) {
	n := &m.nodes[node]
	n.memory, n.life = n.disk, n.life+1
}

func (m *model) wipe(node int) {
	m.nodes[node].disk = &record{}
	m.crash(node)
	m.damage = append(m.damage, m.rec.Fault(history.Fault{Kind: "wipe", Destroys: true}))
	for other := range modelOwners {
		m.store(node, m.nodes[other].memory, true)
	}
}

func (m *model) repair() {
	if m.bug == noRepair {
		return
	}
	all := &record{}
	for _, n := range m.nodes {
		all = m.merge(all, n.memory)
	}
	for i := range m.nodes {
		m.store(i, all, true)
	}
	for _, end := range m.damage {
		end()
	}
	m.damage = nil
}

// A request is an operation as its client and its coordinator know it.
type request struct {
	history.Op
	call     history.Call
	deadline time.Time
	ended    bool
}

func (m *model) request() {
	m.ops++
	q := &request{Op: history.Op{Kind: pick(m, m.kinds), Key: "k", Level: pick(m, m.levels)}}
	basis := m.tokens[0]
	if q.Kind.Writes() && !q.Kind.Overwrites() {
		basis = m.tokens[max(0, len(m.tokens)-1-int(m.ExpFloat64()*2))]
		q.Basis = basis.from
	}
	if q.Kind.Writes() && !q.Kind.Deletes() {
		q.Value = fmt.Sprint("v", m.ops)
		if m.ttl && m.IntN(3) == 0 {
			q.TTL = time.Duration(1+m.IntN(20)) * time.Millisecond
		}
	}
	q.deadline = time.Now().Add(time.Duration(1+m.IntN(10)) * time.Millisecond)
	ctx, cancel := context.WithDeadline(context.Background(), q.deadline)
	defer cancel()
	q.call = m.rec.Begin(ctx, q.Op)

	switch {
	case !q.Kind.Writes():
		m.read(q)
	case m.IntN(20) == 0:
		m.end(q, errors.New("refused"), nil, 0)
	default:
		m.later(func() { m.write(q, m.IntN(m.usable(q)), basis.context, true) })
		if m.IntN(6) == 0 {
			err := errMaybe
			if m.bug == falseRefusal {
				err = errors.New("refused")
			}
			m.later(func() { m.end(q, err, nil, 0) })
		}
	}
}

func (m *model) usable(q *request) int {
	if q.Level.Sloppy {
		return len(m.nodes)
	}
	return modelOwners
}

func (m *model) end(q *request, err error, r *record, node int) {
	if q.ended {
		return
	}
	q.ended = true
	if r == nil || q.Kind.Overwrites() {
		q.call.End(err)
		return
	}
	values := r.values(m.now(node))
	if q.Kind == history.Scan && len(values) > 0 {
		q.call.Row("k", values...)
		values = nil
	}
	m.tokens = append(m.tokens, token{q.call.End(nil, values...), r})
}

func (m *model) read(q *request) {
	nodes, merged, answers := m.Perm(m.usable(q))[:q.Level.R], &record{}, 0
	for _, node := range nodes {
		if m.bug == countedTwice {
			node = nodes[0]
		}
		m.later(func() {
			merged = m.merge(merged, m.nodes[node].memory)
			if answers++; answers == q.Level.R {
				m.later(func() { m.end(q, nil, merged, node) })
			}
		})
	}
}

func (m *model) write(q *request, coordinator int, over *record, first bool) {
	if time.Now().After(q.deadline) && m.bug != lateWrite {
		m.end(q, errMaybe, nil, 0)
		return
	}
	n := &m.nodes[coordinator]
	if q.Kind.Overwrites() && first {
		over = n.memory
	}
	m.dots++
	v := version{dot: m.dots, value: q.Value}
	if q.TTL > 0 {
		v.expires = m.now(coordinator).Add(q.TTL)
	}
	added := &record{live: []version{v}}
	added.seen.SetBit(&over.seen, v.dot, 1)
	sent := m.merge(n.memory, added)
	m.store(coordinator, sent, false)

	life, acks, again, contexts := n.life, 0, false, added
	for node := range m.usable(q) {
		m.later(func() {
			m.store(node, sent, !q.Level.NoSync)
			held := m.nodes[node].memory
			m.later(func() {
				if slices.ContainsFunc(held.live, func(v version) bool { return !sent.covers(v) }) {
					again, contexts = true, m.merge(contexts, held)
				}
				switch acks++; {
				case acks != q.Level.W || n.life != life:
				case again && first && q.Kind.Overwrites() && m.bug != noSecondRound:
					m.write(q, coordinator, contexts, false)
				default:
					m.end(q, nil, sent, coordinator)
				}
			})
		})
	}
}
