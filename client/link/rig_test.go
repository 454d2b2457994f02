package link

import (
	"context"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"

	"github.com/shoal/shoal/chaos/simnet"
	"github.com/shoal/shoal/client/wire"
)

const (
	farAddr = "127.0.0.2:7420"
	// farLimit is the longest message that the far end takes.
	farLimit = 4 * chunkBytes
)

// A rig is a link and its far end, over gRPC on a simulated network. The far
// end answers nothing but pings: its requests wait for the test.
type rig struct {
	*Link
	t         *testing.T
	network   *simnet.Network
	near, far *simnet.Host
	server    *grpc.Server
	requests  chan Request
	ended     chan error // how each session ended
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, network: simnet.New(1), requests: make(chan Request, 2*maxCalls), ended: make(chan error, 100)}
	r.near, r.far = r.network.Host("127.0.0.1"), r.network.Host("127.0.0.2")
	r.listen()
	r.Link = New(Target{Addr: func() string { return farAddr }, Dial: r.near.Dial,
		Open: func(ctx context.Context, conn grpc.ClientConnInterface) (Stream, error) {
			return wire.NewKVClient(conn).Link(ctx)
		},
	})
	t.Cleanup(func() {
		r.Close()
		r.network.PowerOff(r.far)
		r.server.Stop()
	})
	return r
}

// onRig runs test on fake time, with a link that is up.
func onRig(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.Connect()
		if synctest.Wait(); !r.Up() {
			t.Fatalf("the link is not up: %v", r.Err())
		}
		test(t, r)
	})
}

type farEnd struct {
	wire.UnimplementedKVServer
	rig *rig
}

func (f farEnd) Link(s wire.KV_LinkServer) error {
	err := new(Server).Serve(s.Context(), s, farLimit, func(requests []Request) {
		for _, request := range requests {
			f.rig.requests <- request
		}
	})
	f.rig.ended <- err
	return err
}

func (r *rig) listen() {
	listener, err := r.far.Listen(farAddr)
	if err != nil {
		r.t.Fatal(err)
	}
	r.server = grpc.NewServer(grpc.ForceServerCodecV2(wire.Codec{}))
	wire.RegisterKVServer(r.server, farEnd{rig: r})
	go func(s *grpc.Server, l net.Listener) { _ = s.Serve(l) }(r.server, listener)
}

// arrived returns the requests that have come since it was last called.
func (r *rig) arrived() (requests []Request) {
	for synctest.Wait(); len(r.requests) > 0; {
		requests = append(requests, <-r.requests)
	}
	return requests
}

func call(body string, timeout time.Duration) Call {
	return Call{Method: wire.MethodPut, Body: new(wire.Raw(body)), Deadline: time.Now().Add(timeout), Patience: 100 * time.Millisecond}
}

func echo(r Request) { r.Reply(new(wire.Raw(r.Body)), nil) }

// An ending is a Handler that notes what it hears.
type ending struct {
	mu      sync.Mutex
	done    int
	overdue []time.Duration
	reply   string
	failure *wire.Failure
}

func (e *ending) Done(reply []byte, failure *wire.Failure) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.done, e.reply, e.failure = e.done+1, string(reply), failure
}

func (e *ending) Overdue(waited time.Duration) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.overdue = append(e.overdue, waited)
	return len(e.overdue) == 2
}

func (r *rig) start(c Call) *ending {
	r.t.Helper()
	e := new(ending)
	if f := r.Start(c, e); f != nil {
		r.t.Fatal(f)
	}
	return e
}

func (e *ending) wantOpen(t *testing.T) {
	t.Helper()
	synctest.Wait()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.done != 0 {
		t.Errorf("the call ended early, with %.40q and %v", e.reply, e.failure)
	}
}

func (e *ending) wantReply(t *testing.T, reply string) {
	t.Helper()
	if synctest.Wait(); e.done != 1 || e.failure != nil || e.reply != reply {
		t.Errorf("the call ended %d times, with %.40q and %v; want %.40q", e.done, e.reply, e.failure, reply)
	}
}

func (e *ending) wantFailure(t *testing.T, code wire.Code, words string) {
	t.Helper()
	if synctest.Wait(); e.done != 1 {
		t.Errorf("the call ended %d times", e.done)
	}
	wantFailure(t, e.failure, code, words)
}

func wantFailure(t *testing.T, f *wire.Failure, code wire.Code, words string) {
	t.Helper()
	if f == nil || f.Code != code || !strings.Contains(f.Message, words) {
		t.Errorf("the failure is %v %q, want %v with %q", f.GetCode(), f.GetMessage(), code, words)
	}
}
