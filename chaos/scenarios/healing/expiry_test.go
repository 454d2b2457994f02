package healing

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

const (
	ttl = 30 * time.Second
	// pulseTime is long enough for members to compare their clocks.
	pulseTime = 10 * time.Second
)

// wantExpiry expects the keys to be readable through each of the nodes until
// just before a time, and gone just after it.
func (s *story) wantExpiry(at time.Time, keys []string, via []int, options ...client.ReadOption) {
	s.t.Helper()
	const margin = 2 * time.Second
	for _, c := range []struct {
		when   time.Time
		values int
	}{{at.Add(-margin), 1}, {at.Add(margin), 0}} {
		time.Sleep(time.Until(c.when))
		for _, i := range via {
			for _, key := range keys {
				what := fmt.Sprintf("values of %q through %s, %v after its expiry", key, s.Name(i), time.Since(at))
				s.wantEqual(what, len(s.read(i, key, options...).Values), c.values)
			}
		}
	}
}

func TestATTLIsHonouredAtEveryLevel(t *testing.T) {
	run(t, 5, func(s *story) {
		var keys []string
		for name, level := range map[string]client.WriteOption{
			"any": client.Any, "one": client.One, "quorum": client.Quorum, "all": client.All, "sloppy": client.Sloppy, "nosync": client.NoSync,
		} {
			for _, i := range s.all() {
				keys = append(keys, fmt.Sprint(name, i))
				s.put(i, keys[len(keys)-1], "v", level, client.TTL(ttl))
			}
		}
		s.put(0, "lasting", "v", client.TTL(ttl))
		s.put(0, "lasting", "v", client.TTL(0))
		s.wantExpiry(time.Now().Add(ttl), keys, s.all(), client.One)
		s.wantGetRefused(0, keys[0], client.ErrNotFound)
		left, err := s.scan(0)
		s.must(err)
		s.wantEqual("keys in a scan", len(left), 1)
	})
}

func TestATTLRunsWhileAStandInHoldsTheWrite(t *testing.T) {
	run(t, 5, func(s *story) {
		_, standIns := s.cast("k")
		s.Partition(standIns[:1])
		s.put(standIns[0], "k", "v", client.Any, client.TTL(ttl))
		s.wantExpiry(time.Now().Add(ttl), []string{"k"}, standIns[:1], client.Any)
		s.Heal()
		s.Converge()
		s.wantAtLeast("hints delivered", s.count(hintsDelivered), 1)
		s.wantGetRefused(0, "k", client.ErrNotFound, client.All)
	})
}

func TestATTLIsHonouredThroughSkewedCoordinators(t *testing.T) {
	skew := func(s *story) {
		s.Skew(0, time.Hour)
		s.Skew(1, -time.Hour)
	}
	for name, before := range map[string]func(*story){
		"known to the others": func(s *story) { skew(s); time.Sleep(pulseTime) },
		"jumped just now":     skew,
		"just started":        func(s *story) { skew(s); s.Restart(0); s.Restart(1) },
		"one member down":     func(s *story) { s.Stop(2); skew(s); time.Sleep(pulseTime); s.Restart(2) },
		"cut off":             func(s *story) { s.Partition([]int{0}, []int{1}); skew(s); time.Sleep(pulseTime) },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, 3, func(s *story) {
				time.Sleep(pulseTime)
				before(s)
				keys, expiry := numbered("k", 3), time.Now().Add(ttl)
				for i, key := range keys {
					s.put(i, key, "v", client.One, client.TTL(ttl))
				}
				s.Heal()
				s.Converge()
				s.wantExpiry(expiry, keys, s.all())
			})
		})
	}
}

// With one other clock to go by, a member cannot tell which of the two is wrong.
func TestATTLIsHonouredOrRefusedWhenTwoClocksDisagree(t *testing.T) {
	for name, nodes := range map[string]int{"two members": 2, "three with one down": 3} {
		t.Run(name, func(t *testing.T) {
			run(t, nodes, func(s *story) {
				each(s.Others(0, 1), s.Stop)
				s.Skew(0, -time.Hour)
				s.Restart(0)
				time.Sleep(pulseTime)
				if err := s.via(0).Put(s.t.Context(), "k", []byte("v"), client.TTL(ttl)); err != nil {
					s.wantRefused(err, client.ErrUnavailable)
					s.wantLine([]string{err.Error()}, "clock")
				} else {
					s.wantExpiry(time.Now().Add(ttl), []string{"k"}, []int{0, 1})
				}
				s.put(0, "lasting", "v")
				s.wantLine(s.clusterStatus(0).Problems, "n0", "clock")
			})
		})
	}
}

func TestOneOfTwoClocksNeverMakesALiveValueAbsent(t *testing.T) {
	run(t, 2, func(s *story) {
		s.put(1, "k", "v", client.TTL(30*time.Minute))
		s.Skew(0, time.Hour)
		time.Sleep(pulseTime)
		if v, err := s.via(0).Get(s.t.Context(), "k"); string(v) != "v" {
			s.wantRefused(err, client.ErrUnavailable)
		}
		if keys, err := s.scan(0); len(keys) != 1 {
			s.wantRefused(err, client.ErrUnavailable)
		}
		s.wantLine(s.clusterStatus(0).Problems, "n0", "clock")
	})
}

func TestAClockThatJumpsChangesNoExpiry(t *testing.T) {
	run(t, 3, func(s *story) {
		s.put(0, "k", "v", client.All, client.TTL(ttl))
		expiry := time.Now().Add(ttl)
		for _, jump := range []time.Duration{time.Hour, -time.Hour, 24 * time.Hour} {
			time.Sleep(ttl / 5)
			s.Skew(0, jump)
			s.wantValues(s.read(0, "k", client.One), "v")
		}
		s.wantExpiry(expiry, []string{"k"}, s.all(), client.One)
		s.Skew(0, -time.Hour)
		s.wantGetRefused(0, "k", client.ErrNotFound, client.One)
	})
}

func TestAnImpossibleTTLIsRefused(t *testing.T) {
	run(t, 3, func(s *story) {
		s.put(0, "k", "kept")
		for _, option := range []client.WriteOption{
			client.TTL(-1), client.TTL(math.MinInt64), client.TTL(wire.MaxTTL + 1), client.TTL(math.MaxInt64),
			client.ExpiresAt(time.Now().Add(wire.MaxTTL + time.Hour)),
		} {
			err := s.via(0).Put(s.t.Context(), "k", []byte("refused"), option)
			s.wantRefused(err, client.ErrInvalid)
			s.wantLine([]string{err.Error()}, "100 years")
		}
		s.wantValues(s.read(0, "k", client.All), "kept")

		s.put(0, "longest", "v", client.TTL(wire.MaxTTL))
		if got, want := s.read(0, "longest").Expires, time.Now().Add(wire.MaxTTL); got.Sub(want).Abs() > time.Second {
			s.t.Errorf("the longest TTL ends at %v, want %v", got, want)
		}
		s.put(0, "shortest", "v", client.TTL(time.Nanosecond))
		time.Sleep(time.Millisecond)
		s.wantGetRefused(0, "shortest", client.ErrNotFound)
	})
}

func TestFastClocksRemoveNothing(t *testing.T) {
	for name, fast := range map[string][]int{"one": {0}, "a majority": {0, 1}} {
		t.Run(name, func(t *testing.T) {
			run(t, 3, func(s *story) {
				s.put(2, "alive", "v", client.All, client.TTL(30*time.Minute))
				s.put(2, "expired", "v", client.All, client.TTL(time.Second))
				each(fast, func(i int) { s.Skew(i, time.Hour) })
				s.Restart(0)
				s.Reclaim()
				s.wantOnOwners("expired")
				s.wantOnOwners("alive", "v")
				s.wantEqual("keys left", len(s.Replicas(bucket)), 1)
				each(fast, func(i int) { s.Skew(i, 0) })
				time.Sleep(pulseTime)
				s.wantValues(s.read(0, "alive"), "v")
			})
		})
	}
}

func TestTheLaterWriteWinsWhateverTheClocksSay(t *testing.T) {
	run(t, 3, func(s *story) {
		const ahead, behind = 0, 1
		s.Skew(ahead, time.Hour)
		s.Skew(behind, -time.Hour)
		time.Sleep(pulseTime)
		for _, key := range []string{"write", "put", "delete version", "delete"} {
			s.put(ahead, key, "earlier")
		}
		s.write(behind, "write", "later", s.read(behind, "write").Version)
		s.put(behind, "put", "later")
		s.must(s.via(behind).DeleteVersion(s.t.Context(), "delete version", s.read(behind, "delete version").Version))
		s.delete(behind, "delete")
		s.Converge()
		s.wantOnOwners("write", "later")
		s.wantOnOwners("put", "later")
		s.wantOnOwners("delete version")
		s.wantOnOwners("delete")

		status := s.clusterStatus(2)
		for i, want := range []time.Duration{time.Hour, -time.Hour, 0} {
			if got := time.Duration(status.Members[i].SkewMs) * time.Millisecond; (got - want).Abs() > time.Second {
				s.t.Errorf("the skew of %s is given as %v, want %v", s.Name(i), got, want)
			}
		}
		s.wantEqual("problems", len(status.Problems), 2)
		s.wantLine(status.Problems, "n0", "clock is off by 1h")
		s.wantLine(status.Problems, "n1", "clock is off by -1h")
	})
}

func TestExpiredKeysStayGoneThroughARestart(t *testing.T) {
	run(t, 3, func(s *story) {
		keys := numbered("k", scale(1000, 50_000))
		s.fill(0, keys, client.All, client.TTL(ttl))
		time.Sleep(2 * ttl)
		s.Crash(1)
		s.Restart(1)
		left, err := s.scan(1, client.All)
		s.must(err)
		s.wantEqual("keys in a scan", len(left), 0)
		s.wantQuietRepair()
		s.Reclaim()
		s.wantAtLeast("records purged", s.count(recordsPurged), 3*len(keys))
		s.wantNothingLeft()
		s.wantQuietRepair()
	})
}

func TestAnExpiredOverwriteStillHidesTheValueBeforeIt(t *testing.T) {
	run(t, 3, func(s *story) {
		s.put(0, "k", "older", client.All)
		s.Stop(2)
		s.put(0, "k", "brief", client.TTL(time.Second))
		s.outwait(0)
		s.returnStale(2, "k", "older")
		s.wantGetRefused(2, "k", client.ErrNotFound)
		s.Reclaim()
		s.wantNothingLeft()
	}, hintsOff)
}
