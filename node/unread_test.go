package node_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node"
)

// Replies of largeBytes fill what an edge may hold, 24 MiB, with mostUnread of them.
const (
	largeBytes = 4 << 20
	mostUnread = 6
)

func withLargeValue(t *testing.T, test func(*testing.T, *site, *node.Node)) {
	onSite(t, func(t *testing.T, s *site) {
		n := start(t, s.config("a", "127.0.1.1"))
		s.form(n)
		must(t, s.bucket(n).Put(t.Context(), "large", make([]byte, largeBytes)))
		must(t, s.bucket(n).Put(t.Context(), "small", []byte("v")))
		test(t, s, n)
	})
}

func TestUnaryRepliesThatNoOneReadsAreBounded(t *testing.T) {
	withLargeValue(t, func(t *testing.T, s *site, n *node.Node) {
		connect := func() *grpc.ClientConn {
			conn, err := grpc.NewClient("passthrough:///"+n.Addr(), grpc.WithContextDialer(s.desk.Dial), grpc.WithTransportCredentials(insecure.NewCredentials()),
				grpc.WithStaticStreamWindowSize(64<<10), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(2*largeBytes)))
			must(t, err)
			t.Cleanup(func() { conn.Close() })
			return conn
		}
		kv := wire.NewKVClient(connect())
		get := func(key string) error { return errorOf(kv.Get(t.Context(), &wire.GetRequest{Key: []byte(key)})) }

		for _, hangUp := range []bool{false, true} {
			idle := connect()
			ctx, cancel := context.WithCancel(t.Context())
			for range mostUnread {
				must(t, get("large"))
				stream, err := idle.NewStream(ctx, new(grpc.StreamDesc), wire.KV_Get_FullMethodName)
				must(t, err)
				must(t, stream.SendMsg(&wire.GetRequest{Key: []byte("large")}))
				synctest.Wait()
			}
			if f := wire.FailureOf(get("large"), wire.Code_INTERNAL); f.Code != wire.Code_BUSY || f.RetryAfterMs == 0 {
				t.Errorf("one more large read got %v: %v", f.Code, f)
			}
			must(t, get("small"))

			if hangUp {
				idle.Close()
			}
			cancel()
			synctest.Wait()
			for tries := 0; get("large") != nil; tries++ {
				if runtime.GC(); !hangUp || tries == 100 {
					t.Fatalf("the room did not come back (after a hang-up: %t)", hangUp)
				}
			}
		}
	})
}

func TestHTTPRepliesThatNoOneReadsAreBounded(t *testing.T) {
	withLargeValue(t, func(t *testing.T, s *site, n *node.Node) {
		transport := &http.Transport{DialContext: func(ctx context.Context, _, addr string) (net.Conn, error) { return s.desk.Dial(ctx, addr) }}
		defer transport.CloseIdleConnections()
		get := func(key string, want int) io.Closer {
			t.Helper()
			q, err := http.NewRequestWithContext(t.Context(), http.MethodGet, fmt.Sprintf("http://%s/v1/kv/default/%s", n.HTTPAddr(), key), nil)
			must(t, err)
			reply, err := transport.RoundTrip(q) //nolint:bodyclose // the caller closes it
			must(t, err)
			if reply.StatusCode != want || (reply.Header.Get("Retry-After") != "") != (want == http.StatusTooManyRequests) {
				t.Errorf("GET %s: %s with %v, want %d", key, reply.Status, reply.Header, want)
			}
			return reply.Body
		}
		var unread []io.Closer
		for range mostUnread {
			unread = append(unread, get("large", http.StatusOK))
		}
		get("large", http.StatusTooManyRequests).Close()
		get("small", http.StatusOK).Close()
		for _, body := range unread {
			body.Close()
		}
		synctest.Wait()
		get("large", http.StatusOK).Close()
	})
}
