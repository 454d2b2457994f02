package healing

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

// ownedBy returns n keys whose owners are exactly the given nodes.
func (s *story) ownedBy(owners []int, n int) (keys []string) {
	s.t.Helper()
	for _, key := range numbered("k", 40*n) {
		if len(keys) < n && slices.Equal(s.Others(s.Owners(bucket, key)...), s.Others(owners...)) {
			keys = append(keys, key)
		}
	}
	s.wantEqual("keys with those owners", len(keys), n)
	return keys
}

func TestHintsOutliveTheirHoldersRestart(t *testing.T) {
	for name, halt := range map[string]func(*story, int){"clean stop": (*story).Stop, "power cut": (*story).Crash} {
		t.Run(name, func(t *testing.T) {
			run(t, 5, func(s *story) {
				owners, standIns := s.cast("k")
				keys := s.ownedBy(owners, 100)
				s.Stop(owners[2])
				each(standIns, func(i int) { s.SlowDisk(i, 5*time.Millisecond) })
				s.fill(owners[0], keys, client.All, client.Sloppy)
				each(standIns, func(i int) { halt(s, i) })
				s.Restart(owners[2])
				time.Sleep(10 * time.Second)
				s.wantEqual("keys on the owner before the holders return", int(s.Status(owners[2]).Keys), 0)
				each(standIns, s.Restart)
				s.Converge()
				s.wantFilled(keys)
				s.wantAtLeast("hints delivered", s.count(hintsDelivered), len(keys))
			}, repairOff)
		})
	}
}

func TestAFullStandInRefusesAndKeepsWhatItAcknowledged(t *testing.T) {
	const room = 8 << 10
	run(t, 5, func(s *story) {
		owners, standIns := s.cast("k")
		holder, keys := standIns[0], s.ownedBy(owners, 100)
		s.Partition([]int{holder})
		var taken, refused []string
		for _, key := range keys {
			if err := s.via(holder).Put(s.t.Context(), key, []byte(valueFor(key)), client.Any); err == nil {
				taken = append(taken, key)
			} else {
				s.wantRefused(err, client.ErrUnavailable)
				refused = append(refused, key)
			}
		}
		s.wantAtLeast("writes taken", len(taken), 10)
		s.wantAtLeast("writes refused", len(refused), 10)
		s.wantAtMost("bytes of hints", int(s.Status(holder).HintBytes), room)
		err := s.via(holder).Put(s.t.Context(), refused[0], []byte(valueFor(refused[0])), client.Any)
		s.wantLine([]string{err.Error()}, "no room for more hints")
		s.Crash(holder)
		s.Restart(holder)
		time.Sleep(time.Minute)
		s.Heal()
		s.Converge()
		s.wantFilled(taken)
		for _, key := range refused {
			s.wantOnOwners(key)
		}
	}, hintRoom(room))
}

func TestHintsForOneKeyAreMerged(t *testing.T) {
	run(t, 3, func(s *story) {
		s.Stop(2)
		for _, value := range numbered("v", 100) {
			s.put(0, "k", value)
		}
		s.put(0, "k", "last")
		time.Sleep(10 * time.Second)
		s.wantEqual("hints", s.hintsHeld(), 1)
		s.Restart(2)
		s.Converge()
		s.wantOnOwners("k", "last")
	}, repairOff)
}

func TestRepairCoversTheHintsThatWereDropped(t *testing.T) {
	keys := numbered("k", scale(4000, 200_000))
	room := 50 * len(keys)
	run(t, 3, func(s *story) {
		s.Stop(2)
		s.fill(0, keys)
		s.wantAtLeast("hints stored", s.count(hintsStored), len(keys)/10)
		s.wantAtLeast("hints dropped", s.count(hintsDropped), len(keys)/2)
		s.wantAtMost("bytes of hints", s.sum((*wire.MemberStatus).GetHintBytes), room)
		s.Restart(2)
		s.awaitKeys(2, len(keys))
		s.Converge()
		s.t.Logf("%d keys: %d hints delivered, %d dropped, %d records exchanged",
			len(keys), s.count(hintsDelivered), s.count(hintsDropped), s.count(recordsExchanged))
	}, hintRoom(int64(room)))
}

func (s *story) awaitKeys(i, keys int) {
	s.t.Helper()
	s.await(s.Name(i)+" to catch up", func() bool { return int(s.Status(i).Keys) >= keys })
}

// keepBusy writes and reads through a node, with a pause between requests, until
// stop is called. That returns the 99th percentile of their latency. No request
// may fail.
func (s *story) keepBusy(via int, pause time.Duration) (stop func() time.Duration) {
	b, done := s.via(via), make(chan struct{})
	var latencies []time.Duration
	var wg sync.WaitGroup
	wg.Go(func() {
		for n := 0; ; n++ {
			var err error
			began := time.Now()
			if n%2 == 0 {
				err = b.Put(s.t.Context(), "load", []byte("v"))
			} else {
				_, err = b.Get(s.t.Context(), "load")
			}
			if latencies = append(latencies, time.Since(began)); err != nil {
				s.t.Errorf("request %d of the load: %v", n, err)
				return
			}
			select {
			case <-done:
				return
			case <-time.After(pause):
			}
		}
	})
	stop = sync.OnceValue(func() time.Duration {
		close(done)
		wg.Wait()
		slices.Sort(latencies)
		return latencies[len(latencies)*99/100]
	})
	s.t.Cleanup(func() { stop() })
	return stop
}

// On fake time only the simulated links and disks take any, so these durations
// do not depend on the machine.
func TestHintDeliveryYieldsToClients(t *testing.T) {
	run(t, 3, func(s *story) {
		keys := numbered("k", max(scale(2000, 200_000), 2000))
		s.delayAll(500 * time.Microsecond)
		each(s.all(), func(i int) { s.SlowDisk(i, time.Millisecond) })
		stop := s.keepBusy(0, 0)
		time.Sleep(200 * time.Millisecond)
		usualP99 := stop()

		replay := func(underLoad bool) (took, p99 time.Duration) {
			s.Stop(2)
			s.fill(0, keys)
			s.await("the hints to be stored", func() bool { return s.hintsHeld() >= len(keys) })
			held := s.hintsHeld()
			s.Restart(2)
			if underLoad {
				stop := s.keepBusy(0, 0)
				defer func() { p99 = stop() }()
			}
			s.await("delivery to begin", func() bool { return s.hintsHeld() < held })
			began := time.Now()
			s.await("delivery to end", func() bool { return s.hintsHeld() == 0 })
			return time.Since(began), 0
		}
		idle, _ := replay(false)
		loaded, p99 := replay(true)
		s.t.Logf("%d hints took %v when idle and %v under load; p99 went from %v to %v", len(keys), idle, loaded, usualP99, p99)
		if loaded < 2*idle || p99 > 2*usualP99 {
			s.t.Error("delivery did not yield")
		}
	}, repairOff)
}
