package node_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/trust"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/ring"
)

// Every call is about this bucket and key, if it is about any.
const (
	theBucket = "b"
	theKey    = "p/k"
)

// Who may make a call: these name the callers that everyCaller returns.
const (
	nodes        = "node"
	admins       = nodes + " operator admin"
	bucketAdmins = admins + " bucket-admin"
	watchers     = admins + " status all-but-admin"
	updaters     = bucketAdmins + " all-but-admin read-write"
	readers      = updaters + " read"
	writers      = updaters + " write"
	tokens       = readers + " write status other-bucket other-prefix"
	anyone       = tokens + " none expired revoked"
)

// mayCall is by method or, for a whole service, by its name.
var mayCall = map[string]string{
	"grpc.health.v1.Health":                    anyone,
	"grpc.reflection.v1.ServerReflection":      tokens,
	"grpc.reflection.v1alpha.ServerReflection": tokens,
	"shoal.peer.v1.Peer":                       nodes,

	"shoal.v1.KV.Get": readers, "shoal.v1.KV.Scan": readers, "shoal.v1.Query.Run": readers,
	"shoal.v1.KV.Put": writers, "shoal.v1.KV.Delete": writers, "shoal.v1.KV.Incr": updaters,
	"shoal.v1.KV.Layout": tokens, "shoal.v1.KV.Link": tokens,

	"shoal.v1.Admin.Inspect": readers, "shoal.v1.Admin.Buckets": tokens,
	"shoal.v1.Admin.Status": watchers, "shoal.v1.Admin.OkToStop": watchers, "shoal.v1.Admin.HotKeys": admins,
	"shoal.v1.Admin.CreateBucket": bucketAdmins, "shoal.v1.Admin.SetBucket": bucketAdmins, "shoal.v1.Admin.DropBucket": bucketAdmins,
	"shoal.v1.Admin.Repair": admins, "shoal.v1.Admin.Remove": admins, "shoal.v1.Admin.Replace": admins,
	"shoal.v1.Admin.CreateToken": admins, "shoal.v1.Admin.Tokens": admins, "shoal.v1.Admin.RevokeToken": admins,
}

// A caller is one credential, good or bad.
type caller struct {
	name  string
	token string
	dial  link.Dialer
	// link was opened while the credential was good, if it ever was.
	link *link.Link
}

func (c caller) in(who string) bool { return slices.Contains(strings.Fields(who), c.name) }

func (k *keyed) roots() *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(k.keys.Authorities())
	return roots
}

// everyCaller returns each kind of caller of the first node.
func (k *keyed) everyCaller() (all []caller) {
	t, layout := k.t, k.layout()
	add := func(name, token string, dial link.Dialer) {
		c := caller{name, token, dial, link.New(link.Target{Addr: k.nodes[0].Addr, Dial: dial,
			Open: func(ctx context.Context, conn grpc.ClientConnInterface) (link.Stream, error) {
				return wire.NewKVClient(conn).Link(link.Hello{Cluster: layout.Cluster, To: layout.self}.Attach(ctx))
			},
		})}
		t.Cleanup(c.link.Close)
		_, _ = c.link.Do(t.Context(), link.Call{Deadline: time.Now().Add(time.Second)})
		all = append(all, c)
	}
	here := client.TokenConfig{Buckets: []string{theBucket}, Prefix: "p/"}
	for name, scope := range map[string]struct {
		client.TokenConfig
		rights string
	}{
		"admin": {rights: "admin"}, "status": {rights: "status"}, "all-but-admin": {rights: "read write status"},
		"bucket-admin": {client.TokenConfig{Buckets: here.Buckets}, "admin"},
		"read":         {here, "read"}, "write": {here, "write"}, "read-write": {here, "read write"},
		"other-bucket": {client.TokenConfig{Buckets: []string{"bb", "default"}}, "admin"},
		"other-prefix": {client.TokenConfig{Prefix: theKey + "k"}, "read write"},
		"expired":      {client.TokenConfig{Expires: time.Now().Add(2 * time.Second)}, "admin"},
		"revoked":      {rights: "admin"},
	} {
		var rights []client.Right
		for right := range strings.FieldsSeq(scope.rights) {
			rights = append(rights, client.Right(right))
		}
		token, err := trust.ParseToken(k.token(name, scope.TokenConfig, rights...))
		must(t, err)
		add(name, token.Reveal(), token.Caller().Dialer(k.desk.Dial))
	}
	for _, role := range []trust.Role{trust.Node, trust.Operator} {
		c, err := k.keys.Caller(role)
		must(t, err)
		add(string(role), "", c.Dialer(k.desk.Dial))
	}
	foreign, err := trust.NewKeys().Issue(trust.Node)
	must(t, err)
	for name, certs := range map[string][]tls.Certificate{"none": nil, "foreign-node": {foreign}} {
		add(name, "", func(ctx context.Context, addr string) (net.Conn, error) {
			conn, err := k.desk.Dial(ctx, addr)
			return tls.Client(conn, &tls.Config{RootCAs: k.roots(), ServerName: "localhost", Certificates: certs}), err
		})
	}
	add("plain", "", k.desk.Dial)
	must(t, errorOf(k.root.RevokeToken(t.Context(), "revoked")))
	time.Sleep(2 * time.Second)
	return all
}

type ownLayout struct {
	*wire.LayoutReply
	self string
}

func (k *keyed) layout() ownLayout {
	layout, err := wire.NewKVClient(k.asOperator()).Layout(k.t.Context(), new(wire.LayoutRequest))
	must(k.t, err)
	return ownLayout{layout, ring.ID(layout.From).String()}
}

// servedMethods asks the node itself, so that none can be forgotten.
func (k *keyed) servedMethods() (methods []protoreflect.MethodDescriptor) {
	t := k.t
	stream, err := reflection.NewServerReflectionClient(k.asOperator()).ServerReflectionInfo(t.Context())
	must(t, err)
	must(t, stream.Send(&reflection.ServerReflectionRequest{MessageRequest: new(reflection.ServerReflectionRequest_ListServices)}))
	reply, err := stream.Recv()
	must(t, err)
	for _, service := range reply.GetListServicesResponse().Service {
		found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.Name))
		must(t, err)
		for all, i := found.(protoreflect.ServiceDescriptor).Methods(), 0; i < all.Len(); i++ {
			methods = append(methods, all.Get(i))
		}
	}
	return methods
}

// aimed fills in whatever fields of m name a bucket or keys.
func aimed(m protoreflect.Message) proto.Message {
	for fields, i := m.Descriptor().Fields(), 0; i < fields.Len(); i++ {
		switch f := fields.Get(i); {
		case f.Name() == "bucket" && f.Message() != nil:
			aimed(m.Mutable(f).Message())
		case f.Name() == "bucket", f.Name() == "name", f.Name() == "list_services":
			m.Set(f, protoreflect.ValueOfString(theBucket))
		case f.Name() == "key", f.Name() == "prefix":
			m.Set(f, protoreflect.ValueOfBytes([]byte(theKey)))
		}
	}
	return m.Interface()
}

// call returns the outcome of a method's first reply.
func call(ctx context.Context, conn *link.Conn, m protoreflect.MethodDescriptor) *wire.Failure {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	s, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/"+string(m.Parent().FullName())+"/"+string(m.Name()))
	if err == nil {
		_ = s.SendMsg(aimed(dynamicpb.NewMessage(m.Input()))) // RecvMsg says why it failed
		_ = s.CloseSend()
		err = s.RecvMsg(dynamicpb.NewMessage(m.Output()))
	}
	if err == nil || errors.Is(err, io.EOF) {
		return nil
	}
	return wire.FailureOf(err, wire.Code_UNREACHABLE)
}

func (c caller) judge(t *testing.T, what, who string, f *wire.Failure) {
	t.Helper()
	switch denied := f.GetCode() == wire.Code_DENIED; {
	case who == "":
		t.Fatalf("%s is new: give it a rule in package auth, and a row here", what)
	case denied == c.in(who), f.GetCode() == wire.Code_UNREACHABLE:
		t.Errorf("%s by %s gave %v: %v", what, c.name, f.GetCode(), f)
	case denied && f.Unauthenticated == c.in(tokens) && who != nodes:
		t.Errorf("%s by %s is refused for the wrong reason: %v", what, c.name, f)
	}
}

func TestEveryGRPCMethodWithEveryCredential(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		k := s.keyed(1, 1)
		methods := k.servedMethods()
		if len(methods) < len(mayCall) {
			t.Fatalf("the node lists only %d methods", len(methods))
		}
		for _, c := range k.everyCaller() {
			conn := k.conn(c.dial)
			for _, m := range methods {
				c.judge(t, string(m.FullName()), mayCall[string(m.FullName())]+mayCall[string(m.Parent().FullName())], call(t.Context(), conn, m))
			}
		}
	})
}

func TestAGRPCStreamThatIsOpenEndsWithItsToken(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		k := s.keyed(1, 1)
		token, err := trust.ParseToken(k.token("app", client.TokenConfig{}, client.MayRead))
		must(t, err)
		stream, err := reflection.NewServerReflectionClient(k.conn(token.Caller().Dialer(k.desk.Dial))).ServerReflectionInfo(t.Context())
		must(t, err)
		list := func() error {
			_ = stream.Send(&reflection.ServerReflectionRequest{MessageRequest: new(reflection.ServerReflectionRequest_ListServices)}) // Recv says why it failed
			return errorOf(stream.Recv())
		}
		must(t, list())
		must(t, errorOf(k.root.RevokeToken(t.Context(), "app")))
		wantWords(t, list(), "Unauthenticated", "revoked")
	})
}

func TestEveryMethodOfALinkWithEveryCredential(t *testing.T) {
	type request struct {
		method wire.Method
		body   wire.Message
		who    string
	}
	key, absent := []byte(theKey), &wire.Condition{Absent: true}
	// The last of a repeated field counts.
	twice := wire.Raw(slices.Concat(encoded(&wire.GetRequest{Bucket: "bb", Key: []byte(theKey + "k")}), encoded(&wire.GetRequest{Bucket: theBucket, Key: key})))
	requests := map[string]request{
		"get":                   {wire.MethodGet, &wire.GetRequest{Bucket: theBucket, Key: key}, readers},
		"get that names two":    {wire.MethodGet, &twice, readers},
		"scan":                  {wire.MethodScan, &wire.ScanRequest{Bucket: theBucket, Prefix: key}, readers},
		"scan of a wide prefix": {wire.MethodScan, &wire.ScanRequest{Bucket: theBucket, Prefix: key[:1], After: key}, bucketAdmins + " all-but-admin"},
		"put":                   {wire.MethodPut, &wire.PutRequest{Bucket: theBucket, Key: key}, writers},
		"put with a version":    {wire.MethodPut, &wire.PutRequest{Bucket: theBucket, Key: key, Version: new("")}, updaters},
		"put with a condition":  {wire.MethodPut, &wire.PutRequest{Bucket: theBucket, Key: key, Condition: absent}, updaters},
		"delete":                {wire.MethodDelete, &wire.DeleteRequest{Bucket: theBucket, Key: key}, writers},
		"delete with a version": {wire.MethodDelete, &wire.DeleteRequest{Bucket: theBucket, Key: key, Version: new("")}, updaters},
		"incr":                  {wire.MethodIncr, &wire.IncrRequest{Bucket: theBucket, Key: key}, updaters},
	}
	onSite(t, func(t *testing.T, s *site) {
		for _, c := range s.keyed(1, 1).everyCaller() {
			do := func(method wire.Method, body wire.Message) *wire.Failure {
				_, f := c.link.Do(t.Context(), link.Call{Method: method, Body: body, Deadline: time.Now().Add(time.Second)})
				return f
			}
			if opened := c.in(tokens + " expired revoked"); c.link.Up() != opened {
				t.Errorf("whether the link of %s is open should be %t", c.name, opened)
			} else if !opened {
				continue
			}
			known := map[wire.Method]bool{wire.MethodPing: true}
			for name, q := range requests {
				c.judge(t, name, q.who, do(q.method, q.body))
				known[q.method] = true
			}
			// The methods of members are among the rest.
			for method := range 2 * wire.FirstPeerMethod {
				if f := do(method, new(peerwire.Empty)); !known[method] && f.GetCode() != wire.Code_DENIED && !strings.Contains(f.GetMessage(), "no method") {
					t.Errorf("method %d by %s gave %v", method, c.name, f)
				}
			}
		}
	})
}

func encoded(m wire.Message) []byte { return wire.Append(nil, m, m.SizeVT()) }
