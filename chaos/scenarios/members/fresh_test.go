package members

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
)

func TestReadsStayFreshWhileEveryMemberIsSwapped(t *testing.T) {
	tell(t, chaos.Config{}, func(s story) {
		r := s.Record()
		anyOwner := s.Client(0, toOwners).Bucket(bucket).With(client.One)
		keys := s.store(anyOwner, size(30, 60, 10_000), client.All)
		s.latency(5 * time.Millisecond)
		for _, i := range s.Others(2) {
			s.Delay(i, 2, 200*time.Millisecond) // it is the last to hear of each layout
		}
		reread := every(50*time.Millisecond, func(ctx context.Context, _ int) {
			if err := keys.read(ctx, anyOwner); err != nil {
				s.Error(err)
			}
		})
		stop := s.meanwhile(append(putThenGet(r, 30*time.Millisecond, s.Members()), reread)...)
		for range 3 {
			s.BeginAdd()
		}
		s.await("the joiners", func() bool { return s.report(3) != nil && s.report(4) != nil && s.report(5) != nil })
		s.Remove(0, 1, 2)
		stop()
		// On the slow links, a leaver may be gone before its last reply has arrived.
		if fresh := r.Check().FreshReads; fresh < 20 {
			s.Errorf("only %d reads were bound to be fresh", fresh)
		}
		if members := s.Members(); !slices.Equal(members, []int{3, 4, 5}) {
			s.Errorf("the members are %v", members)
		}
		s.wantOnOwners(bucket, keys, 3)
	})
}

func TestNoKeyIsMissedWhileSixNodesJoinAtOnce(t *testing.T) {
	tell(t, chaos.Config{}, func(s story) {
		b := s.Client(0, client.Prefer("")).Bucket(bucket)
		keys := s.store(b, size(100, 200, 10_000), client.All)
		s.latency(30 * time.Millisecond)
		rounds := 0
		stop := s.meanwhile(every(200*time.Millisecond, func(ctx context.Context, _ int) {
			// One owner's word is enough, so none may answer before it has filled.
			if err := errors.Join(keys.read(ctx, b), keys.read(ctx, b.With(client.One))); err != nil {
				s.Error(err)
			}
			rounds++
		}))
		for range size(3, 6, 6) {
			s.BeginAdd()
		}
		s.Converge()
		if stop(); rounds < 3 {
			s.Errorf("the keys were read only %d times", rounds)
		}
		s.wantOnOwners(bucket, keys, 3)
		for _, i := range s.Members() {
			if s.Status(i).Keys == 0 {
				s.Errorf("node %d holds nothing", i)
			}
		}
	})
}

// scanned returns the keys of a scan, and calls between after each.
func scanned(ctx context.Context, b *client.Bucket, between func(seen int)) (keys stored, _ error) {
	for e, err := range b.Scan(ctx, "stored/") {
		if err != nil {
			return keys, err
		}
		keys = append(keys, e.Key)
		between(len(keys))
	}
	return keys, nil
}

func TestScansDuringChangesGiveEachKeyOnce(t *testing.T) {
	tell(t, chaos.Config{Nodes: 4}, func(s story) {
		keys := s.store(s.Client(0).Bucket(bucket), size(100, 200, 10_000), client.All)
		s.latency(10 * time.Millisecond)
		var scanners []chaos.Workload
		scans := make([]int, 2)
		for i := range scans { // the first is beside the node that leaves
			b := s.Client(i).Bucket(bucket).With([]client.Level{client.Quorum, client.One}[i])
			scanners = append(scanners, every(50*time.Millisecond, func(ctx context.Context, _ int) {
				if got, err := scanned(ctx, b, func(int) {}); err != nil || !slices.Equal(got, keys) {
					s.Errorf("a scan beside node %d gave %d keys of %d, and %v", i, len(got), len(keys), err)
				}
				scans[i]++
			}))
		}
		stop := s.meanwhile(scanners...)
		s.BeginAdd()
		s.Add()
		s.Remove(0)
		s.Crash(2)
		s.Remove(2)
		if stop(); slices.Min(scans) < 10 {
			s.Errorf("there were only %v scans", scans)
		}
	})
}

func TestAScanThatOutlastsItsMembersGivesEachKeyOnce(t *testing.T) {
	tell(t, chaos.Config{}, func(s story) {
		b := s.Client(0).Bucket(bucket)
		var keys stored
		for i := range 12 { // large enough for several pages
			keys = append(keys, fmt.Sprintf("stored/%02d", i))
			s.must(b.Put(s.Context(), keys[i], []byte(strings.Repeat("v", 400<<10))))
		}
		got, err := scanned(s.Context(), b, func(seen int) {
			if seen%4 == 1 {
				s.BeginAdd()
				s.await("the joiner", func() bool { return s.report(3+seen/4) != nil })
				s.Remove(seen / 4)
			}
		})
		if err != nil || !slices.Equal(got, keys) {
			s.Errorf("the scan gave %q, and %v", got, err)
		}
	})
}

func TestALeaveUnderLoadEndsWithEveryKeyOnItsOwners(t *testing.T) {
	tell(t, chaos.Config{Nodes: 4, Configure: noRepair}, func(s story) {
		r := s.Record()
		keys := s.store(s.Client(0).Bucket(bucket), size(100, 300, 10_000))
		s.latency(10 * time.Millisecond)
		stop := s.meanwhile(putThenGet(r, 30*time.Millisecond, s.Members())...)
		// The others are still dropping what the joiner took when it gives it back.
		joiner := s.BeginAdd()
		s.await("a handover", func() bool { return s.report(0).FormerPartitions > 0 })
		s.BeginRemove(joiner)
		s.Remove(1)
		stop()
		s.wantNoFailure(r)
		s.wantOnOwners(bucket, keys, 3)
	})
}

func TestAWriteThatOnlyTheLeaverHasSurvivesIt(t *testing.T) {
	tell(t, chaos.Config{Configure: noHealing}, func(s story) {
		s.Partition([]int{2})
		s.must(s.Client(2).Bucket(bucket).Put(s.Context(), "k", []byte("k"), client.One))
		s.Crash(2) // so that nothing is still on its way
		s.Restart(2)
		s.Heal()
		s.Remove(2)
		s.wantOnOwners(bucket, stored{"k"}, 2)
	})
}
