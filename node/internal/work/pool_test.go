package work

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
)

// refusals notes the codes that requests are answered with.
type refusals []wire.Code

func (r *refusals) requests(count, size int) []link.Request {
	request := link.LocalRequest(wire.MethodPut, new(make(wire.Raw, size)), time.Now().Add(time.Minute), func(_ wire.Message, f *wire.Failure) {
		*r = append(*r, f.Code)
	})
	return slices.Repeat([]link.Request{request}, count)
}

func (r *refusals) want(t *testing.T, codes ...wire.Code) {
	t.Helper()
	if synctest.Wait(); !slices.Equal(*r, codes) {
		t.Errorf("the refusals are %v, want %v", *r, codes)
	}
	*r = nil
}

func TestReplicaWorkComesBeforeClientWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, release := blocked(t)
		var order []Class
		for _, class := range []Class{Client, Replica, Client, Replica} {
			p.Serve(class, new(refusals).requests(1, 0), func(*link.Request) { order = append(order, class) })
		}
		release <- struct{}{}
		if synctest.Wait(); !slices.Equal(order, []Class{Replica, Replica, Client, Client}) {
			t.Errorf("the classes ran in the order %v", order)
		}
	})
}

func TestAFullQueueRefusesAtOnceAndCloseRunsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 1 << 20
		var refused refusals
		var ran atomic.Int32
		p, handle := NewPool(), func(*link.Request) { ran.Add(1) }
		one := refused.requests(1, size-overheadBytes)
		for range queueBytes / size {
			p.Serve(Client, one, handle) // these wait for Open
		}
		refused.want(t)
		p.Serve(Client, refused.requests(2, 0), handle)
		refused.want(t, wire.Code_BUSY, wire.Code_BUSY)

		p.Serve(Replica, refused.requests(2*runLength+1, 0), handle)
		if refused.want(t); ran.Swap(0) != 2*runLength+1 {
			t.Error("before Open, the replica work and nothing else should have run")
		}
		if p.Close(); ran.Load() != queueBytes/size {
			t.Errorf("Close ran %d of the queued requests", ran.Load())
		}
		p.Serve(Replica, one, handle)
		refused.want(t, wire.Code_UNREACHABLE)
	})
}

func TestTasksAreBoundedAndEndAtTheirDeadlineOrAtClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var refused refusals
		var ended atomic.Int32
		tasks := NewTasks()
		start := func(count int) {
			for _, r := range refused.requests(count, 0) {
				tasks.Go(&r, queueBytes/2-taskBytes, func(ctx context.Context) {
					<-ctx.Done()
					ended.Add(1)
				})
			}
		}
		start(3)
		refused.want(t, wire.Code_BUSY)
		time.Sleep(time.Minute)
		synctest.Wait()
		start(2)
		refused.want(t)
		began := time.Now()
		if tasks.Close(); ended.Load() != 4 || time.Since(began) > 0 {
			t.Errorf("%d tasks had ended after a Close of %v", ended.Load(), time.Since(began))
		}
		start(1)
		refused.want(t, wire.Code_UNREACHABLE)
	})
}

func TestBackgroundWorkRestsOnlyOnAMemberInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPool()
		defer p.Close()
		for _, test := range []struct {
			requests   int
			step, rest time.Duration
		}{
			{0, 100 * time.Millisecond, 0},
			{busyRate / 10, 100 * time.Millisecond, 0},
			{busyRate/10 + 1, 100 * time.Millisecond, restFactor * 100 * time.Millisecond},
			{20 * busyRate, 10 * time.Second, longestRest},
		} {
			pace := p.Pacer()
			p.Serve(Replica, new(refusals).requests(test.requests, 0), func(*link.Request) {})
			time.Sleep(test.step)
			began := time.Now()
			if err := pace(t.Context()); err != nil || time.Since(began) != test.rest {
				t.Errorf("with %+v it rested for %v, %v", test, time.Since(began), err)
			}
		}
	})
}

// blocked returns an open pool whose workers each wait for a value on release.
func blocked(t *testing.T) (p *Pool, release chan struct{}) {
	p, release = NewPool(), make(chan struct{})
	p.Open()
	for range max(2, runtime.GOMAXPROCS(0)) {
		if f := p.Run(0, func() { <-release }); f != nil {
			t.Fatal(f)
		}
	}
	synctest.Wait()
	t.Cleanup(func() {
		close(release)
		p.Close()
	})
	return p, release
}

func TestAFloodForAHotKeyIsRefusedAndHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, release := blocked(t)
		var refused refusals
		var order []Class
		room, run := p.queues[Hot].maxRequests, p.queues[Hot].runLength
		p.Serve(Hot, refused.requests(room+2, 0), func(*link.Request) { order = append(order, Hot) })
		refused.want(t, wire.Code_BUSY, wire.Code_BUSY)
		for range 2 {
			p.Serve(Client, refused.requests(1, 0), func(*link.Request) { order = append(order, Client) })
		}
		release <- struct{}{}
		refused.want(t)
		if len(order) != room+2 || order[0] != Client || order[1+run] != Client {
			t.Errorf("%d requests ran, and the first in the order %v", len(order), order[:2+run])
		}
	})
}

func TestAQueueThatStandsRefusesUnlessItIsShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, release := blocked(t)
		var refused refusals
		serve := func(count int) { p.Serve(Client, refused.requests(count, 0), func(*link.Request) {}) }
		serve(2*runLength - 1)
		time.Sleep(p.queues[Client].patience + 1)
		serve(1)
		refused.want(t)
		serve(1)
		refused.want(t, wire.Code_BUSY)

		release <- struct{}{}
		synctest.Wait()
		serve(3 * runLength)
		refused.want(t)
	})
}
