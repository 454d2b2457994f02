package traces

import (
	"bytes"
	"errors"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/cluster/paxos"
	"github.com/shoal/shoal/vclock"
)

func stageShow(t *testing.T, script func(t *testing.T, s *show)) {
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Minute) }) // for memberlist's goroutines
		script(t, newShow(t, time.Now))
	})
}

// The node is A, in a change from ABC to ABD. If A and C could still acknowledge
// a write after D has filled from them, a read of B and D would miss it.
func TestASourceThatHadNotHeardOfAChangeTakesNoOldWriteAfterAFill(t *testing.T) {
	stageShow(t, func(t *testing.T, s *show) {
		B, C, D := s.puppet(2), s.puppet(3), s.puppet(4)
		s.form(s.self, B.Member, C.Member)
		old := s.change(cluster.Admit(D.Member))
		s.install()
		time.Sleep(time.Second)
		joint := s.change(place(D.Member))
		key, partition := s.keyOwnedBy(joint.Next[0], s.self.ID, B.ID, D.ID)
		if f := C.write(old, "another key", 0); f != nil {
			t.Fatalf("A has already heard of the change: %v", f)
		}

		D.fill(joint, partition)
		if f := C.write(old, key, 0); f.GetCode() != wire.Code_STALE || f.Version != joint.Version || s.holds(key) {
			t.Errorf("after the fill, a write under the old layout gave %v", f)
		}
		if f := C.write(joint, key, 0); f != nil || !s.holds(key) {
			t.Errorf("sent again under the new layout, it gave %v", f)
		}
	})
}

// A has let a write through its gate, and not yet applied it, when D's fill
// brings the new layout. The write stops under its key's lock, where it reads the
// clock, so this runs on real time.
func TestAFillWaitsForTheWritesThatTheOldLayoutAdmitted(t *testing.T) {
	var readsClock, armed atomic.Bool
	admitted, apply := make(chan struct{}), make(chan struct{})
	stall := sync.OnceFunc(func() {
		close(admitted)
		<-apply
	})
	s := newShow(t, func() time.Time {
		if bytes.Contains(debug.Stack(), []byte("(*Replica).prune")) {
			if readsClock.Store(true); armed.Load() {
				stall()
			}
		}
		return time.Now()
	})
	B, C, D := s.puppet(2), s.puppet(3), s.puppet(4)
	s.form(s.self, B.Member, C.Member)
	old := s.change(cluster.Admit(D.Member))
	s.install()
	joint := s.change(place(D.Member))
	key, partition := s.keyOwnedBy(joint.Next[0], s.self.ID, B.ID, D.ID)
	elsewhere, _ := s.keyOwnedBy(joint.Next[0], s.self.ID, B.ID, C.ID)
	expires := vclock.TimeOf(time.Now().Add(time.Hour))
	// Until it has heard every clock, the node does not read its own there.
	for deadline := time.Now().Add(time.Minute); !readsClock.Load(); time.Sleep(10 * time.Millisecond) {
		if f := C.write(old, elsewhere, expires); time.Now().After(deadline) {
			t.Fatalf("no write reads the clock; the last gave %v", f)
		}
	}
	D.fill(old, partition) // waits for the trees
	armed.Store(true)
	written := make(chan *wire.Failure, 1)
	go func() { written <- C.write(old, key, expires) }()
	<-admitted
	// The longer the write stays stopped, the surer a fill that does not wait is caught.
	time.AfterFunc(300*time.Millisecond, func() { close(apply) })
	if given, f := D.fill(joint, partition), <-written; f != nil || !given {
		t.Errorf("the write gave %v; the fill saw it: %t", f, given)
	}
}

// The node is A, in a change from ABC to AB. There is no newcomer, but a write at
// W=1 may be on C alone, and a read at All of A and B must find it.
func TestAnOwnerThatStaysFillsFromOneThatLeaves(t *testing.T) {
	stageShow(t, func(t *testing.T, s *show) {
		B, C := s.puppet(2), s.puppet(3)
		s.form(s.self, B.Member, C.Member)
		joint := s.change(leave(C.Member))
		C.holding.Store(true)
		s.install()
		if B.filled(joint) {
			t.Error("A has filled without a word from C")
		}
		if !C.release(joint, 0) || !B.filled(joint) {
			t.Error("A did not fill from C")
		}
	})
}

// The node is D. ABD is replanned with E, and back. C has seen neither later
// layout, and may have acknowledged writes since D's first fill.
func TestAFillCountsForOneLayoutOnly(t *testing.T) {
	stageShow(t, func(t *testing.T, s *show) {
		A, B, C, E := s.puppet(2), s.puppet(3), s.puppet(4), s.puppet(5)
		s.form(A.Member, B.Member, C.Member)
		first := s.change(cluster.Admit(s.self), place(s.self))
		_, partition := s.keyOwnedBy(first.Next[0], A.ID, B.ID, s.self.ID)
		s.install()
		if time.Sleep(time.Second); !A.filled(first) {
			t.Fatal("D did not fill")
		}

		C.holding.Store(true)
		again := s.change(cluster.Admit(E.Member), place(E.Member), leave(E.Member))
		s.install()
		if _, err := again.Apply("", cluster.Finish(first.Since)); err == nil || A.filled(again) {
			t.Error("the first fill still counts")
		}
		if !C.release(again, partition) || !A.filled(again) {
			t.Error("D did not fill from C again")
		}
	})
}

// The node is C. It is an owner again by the time that its handover ends.
func TestAFormerOwnerThatIsAnOwnerAgainDropsNothing(t *testing.T) {
	for _, ownsAgain := range []bool{false, true} {
		stageShow(t, func(t *testing.T, s *show) {
			A, B, D := s.puppet(2), s.puppet(3), s.puppet(4)
			old := s.form(A.Member, B.Member, s.self)
			s.install()
			s.change(cluster.Admit(D.Member), place(D.Member))
			final := s.finish()
			key, partition := s.keyOwnedBy(final.Tables[0], A.ID, B.ID, D.ID)
			if f := A.write(old, key, 0); f != nil {
				t.Fatal(f)
			}
			D.holding.Store(true)
			s.install()
			if time.Sleep(10 * time.Second); !s.holds(key) {
				t.Fatal("C dropped the key before D had answered its handover")
			}

			if ownsAgain {
				s.change(leave(D.Member))
				s.install()
			}
			if !D.release(final, partition) {
				t.Fatal("C handed nothing over")
			}
			if time.Sleep(10 * time.Second); s.holds(key) != ownsAgain {
				t.Errorf("C is an owner again: %t; it holds the key: %t", ownsAgain, !ownsAgain)
			}
		})
	}
}

// The node is A, and leaves B alone. B accepts A's departure, and is then cut off.
// Without A's vote it could never learn that the departure was chosen.
func TestALeaverStaysUntilTheOthersHaveItsDeparture(t *testing.T) {
	stageShow(t, func(t *testing.T, s *show) {
		B := s.puppet(2)
		s.form(s.self, B.Member)
		s.change(leave(s.self))
		s.finish()
		B.acceptor.Store(new(paxos.Acceptor))
		B.deaf.Store(true)
		s.install()
		if time.Sleep(30 * time.Second); B.acceptor.Load().Value == nil {
			t.Fatal("A did not propose its departure")
		}
		if err := s.node.Err(); err != nil {
			t.Fatalf("A stopped before B had the config: %v", err)
		}

		B.deaf.Store(false)
		if time.Sleep(30 * time.Second); !errors.Is(s.node.Err(), node.ErrRemoved) {
			t.Errorf("once B had the config, A's error was %v", s.node.Err())
		}
	})
}
