package work

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
)

// A Class is one of a Pool's queues.
type Class int

// Replica work comes first, because it finishes requests that have begun.
const (
	Replica Class = iota
	Client
)

const (
	queueBytes = 32 << 20
	// overheadBytes is what a queued item costs beyond its body.
	overheadBytes = 256
	// runLength is the most requests that one worker takes at a time.
	runLength = 128
)

// A job is a run of requests with their handler, or else a function.
type job struct {
	requests []link.Request
	handle   func(*link.Request)
	run      func()
	bytes    int
}

type queue struct {
	jobs  []job
	bytes int
}

// A Pool is a few workers for short jobs, which may read the disk but never
// wait for a peer or a sync. It takes no client work until Open.
type Pool struct {
	mu     sync.Mutex
	ready  sync.Cond
	queues [2]queue
	open   bool
	closed bool
	wg     sync.WaitGroup
	served atomic.Uint64
}

// NewPool starts the workers.
func NewPool() *Pool {
	p := new(Pool)
	p.ready.L = &p.mu
	for range max(2, min(runtime.GOMAXPROCS(0), runtime.NumCPU())) {
		p.wg.Go(p.work)
	}
	return p
}

// Open lets client work begin.
func (p *Pool) Open() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open = true
	p.ready.Broadcast()
}

// Close refuses new jobs, and waits for those that are queued.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.Open()
	p.wg.Wait()
}

// Serve queues requests for handle, and answers those that do not fit.
func (p *Pool) Serve(class Class, requests []link.Request, handle func(*link.Request)) {
	p.served.Add(uint64(len(requests)))
	for len(requests) > 0 {
		j := job{requests: requests[:min(len(requests), runLength)], handle: handle}
		requests = requests[len(j.requests):]
		for i := range j.requests {
			j.bytes += overheadBytes + len(j.requests[i].Body)
		}
		if f := p.add(class, j); f != nil {
			for i := range j.requests {
				j.requests[i].Reply(nil, f)
			}
		}
	}
}

// Run queues, as replica work, a function that holds on to the given bytes.
func (p *Pool) Run(bytes int, run func()) *wire.Failure {
	return p.add(Replica, job{run: run, bytes: overheadBytes + bytes})
}

func (p *Pool) add(class Class, j job) *wire.Failure {
	p.mu.Lock()
	defer p.mu.Unlock()
	q := &p.queues[class]
	switch {
	case p.closed:
		return wire.Stopping()
	case q.bytes >= queueBytes:
		return busy()
	}
	q.jobs, q.bytes = append(q.jobs, j), q.bytes+j.bytes
	p.ready.Signal()
	return nil
}

func busy() *wire.Failure { return wire.Fail(wire.Code_BUSY, "the node's queue is full; retry later") }

func (p *Pool) work() {
	for {
		j, ok := p.next()
		if !ok {
			return
		}
		for i := range j.requests {
			j.handle(&j.requests[i])
		}
		if j.run != nil {
			j.run()
		}
	}
}

func (p *Pool) next() (job, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		q := &p.queues[Replica]
		if len(q.jobs) == 0 && p.open {
			q = &p.queues[Client]
		}
		if len(q.jobs) > 0 {
			j := q.jobs[0]
			q.jobs[0] = job{}
			q.jobs, q.bytes = q.jobs[1:], q.bytes-j.bytes
			return j, true
		}
		if p.closed {
			return job{}, false
		}
		p.ready.Wait()
	}
}
