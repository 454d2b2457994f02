package httpapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/auth"
	"github.com/shoal/shoal/node/internal/crowd"
)

const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	// transferTimeout lets the largest value through at about 1 Mbit/s.
	transferTimeout = time.Minute
	// maxTimeout is the longest deadline that a request may ask for.
	maxTimeout  = time.Minute
	idleTimeout = 2 * time.Minute
)

// A Member is a node that is in a cluster.
type Member interface {
	// Do serves one request. The reply is nil if the method has none.
	Do(context.Context, wire.Method, wire.Message) (wire.Message, *wire.Failure)
	// Unready says why clients should use another member, or is nil.
	Unready() *wire.Failure
	Layout() *wire.LayoutReply
	Status(context.Context) *wire.ClusterStatus
	Buckets(context.Context) *wire.BucketList
	Query(context.Context, *wire.QueryRequest, func(*wire.QueryReply) error) error
	Inspect(context.Context, *wire.InspectRequest) (*wire.Inspection, error)
}

// Options describes a Server.
type Options struct {
	// Name is the node's.
	Name string
	// Hosts are the names and addresses, beside those of loopback, by which
	// requests may call the node.
	Hosts []string
	Log   *slog.Logger
	Guard *auth.Guard
	// TLS is set if the guard has keys.
	TLS *tls.Config
	// Metrics answers Prometheus.
	Metrics http.Handler
}

// A Server is a node's HTTP server. Until Open, it answers only what needs no cluster.
type Server struct {
	options     Options
	routes      []string
	http        http.Server
	member      atomic.Pointer[Member]
	uploads     *semaphore.Weighted
	unsent      link.Unsent
	connections sync.WaitGroup
	cancel      context.CancelFunc
}

// New returns a server that is not yet listening.
func New(o Options) *Server {
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{options: o, routes: routes(), uploads: semaphore.NewWeighted(uploadBytes), cancel: cancel}
	s.http = http.Server{
		Handler:           http.HandlerFunc(s.handle),
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       transferTimeout,
		WriteTimeout:      2*transferTimeout + maxTimeout, // it runs from the end of the header
		IdleTimeout:       idleTimeout,
		ErrorLog:          log.New(errorLog{o.Log}, "", 0),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				s.connections.Add(1)
			case http.StateClosed:
				s.connections.Done()
			}
		},
	}
	return s
}

// An errorLog takes the lines of net/http. Any stranger can fail a handshake, so
// that is not worth a warning.
type errorLog struct{ log *slog.Logger }

func (l errorLog) Write(line []byte) (int, error) {
	if text := strings.TrimSpace(string(line)); strings.HasPrefix(text, "http: TLS handshake error") {
		l.log.Debug(text)
	} else {
		l.log.Warn(text)
	}
	return len(line), nil
}

// Open begins to serve, now that the node is a member of a cluster.
func (s *Server) Open(m Member) { s.member.Store(&m) }

// Serve answers requests until Stop, or until l fails.
func (s *Server) Serve(l net.Listener) error {
	if l = new(crowd.Room).Listener(l); s.options.TLS != nil {
		l = tls.NewListener(l, s.options.TLS)
	}
	return s.http.Serve(l)
}

// Stop closes every connection, and waits for the handlers, which use the store.
func (s *Server) Stop() {
	s.http.Close() // waits for Serve, so no connection is counted after it
	s.cancel()
	s.connections.Wait()
}

// A call is one request on its way through the server.
type call struct {
	server *Server
	w      http.ResponseWriter
	r      *http.Request
	ctx    context.Context

	// What the request asks for. The bucket and the key are empty where it has none.
	operation   *operation
	bucket, key string
	params      params

	member Member // nil while the node is blank
	// replyBytes is what the call has added to the server's unsent.
	replyBytes int
}

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	c := &call{server: s, w: w, r: r, ctx: r.Context()}
	defer c.releaseReply()
	confine(w.Header())
	if p := c.serve(); p != nil {
		c.fail(p)
	}
}

func (c *call) serve() *problem {
	if p := c.route(); p != nil {
		return p
	}
	if p := c.admit(); p != nil {
		return p
	}
	if !c.operation.access.public { // so probes pass, and no stranger keeps a place
		place := c.ctx.Value(http.LocalAddrContextKey).(crowd.Place)
		if f := place.Begin(crowd.Client); f != nil {
			return problemOf(f)
		}
		defer place.End()
	}
	if m := c.server.member.Load(); m != nil {
		c.member = *m
	} else if !c.operation.whileBlank {
		return problemOf(wire.Blank())
	}
	return c.operation.serve(c)
}

// timed returns a context that ends once the request's timeout has passed from now.
func (c *call) timed() (context.Context, context.CancelFunc) {
	return context.WithTimeout(c.ctx, cmp.Or(c.params.timeout, wire.DefaultTimeout))
}

// ask puts a request to the coordinator. Its time runs from here, so a slow
// upload uses none of it. The reply to an overwrite is nil.
func ask[R any](c *call, method wire.Method, q wire.Message) (*R, *problem) {
	ctx := c.ctx
	if c.params.timeout > 0 { // the default needs no context of its own
		var cancel context.CancelFunc
		ctx, cancel = c.timed()
		defer cancel()
	}
	reply, f := c.member.Do(ctx, method, q)
	if f == nil && reply != nil {
		f = c.holdReply(method, reply.SizeVT())
	}
	if f != nil {
		return nil, problemOf(f)
	}
	typed, _ := any(reply).(*R)
	return typed, nil
}

// holdReply counts a reply until the caller has read it, if there is room.
func (c *call) holdReply(method wire.Method, size int) *wire.Failure {
	if size <= link.SmallReplyBytes {
		return nil
	}
	f := c.server.unsent.Refusal(method, size)
	if f == nil {
		c.replyBytes += size
		c.server.unsent.Add(size)
	}
	return f
}

func (c *call) releaseReply() {
	if c.replyBytes > 0 {
		c.server.unsent.Add(-c.replyBytes)
	}
}
