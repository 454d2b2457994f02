package healing

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

func TestWaitReturnsOnceEveryOwnerHasEveryWrite(t *testing.T) {
	run(t, 5, func(s *story) {
		keys := numbered("k", 200)
		s.Stop(4)
		s.fill(0, keys)
		c := s.Client(0)
		impatient, cancel := context.WithTimeout(s.t.Context(), 20*time.Second)
		defer cancel()
		err := c.Wait(impatient)
		s.wantRefused(err, context.DeadlineExceeded)
		s.wantLine([]string{err.Error()}, "n4 is down")

		ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
		defer cancel()
		waited := make(chan error, 1)
		go func() { waited <- c.Wait(ctx) }()
		s.Restart(4)
		s.must(<-waited)
		s.wantFilled(keys)
		s.wantAtLeast("records exchanged", s.count(recordsExchanged), 1)
	}, hintsOff, repairOff)
}

func TestWaitCoversWritesThatOnlyAStandInHolds(t *testing.T) {
	run(t, 5, func(s *story) {
		_, standIns := s.cast("k")
		s.Partition(standIns[:1])
		time.Sleep(time.Minute)
		s.put(standIns[0], "k", "v", client.Any)
		s.wantOnOwners("k")
		s.Heal()
		ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
		defer cancel()
		s.must(s.Client(standIns[1]).Wait(ctx))
		s.wantOnOwners("k", "v")
	}, repairOff)
}

func TestRepairReportsProgressAndNeedsEveryMember(t *testing.T) {
	run(t, 3, func(s *story) {
		keys := numbered("k", 300)
		s.Crash(2)
		s.fill(0, keys)
		ctx, cancel := context.WithTimeout(s.t.Context(), 5*time.Minute)
		defer cancel()
		err := s.Client(0).Repair(ctx, nil)
		s.wantRefused(err, client.ErrUnavailable)
		if s.wantLine([]string{err.Error()}, "needs every member", "n2"); errors.Is(err, context.DeadlineExceeded) {
			s.t.Errorf("the repair waited for its deadline: %v", err)
		}

		s.Restart(2)
		var reports []*wire.RepairProgress
		s.must(s.Client(0).Repair(ctx, func(p *wire.RepairProgress) { reports = append(reports, p) }))
		s.wantFilled(keys)
		for n, p := range reports {
			s.wantEqual("steps done", int(p.StepsDone), n+1)
			s.wantEqual("steps", int(p.Steps), len(reports))
		}
		s.wantAtLeast("steps", len(reports), 10)
		s.wantEqual("records exchanged", int(reports[len(reports)-1].RecordsExchanged), len(keys))
	}, hintsOff, repairOff)
}

func TestStatusSaysWhoHoldsTheEpochBack(t *testing.T) {
	run(t, 5, func(s *story) {
		time.Sleep(time.Minute)
		healthy := s.clusterStatus(0)
		if !healthy.AllUp || healthy.Epoch == 0 || len(healthy.Problems)+len(healthy.Notes) > 0 || healthy.Members[0].LastRepairAgoMs == nil {
			s.t.Fatalf("a healthy cluster reports %v", healthy)
		}
		s.Crash(3)
		s.fill(0, s.ownedBy([]int{0, 1, 3}, 5))
		time.Sleep(time.Minute)
		status := s.clusterStatus(0)
		if status.AllUp || !slices.Equal(status.EpochHeldBy, []string{"n3"}) {
			s.t.Errorf("with n3 down, all are up: %t, and the epoch is held by %q", status.AllUp, status.EpochHeldBy)
		}
		s.wantEqual("problems", len(status.Problems), 1)
		s.wantLine(status.Problems, "n3 is down", "no tombstone is reclaimed")
		s.wantLine(status.Notes, "n0 holds 5 hints")
		s.wantAtLeast("milliseconds since the last repair", int(status.Members[0].GetLastRepairAgoMs()), int(time.Minute.Milliseconds()))

		s.Restart(3)
		s.await("the epoch to move on", func() bool { return s.Status(0).Epoch > status.Epoch })
		s.wantEqual("problems", len(s.clusterStatus(0).Problems), 0)
	})
}

func TestStatusNamesABrokenLinkAndRepairThatIsOff(t *testing.T) {
	run(t, 3, func(s *story) {
		s.Cut(1, 2)
		s.Cut(2, 1)
		time.Sleep(time.Minute)
		problems := s.clusterStatus(0).Problems
		s.wantLine(problems, "n1 has no contact with n2")
		s.wantLine(problems, "n0", "repair is turned off")
	}, repairOff)
}

func TestInspectShowsEveryCopyAndHintAndRepairsNothing(t *testing.T) {
	run(t, 5, func(s *story) {
		owners, standIns := s.cast("k")
		s.put(owners[0], "k", "old", client.All)
		s.Stop(owners[2])
		s.put(owners[0], "k", "new", client.All, client.Sloppy)
		holder := s.hintHolder(standIns)
		wantCopies := func(want ...string) {
			s.t.Helper()
			inspection, err := s.via(owners[0]).Inspect(s.t.Context(), "k")
			s.must(err)
			var got []string
			for _, c := range inspection.Copies {
				text := c.Member
				if c.HintFor != "" {
					text += " for " + c.HintFor
				}
				if c.Error != "" {
					text += " is away"
				}
				for _, v := range c.Versions {
					text += fmt.Sprintf(": %s", v.Value)
				}
				got = append(got, text)
			}
			if !slices.Equal(got, want) {
				s.t.Fatalf("the copies are %q, want %q", got, want)
			}
		}
		a, b, c := s.Name(owners[0]), s.Name(owners[1]), s.Name(owners[2])
		wantCopies(a+": new", b+": new", c+" is away", s.Name(holder)+" for "+c+": new")
		s.Stop(holder)
		s.Restart(owners[2])
		for range 2 {
			wantCopies(a+": new", b+": new", c+": old")
			time.Sleep(time.Second)
		}
	}, repairOff)
}
