package healing

import (
	"errors"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
)

func TestARefillWaitsOnlyForThePartitionsOfAMemberThatIsDown(t *testing.T) {
	run(t, 5, func(s *story) {
		s.Stop(1)
		s.Wipe(0)
		time.Sleep(10 * time.Second)
		// Node 1 owns three partitions in five.
		if unsure := s.Status(0).UnsurePartitions; unsure == 0 || unsure > 500 {
			s.t.Errorf("the wiped node is unsure of %d partitions", unsure)
		}
		s.Restart(1)
		s.Converge()
	})
}

func TestADeleteAtOneThroughAWipedOwnerStillReplacesAWriteAtAll(t *testing.T) {
	run(t, 3, func(s *story) {
		s.must(s.via(0).Put(s.t.Context(), "k", []byte("v"), client.All))
		s.delayAll(200 * time.Millisecond) // so that the refill takes a while
		s.Wipe(0)
		for deadline := time.Now().Add(time.Minute); !s.Status(0).Up && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
		if s.Status(0).UnsurePartitions == 0 || !s.Replica(0, bucket, "k").Record.Empty() {
			s.t.Fatal("the key has already been refilled")
		}
		s.must(s.via(0).Delete(s.t.Context(), "k", client.One))
		if s.Status(0).Counters.SecondRounds != 1 {
			s.t.Error("the wiped owner did not go on to replace what the others hold")
		}
		s.Heal()
		s.Converge()
		if v, err := s.via(1).Get(s.t.Context(), "k", client.All); !errors.Is(err, client.ErrNotFound) {
			s.t.Errorf("the deleted key is %q, %v", v, err)
		}
	})
}

func TestASloppyReadReachesAStandInAtTheStartOfAPartition(t *testing.T) {
	run(t, 5, func(s *story) {
		_, standIns := s.cast("k")
		b := s.Client(standIns[0], client.Prefer("")).Bucket(bucket)
		s.must(b.Put(s.t.Context(), "k", []byte("v")))
		s.Partition(standIns[:1])
		if e, err := b.Read(s.t.Context(), "k", client.Any); err != nil || !e.Degraded {
			s.t.Errorf("the read gave %+v, %v", e, err)
		}
	})
}
