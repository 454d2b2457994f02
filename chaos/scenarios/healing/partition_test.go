package healing

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
)

var smallSide, largeSide = []int{0, 1}, []int{2, 3, 4}

func (s *story) hasOwnerAmong(key string, side []int) bool {
	return slices.ContainsFunc(s.Owners(bucket, key), func(i int) bool { return slices.Contains(side, i) })
}

// writeThroughSplit splits five nodes for ten minutes, in which both sides write
// the same keys. Once healed, the owners must hold exactly what was
// acknowledged. Without hints, a side cannot take a key that it does not own.
func (s *story) writeThroughSplit(withHints bool) {
	for _, i := range s.all() {
		s.read(i, "opens the links", client.All)
	}
	var mu sync.Mutex
	acknowledged, ownerless := map[string][]string{}, 0
	s.Partition(smallSide)
	for minute := range lengthy(10*time.Minute) / time.Minute {
		next := time.After(time.Minute)
		var wg sync.WaitGroup
		for n, key := range numbered(fmt.Sprint("minute", int(minute)), scale(100, 2000)) {
			for _, side := range [][]int{smallSide, largeSide} {
				b, value, owned := s.via(side[n%len(side)]), fmt.Sprint("from ", side), s.hasOwnerAmong(key, side)
				if !owned {
					ownerless++
				}
				wg.Go(func() {
					err := b.Put(s.t.Context(), key, []byte(value), client.Any)
					mu.Lock()
					defer mu.Unlock()
					if err == nil {
						acknowledged[key] = append(acknowledged[key], value)
					} else if withHints || owned || !errors.Is(err, client.ErrUnavailable) {
						s.t.Errorf("on side %v, which has an owner (%t): %v", side, owned, err)
					}
				})
			}
		}
		wg.Wait()
		<-next
	}
	s.wantAtLeast("writes on a side with no owner", ownerless, 1)
	s.wantAtLeast("keys that differ before the heal", len(s.Differences()), len(acknowledged)/2)
	s.Heal()
	s.Converge()
	for key, values := range acknowledged {
		s.wantOnOwners(key, values...)
	}
	s.wantEqual("read repairs", s.count(readRepairs), 0)
}

func TestBothSidesOfASplitKeepEveryWrite(t *testing.T) {
	run(t, 5, func(s *story) {
		s.writeThroughSplit(true)
		s.wantAtLeast("hints delivered", s.count(hintsDelivered), 1)
	})
}

func TestRepairAloneHealsASplit(t *testing.T) {
	run(t, 5, func(s *story) {
		s.writeThroughSplit(false)
		s.wantEqual("hints stored", s.count(hintsStored), 0)
		s.wantAtLeast("records exchanged", s.count(recordsExchanged), 1)
	}, hintsOff)
}

func TestHintsAloneHealASplit(t *testing.T) {
	run(t, 5, func(s *story) {
		s.writeThroughSplit(true)
		s.wantAtLeast("hints delivered", s.count(hintsDelivered), 1)
		s.wantEqual("exchanges", s.count(exchanges), 0)
	}, repairOff)
}

func TestASetBuiltAcrossASplitLosesNoMember(t *testing.T) {
	run(t, 5, func(s *story) {
		union := func(e client.Entry, more ...string) []string {
			return slices.Compact(slices.Sorted(slices.Values(append(strings.Fields(strings.Join(texts(e.Values), " ")), more...))))
		}
		const rounds, pause = 60, time.Second
		added := make([][]string, 5)
		var wg sync.WaitGroup
		for _, i := range s.all() {
			b := s.via(i).With(client.Any)
			wg.Go(func() {
				for round := range rounds {
					time.Sleep(pause)
					number := fmt.Sprint(i*rounds + round)
					e, err := b.Read(s.t.Context(), "set")
					if err == nil {
						_, err = b.Write(s.t.Context(), "set", []byte(strings.Join(union(e, number), " ")), e.Version)
					}
					if err == nil {
						added[i] = append(added[i], number)
					}
				}
			})
		}
		owners, standIns := s.cast("set")
		time.Sleep(rounds / 6 * pause)
		s.Partition(standIns)
		time.Sleep(rounds / 3 * pause)
		s.Partition([]int{owners[0], standIns[0]})
		wg.Wait()
		s.Heal()
		s.Converge()

		e := s.read(0, "set")
		s.wantAtLeast("siblings", len(e.Values), 2)
		have := union(e)
		for i, numbers := range added {
			s.wantAtLeast("numbers that "+s.Name(i)+" added", len(numbers), rounds-3)
			for _, number := range numbers {
				if !slices.Contains(have, number) {
					s.t.Errorf("the acknowledged number %s is lost", number)
				}
			}
		}
	})
}

func TestMembersFindEachOtherAfterLongSplits(t *testing.T) {
	run(t, 5, func(s *story) {
		// Gossip forgets the dead after half a minute.
		for _, side := range [][]int{smallSide, {0}} {
			s.Partition(side)
			time.Sleep(lengthy(6 * time.Minute))
			s.wantEqual("members that n0 cannot reach", len(s.Status(0).Unreachable), 5-len(side))
			s.Heal()
			s.Converge()
			if status := s.clusterStatus(0); !status.AllUp {
				s.t.Fatalf("after the split of %v: %q", side, status.Problems)
			}
			s.fill(0, numbered("k", 20), client.All)
		}
	})
}

func TestAnOverloadedMemberGetsNoOtherDeclaredDead(t *testing.T) {
	run(t, 5, func(s *story) {
		const slow = 4
		keys, owners := numbered("k", 50), map[string][]int{}
		for _, key := range keys {
			owners[key] = s.Owners(bucket, key)
		}
		healthy := s.Others(slow)
		for _, delay := range []time.Duration{700 * time.Millisecond, 3 * time.Second, 10 * time.Second} {
			each(healthy, func(i int) { s.Delay(i, slow, delay) })
			time.Sleep(lengthy(2 * time.Minute))
			s.fill(0, keys, client.Sloppy)
		}
		s.wantLine(s.logged(0), "member is down", "member="+s.Name(slow))
		for _, i := range healthy {
			for _, other := range healthy {
				if lines := s.logged(i, "member is down", "member="+s.Name(other)); len(lines) > 0 {
					s.t.Errorf("a healthy member was declared dead: %q", lines)
				}
			}
		}
		s.Heal()
		s.Converge()
		for key, before := range owners {
			if now := s.Owners(bucket, key); !slices.Equal(now, before) {
				s.t.Errorf("the owners of %q went from %v to %v", key, before, now)
			}
		}
		s.wantFilled(keys)
	})
}
