package node_test

import (
	"context"
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node"
	"github.com/shoal/shoal/ring"
)

// stock starts a blank node on a real socket, and connects as any gRPC program would.
func stock(t *testing.T) (context.Context, *node.Node, *grpc.ClientConn) {
	n := start(t, onLoopback(t, "a"))
	conn, err := grpc.NewClient(n.Addr(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return within(t, time.Minute), n, conn
}

func formAlone(ctx context.Context, t *testing.T, n *node.Node) {
	must(t, errorOf(node.Init(ctx, []string{n.Addr()}, node.InitOptions{})))
}

func wantStatus(t *testing.T, err error, code codes.Code, class wire.Code, words string) {
	t.Helper()
	if got := wire.FailureOf(err, wire.Code_INTERNAL).Code; status.Code(err) != code || got != class {
		t.Errorf("want %v and %v, got %v and: %v", code, class, got, err)
	}
	wantWords(t, err, words)
}

func TestUnaryCallsReachTheSameDataAsTheClient(t *testing.T) {
	ctx, n, conn := stock(t)
	formAlone(ctx, t, n)
	kv, key := wire.NewKVClient(conn), []byte("k\xff")
	b := dial(t, n.Addr()).Bucket("default")

	must(t, errorOf(kv.Put(ctx, &wire.PutRequest{Key: key, Value: []byte("unary")})))
	wantValue(t, b, string(key), "unary")
	must(t, b.Put(ctx, "other", []byte("linked")))
	read, err := kv.Get(context.WithoutCancel(ctx), &wire.GetRequest{Key: key}) // with no deadline
	must(t, err)
	written, err := kv.Put(ctx, &wire.PutRequest{Key: key, Value: []byte("new"), Version: &read.Version})
	if err != nil || len(written.Values) != 1 || string(written.Values[0].Data) != "new" {
		t.Fatalf("a write with a version gave %v, %v", written, err)
	}

	var values []string
	for after := []byte(nil); ; {
		page, err := kv.Scan(ctx, &wire.ScanRequest{After: after, Limit: 1})
		if err != nil || len(page.Entries) != 1 {
			t.Fatalf("a page of one is %v, %v", page, err)
		}
		values = append(values, string(page.Entries[0].Values[0].Data))
		if after = page.Cursor; len(after) == 0 {
			break
		}
	}
	if !slices.Equal(values, []string{"new", "linked"}) {
		t.Errorf("the scan gave %q", values)
	}

	// The server checks for itself what the Go client would have refused.
	for words, q := range map[string]*wire.PutRequest{
		"key is empty": {},
		"level 9":      {Key: key, Consistency: &wire.Consistency{Level: 9}},
		"count of 4":   {Key: key, Consistency: &wire.Consistency{Count: 4}},
		"version":      {Key: key, Version: new("forged")},
		"TTL of -1":    {Key: key, TtlMs: new(int64(-1))},
		"not both":     {Key: key, TtlMs: new(int64(1)), ExpiresMs: 1},
		"after 1970":   {Key: key, ExpiresMs: -1},
	} {
		wantStatus(t, errorOf(kv.Put(ctx, q)), codes.InvalidArgument, wire.Code_INVALID, words)
	}
	wantStatus(t, errorOf(kv.Put(ctx, &wire.PutRequest{Key: make([]byte, wire.MaxKeyBytes+1)})), codes.InvalidArgument, wire.Code_TOO_LARGE, "1024")
	wantStatus(t, errorOf(kv.Put(ctx, &wire.PutRequest{Key: key, Value: make([]byte, wire.MaxValueBytes+1)})), codes.InvalidArgument, wire.Code_TOO_LARGE, "8 MiB")
	wantStatus(t, errorOf(kv.Delete(ctx, &wire.DeleteRequest{Bucket: "nope", Key: key})), codes.NotFound, wire.Code_NO_BUCKET, "nope")
	wantValue(t, b, string(key), "new")

	must(t, errorOf(kv.Put(ctx, &wire.PutRequest{Key: key, Value: make([]byte, wire.MaxValueBytes)})))
	must(t, errorOf(kv.Delete(ctx, &wire.DeleteRequest{Key: key})))
	if e, err := kv.Get(ctx, &wire.GetRequest{Key: key}); err != nil || len(e.Values) != 0 {
		t.Errorf("a deleted key has %d values, %v", len(e.GetValues()), err)
	}
}

func TestHealthAndReflection(t *testing.T) {
	ctx, n, conn := stock(t)
	wantHealth := func(want health.HealthCheckResponse_ServingStatus) {
		t.Helper()
		if got, err := health.NewHealthClient(conn).Check(ctx, new(health.HealthCheckRequest)); got.GetStatus() != want {
			t.Errorf("the health is %v, %v; want %v", got, err, want)
		}
	}
	wantHealth(health.HealthCheckResponse_NOT_SERVING)
	wantStatus(t, errorOf(wire.NewKVClient(conn).Put(ctx, &wire.PutRequest{Key: []byte("k")})), codes.Unavailable, wire.Code_UNAVAILABLE, "no cluster")
	formAlone(ctx, t, n)
	wantHealth(health.HealthCheckResponse_SERVING)

	stream, err := reflection.NewServerReflectionClient(conn).ServerReflectionInfo(ctx)
	must(t, err)
	must(t, stream.Send(&reflection.ServerReflectionRequest{
		MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "shoal.v1.KV"},
	}))
	reply, err := stream.Recv()
	must(t, err)
	set := new(descriptorpb.FileDescriptorSet)
	for _, encoded := range reply.GetFileDescriptorResponse().GetFileDescriptorProto() {
		set.File = append(set.File, new(descriptorpb.FileDescriptorProto))
		must(t, proto.Unmarshal(encoded, set.File[len(set.File)-1]))
	}
	files, err := protodesc.NewFiles(set)
	must(t, err)
	must(t, errorOf(files.FindDescriptorByName("shoal.v1.KV.Put")))
}

// framed returns a frame of one call, with a deadline an hour into the stream.
func framed(method wire.Method, body string) *wire.Frame {
	message := append(binary.AppendUvarint([]byte{1, byte(method)}, uint64(time.Hour.Microseconds())), body...)
	return &wire.Frame{Messages: append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...)}
}

func TestARawLinkIsToldWhatIsWrongWithIt(t *testing.T) {
	ctx, n, conn := stock(t)
	formAlone(ctx, t, n)
	kv, b := wire.NewKVClient(conn), dial(t, n.Addr()).Bucket("default")
	must(t, b.Put(ctx, "k", []byte("v")))
	layout, err := kv.Layout(ctx, new(wire.LayoutRequest))
	must(t, err)
	hello := link.Hello{Cluster: layout.Cluster, To: ring.ID(layout.From).String()}

	// exchange returns the first replies to f, or else what ended the stream.
	exchange := func(s link.Stream, err error) func(f *wire.Frame) (string, error) {
		must(t, err)
		return func(f *wire.Frame) (string, error) {
			_ = s.Send(f) // Recv tells why it failed
			for {
				if f, err := s.Recv(); err != nil || len(f.Messages) > 0 {
					return string(f.GetMessages()), err
				}
			}
		}
	}
	ping := framed(wire.MethodPing, "")
	for words, err := range map[string]error{
		"protocol":           errorOf(exchange(kv.Link(ctx))(ping)),
		"belongs to cluster": errorOf(exchange(kv.Link(link.Hello{Cluster: "other", To: hello.To}.Attach(ctx)))(ping)),
		"is member":          errorOf(exchange(kv.Link(link.Hello{Cluster: hello.Cluster, To: "other"}.Attach(ctx)))(ping)),
		"generation":         errorOf(exchange(peerwire.NewPeerClient(conn).Link(hello.Attach(ctx)))(ping)),
		"malformed frame":    errorOf(exchange(kv.Link(hello.Attach(ctx)))(&wire.Frame{Messages: []byte("not a message")})),
	} {
		wantStatus(t, err, codes.InvalidArgument, wire.Code_INVALID, words)
	}

	// A bad call in a good frame costs only that call.
	send := exchange(kv.Link(hello.Attach(ctx)))
	for f, words := range map[*wire.Frame]string{
		framed(wire.MethodGet, "\xff"):     "malformed message",
		framed(wire.MethodPut, "\x12\x09"): "malformed message",
		framed(wire.MethodDelete, "\xff"):  "malformed message",
		framed(wire.MethodScan, "\xff"):    "malformed message",
		framed(peerwire.MethodMerge, ""):   "no method 32",
	} {
		if reply, err := send(f); !strings.Contains(reply, words) {
			t.Errorf("the reply is %q, %v; want %q", reply, err, words)
		}
	}
	wantValue(t, b, "k", "v")
}
