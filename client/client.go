package client

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/trust"
	"github.com/shoal/shoal/client/wire"
)

// A Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	seeds   []string
	timeout time.Duration
	log     *slog.Logger
	dial    link.Dialer
	prefer  string
	// caller reads the credential, if one was given.
	caller func() (*trust.Caller, error)
	hooks  []Hook
	lines  lines

	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup

	layout     atomic.Pointer[layout]
	haveLayout chan struct{}                    // closed once layout is set
	informant  atomic.Pointer[member]           // the last to tell of a newer layout
	retiring   sync.WaitGroup                   // the links of members that have gone
	newest     atomic.Pointer[wire.LayoutReply] // of any call, for its addresses
	noLayout   atomic.Pointer[wire.Failure]
	refusal    refusal
	stale      chan struct{} // asks for the layout to be fetched again
}

// A DialOption configures a Client.
type DialOption func(*Client)

// Timeout sets the deadline of a request whose context has none, and of each
// page of a scan. The default is 5 seconds.
func Timeout(d time.Duration) DialOption { return func(c *Client) { c.timeout = d } }

// Logger sets where the client logs. By default it logs nothing.
func Logger(l *slog.Logger) DialOption { return func(c *Client) { c.log = l } }

// Dialer sets how the client connects to a HOST:PORT address.
func Dialer(dial func(ctx context.Context, addr string) (net.Conn, error)) DialOption {
	return func(c *Client) { c.dial = dial }
}

// Prefer sends every request to the named member while it is healthy, such as
// one on the same machine. That member forwards the keys that it does not own.
func Prefer(member string) DialOption { return func(c *Client) { c.prefer = member } }

// Dial returns a client for the cluster at addrs, a comma-separated list of
// any of its members' HOST:PORT addresses. It fails only on bad arguments: it
// connects, finds the other members and reconnects in the background, until
// Close.
func Dial(ctx context.Context, addrs string, options ...DialOption) (*Client, error) {
	c := &Client{timeout: wire.DefaultTimeout, haveLayout: make(chan struct{}), stale: make(chan struct{}, 1)}
	c.refusal.first = make(chan struct{})
	for _, o := range options {
		o(c)
	}
	if c.timeout <= 0 {
		return nil, fmt.Errorf("%w: the timeout must be positive, not %v", ErrInvalid, c.timeout)
	}
	if c.log == nil {
		c.log = slog.New(slog.DiscardHandler)
	}
	if c.dial == nil {
		c.dial = link.DialTCP
	}
	if c.caller != nil {
		caller, err := c.caller()
		if err != nil {
			return nil, err
		}
		c.dial = caller.Dialer(c.dial)
	}
	for addr := range strings.SplitSeq(addrs, ",") {
		if addr = strings.TrimSpace(addr); addr == "" {
			continue
		}
		_, port, err := net.SplitHostPort(addr)
		if err == nil {
			_, err = strconv.ParseUint(port, 10, 16)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: the address %q is not HOST:PORT", ErrInvalid, trust.Redact(addr))
		}
		c.seeds = append(c.seeds, addr)
	}
	if len(c.seeds) == 0 {
		return nil, fmt.Errorf("%w: no address given; name a member as HOST:PORT", ErrInvalid)
	}
	c.ctx, c.cancel = context.WithCancel(context.WithoutCancel(ctx))
	c.wg.Go(c.followLayout)
	return c, nil
}

// Close ends all open requests and every goroutine of the client.
func (c *Client) Close() error {
	c.cancel()
	c.wg.Wait()
	return nil
}

// Ping returns nil once some member answers, and accepts the credential.
func (c *Client) Ping(ctx context.Context) (err error) {
	defer c.begin(ctx, Op{Name: "ping"}).end(&err)
	if c.caller != nil {
		// A link answers pings by itself, also after its token has ended.
		return c.admin(ctx, "ping", "", func(wire.AdminClient) error { return nil })
	}
	if _, f := c.send(ctx, request{method: wire.MethodPing, repeatable: true}); f != nil {
		return c.explain(ctx, "ping", "", f)
	}
	return nil
}

// deadline returns when a request that starts now must end.
func (c *Client) deadline(ctx context.Context) time.Time {
	if d, ok := ctx.Deadline(); ok {
		return d
	}
	return time.Now().Add(c.timeout)
}
