package link

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/shoal/shoal/client/wire"
)

// A Dialer opens a connection to a HOST:PORT address.
type Dialer func(ctx context.Context, addr string) (net.Conn, error)

// DialTCP is the Dialer of the real network.
func DialTCP(ctx context.Context, addr string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

// WindowBytes is the flow-control window of every stream and connection. A
// fixed window spares the ping that gRPC otherwise sends with each burst.
const WindowBytes = 4 << 20

// A Conn is a gRPC connection for one attempt at something. Making a new one
// for the next attempt resolves the name again, and leaves gRPC's backoff out.
type Conn struct {
	*grpc.ClientConn
	dialErr atomic.Pointer[error]
	bearer  bearer
}

// A Bearer is a connection from a Dialer that has made sure of the other end,
// and has a token to show it. So a token cannot travel on any other connection.
type Bearer interface {
	net.Conn
	Token() string
}

// A bearer gives each call the token of the connection, which gRPC has dialled
// by the time that it asks.
type bearer struct {
	headers atomic.Pointer[map[string]string]
}

func (b *bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	if headers := b.headers.Load(); headers != nil {
		return *headers, nil
	}
	return nil, nil
}

// RequireTransportSecurity is false because gRPC cannot see a Dialer's TLS.
func (*bearer) RequireTransportSecurity() bool { return false }

// NewConn returns a connection to addr, which dials on first use.
func NewConn(dial Dialer, addr string) (*Conn, error) {
	c := new(Conn)
	var err error
	c.ClientConn, err = grpc.NewClient("passthrough:///shoal",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			conn, err := dial(ctx, addr)
			if err != nil {
				c.dialErr.Store(&err)
			} else if b, ok := conn.(Bearer); ok {
				c.bearer.headers.Store(&map[string]string{"authorization": "Bearer " + b.Token()})
			}
			return conn, err
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithPerRPCCredentials(&c.bearer),
		grpc.WithDisableRetry(),
		grpc.WithStaticStreamWindowSize(WindowBytes),
		grpc.WithStaticConnWindowSize(WindowBytes),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(wire.Codec{}), grpc.MaxCallRecvMsgSize(MaxMessageBytes)),
	)
	return c, err
}

// Explain turns the error of a call on c into a failure in plain words.
func (c *Conn) Explain(err error) *wire.Failure {
	if dialErr := c.dialErr.Load(); dialErr != nil {
		err = *dialErr
	}
	return wire.FailureOf(err, wire.Code_UNREACHABLE)
}

// A Target says where a link leads.
type Target struct {
	// Addr is asked before each attempt.
	Addr func() string
	Dial Dialer
	// Open makes the gRPC call.
	Open func(context.Context, grpc.ClientConnInterface) (Stream, error)
	// Heard, if set, is given the version of the other end's layout, with every frame.
	Heard func(version uint64)
}

const (
	connectTimeout = 1500 * time.Millisecond
	firstBackoff   = 25 * time.Millisecond
	maxBackoff     = time.Second
)

// run keeps a stream open until the link is closed.
func (l *Link) run() {
	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
		select {
		case <-l.retry:
		default:
		}
		began := time.Now()
		reason, silent := l.stream()
		if l.is(up) && !silent && time.Since(began) > firstBackoff {
			// The other end may only have restarted: let calls wait for one try.
			l.fail(connecting, reason)
			backoff = firstBackoff / 2
			continue
		}
		revived := len(l.retry) > 0 && !l.is(up)
		if revived {
			continue // this attempt began before the news
		}
		l.fail(down, reason)
		select {
		case <-l.ctx.Done():
			return
		case <-l.retry:
		case <-time.After(backoff):
		}
	}
}

// stream dials, and serves one stream until it ends.
func (l *Link) stream() (reason string, silent bool) {
	conn, err := NewConn(l.target.Dial, l.target.Addr())
	if err != nil {
		return err.Error(), false
	}
	defer conn.Close()
	ctx, end := context.WithCancelCause(l.ctx)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer end(nil)

	timeout := time.AfterFunc(connectTimeout, func() { end(errSilent) })
	defer timeout.Stop()
	s, err := l.target.Open(ctx, conn)
	in := inbox{maxMessageBytes: MaxMessageBytes}
	var replies []reply
	for first := true; err == nil; first = false {
		var f *wire.Frame
		if f, err = s.Recv(); err != nil {
			break
		}
		replies, err = l.receive(f, first, &in, replies[:0])
		if first {
			timeout.Stop()
			// Recv reports why a Send failed.
			wg.Go(func() { _ = send(ctx, s, l.wake, l) })
			wg.Go(func() { end(keepBeat(ctx, l.wake, &l.silentBeats)) })
		}
	}
	switch {
	case errors.Is(context.Cause(ctx), errSilent):
		return errSilent.Error(), true
	case l.is(up) && len(status.Convert(err).Details()) == 0:
		return "the connection broke", false
	}
	return conn.Explain(err).Message, false
}

func (l *Link) ripe() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.out.ripe(l.sentCallsLocked())
}

// sentCallsLocked is about how many open calls have left the outbox.
func (l *Link) sentCallsLocked() int { return l.calls.count - l.out.added }

func (l *Link) fill(f *wire.Frame) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.out.take(f)
	l.sentID = l.calls.lastID
	f.ClockUs = l.offset.best.Microseconds() - 1 // the deadlines were rounded too
	return l.out.bytes > 0
}
