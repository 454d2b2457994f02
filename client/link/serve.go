package link

import (
	"context"
	"errors"
	"io"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/client/wire"
)

// A Request is a call that has arrived. It must get exactly one Reply.
type Request struct {
	Method   wire.Method
	Body     []byte
	Deadline time.Time

	id      uint64
	replyTo replier
	watcher Watcher
	watched time.Time
}

// A Watcher hears how requests end. It must not block.
type Watcher interface {
	Answered(method wire.Method, failure *wire.Failure, took time.Duration)
	// Refused is Answered for many requests that took no time.
	Refused(method wire.Method, failure *wire.Failure, count uint64)
}

// Watch has w told of the reply to each request, and of the time from now until then.
func Watch(requests []Request, w Watcher) {
	now := time.Now()
	for i := range requests {
		requests[i].watcher, requests[i].watched = w, now
	}
}

type replier interface {
	reply(id uint64, method wire.Method, body wire.Message, failure *wire.Failure)
}

// Reply answers r with body, unless failure is set. It never blocks. The body
// must not change afterwards.
func (r *Request) Reply(body wire.Message, failure *wire.Failure) {
	if r.watcher != nil {
		r.watcher.Answered(r.Method, failure, time.Since(r.watched))
	}
	r.replyTo.reply(r.id, r.Method, body, failure)
}

// LocalRequest returns a request that came by some other way than a link, and
// is answered by a call of reply.
func LocalRequest(method wire.Method, body wire.Message, deadline time.Time, reply func(wire.Message, *wire.Failure)) Request {
	return Request{Method: method, Body: wire.Append(nil, body, body.SizeVT()), Deadline: deadline, replyTo: replyFunc(reply)}
}

type replyFunc func(wire.Message, *wire.Failure)

func (f replyFunc) reply(_ uint64, _ wire.Method, body wire.Message, failure *wire.Failure) {
	f(body, failure)
}

// A session is the answering end of one stream.
type session struct {
	server      *Server
	began       time.Time
	wake        signal
	end         context.CancelCauseFunc
	silentBeats atomic.Int32

	// asked and answered count the requests of clients.
	asked atomic.Uint64
	// open counts the requests of any kind that have no reply yet.
	open atomic.Int64

	mu       sync.Mutex
	out      outbox
	answered uint64
}

// Serve answers the calls on s until it breaks or ctx ends. handle gets each
// frame's requests and must not block; it may keep the slice.
func (srv *Server) Serve(ctx context.Context, s Stream, maxMessageBytes int, handle func([]Request)) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	sn := &session{server: srv, began: time.Now(), wake: newSignal(), end: end}
	srv.sessions.Store(sn, nil)
	defer srv.sessions.Delete(sn)
	sn.wake.send() // the first frame tells the caller this end's clock
	// Only returning from the gRPC handler interrupts Send and Recv, so these
	// two end just after Serve does.
	go func() { end(send(ctx, s, sn.wake, sn)) }()
	go func() { end(sn.receive(s, &inbox{maxMessageBytes: maxMessageBytes}, handle)) }()
	if err := keepBeat(ctx, sn.wake, &sn.silentBeats); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (sn *session) receive(s Stream, in *inbox, handle func([]Request)) error {
	for {
		f, err := s.Recv()
		if err != nil {
			return err
		}
		sn.silentBeats.Store(0)
		// A message of a few bytes becomes a Request of a hundred.
		count := countMessages(f)
		if count > maxFrameMessages {
			return malformed("it holds too many messages")
		}
		requests := make([]Request, 0, count)
		asked := uint64(0)
		err = in.unpack(f, func(h header, body []byte) {
			if wire.Method(h.kind) == wire.MethodPing {
				sn.reply(h.id, wire.MethodPing, nil, nil)
				return
			}
			if isClients(wire.Method(h.kind)) {
				asked++
			}
			const farthest = math.MaxInt64 / int64(time.Microsecond)
			deadline := time.Duration(min(int64(h.deadline)+f.ClockUs, farthest)) * time.Microsecond
			requests = append(requests, Request{Method: wire.Method(h.kind), Body: body, Deadline: sn.began.Add(deadline), id: h.id, replyTo: sn})
		})
		if err != nil {
			return err
		}
		if len(requests) > 0 {
			sn.asked.Add(asked)
			sn.addOpen(len(requests))
			sn.server.pass(requests, handle)
		}
	}
}

func (sn *session) reply(id uint64, method wire.Method, body wire.Message, failure *wire.Failure) {
	h := header{id: id, kind: outcomeOK}
	if failure != nil {
		h.kind, body = outcomeFailed, failure
	}
	p := pack(body)
	sn.mu.Lock()
	defer sn.mu.Unlock()
	if sn.queue(h, method, p); sn.out.rouses(int(sn.open.Load())) {
		sn.wake.send()
	}
}

func (sn *session) addOpen(requests int) {
	sn.open.Add(int64(requests))
	sn.server.open.Add(int64(requests))
}

// queue runs under the session's lock.
func (sn *session) queue(h header, method wire.Method, p parcel) {
	if method != wire.MethodPing {
		sn.addOpen(-1)
	}
	if isClients(method) {
		sn.answered++
	}
	if len(sn.out.full)*batchBytes >= 2*queueBytes {
		sn.end(wire.Fail(wire.Code_BUSY, "the caller does not read its replies"))
		return
	}
	if f := dropped(method, p.size, sn.out.bytes); f != nil {
		h.kind, p = outcomeFailed, pack(f)
	}
	sn.out.add(h, p)
}

func (sn *session) ripe() bool {
	sn.mu.Lock()
	defer sn.mu.Unlock()
	return sn.out.ripe(int(sn.open.Load()))
}

func (sn *session) fill(f *wire.Frame) bool {
	sn.mu.Lock()
	defer sn.mu.Unlock()
	sn.out.take(f)
	f.ClockUs = time.Since(sn.began).Microseconds()
	f.Version, f.Draining = sn.server.version.Load(), sn.server.draining.Load()
	return sn.out.bytes > 0
}
