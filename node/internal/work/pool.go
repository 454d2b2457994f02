package work

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
)

// A Class is one of a Pool's queues.
type Class int

// Replica work comes first, because it finishes requests that have begun. The
// other two take turns, so that hot keys cannot starve the rest.
const (
	Replica Class = iota
	Client
	Hot
	classes
)

// A Pool is a few workers for short jobs, which may read the disk but never
// wait for a peer or a sync. It takes no client work until Open.
type Pool struct {
	mu     sync.Mutex
	ready  sync.Cond
	queues [classes]queue
	last   Class // the one of Client and Hot that had the last turn
	open   bool
	closed bool
	wg     sync.WaitGroup
	served atomic.Uint64
}

// NewPool starts the workers.
func NewPool() *Pool {
	p := new(Pool)
	p.ready.L = &p.mu
	workers := max(2, min(runtime.GOMAXPROCS(0), runtime.NumCPU()))
	for class, r := range rulesFor(workers) {
		p.queues[class].rules = r
	}
	for range workers {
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
	now, length := time.Now(), p.queues[class].runLength
	mayPart := class != Replica && len(requests) > length
	for len(requests) > 0 {
		j := job{requests: requests[:min(len(requests), length)], handle: handle, queued: now}
		if mayPart {
			j.requests = link.Detach(j.requests)
		}
		for i := range j.requests {
			j.bytes += overheadBytes + len(j.requests[i].Body)
		}
		if f := p.add(class, j); f != nil {
			link.Refuse(requests, f)
			return
		}
		requests = requests[len(j.requests):]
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
	case q.full(j.queued):
		return q.refusal
	}
	q.push(j)
	p.ready.Signal()
	return nil
}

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
		if q := &p.queues[Replica]; len(q.jobs) > 0 {
			return q.pop(), true
		}
		turns := [...]Class{Client, Hot}
		if p.last == Client {
			turns = [...]Class{Hot, Client}
		}
		for _, class := range turns {
			if q := &p.queues[class]; p.open && len(q.jobs) > 0 {
				p.last = class
				return q.pop(), true
			}
		}
		if p.closed {
			return job{}, false
		}
		p.ready.Wait()
	}
}
