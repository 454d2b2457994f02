package traces

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/shoal/shoal/chaos/simnet"
	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/cluster/paxos"
	"github.com/shoal/shoal/node/internal/peer"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/vclock"
)

// A show is one real node among puppets: members that say only what the script
// has them say. The script also makes every config, so none is agreed on.
type show struct {
	t       *testing.T
	network *simnet.Network
	node    *node.Node
	self    cluster.Member
	// config is the newest. The node gets it only by asking, or from install.
	config atomic.Pointer[cluster.Config]
}

type puppet struct {
	peerwire.UnimplementedPeerServer
	*show
	cluster.Member
	peer *peer.Peer // the real node
	// holding keeps the first step of each fill or handover for the script.
	holding atomic.Bool
	held    chan link.Request
	// acceptor, once it is set, votes. deaf refuses every config that is sent.
	acceptor atomic.Pointer[paxos.Acceptor]
	deaf     atomic.Bool
}

func newShow(t *testing.T, now func() time.Time) *show {
	s := &show{t: t, network: simnet.New(1)}
	host := s.network.Host("127.0.1.1")
	var err error
	s.node, err = node.Start(t.Context(), node.Config{
		Name: "real", Dir: t.TempDir(), Listen: "127.0.1.1:7420", Network: host, MemoryBytes: 4 << 20, RepairInterval: -1, Now: now,
	})
	must(t, err)
	t.Cleanup(func() { s.node.Close() })
	identity, f := peer.Visitor{Dial: host.Dial}.Identify(t.Context(), s.node.Addr())
	if f != nil {
		t.Fatal(f)
	}
	s.self = identity.Member
	return s
}

// puppet makes the member with a number from 2.
func (s *show) puppet(number int) *puppet {
	ip := fmt.Sprint("127.0.1.", number)
	p := &puppet{show: s, held: make(chan link.Request, 16)}
	p.Member = cluster.Member{ID: ring.ID(number), Name: fmt.Sprint("p", number), Weight: 1, Addr: ip + ":7420", Gossip: ip + ":7421"}
	listener, err := s.network.Host(ip).Listen(p.Addr)
	must(s.t, err)
	server := grpc.NewServer(grpc.ForceServerCodecV2(wire.Codec{}))
	peerwire.RegisterPeerServer(server, p)
	go func() { _ = server.Serve(listener) }() // it ends with Stop
	s.t.Cleanup(server.Stop)
	return p
}

func (s *show) form(members ...cluster.Member) *cluster.Config {
	c, err := cluster.New(members, 3)
	must(s.t, err)
	s.config.Store(c)
	return c
}

// change makes the next configs, and tells no one.
func (s *show) change(changes ...cluster.Change) *cluster.Config {
	s.t.Helper()
	for _, change := range changes {
		c, err := s.config.Load().Apply("", change)
		must(s.t, err)
		s.config.Store(c)
	}
	return s.config.Load()
}

func (s *show) finish() *cluster.Config { return s.change(cluster.Finish(s.config.Load().Since)) }

func place(m cluster.Member) cluster.Change { return cluster.Place(m.ID, m.Zone, m.Weight) }

func leave(m cluster.Member) cluster.Change {
	return cluster.Removal{Exits: map[ring.ID]cluster.Exit{m.ID: cluster.Leaving}}.Change
}

// install gives the node the newest config.
func (s *show) install() {
	s.t.Helper()
	if _, f := (peer.Visitor{Dial: s.network.Host("127.0.2.1").Dial}).Install(s.t.Context(), s.node.Addr(), s.config.Load()); f != nil {
		s.t.Fatal(f)
	}
}

// keyOwnedBy returns a key that has the given owners in a table.
func (s *show) keyOwnedBy(table *ring.Table, owners ...ring.ID) (string, ring.Partition) {
	for i := range 1000 {
		p, _ := ring.Locate(fmt.Sprint(i))
		if !slices.ContainsFunc(owners, func(id ring.ID) bool { return !table.Owns(id, p) }) {
			return fmt.Sprint(i), p
		}
	}
	s.t.Fatalf("%v own nothing together", owners)
	return "", 0
}

func (s *show) holds(key string) bool {
	item, err := s.node.Record(wire.DefaultBucket, key)
	must(s.t, err)
	return !item.Record.Empty()
}

var errPuppet = wire.Fail(wire.Code_UNAVAILABLE, "a puppet does not do that")

func (p *puppet) swap(body []byte) (wire.Message, *wire.Failure) {
	q := new(peerwire.Config)
	if wire.Decode(body, q) != nil || q.Json != nil && p.deaf.Load() {
		return nil, errPuppet
	}
	return &peerwire.Config{Json: p.config.Load().Encode()}, nil
}

func (p *puppet) vote(body []byte) (wire.Message, *wire.Failure) {
	var q paxos.Request
	message, acceptor := new(peerwire.Paxos), p.acceptor.Load()
	if acceptor == nil || wire.Decode(body, message) != nil || json.Unmarshal(message.Json, &q) != nil {
		return nil, errPuppet
	}
	next := acceptor.Step(q)
	p.acceptor.Store(&next)
	message.Json, _ = json.Marshal(next) // every field has an encoding
	return message, nil
}

// Link answers as a member that holds nothing.
func (p *puppet) Link(stream peerwire.Peer_LinkServer) error {
	return new(link.Server).Serve(stream.Context(), stream, link.MaxMessageBytes, func(requests []link.Request) {
		for _, r := range requests {
			switch r.Method {
			case peerwire.MethodConfig:
				r.Reply(p.swap(r.Body))
			case peerwire.MethodAgree:
				r.Reply(p.vote(r.Body))
			case peerwire.MethodPulse:
				r.Reply(&peerwire.Pulse{WallMs: time.Now().UnixMilli()}, nil)
			case peerwire.MethodCompare:
				if p.holding.Load() {
					p.held <- r
				} else {
					r.Reply(new(peerwire.Digests), nil)
				}
			default:
				r.Reply(nil, errPuppet)
			}
		}
	})
}

// call calls the real node, and waits while that is starting.
func (p *puppet) call(method wire.Method, request, reply wire.Message) *wire.Failure {
	if p.peer == nil {
		dial := p.network.Host(fmt.Sprint("127.0.1.", uint64(p.ID))).Dial
		peers := peer.NewSet(peer.Options{Self: p.ID, Dial: dial, Config: p.config.Load, Log: quiet}).For(p.config.Load())
		p.t.Cleanup(func() { peers.Close(nil) })
		p.peer = peers.Get(p.self.ID)
	}
	ctx, cancel := context.WithTimeout(p.t.Context(), time.Minute)
	defer cancel()
	for ; ; time.Sleep(10 * time.Millisecond) {
		err := p.peer.Call(ctx, method, request, reply)
		if err == nil {
			return nil
		} else if f := wire.FailureOf(err, wire.Code_INTERNAL); f.Code != wire.Code_BUSY || ctx.Err() != nil {
			return f
		}
	}
}

// write sends the node a write that p coordinates under a config.
func (p *puppet) write(c *cluster.Config, key string, expires vclock.Time) *wire.Failure {
	rec := vclock.Record{}.Write(nil, vclock.Version{Dot: vclock.Dot{Actor: vclock.NewActor(), Counter: 1}, Expires: expires}, 0)
	return p.call(peerwire.MethodMerge, &peerwire.Merge{Bucket: bucket, Key: []byte(key), Record: rec.Append(nil), Config: c.Version}, new(peerwire.Merged))
}

// fill is the first step of p's fill of one partition, and reports whether the
// node has anything to give.
func (p *puppet) fill(c *cluster.Config, partition ring.Partition) bool {
	set, roots := ring.Range(partition, partition+1), new(peerwire.Digests)
	q := &peerwire.Compare{N: 3, Partitions: set[:], Sum: make([]byte, vclock.DigestSize), Config: c.Version, Fill: true}
	if f := p.call(peerwire.MethodCompare, q, roots); f != nil {
		p.t.Error(f)
	}
	return len(roots.Digests) > 0
}

// filled asks the node, after a while, whether it has filled for a config.
func (p *puppet) filled(c *cluster.Config) bool {
	time.Sleep(10 * time.Second)
	reply := new(peerwire.Filled)
	if f := p.call(peerwire.MethodFilled, new(peerwire.Empty), reply); f != nil {
		p.t.Fatal(f)
	}
	return reply.Since == c.Since
}

// release answers what was held and all that follows. It reports whether some
// step was for a partition under a config.
func (p *puppet) release(c *cluster.Config, partition ring.Partition) (asked bool) {
	for ; len(p.held) > 0; time.Sleep(time.Second) {
		r, q := <-p.held, new(peerwire.Compare)
		must(p.t, q.UnmarshalVTUnsafe(r.Body))
		asked = asked || q.Config == c.Version && (*ring.Set)(q.Partitions).Has(partition)
		r.Reply(new(peerwire.Digests), nil)
	}
	p.holding.Store(false)
	return asked
}
