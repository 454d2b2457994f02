package members

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/node"
)

func noRepair(_ int, c *node.Config)    { c.RepairInterval = -1 }
func noHealing(_ int, c *node.Config)   { c.RepairInterval, c.HintBytes = -1, -1 }
func quickEpochs(_ int, c *node.Config) { c.EpochInterval = 500 * time.Millisecond }

// epochs returns how many epochs node 0 enters while time passes.
func (s story) epochs(d time.Duration) uint64 {
	before := s.Status(0).Epoch
	time.Sleep(d)
	return s.Status(0).Epoch - before
}

func TestAStalledFormerOwnerBringsNoDeletedKeyBack(t *testing.T) {
	noHints := func(i int, c *node.Config) { // they would hold the epoch back by themselves
		quickEpochs(i, c)
		c.HintBytes = -1
	}
	tell(t, chaos.Config{Configure: noHints}, func(s story) {
		const former = 2
		b := s.Client(0).Bucket(bucket)
		keys := s.store(b, 100, client.All)
		s.latency(15 * time.Millisecond)
		s.BeginAdd()
		s.await("the handover", func() bool { return s.report(former).FormerPartitions > 0 })
		s.Crash(former)
		s.must(keys.each(func(key string) error { return b.Delete(s.Context(), key) }))
		for _, i := range s.Members() {
			s.Skew(i, 7*24*time.Hour)
		}
		time.Sleep(15 * time.Second)
		s.Restart(former)
		s.Converge()
		s.Reclaim()
		if held := s.Replicas(bucket); len(held) > 0 {
			s.Errorf("%d deleted keys are still held: %v", len(held), held)
		}
	})
}

// Slow links draw out a joiner's fill, while every member answers.
func TestEpochsStandStillDuringAChange(t *testing.T) {
	tell(t, chaos.Config{Configure: quickEpochs}, func(s story) {
		s.store(s.Client(0).Bucket(bucket), 100, client.All)
		if s.epochs(3*time.Second) < 2 {
			s.Fatal("epochs do not pass at rest")
		}
		s.latency(200 * time.Millisecond)
		joiner := s.BeginAdd()
		s.await("the change", func() bool { return s.report(joiner).GetFillPartitions() > 0 })
		began, first := time.Now(), s.Status(0).Epoch
		for s.Status(joiner).FillPartitions > 0 && time.Since(began) < time.Minute {
			time.Sleep(100 * time.Millisecond)
		}
		if passed, took := s.Status(0).Epoch-first, time.Since(began); passed > 1 || took < 3*time.Second {
			s.Errorf("%d epochs passed during a change of %v", passed, took)
		}
		s.latency(0)
		s.Converge()
		if passed := s.epochs(3 * time.Second); passed < 2 || s.Status(joiner).Epoch+1 < s.Status(0).Epoch {
			s.Errorf("%d epochs passed after the change", passed)
		}
	})
}

func TestEpochsGoOnOnceADeadMemberIsRemoved(t *testing.T) {
	tell(t, chaos.Config{Configure: quickEpochs}, func(s story) {
		b := s.Client(0).Bucket(bucket)
		s.must(b.Put(s.Context(), "k", []byte("v"), client.All))
		s.Crash(2)
		s.must(b.Delete(s.Context(), "k"))
		if passed := s.epochs(10 * time.Second); passed > 1 {
			s.Errorf("%d epochs passed while a member was down", passed)
		}
		s.Remove(2)
		s.Reclaim()
		s.Restart(2) // with the value, after its tombstone has gone
		s.Converge()
		if held := s.Replicas(bucket); len(held) > 0 || !errors.Is(s.Node(2).Err(), node.ErrRemoved) {
			s.Errorf("the members hold %v, and the lost node stopped with %v", held, s.Node(2).Err())
		}
	})
}

func TestOneValueAndASmallVersionOutlastManyReplacements(t *testing.T) {
	tell(t, chaos.Config{Configure: quickEpochs}, func(s story) {
		cycles, longest := size(4, 12, 60), 0
		modify := func(via int) client.Entry {
			b := s.Client(via).Bucket(bucket)
			e, err := b.Read(s.Context(), "k")
			s.must(err)
			n := 0
			for _, v := range e.Values {
				n, _ = strconv.Atoi(string(v))
			}
			e, err = b.Write(s.Context(), "k", fmt.Append(nil, n+1), e.Version)
			if s.must(err); len(e.Values) != 1 {
				s.Fatalf("there are siblings: %q", e.Values)
			}
			longest = max(longest, len(s.Replica(via, bucket, "k").Record.Clock))
			return e
		}
		for n := range cycles {
			s.Replace(n % 3)
			modify(n % 3)
			time.Sleep(2 * time.Second)
		}
		// An entry is kept for about a dozen epochs, which is four cycles.
		if e := modify(0); string(e.Values[0]) != strconv.Itoa(cycles+1) || longest > 7 {
			s.Errorf("after %d cycles the value is %q, and the clock has had %d entries", cycles, e.Values, longest)
		}
	})
}

// The joiner knows of each old value only from the others' clocks, whose entries
// are old enough to be pruned.
func TestAnOverwriteThroughAnUnfilledJoinerReplacesAnOldValue(t *testing.T) {
	tell(t, chaos.Config{Configure: quickEpochs}, func(s story) {
		keys := numbered(20)
		b := s.Client(0).Bucket(bucket)
		s.must(keys.each(func(key string) error { return b.Put(s.Context(), key, []byte("old"), client.All) }))
		s.Reclaim()
		s.latency(50 * time.Millisecond)
		joiner := s.BeginAdd()
		s.await("the change", func() bool { return s.report(joiner).GetFillPartitions() > 0 })
		s.store(s.Client(joiner).Bucket(bucket), len(keys))
		s.Converge()
		s.wantOnOwners(bucket, keys, 3)
	})
}

// parked writes a key whose only copy is then a hint on a stand-in, which stays cut off.
func (s story) parked(standIn int, test func(owners []int) bool) stored {
	s.Helper()
	key := s.keyWhere(func(owners []int) bool { return !slices.Contains(owners, standIn) && test(owners) })
	s.Partition([]int{standIn})
	s.must(s.Client(standIn).Bucket(bucket).Put(s.Context(), key, []byte(key), client.Any))
	if s.Status(standIn).Hints == 0 {
		s.Fatal("the stand-in holds no hint")
	}
	return stored{key}
}

func TestHintsForALostOwnerReachThePresentOwners(t *testing.T) {
	tell(t, chaos.Config{Nodes: 5, Configure: noRepair}, func(s story) {
		const standIn, lost = 4, 3
		keys := s.parked(standIn, func(owners []int) bool { return owners[0] == lost })
		s.Crash(standIn) // so that nothing is still on its way
		s.Restart(standIn)
		s.Crash(lost)
		s.BeginRemove(lost)
		s.Heal()
		s.Converge()
		s.wantOnOwners(bucket, keys, 3)
	})
}

func TestHintsForAFormerOwnerReachThePresentOwners(t *testing.T) {
	tell(t, chaos.Config{Nodes: 4, Configure: noRepair}, func(s story) {
		const standIn = 3
		var keys stored
		for i := range 200 {
			if key := fmt.Sprint("k", i); !slices.Contains(s.Owners(bucket, key), standIn) {
				keys = append(keys, key)
			}
		}
		targets := map[string]int{}
		for _, key := range keys {
			targets[key] = s.Owners(bucket, key)[0]
		}
		s.Partition([]int{standIn})
		b := s.Client(standIn).Bucket(bucket)
		s.must(keys.each(func(key string) error { return b.Put(s.Context(), key, []byte(key), client.Any) }))
		s.Stop(standIn)
		s.Heal()
		// Full disks take no hints, and need take nothing else.
		for _, i := range s.Others(standIn) {
			s.FillDisk(i)
		}
		s.Restart(standIn)
		s.Add(chaos.Weight(3))
		moved := slices.DeleteFunc(keys, func(key string) bool { return slices.Contains(s.Owners(bucket, key), targets[key]) })
		if len(moved) == 0 || s.Status(standIn).Hints == 0 {
			s.Fatalf("%d keys have moved, and %d hints wait", len(moved), s.Status(standIn).Hints)
		}
		for _, i := range s.Others(standIn) {
			s.FreeDisk(i)
		}
		s.await("the hints", func() bool { return s.Status(standIn).Hints == 0 })
		s.wantOnOwners(bucket, moved, 3)
	})
}

func TestALeaverDeliversItsHintsBeforeItGoes(t *testing.T) {
	tell(t, chaos.Config{Nodes: 4}, func(s story) {
		const leaver = 3
		keys := s.parked(leaver, func([]int) bool { return true })
		// The write may still be on its way to an owner, and must find its disk full.
		for _, i := range s.Others(leaver) {
			s.FillDisk(i)
		}
		s.Stop(leaver)
		s.Heal()
		s.Restart(leaver)
		s.BeginRemove(leaver)
		if time.Sleep(10 * time.Second); s.Removed(leaver) {
			s.Fatal("the node left with its hints")
		}
		for _, i := range s.Others(leaver) {
			s.FreeDisk(i)
		}
		s.Converge()
		s.wantOnOwners(bucket, keys, 3)
	})
}

// To the last, a leaver may be asked to stand in by a client that reaches no other.
func TestALeaverTakesNoWriteWithItAsItGoes(t *testing.T) {
	tell(t, chaos.Config{Nodes: 4}, func(s story) {
		const leaver = 3
		r := s.Record()
		b := r.Bucket(leaver).With(client.Any)
		for _, i := range s.Others(leaver) {
			s.FillDisk(i) // so that nothing reaches them in the last moment
		}
		s.latency(15 * time.Millisecond)
		s.BeginRemove(leaver)
		s.await("the end of the fills", func() bool { return s.report(leaver).ConfigVersion > 2 })
		s.Partition([]int{leaver})
		_ = b.Put(s.Context(), "k", []byte("v")) // it may refuse; the check is of what it acknowledges
		s.Heal()
		time.Sleep(5 * time.Second)
		for _, i := range s.Others(leaver) {
			s.FreeDisk(i)
		}
		r.Check()
	})
}

func TestIncrementsAddUpWhileOwnersComeAndGo(t *testing.T) {
	tell(t, chaos.Config{}, func(s story) {
		const counters = 8
		s.latency(5 * time.Millisecond)
		var callers []chaos.Workload
		sums := make([][counters]int, 3)
		for i := range sums {
			b := s.Client(i).Bucket(bucket)
			callers = append(callers, every(20*time.Millisecond, func(ctx context.Context, n int) {
				if _, err := b.Incr(ctx, fmt.Sprint(n%counters), 1); err != nil {
					s.Error(err)
				}
				sums[i][n%counters]++
			}))
		}
		stop := s.meanwhile(callers...)
		for range size(1, 2, 10) { // the first nodes drop their totals, and own the keys again
			s.Remove(s.Add(chaos.Weight(3)))
		}
		time.Sleep(time.Second)
		stop()
		s.Converge()
		for n := range counters {
			got, err := s.Client(0).Bucket(bucket).Get(s.Context(), fmt.Sprint(n))
			if want := strconv.Itoa(sums[0][n] + sums[1][n] + sums[2][n]); string(got) != want {
				s.Errorf("counter %d is %s, %v; want %s", n, got, err, want)
			}
		}
	})
}
