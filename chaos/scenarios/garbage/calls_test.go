package garbage

import (
	"context"
	"encoding/json"
	"runtime/metrics"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/vclock"
)

// A target is the first of two members, and a link to it in the name of the second.
// That link also takes clients' requests.
type target struct {
	*chaos.Cluster
	conn   *link.Conn
	link   *link.Link
	config *peerwire.Config
}

func newTarget(f *testing.F) *target {
	c := &target{Cluster: chaos.Start(f, chaos.Config{Nodes: 2})}
	check := func(err error) {
		if err != nil {
			f.Fatal(err)
		}
	}
	check(c.Client(0).Bucket(wire.DefaultBucket).Put(f.Context(), "k", []byte(`{"n": 1}`)))
	var err error
	c.conn, err = link.NewConn(c.Host(1).Dial, c.Node(0).Addr())
	check(err)
	f.Cleanup(func() { c.conn.Close() })
	identity, err := peerwire.NewPeerClient(c.conn).Identify(f.Context(), new(peerwire.Empty))
	check(err)
	var config struct {
		Cluster, Generation string
		Members             []struct{ ID string }
	}
	c.config = identity.Config
	check(json.Unmarshal(c.config.Json, &config))
	hello := link.Hello{Cluster: config.Cluster, Generation: config.Generation, From: config.Members[1].ID, To: config.Members[0].ID}
	addr := c.Node(0).Addr()
	c.link = link.New(link.Target{
		Addr: func() string { return addr }, Dial: c.Host(1).Dial,
		Open: func(ctx context.Context, conn grpc.ClientConnInterface) (link.Stream, error) {
			return peerwire.NewPeerClient(conn).Link(hello.Attach(ctx))
		},
	})
	f.Cleanup(c.link.Close)
	return c
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// survives checks that a call takes little memory, and that the member still answers.
// A panic in the member ends the process.
func (c *target) survives(t *testing.T, call func(context.Context)) {
	const patience, mostBytes = 100 * time.Millisecond, 128 << 20
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	before := allocated()
	if call(ctx); allocated()-before > mostBytes {
		t.Errorf("the call took %d MiB", (allocated()-before)>>20)
	}
	if _, f := c.link.Do(t.Context(), link.Call{Method: peerwire.MethodStatus, Deadline: time.Now().Add(time.Minute)}); f != nil {
		t.Errorf("the member no longer answers: %v; %v", f, c.Node(0).Err())
	}
}

func encode(m wire.Message) []byte { return wire.Append(nil, m, m.SizeVT()) }

func FuzzCallsOnALink(f *testing.F) {
	c, key := newTarget(f), []byte("k")
	all, version := ring.Range(0, ring.Partitions), c.config.Version
	record := vclock.Record{}.Write(nil, vclock.Version{Dot: vclock.Dot{Actor: 7, Counter: 1}, Kind: vclock.Counter, Value: []byte("5")}, 1).Append(nil)
	rows := []*peerwire.Row{{Bucket: 1, Key: key, Record: record}}
	for method, q := range map[wire.Method]wire.Message{
		wire.MethodGet:          &wire.GetRequest{Key: key, WithTag: true, Consistency: &wire.Consistency{Count: 2, Sloppy: true}},
		wire.MethodPut:          &wire.PutRequest{Key: key, Value: key, Version: new(""), TtlMs: new(int64(5)), Condition: &wire.Condition{Tags: []string{"t"}}},
		wire.MethodDelete:       &wire.DeleteRequest{Key: []byte("d"), NoSync: true},
		wire.MethodScan:         &wire.ScanRequest{Prefix: key, Limit: 2},
		wire.MethodIncr:         &wire.IncrRequest{Key: []byte("n"), Delta: 1},
		peerwire.MethodMerge:    &peerwire.Merge{Bucket: 1, Key: []byte("n"), Record: record, Epoch: 1, Overwriter: 7, Config: version},
		peerwire.MethodRead:     &peerwire.Read{Bucket: 1, Key: key, Epoch: 1, Config: version},
		peerwire.MethodScan:     &peerwire.Scan{Bucket: 1, MaxRows: 5, MaxBytes: 100, KeysOnly: true, Epoch: 1, Config: version},
		peerwire.MethodPush:     &peerwire.Batch{Epoch: 1, Rows: rows, Config: version},
		peerwire.MethodCompare:  &peerwire.Compare{N: 3, Partitions: all[:], Sum: make([]byte, vclock.DigestSize), Config: version},
		peerwire.MethodDescend:  &peerwire.Descend{N: 3, Partitions: []uint32{0, 1023}, Config: version},
		peerwire.MethodList:     &peerwire.List{N: 3, Leaves: []uint32{0, 70000}, Whole: true, Config: version},
		peerwire.MethodFetch:    &peerwire.Fetch{Keys: rows, Config: version},
		peerwire.MethodPulse:    &peerwire.Pulse{Epoch: 1, WallMs: 1},
		peerwire.MethodMend:     &peerwire.Mend{Peer: 1, To: 8, Config: version},
		peerwire.MethodInspect:  &wire.InspectRequest{Key: key},
		peerwire.MethodConfig:   &peerwire.Config{Json: []byte(`{"format": 2, "version": 9}`), Version: 9},
		peerwire.MethodAgree:    &peerwire.Paxos{Json: []byte(`{"slot": 2, "ballot": {"number": 1}}`)},
		peerwire.MethodProbe:    &peerwire.Members{Ids: []uint64{1}},
		peerwire.MethodVouch:    &peerwire.Vouch{Config: version},
		peerwire.MethodEvaluate: &peerwire.Evaluate{Query: encode(&wire.QueryRequest{Sum: []string{"value.n"}}), Bucket: 1, Partitions: all[:], MaxKeys: 9, Config: version},
	} {
		f.Add(uint8(method), encode(q))
	}
	f.Fuzz(func(t *testing.T, method uint8, body []byte) {
		if namesALaterEpoch(wire.Method(method), body) {
			return
		}
		c.survives(t, func(ctx context.Context) {
			deadline, _ := ctx.Deadline()
			_, _ = c.link.Do(ctx, link.Call{Method: wire.Method(method), Body: new(wire.Raw(body)), Deadline: deadline})
		})
	})
}

// namesALaterEpoch reports whether a call would tell the member that it was put
// back from an old copy. It would believe that, and refuse every later call unread.
func namesALaterEpoch(method wire.Method, body []byte) bool {
	q := map[wire.Method]interface {
		wire.Message
		GetEpoch() uint64
	}{
		peerwire.MethodMerge: new(peerwire.Merge), peerwire.MethodRead: new(peerwire.Read), peerwire.MethodScan: new(peerwire.Scan),
		peerwire.MethodPush: new(peerwire.Batch), peerwire.MethodPulse: new(peerwire.Pulse),
	}[method]
	return q != nil && wire.Decode(body, q) == nil && q.GetEpoch() > 1
}

func FuzzUnaryCalls(f *testing.F) {
	c := newTarget(f)
	member := []byte(`{"id": "0000000000000007", "name": "n0", "addr": "nowhere:1", "gossip": "nowhere:2", "weight": 1}`)
	calls := []struct {
		method string
		seed   wire.Message
	}{
		{wire.Admin_Inspect_FullMethodName, &wire.InspectRequest{Bucket: "b", Key: []byte("k")}},
		{wire.Admin_CreateBucket_FullMethodName, &wire.CreateBucketRequest{Bucket: &wire.Bucket{Name: "b", N: 2, MaxBytes: 9}, MayExist: true}},
		{wire.Admin_SetBucket_FullMethodName, &wire.SetBucketRequest{Name: "b", TtlMs: new(int64(1)), MaxBytes: new(int64(1))}},
		{wire.Admin_DropBucket_FullMethodName, &wire.DropBucketRequest{Name: "b"}},
		{wire.Admin_OkToStop_FullMethodName, &wire.OkToStopRequest{Name: "n1"}},
		{wire.Admin_CreateToken_FullMethodName, &wire.Token{Name: "t", Rights: []string{"read"}, Buckets: []string{"b"}, Rate: 1}},
		{wire.Admin_RevokeToken_FullMethodName, &wire.RevokeTokenRequest{Name: "t"}},
		{peerwire.Peer_Install_FullMethodName, &peerwire.Introduction{ConfigJson: []byte(`{"format": 2}`), MembersJson: [][]byte{member}}},
		{peerwire.Peer_Join_FullMethodName, &peerwire.Identity{MemberJson: member}},
	}
	for i, call := range calls {
		f.Add(uint8(i), encode(call.seed))
	}
	f.Fuzz(func(t *testing.T, which uint8, body []byte) {
		c.survives(t, func(ctx context.Context) {
			_ = c.conn.Invoke(ctx, calls[int(which)%len(calls)].method, new(wire.Raw(body)), new(wire.Raw))
		})
	})
}
