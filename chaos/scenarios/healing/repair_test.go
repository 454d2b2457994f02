package healing

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
)

func TestSiblingsThatArriveInAnyOrderLeaveNoDifference(t *testing.T) {
	run(t, 3, func(s *story) {
		keys := numbered("k", 100)
		s.Partition([]int{0}, []int{1})
		for _, i := range s.all() {
			s.fill(i, keys, client.One, client.ContentType(fmt.Sprint("text/x-", i)), client.TTL(time.Duration(i)*time.Hour))
		}
		// Each node has its own write first, and then meets the others in turn.
		s.Partition([]int{0})
		time.Sleep(20 * time.Second)
		s.Heal()
		s.Converge()
		s.wantEqual("siblings", len(s.Replica(0, bucket, keys[0]).Values), 3)
		s.wantQuietRepair()
		// A clean stop saves the trees, and after a crash they are built again.
		s.Crash(0)
		each(s.all(), s.Restart)
		s.wantQuietRepair()
		time.Sleep(time.Minute)
		s.wantAtLeast("exchanges", s.count(exchanges), 6)
		s.wantEqual("records exchanged", s.count(recordsExchanged), 0)
	})
}

func TestCrashesUnderLoadLeaveTheTreesTrue(t *testing.T) {
	run(t, 3, func(s *story) {
		const writers = 8
		each(s.all(), func(i int) { s.SlowDisk(i, 2*time.Millisecond) })
		var acknowledged [writers][]string
		for crash := range scale(8, 20) {
			var wg sync.WaitGroup
			for w := range writers {
				b := s.via(w % 3)
				wg.Go(func() {
					for _, key := range numbered(fmt.Sprint(crash, "/", w), 20) {
						if b.Put(s.t.Context(), key, []byte(valueFor(key))) == nil {
							acknowledged[w] = append(acknowledged[w], key)
						}
					}
				})
			}
			time.Sleep(time.Duration(11+crash) * time.Millisecond)
			s.Crash(crash % 3)
			s.Restart(crash % 3)
			wg.Wait()
		}
		s.Converge()
		for _, keys := range acknowledged {
			s.wantAtLeast("acknowledged writes", len(keys), 20)
			s.wantFilled(keys)
		}
		s.wantQuietRepair()
		for _, i := range s.all() {
			s.wantEqual("keys in the trees of "+s.Name(i), int(s.Status(i).Keys), len(s.Replicas(bucket)))
			s.wantEqual("reports of damage", len(s.logged(i, "level=ERROR", "refilling")), 0)
		}
	})
}

func TestRepairSendsOnlyWhatDiffers(t *testing.T) {
	run(t, 3, func(s *story) {
		keys, missed := numbered("k", scale(5000, 1_000_000)), numbered("missed", 10)
		s.fill(0, keys, client.All)
		s.Stop(2)
		s.fill(0, missed)
		s.Restart(2)
		s.wantEqual("keys on the node that was away", int(s.Status(2).Keys), len(keys))
		total := s.repair()
		s.wantFilled(missed)
		s.wantEqual("records exchanged", int(total.RecordsExchanged), len(missed))
		s.wantAtMost("bytes exchanged", int(total.ExchangeBytes), 128<<10)
		s.t.Logf("%d of %d keys were repaired with %d bytes", len(missed), len(keys), total.ExchangeBytes)
	}, hintsOff, repairOff)
}

func TestClientsSeeNoErrorWhileAWipedNodeRefills(t *testing.T) {
	run(t, 5, func(s *story) {
		keys := numbered("k", scale(3000, 100_000))
		s.fill(0, keys, client.All)
		owners, _ := s.cast("load")
		held := int(s.Status(owners[1]).Keys)
		s.delayAll(5 * time.Millisecond)
		stop := s.keepBusy(owners[0], 100*time.Millisecond)
		s.Wipe(owners[1])
		s.wantAtLeast("unsure partitions", int(s.Status(owners[1]).UnsurePartitions), 1)
		s.await("the refill", func() bool { return s.Status(owners[1]).UnsurePartitions == 0 })
		s.wantAtLeast("keys once it is sure again", int(s.Status(owners[1]).Keys), held)
		s.t.Logf("%d keys were refilled with %d records exchanged, at a p99 of %v", held, s.count(recordsExchanged), stop())
		s.wantAtMost("records exchanged", s.count(recordsExchanged), 2*held)
		s.Converge()
	})
}

func TestAReadRepairsAStaleOwner(t *testing.T) {
	run(t, 3, func(s *story) {
		s.Stop(2)
		s.put(0, "remote", "v")
		s.put(0, "local", "v")
		s.Restart(2)
		s.wantEqual("keys that differ", len(s.Differences()), 2)
		s.wantValues(s.read(0, "remote", client.All), "v")
		s.wantValues(s.read(2, "local"), "v")
		s.Converge()
		s.wantEqual("read repairs", s.count(readRepairs), 2)
	}, hintsOff, repairOff)
}
