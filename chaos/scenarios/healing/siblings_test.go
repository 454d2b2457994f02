package healing

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

func TestWritersThatTakeTurnsMakeAtMostTwoSiblings(t *testing.T) {
	for name, coordinators := range map[string][2]int{"one coordinator": {0, 0}, "two coordinators": {0, 1}} {
		t.Run(name, func(t *testing.T) {
			run(t, 3, func(s *story) {
				var versions [2]client.Version
				most := 0
				for turn := range 2 * scale(200, 500) {
					who := turn % 2
					e := s.write(coordinators[who], "k", fmt.Sprint(turn), versions[who])
					versions[who], most = e.Version, max(most, len(e.Values), len(s.read(2, "k", client.All).Values))
				}
				s.wantEqual("the most siblings", most, 2)
			})
		})
	}
}

// putToAFrozenOwner begins a write through a member that does not own the key.
// The owner answers that member's ping, and freezes with the write on its way.
func (s *story) putToAFrozenOwner(key, value string) (frozen, forwarder int, result <-chan error) {
	const oneWay = 4 * time.Millisecond
	owners, standIns := s.cast(key)
	frozen, forwarder = owners[0], standIns[0]
	s.put(forwarder, key, "before", client.All)
	each(owners, func(i int) { s.Delay(forwarder, i, oneWay) })
	// A short deadline keeps the link open, with the write still on it.
	b, done := s.Client(forwarder, client.Timeout(500*time.Millisecond)).Bucket(bucket), make(chan error, 1)
	_, err := b.Get(s.t.Context(), key)
	s.must(err)
	go func() { done <- b.Put(s.t.Context(), key, []byte(value)) }()
	time.Sleep(oneWay * 3 / 2)
	s.Pause(frozen)
	return frozen, forwarder, done
}

func TestAPutToAFrozenOwnerIsNotSentToAnother(t *testing.T) {
	run(t, 5, func(s *story) {
		frozen, forwarder, result := s.putToAFrozenOwner("k", "once")
		time.Sleep(300 * time.Millisecond)
		s.wantOnOwners("k", "before")
		s.Resume(frozen)
		s.must(<-result)
		s.Converge()
		s.wantValues(s.read(forwarder, "k", client.All), "once")
	})
}

func TestAPutHeldByAFrozenOwnerNeverBeatsALaterOverwrite(t *testing.T) {
	run(t, 5, func(s *story) {
		frozen, forwarder, result := s.putToAFrozenOwner("k", "late")
		if err := <-result; !errors.Is(err, client.ErrIndeterminate) {
			s.t.Fatalf("a put to a frozen owner gave %v", err)
		}
		s.put(forwarder, "k", "overwrite")
		s.Resume(frozen)
		time.Sleep(time.Second) // the owners may be equal before the late write arrives
		s.Converge()
		s.wantOnOwners("k", "overwrite")
	})
}

// increment reads a number that must have no sibling, and writes the next.
func (s *story) increment(via int, key string, from int) {
	s.t.Helper()
	e := s.read(via, key)
	s.wantValues(e, fmt.Sprint(from))
	s.write(via, key, fmt.Sprint(from+1), e.Version)
}

// incrementThrough makes the coordinator of each increment suffer a fault first,
// which gives it a new actor. The clock must shrink again.
func (s *story) incrementThrough(cycles int, fault func(cycle, victim int)) {
	s.put(0, "n", "0")
	longest := 0
	for cycle := range cycles {
		victim := cycle % 3
		fault(cycle, victim)
		s.increment(victim, "n", cycle)
		s.Converge()
		longest = max(longest, len(s.Replica(victim, bucket, "n").Record.Clock))
	}
	s.wantAtLeast("entries in the longest clock", longest, min(cycles, 10))
	s.Reclaim()
	s.wantOnOwners("n", fmt.Sprint(cycles))
	for _, i := range s.all() {
		s.wantEqual("clock entries on "+s.Name(i), len(s.Replica(i, bucket, "n").Record.Clock), 1)
	}
	version := s.read(0, "n", client.All).Version
	s.wantAtMost("bytes in the version", len(version), 64)
	s.t.Logf("over %d cycles the clock reached %d entries; it ends with 1, in a version of %d bytes", cycles, longest, len(version))
}

func TestAClockShrinksAgainAfterManyRestarts(t *testing.T) {
	run(t, 3, func(s *story) {
		s.incrementThrough(scale(24, 200), func(cycle, victim int) {
			if cycle%2 == 0 {
				s.Crash(victim)
			}
			s.Restart(victim)
		})
	})
}

func TestReadModifyWriteThroughWipesKeepsOneValue(t *testing.T) {
	run(t, 3, func(s *story) {
		s.incrementThrough(scale(12, 60), func(_, victim int) {
			s.Wipe(victim)
			s.wantAtLeast("losses noticed", int(s.Status(victim).Counters.DamageFound), 1)
		})
	})
}

func (s *story) wantAmongValues(key, value string) {
	s.t.Helper()
	for _, i := range s.Owners(bucket, key) {
		if held := s.Replica(i, bucket, key); !slices.Contains(texts(held.Values), value) {
			s.t.Fatalf("%s holds %v, without %q", s.Name(i), held, value)
		}
	}
}

func TestAWipedOwnersNextWriteIsNotTakenForAnOldOne(t *testing.T) {
	run(t, 3, func(s *story) {
		for n := range 5 {
			s.put(0, "k", fmt.Sprint("old ", n), client.All)
		}
		// It learns the epoch from one member, and stays unsure for want of the other.
		s.Stop(2)
		s.Wipe(0)
		s.await("it to serve", func() bool { return s.Status(0).Up })
		s.Partition([]int{0})
		s.write(0, "k", "new", "", client.One)
		s.Heal()
		s.wantAtLeast("unsure partitions", int(s.Status(0).UnsurePartitions), 1)
		s.Restart(2)
		s.Converge()
		s.wantOnOwners("k", "old 4", "new")
	})
}

func TestAWriteAfterALostRecordSurvivesTheHintsOfEarlierOnes(t *testing.T) {
	run(t, 5, func(s *story) {
		owners, standIns := s.cast("k")
		a := owners[0]
		s.put(a, "k", "first", client.All)
		each(owners[1:], s.Stop)
		s.put(a, "k", "second", client.All, client.Sloppy)
		s.put(a, "k", "third", client.All, client.Sloppy)
		s.wantEqual("hints", s.hintsHeld(), 2)
		each(standIns, s.Stop)
		s.Corrupt(a, bucket, "k")
		each(owners[1:], s.Restart)
		s.wantValues(s.read(a, "k"), "first")
		s.Converge()
		s.wantHeld(a, "k", "first")
		s.put(a, "k", "new")
		each(standIns, s.Restart)
		s.Converge()
		s.wantEqual("hints delivered by the stand-ins", int(s.Status(standIns[0]).Counters.HintsDelivered+s.Status(standIns[1]).Counters.HintsDelivered), 2)
		s.wantAmongValues("k", "new")
	})
}

func TestRecordsOverTheLimitsStillConverge(t *testing.T) {
	const largePerSide = 2 // six values pass the limit of a record
	large := strings.Repeat("x", wire.MaxRecordBytes/5)
	for name, c := range map[string]struct {
		perSide int
		padding string
		off     setting
	}{
		"siblings by hints":  {wire.MaxSiblings, "", repairOff},
		"siblings by repair": {wire.MaxSiblings, "", hintsOff},
		"bytes by repair":    {largePerSide, large, hintsOff},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, 3, func(s *story) {
				s.Partition([]int{0}, []int{1})
				var values []string
				for _, i := range s.all() {
					for n := range c.perSide {
						values = append(values, fmt.Sprint(i, "/", n, c.padding))
						s.write(i, "k", values[len(values)-1], "", client.One)
					}
				}
				s.Heal()
				time.Sleep(30 * time.Second) // each look of Converge would copy the records
				s.Converge()
				e := s.read(0, "k", client.All)
				s.wantValues(e, values...)
				_, err := s.via(0).Write(s.t.Context(), "k", []byte("one more"), "")
				s.wantRefused(err, client.ErrTooLarge)
				s.write(1, "k", "resolved", e.Version, client.All)
				s.wantOnOwners("k", "resolved")
			}, c.off)
		})
	}
}
