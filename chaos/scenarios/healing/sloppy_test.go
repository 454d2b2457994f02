package healing

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
)

func (s *story) wantDegraded(e client.Entry, degraded bool, values ...string) {
	s.t.Helper()
	if s.wantValues(e, values...); e.Degraded != degraded {
		s.t.Fatalf("the read of %q is degraded: %t, want %t", e.Key, e.Degraded, degraded)
	}
}

func TestStandInsCountOnlyWhenAsked(t *testing.T) {
	run(t, 5, func(s *story) {
		owners, _ := s.cast("k")
		a := owners[0]
		s.put(a, "k", "strict", client.All)
		s.wantDegraded(s.read(a, "k", client.Sloppy), false, "strict")
		s.Partition(owners[1:])
		s.put(a, "k", "sloppy", client.All, client.Sloppy)
		s.wantEqual("hints", s.hintsHeld(), 2)
		s.wantDegraded(s.read(a, "k", client.Sloppy), true, "sloppy")
		s.wantDegraded(s.read(a, "k", client.Any), false, "sloppy")
		s.wantGetRefused(a, "k", client.ErrUnavailable)
		if keys, err := s.scan(a, client.Sloppy); !errors.Is(err, client.ErrUnavailable) {
			s.t.Errorf("a scan that one owner answered gave %q, %v", keys, err)
		}
		if err := s.via(a).Put(s.t.Context(), "k", []byte("sloppy")); err == nil {
			s.t.Error("a strict write counted a stand-in")
		}
	})
}

func TestASloppyWriteStillNeedsItsCountOfDistinctNodes(t *testing.T) {
	run(t, 5, func(s *story) {
		owners, standIns := s.cast("k")
		each([]int{owners[1], owners[2], standIns[1]}, s.Stop)
		time.Sleep(10 * time.Second)
		err := s.via(owners[0]).Put(s.t.Context(), "k", []byte("three"), client.All, client.Sloppy)
		s.wantRefused(err, client.ErrUnavailable)
		if level, ok := errors.AsType[*client.LevelError](err); !ok || level.Needed != 3 || len(level.Missing) != 3 {
			s.t.Errorf("%v does not name the three that are away: %#v", err, level)
		}
		s.wantEqual("hints of a refused write", s.hintsHeld(), 0)
		s.put(owners[0], "k", "two", client.Sloppy)
		s.wantEqual("hints on the stand-in", int(s.Status(standIns[0]).Hints), 1)
	})
}

func TestStandInsCoordinateWhenNoOwnerAnswers(t *testing.T) {
	run(t, 5, func(s *story) {
		owners, standIns := s.cast("k")
		d, e := standIns[0], standIns[1]
		s.put(owners[0], "k", "unseen", client.All)
		s.Partition(standIns)
		for _, level := range [][]client.ReadOption{{client.Any}, {client.Sloppy}} {
			s.wantGetRefused(d, "k", client.ErrUnavailable, level...)
			s.wantDegraded(s.read(d, "k", level...), true)
		}
		s.put(d, "k", "0", client.Sloppy)
		for n := range 10 {
			via := standIns[n%2]
			seen := s.read(via, "k", client.Sloppy)
			s.wantDegraded(seen, true, fmt.Sprint(n))
			s.wantValues(s.write(via, "k", fmt.Sprint(n+1), seen.Version, client.Sloppy), fmt.Sprint(n+1))
		}
		if v, err := s.via(e).Get(s.t.Context(), "k", client.Any); string(v) != "10" {
			s.t.Errorf("a stand-in that holds the key gave %q, %v", v, err)
		}
		s.Heal()
		s.Converge()
		s.wantOnOwners("k", "unseen", "10")
		each(standIns, func(i int) { s.wantHeld(i, "k") })
	})
}

func TestAStandInsLaterWriteDoesNotCoverOneThatItHandedOver(t *testing.T) {
	for name, between := range map[string]func(*story, int){
		"delivered": func(s *story, _ int) { s.Heal(); s.Converge() },
		"restarted": func(s *story, holder int) { s.Crash(holder); s.Restart(holder) },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, 5, func(s *story) {
				_, standIns := s.cast("k")
				writeAlone := func(value string) {
					s.Partition(standIns[:1])
					s.write(standIns[0], "k", value, "", client.Any)
					s.wantAtLeast("hints", s.hintsHeld(), 1)
				}
				writeAlone("first")
				between(s, standIns[0])
				writeAlone("second")
				s.Heal()
				s.Converge()
				s.wantOnOwners("k", "first", "second")
			}, repairOff)
		})
	}
}

func TestAStandInsEmptyAnswerDoesNotBeatASlowOwner(t *testing.T) {
	// The delay is past that of hedging, so the stand-ins are asked.
	const delay = 150 * time.Millisecond
	for name, c := range map[string]struct {
		viaOwner bool
		level    client.ReadOption
	}{"through a stale owner": {true, client.Sloppy}, "through a stand-in": {false, client.Any}} {
		t.Run(name, func(t *testing.T) {
			run(t, 5, func(s *story) {
				owners, standIns := s.cast("k")
				s.Stop(owners[0])
				s.put(owners[1], "k", "v")
				via := standIns[0]
				if c.viaOwner {
					via = owners[0]
					s.Restart(via)
				}
				// Quick reads earn the right to hedge.
				s.concurrently(s.ownedBy(owners, 100), s.reader(via))
				each(owners[1:], func(slow int) { s.Delay(slow, via, delay) })
				before := s.Status(via).Counters
				s.wantDegraded(s.read(via, "k", c.level), false, "v")
				after := s.Status(via).Counters
				s.wantAtLeast("hedges and forwards", int(after.HedgedReads+after.Forwards-before.HedgedReads-before.Forwards), 1)
			}, hintsOff, repairOff)
		})
	}
}

func TestOwnersTooSlowToWaitForNeverMakeAKeyAbsent(t *testing.T) {
	run(t, 5, func(s *story) {
		owners, standIns := s.cast("k")
		s.put(owners[0], "k", "v", client.All)
		found, refused := 0, 0
		for delay := 50 * time.Millisecond; delay < 10*time.Second; delay *= 2 {
			for _, slow := range owners {
				each(standIns, func(i int) { s.Delay(slow, i, delay) })
			}
			for _, level := range []client.ReadOption{client.Any, client.Sloppy} {
				if v, err := s.via(standIns[0]).Get(s.t.Context(), "k", level); string(v) == "v" {
					found++
				} else {
					s.wantRefused(err, client.ErrUnavailable)
					refused++
				}
			}
		}
		s.wantAtLeast("reads that found the value", found, 1)
		s.wantAtLeast("reads that were refused", refused, 1)
	})
}

func (s *story) reader(via int) func(key string) error {
	b := s.via(via)
	return func(key string) error {
		_, err := b.Read(s.t.Context(), key)
		return err
	}
}
