package healing

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

// parkHint has a write that the key's last owner misses held by a stand-in,
// stops that stand-in, and brings the owner back.
func (s *story) parkHint(key string, write func(via int, options ...client.WriteOption)) (coordinator, holder int) {
	owners, standIns := s.cast(key)
	s.Stop(owners[2])
	write(owners[0], client.All, client.Sloppy)
	holder = s.hintHolder(standIns)
	s.Stop(holder)
	s.Restart(owners[2])
	s.Converge()
	return owners[0], holder
}

// outwait lets the time of many epochs pass while a member is away.
func (s *story) outwait(witness int) {
	s.t.Helper()
	before := int(s.Status(witness).Epoch)
	time.Sleep(lengthy(5 * time.Minute))
	s.wantAtMost("the epoch while a member is away", int(s.Status(witness).Epoch), before+1)
	s.wantEqual("records purged while a member is away", s.count(recordsPurged), 0)
}

// returnStale brings a stopped node back, once it is seen to hold an old value.
func (s *story) returnStale(i int, key, value string) {
	s.t.Helper()
	s.Partition([]int{i})
	s.Restart(i)
	s.wantHeld(i, key, value)
	s.Heal()
	s.await("contact", func() bool { return len(s.Status(i).Unreachable) == 0 })
}

func TestAParkedTombstoneDoesNotSwallowANewValue(t *testing.T) {
	run(t, 5, func(s *story) {
		s.put(0, "k", "old", client.All)
		a, holder := s.parkHint("k", func(via int, options ...client.WriteOption) { s.delete(via, "k", options...) })
		s.outwait(a)
		s.put(a, "k", "new")
		s.Restart(holder)
		s.Reclaim()
		s.wantEqual("hints delivered late", int(s.Status(holder).Counters.HintsDelivered), 1)
		s.wantOnOwners("k", "new")
	})
}

func TestAParkedValueDoesNotUndoADelete(t *testing.T) {
	run(t, 5, func(s *story) {
		a, holder := s.parkHint("k", func(via int, options ...client.WriteOption) { s.put(via, "k", "old", options...) })
		s.delete(a, "k")
		s.outwait(a)
		s.Restart(holder)
		s.Converge()
		s.wantEqual("hints delivered late", int(s.Status(holder).Counters.HintsDelivered), 1)
		s.wantOnOwners("k")
		s.Reclaim()
		s.wantAtLeast("records purged", s.count(recordsPurged), 3)
		s.wantNothingLeft()
	})
}

func TestAnOwnerThatMissedADeleteNeverBringsTheValueBack(t *testing.T) {
	run(t, 3, func(s *story) {
		s.put(0, "k", "old", client.All)
		s.Stop(2)
		s.delete(0, "k")
		each(s.all(), func(i int) { s.Skew(i, 365*24*time.Hour) })
		s.outwait(0)
		s.returnStale(2, "k", "old")
		for range scale(100, 100) {
			each([]int{2, 1, 0}, func(i int) { s.wantGetRefused(i, "k", client.ErrNotFound) })
			time.Sleep(2 * time.Second)
		}
		s.Reclaim()
		s.wantAtLeast("records purged", s.count(recordsPurged), 3)
		s.wantNothingLeft()
	}, hintsOff)
}

func TestAKeyWrittenAgainAfterItsPurgeOutlivesAnOldVersion(t *testing.T) {
	run(t, 3, func(s *story) {
		s.put(0, "k", "old", client.All)
		stale := s.read(0, "k").Version
		s.delete(0, "k")
		s.Reclaim()
		s.wantNothingLeft()
		s.put(0, "k", "new", client.All)
		s.must(s.via(1).DeleteVersion(s.t.Context(), "k", stale))
		s.Reclaim()
		s.wantOnOwners("k", "new")
	})
}

func TestDeletedAndExpiredKeysLeaveNothingBehind(t *testing.T) {
	for name, expire := range map[string]bool{"deleted": false, "expired": true} {
		t.Run(name, func(t *testing.T) {
			run(t, 3, func(s *story) {
				keys := numbered("k", max(scale(6000, 100_000), 6000))
				// The values must outweigh an empty store, and be too small for the value
				// log, whose newest file is left alone while it is short.
				value := make([]byte, 900)
				_, err := rand.NewChaCha8([32]byte{}).Read(value)
				s.must(err)
				diskBytes := func() int { return s.sum((*wire.MemberStatus).GetDiskBytes) }
				empty, b := diskBytes(), s.via(0)
				var ttl time.Duration
				if expire {
					ttl = time.Minute
				}
				s.concurrently(keys, func(key string) error { return b.Put(s.t.Context(), key, value, client.All, client.TTL(ttl)) })
				s.wantEqual("keys", s.sum((*wire.MemberStatus).GetKeys), 3*len(keys))
				s.await("the values to reach the disk", func() bool { return diskBytes() > empty+2*len(keys)*len(value) })
				full := diskBytes()
				if !expire {
					s.concurrently(keys, func(key string) error { return b.Delete(s.t.Context(), key, client.All) })
					s.wantEqual("tombstones", s.sum((*wire.MemberStatus).GetTombstones), 3*len(keys))
				}
				s.Reclaim()
				s.wantNothingLeft()
				s.wantAtLeast("records purged", s.count(recordsPurged), 3*len(keys))
				s.wantQuietRepair()
				s.await("the disk space to come back", func() bool { return diskBytes()-empty < (full-empty)/5 })
				s.t.Logf("%d keys: the disks held %d bytes, then %d, then %d; %d records were purged and %d exchanged",
					len(keys), empty, full, diskBytes(), s.count(recordsPurged), s.count(recordsExchanged))
			})
		})
	}
}
