package node_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/crowd"
)

// open connects to addr, sends text, and lets the node take it.
func (s *site) open(addr, text string) net.Conn {
	conn, err := s.desk.Dial(s.t.Context(), addr)
	must(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	must(s.t, errorOf(io.WriteString(conn, text)))
	synctest.Wait()
	return conn
}

func wantReply(t *testing.T, conn net.Conn, want int) {
	t.Helper()
	must(t, conn.SetDeadline(time.Now().Add(time.Second)))
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	if reply.Body.Close(); reply.StatusCode != want {
		t.Errorf("got %s, want %d", reply.Status, want)
	}
}

func wantClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	must(t, conn.SetDeadline(time.Now().Add(time.Second)))
	if _, err := io.ReadAll(conn); err != nil {
		t.Errorf("the connection that was idle for longest is still open: %v", err)
	}
}

func TestACrowdOnHTTPLeavesRoomForProbes(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		n := start(t, s.config("a", "127.0.1.1"))
		s.form(n)
		const rest = " HTTP/1.1\r\nHost: localhost\r\n"
		var uploads, idle []net.Conn
		for range crowd.Client {
			uploads = append(uploads, s.open(n.HTTPAddr(), "PUT /v1/kv/default/k"+rest+"Content-Length: 1\r\n\r\n"))
		}
		for range crowd.Places - len(uploads) {
			idle = append(idle, s.open(n.HTTPAddr(), ""))
		}
		wantReply(t, s.open(n.HTTPAddr(), "GET /healthz"+rest+"\r\n"), http.StatusOK)
		wantClosed(t, idle[0])
		wantReply(t, s.open(n.HTTPAddr(), "GET /v1/kv/default/k"+rest+"\r\n"), http.StatusTooManyRequests)

		must(t, errorOf(io.WriteString(uploads[0], "v")))
		wantReply(t, uploads[0], http.StatusNoContent)
		wantReply(t, s.open(n.HTTPAddr(), "GET /v1/kv/default/k"+rest+"\r\n"), http.StatusOK)
	})
}

func TestACrowdOnGRPCLeavesRoomForMembersAndProbes(t *testing.T) {
	if testing.Short() {
		t.Skip("it opens thousands of gRPC connections")
	}
	onSite(t, func(t *testing.T, s *site) {
		a := start(t, s.config("a", "127.0.1.1"))
		s.form(a)
		connect := func() *grpc.ClientConn {
			conn, err := grpc.NewClient("passthrough:///"+a.Addr(), grpc.WithContextDialer(s.desk.Dial), grpc.WithTransportCredentials(insecure.NewCredentials()),
				grpc.WithReadBufferSize(0), grpc.WithWriteBufferSize(0))
			must(t, err)
			t.Cleanup(func() { conn.Close() })
			return conn
		}
		var last *grpc.ClientConn
		for range crowd.Client {
			last = connect()
			must(t, errorOf(grpc_reflection_v1.NewServerReflectionClient(last).ServerReflectionInfo(t.Context())))
		}
		synctest.Wait()
		get := func(conn *grpc.ClientConn) error {
			return errorOf(wire.NewKVClient(conn).Get(t.Context(), &wire.GetRequest{Key: []byte("k")}))
		}
		must(t, get(last))
		oldest := s.open(a.Addr(), "")
		for range crowd.Places - int(crowd.Client) - 1 {
			s.open(a.Addr(), "")
		}
		late := connect()
		wantWords(t, get(late), fmt.Sprint(crowd.Client, " connections"))
		wantClosed(t, oldest)
		must(t, errorOf(grpc_health_v1.NewHealthClient(late).Check(t.Context(), nil)))

		config := s.config("b", "127.0.1.2")
		config.Join = []string{a.Addr()}
		b := start(t, config)
		time.Sleep(5 * time.Second)
		must(t, s.bucket(b).Put(t.Context(), "k", nil, client.W(2)))
	})
}

func TestCallsThatSendNoRequestDoNotKeepProbesOut(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		k := s.keyed(1, 1)
		caller := k.conn(func(ctx context.Context, addr string) (net.Conn, error) {
			conn, err := s.desk.Dial(ctx, addr)
			return tls.Client(conn, &tls.Config{RootCAs: k.roots(), ServerName: "localhost"}), err
		})
		for range 16 {
			must(t, errorOf(caller.NewStream(t.Context(), new(grpc.StreamDesc), grpc_health_v1.Health_Check_FullMethodName)))
		}
		check := func() error { return errorOf(grpc_health_v1.NewHealthClient(caller).Check(t.Context(), nil)) }
		wantWords(t, check(), "too many calls")
		time.Sleep(11 * time.Second)
		must(t, check())

		long := metadata.AppendToOutgoingContext(t.Context(), "padding", strings.Repeat("x", 64<<10))
		wantWords(t, errorOf(grpc_health_v1.NewHealthClient(caller).Check(long, nil)), "header list size")
	})
}
