package members

import (
	"slices"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

// A stage is a point in a change, as seen on a node that takes partitions and
// one that gives them up.
type stage struct {
	name    string
	reached func(taker, giver *wire.MemberStatus) bool
}

var stages = []stage{
	{"agreed", func(taker, _ *wire.MemberStatus) bool { return taker != nil && !taker.Settled }},
	{"filling", func(taker, _ *wire.MemberStatus) bool {
		return taker.GetFilledPartitions() > 0 && taker.FilledPartitions < taker.FillPartitions
	}},
	{"filled", func(taker, _ *wire.MemberStatus) bool {
		return taker.GetFillPartitions() > 0 && taker.FilledPartitions == taker.FillPartitions
	}},
	{"handing over", func(_, giver *wire.MemberStatus) bool { return giver.GetFormerPartitions() > 0 }},
}

// crashAt cuts the power of some nodes at a stage, and has the change end.
func (s story) crashAt(st stage, taker, giver int, victims []int) {
	s.Helper()
	s.await("the stage "+st.name, func() bool { return st.reached(s.report(taker), s.report(giver)) })
	for _, i := range victims {
		s.Disk(i).PowerCut()
	}
	for _, i := range victims {
		s.Crash(i)
	}
	time.Sleep(time.Second)
	for _, i := range victims {
		s.Restart(i)
	}
	s.Converge()
}

func TestAChangeResumesAfterACrashAtAnyStage(t *testing.T) {
	for n, st := range stages {
		t.Run(st.name, func(t *testing.T) {
			tell(t, chaos.Config{Configure: noHealing}, func(s story) {
				keys := s.store(s.Client(0).Bucket(bucket), size(60, 100, 5000), client.All)
				s.latency(15 * time.Millisecond)
				for round := range size(1, 3, 3) {
					// Node 0 is the first to be asked, and so proposes the changes.
					mover := s.BeginAdd()
					victims := [][]int{{mover}, {0}, s.Members()}[(n+round)%3]
					s.crashAt(st, mover, 0, victims)
					s.wantOnOwners(bucket, keys, 3)

					s.BeginRemove(mover)
					s.crashAt(st, 0, mover, victims)
					if s.wantOnOwners(bucket, keys, 3); !slices.Equal(s.Members(), []int{0, 1, 2}) {
						s.Fatalf("after a crash of %v the members are %v", victims, s.Members())
					}
				}
			})
		})
	}
}

func TestRemovingADeadJoinerUndoesTheChange(t *testing.T) {
	tell(t, chaos.Config{}, func(s story) {
		r := s.Record()
		keys := s.store(s.Client(0).Bucket(bucket), 100, client.All)
		s.latency(15 * time.Millisecond)
		stop := s.meanwhile(putThenGet(r, 100*time.Millisecond, s.Members())...)
		joiner := s.BeginAdd()
		s.await("the fill", func() bool { return stages[1].reached(s.report(joiner), nil) })
		s.Crash(joiner)
		time.Sleep(5 * time.Second)
		if s.Status(0).Settled {
			s.Fatal("the change ended without the joiner")
		}
		s.Remove(joiner)
		stop()
		s.wantNoFailure(r)
		s.wantOnOwners(bucket, keys, 3)
		if dropped := r.Counters().RecordsDropped; dropped > 0 {
			s.Errorf("the members dropped %d records", dropped)
		}
	})
}

func TestALeaveEndsThoughTheLeaverDies(t *testing.T) {
	tell(t, chaos.Config{Nodes: 3 + len(stages), Configure: noHealing}, func(s story) {
		keys := s.store(s.Client(0).Bucket(bucket), 200, client.All)
		s.latency(15 * time.Millisecond)
		for n, st := range stages {
			leaver := 3 + n
			s.BeginRemove(leaver)
			s.await("the stage "+st.name, func() bool { return st.reached(s.report(0), s.report(leaver)) })
			s.Crash(leaver)
			s.Remove(leaver)
			s.wantOnOwners(bucket, keys, 3)
		}
	})
}
