package work

import (
	"context"
	"sync"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
)

// taskBytes is what a task costs beyond the bytes that it holds: its stack.
const taskBytes = 8 << 10

// Tasks gives a goroutine to each request that has to wait for peers or syncs.
type Tasks struct {
	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup

	mu    sync.Mutex
	bytes int
}

// NewTasks returns an empty set of tasks.
func NewTasks() *Tasks {
	t := new(Tasks)
	t.ctx, t.cancel = context.WithCancel(context.Background())
	return t
}

// Go runs a task for r that may hold extraBytes, or answers r if there is no
// room. The task's context ends at r's deadline, or at Close.
func (t *Tasks) Go(r *link.Request, extraBytes int, task func(context.Context)) {
	if f := t.Try(r, extraBytes, task); f != nil {
		r.Reply(nil, f)
	}
}

// Try is Go, but leaves it to the caller to answer r if there is no room.
func (t *Tasks) Try(r *link.Request, extraBytes int, task func(context.Context)) *wire.Failure {
	bytes := taskBytes + len(r.Body) + extraBytes
	if f := t.admit(bytes); f != nil {
		return f
	}
	go func() {
		defer t.wg.Done()
		ctx, cancel := context.WithDeadline(t.ctx, r.Deadline)
		defer cancel()
		task(ctx)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.bytes -= bytes
	}()
	return nil
}

func (t *Tasks) admit(bytes int) *wire.Failure {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.ctx.Err() != nil:
		return wire.Stopping()
	case t.bytes >= queueBytes:
		return errBusy
	}
	t.bytes += bytes
	t.wg.Add(1)
	return nil
}

// Close cancels the tasks and waits for them.
func (t *Tasks) Close() {
	t.mu.Lock()
	t.cancel()
	t.mu.Unlock()
	t.wg.Wait()
}
