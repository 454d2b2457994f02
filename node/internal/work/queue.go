package work

import (
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
)

const (
	queueBytes = 32 << 20
	// overheadBytes is what a queued item costs beyond its body.
	overheadBytes = 256
	// runLength is the most requests that one worker takes at a time.
	runLength = 128
	// drainTime is about how long a full queue takes to make room.
	drainTime = 50 * time.Millisecond
)

// A job is a run of requests with their handler, or else a function.
type job struct {
	requests []link.Request
	handle   func(*link.Request)
	run      func()
	bytes    int
	queued   time.Time
}

// A queue holds jobs of one class. Its pool locks it.
type queue struct {
	rules
	jobs            []job
	bytes, requests int
}

// rules say when a queue is full. A longer queue would serve no more requests,
// and only serve them later.
type rules struct {
	maxBytes, runLength int
	// maxRequests, if set, keeps the wait short while requests are cheap. For
	// those that are not, the queue is also full while it holds two runs and its
	// oldest job has waited for longer than patience.
	maxRequests int
	patience    time.Duration
	refusal     *wire.Failure
}

var errBusy = wire.Busy(drainTime, "the node's queue is full; retry later")

func rulesFor(workers int) [classes]rules {
	return [classes]rules{
		Replica: {maxBytes: queueBytes, runLength: runLength, refusal: errBusy},
		Client:  {maxBytes: queueBytes, runLength: runLength, maxRequests: 2048 * workers, patience: 100 * time.Millisecond, refusal: errBusy},
		// Short runs keep a worker from being away from the other keys for long.
		Hot: {
			maxBytes: queueBytes / 2, runLength: runLength / 8, maxRequests: 512 * workers, patience: 50 * time.Millisecond,
			refusal: wire.Busy(drainTime, `the key is hot, and its queue is full; retry later, and see "shoal hot"`),
		},
	}
}

func (q *queue) full(now time.Time) bool {
	if q.bytes >= q.maxBytes || q.maxRequests == 0 {
		return q.bytes >= q.maxBytes
	}
	return q.requests >= q.maxRequests || q.requests >= 2*q.runLength && now.Sub(q.jobs[0].queued) > q.patience
}

func (q *queue) push(j job) {
	q.jobs, q.bytes, q.requests = append(q.jobs, j), q.bytes+j.bytes, q.requests+len(j.requests)
}

func (q *queue) pop() job {
	j := q.jobs[0]
	q.jobs[0] = job{}
	q.jobs, q.bytes, q.requests = q.jobs[1:], q.bytes-j.bytes, q.requests-len(j.requests)
	return j
}
