package client

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"sync"
	"time"
)

// patientTimeouts is for how many timeouts a row is tried.
const patientTimeouts = 4

// A writeFunc makes one attempt to store a row's value i. Those before it
// have been stored.
type writeFunc func(ctx context.Context, row Row, i int) error

// A loader is one call of PutRows or MergeRows.
type loader struct {
	write    writeFunc
	timeout  time.Duration
	progress func(Progress)
	// held bounds the rows in memory, and flying those on their way. The gap
	// between the two lets rows flow past those that wait.
	held, flying *window

	mu sync.Mutex
	// behind has an entry for each key being written: its later rows.
	behind  map[string][]Row
	done    Progress
	failure error // of the first row that failed
	doubt   error // of the first row that was left in doubt
}

func newLoader(write writeFunc, timeout time.Duration, progress func(Progress)) *loader {
	return &loader{
		write: write, timeout: timeout, progress: progress, behind: map[string][]Row{},
		held: newWindow(heldBytes, heldBytes), flying: newWindow(leastFlyingBytes, mostFlyingBytes),
	}
}

func (l *loader) load(ctx context.Context, rows iter.Seq2[Row, error]) error {
	// A failure ends retries and new rows, but not attempts that are under way:
	// cancelling those would leave them in doubt.
	going, stop := context.WithCancel(ctx)
	defer stop()
	err := l.feed(going, rows, func(row Row) {
		for more := true; more; {
			if row, more = l.finish(row, l.store(ctx, going, row), stop); more {
				l.flying.take(weight(row))
			}
		}
	})
	switch {
	case l.failure == nil:
		return err
	case l.doubt == nil || errors.Is(l.failure, ErrIndeterminate):
		return l.failure
	}
	return errors.Join(l.failure, l.doubt)
}

// feed gives each row to a worker, or queues it behind its key, and returns
// when the workers have finished. They are used again because a new goroutine
// would have to grow its stack for every row.
func (l *loader) feed(going context.Context, rows iter.Seq2[Row, error], work func(Row)) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	idle := make(chan Row)
	defer close(idle)
	for row, err := range rows {
		if err != nil {
			return err
		}
		if err := going.Err(); err != nil {
			return err
		}
		l.held.take(weight(row))
		if row = row.clone(); l.queue(row) {
			continue
		}
		l.flying.take(weight(row))
		select {
		case idle <- row:
		default:
			workers.Go(func() {
				for row, more := row, true; more; row, more = <-idle {
					work(row)
				}
			})
		}
	}
	return nil
}

// queue puts row behind an earlier one with its key, if there is one.
func (l *loader) queue(row Row) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	later, busy := l.behind[row.Key]
	if busy {
		later = append(later, row)
	}
	l.behind[row.Key] = later
	return busy
}

// An attempt is a context with a deadline but no timer, which would cost about
// as much as the write. The client keeps a request's deadline by itself.
type attempt struct {
	context.Context
	deadline time.Time
}

func (a attempt) Deadline() (time.Time, bool) {
	if outer, ok := a.Context.Deadline(); ok && outer.Before(a.deadline) {
		return outer, true
	}
	return a.deadline, true
}

// An outcome is how a row ended.
type outcome struct {
	err   error
	doubt error // of its last attempt that may have been applied
}

// store writes a row that has its room in l.flying, and gives that back.
func (l *loader) store(ctx, going context.Context, row Row) (o outcome) {
	var giveUp time.Time // set by the first failure
	retry := newBackoff()
	for next := 0; ; {
		if going.Err() != nil {
			l.flying.give(weight(row), steady)
			return outcome{going.Err(), o.doubt}
		}
		deadline := time.Now().Add(l.timeout)
		o.err = l.write(attempt{ctx, deadline}, row, next)
		if o.err != nil && giveUp.IsZero() {
			giveUp = deadline.Add((patientTimeouts - 1) * l.timeout)
		}
		pace := faster
		if time.Until(deadline) < l.timeout*3/4 {
			pace = slower
		}
		switch closed := errors.Is(o.err, ErrClosed); {
		case o.err == nil:
			if next++; next < len(row.Values) {
				continue
			}
		case errors.Is(o.err, ErrIndeterminate):
			// Until its deadline this attempt can still land, and would replace
			// a later row. The row starts over, so that no sibling is doubled.
			if o.doubt, next = o.err, 0; closed || !deadline.Before(giveUp) {
				break
			}
			l.flying.give(weight(row), pace)
			select {
			case <-time.After(time.Until(deadline)):
			case <-going.Done():
				return o
			}
			l.flying.take(weight(row))
			continue
		case RetryAfter(o.err) > 0:
			// A rate is no fault, so the wait does not use up the row's time.
			if o.doubt == nil {
				giveUp = time.Time{}
			}
			if retry.outwait(going, RetryAfter(o.err)) {
				continue
			}
		case errors.Is(o.err, ErrBusy) || errors.Is(o.err, ErrUnavailable):
			// The row keeps its room, which holds back the rows behind it.
			if !closed && retry.sleep(going, giveUp) {
				continue
			}
		}
		l.flying.give(weight(row), pace)
		return o
	}
}

// finish records how row ended, and returns the next row with its key.
func (l *loader) finish(row Row, o outcome, stop func()) (next Row, more bool) {
	defer l.held.give(weight(row), steady)
	l.mu.Lock()
	defer l.mu.Unlock()
	if o.err == nil {
		l.done.Rows++
		l.done.Bytes += row.Size()
		if o.doubt != nil {
			l.done.Rewritten++
		}
		if l.progress != nil {
			l.progress(l.done)
		}
	} else {
		l.failure, l.doubt = cmp.Or(l.failure, o.err), cmp.Or(l.doubt, o.doubt)
		stop()
	}
	later := l.behind[row.Key]
	if len(later) == 0 {
		delete(l.behind, row.Key)
		return Row{}, false
	}
	next, later[0] = later[0], Row{}
	l.behind[row.Key] = later[1:]
	return next, true
}
