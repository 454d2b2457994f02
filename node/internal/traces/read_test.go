package traces

import (
	"context"
	"net"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/coord"
	"github.com/shoal/shoal/node/internal/roster"
	"github.com/shoal/shoal/node/internal/walltime"
	"github.com/shoal/shoal/node/internal/work"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/vclock"
)

// A switchboard gives members real coordinators, and holds every call between
// them until the script has it answered. Members must not crash under it.
type switchboard struct {
	peerwire.UnimplementedPeerServer
	*bench
	coordinators map[*member]*coord.Coordinator
	held         chan call
}

type call struct {
	link.Request
	to ring.ID
}

func (w *bench) switchboard() *switchboard {
	s := &switchboard{bench: w, coordinators: map[*member]*coord.Coordinator{}, held: make(chan call, 16)}
	listener, server := bufconn.Listen(1<<16), grpc.NewServer(grpc.ForceServerCodecV2(wire.Codec{}))
	peerwire.RegisterPeerServer(server, s)
	go func() { _ = server.Serve(listener) }() // it ends with Stop
	w.t.Cleanup(server.Stop)
	dial := func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }
	for _, m := range w.owners() {
		self, _ := w.config.Member(m.id)
		members, err := roster.Open(w.config, roster.Options{Self: self, VotePath: filepath.Join(m.dir, "vote"), Dial: dial, Log: quiet})
		w.must(err)
		c := coord.New(coord.Options{
			Self: self, Roster: members, Store: m.store, Replica: m.replica,
			Hints: m.hints, Epochs: m.view, Clock: walltime.New(time.Now), Pool: work.NewPool(),
		})
		c.Pool.Open()
		w.t.Cleanup(func() { members.Close(); c.Close(); c.Pool.Close() })
		s.coordinators[m] = c
	}
	return s
}

func (s *switchboard) Link(stream peerwire.Peer_LinkServer) error {
	for _, m := range s.owners() {
		if _, err := link.Greet(stream.Context(), s.config.Cluster, m.id.String()); err == nil {
			return new(link.Server).Serve(stream.Context(), stream, link.MaxMessageBytes, func(requests []link.Request) {
				for _, r := range requests {
					s.held <- call{r, m.id}
				}
			})
		}
	}
	return wire.Fail(wire.Code_INVALID, "the link is for no owner")
}

// get begins a quorum read at m. Its entry is nil if it fails.
func (s *switchboard) get(m *member) <-chan *wire.Entry {
	done := make(chan *wire.Entry, 1)
	s.coordinators[m].Serve([]link.Request{link.LocalRequest(wire.MethodGet, &wire.GetRequest{Key: []byte(key)}, time.Now().Add(time.Minute),
		func(reply wire.Message, _ *wire.Failure) {
			e, _ := reply.(*wire.Entry)
			done <- e
		})})
	return done
}

// take returns the next call, which must have been made.
func (s *switchboard) take(method wire.Method) call {
	s.t.Helper()
	synctest.Wait()
	if len(s.held) == 0 {
		s.t.Fatalf("no call of method %d was made", method)
	}
	c := <-s.held
	if c.Method != method {
		s.t.Fatalf("the call is of method %d, want %d", c.Method, method)
	}
	return c
}

func (s *switchboard) answer(c call) {
	s.coordinators[s.member(c.to)].Answer(0, []link.Request{c.Request})
	synctest.Wait()
}

// expectAbsent has a read's calls answered until it ends, which it must do without a value.
func (s *switchboard) expectAbsent(done <-chan *wire.Entry) {
	s.t.Helper()
	for len(done) == 0 {
		s.answer(s.take(peerwire.MethodRead))
	}
	if e := <-done; e == nil || len(e.Values) > 0 {
		s.t.Fatalf("the read returned %v, want an entry without values", e)
	}
}

// C has read its own stale copy. By the time that the other owner answers, the
// tombstone that would cancel it is purged.
func TestAReadThatStalledThroughAPurgeStartsAgain(t *testing.T) {
	play(t, func(w *bench, A, B, C, _, _ *member) {
		s := w.switchboard()
		old := A.commit(put("old"), B, C)
		A.commit(deleteOver(old.Clock), B)
		done := s.get(C)
		stalled := s.take(peerwire.MethodRead)

		w.idle(vclock.Lag + 1)
		w.member(stalled.to).expectOnly()
		s.answer(stalled)
		s.expectAbsent(done)
	})
}

func TestAReadRepairThatArrivesAfterAPurgeIsRefused(t *testing.T) {
	play(t, func(w *bench, A, B, C, _, _ *member) {
		s := w.switchboard()
		old := A.commit(put("old"))
		s.get(A)
		s.answer(s.take(peerwire.MethodRead))
		repair := s.take(peerwire.MethodMerge)

		A.commit(deleteOver(old.Clock), B, C)
		w.idle(vclock.Lag)
		stale := w.member(repair.to)
		stale.expectOnly()
		s.answer(repair)
		stale.expectOnly()
	})
}

func TestAReadRepairIsAsOldAsTheOldestPartOfItsRead(t *testing.T) {
	play(t, func(w *bench, A, _, _, _, _ *member) {
		s := w.switchboard()
		A.commit(put("v"))
		s.get(A)
		question := s.take(peerwire.MethodRead)
		w.next()
		s.answer(question)

		var repair peerwire.Merge
		w.must(repair.UnmarshalVTUnsafe(s.take(peerwire.MethodMerge).Body))
		if repair.Epoch != 0 {
			t.Fatalf("a record that was read in epoch 0 was sent as of epoch %d", repair.Epoch)
		}
	})
}
