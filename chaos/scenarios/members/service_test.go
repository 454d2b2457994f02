package members

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/node"
)

// toOwners has a client route as in production.
var toOwners = client.Prefer("")

func TestClientsSeeNoErrorWhileADeadMembersKeysAreRebuilt(t *testing.T) {
	tell(t, chaos.Config{Nodes: 5}, func(s story) {
		r := s.Record()
		keys := s.store(s.Client(0).Bucket(bucket), size(200, 1000, 50_000))
		s.latency(10 * time.Millisecond)
		s.Crash(4)
		stop := s.meanwhile(putThenGet(r, 100*time.Millisecond, []int{0, 1}, toOwners)...)
		s.Remove(4)
		stop()
		s.wantNoFailure(r)
		s.wantOnOwners(bucket, keys, 3)
	})
}

func TestARollingRestartFailsNoRequest(t *testing.T) {
	tell(t, chaos.Config{Nodes: 4}, func(s story) {
		r := s.Record()
		operator := s.Client(0)
		s.latency(2 * time.Millisecond)
		stop := s.meanwhile(putThenGet(r, time.Duration(size(40, 15, 1))*time.Millisecond, s.Members(), toOwners)...)
		for _, i := range s.Members() {
			s.await("leave to stop", func() bool { return operator.OkToStop(s.Context(), s.Name(i)) == nil })
			s.Stop(i)
			time.Sleep(500 * time.Millisecond)
			s.Restart(i)
		}
		stop()
		s.wantNoFailure(r)
	})
}

func TestLosingOneOfThreeZonesFailsNoNewQuorumRequest(t *testing.T) {
	const zones = 3
	config := chaos.Config{Nodes: 5, Configure: func(i int, c *node.Config) { c.Zone = fmt.Sprint("zone", i%zones) }}
	tell(t, config, func(s story) {
		s.Add() // the spread must hold in a planned change too
		b := s.Client(0, toOwners).Bucket(bucket)
		keys := s.store(b, size(100, 300, 10_000))
		for _, lost := range [][]int{{1, 4}, {2, 5}} {
			for _, i := range lost {
				s.Crash(i)
			}
			s.must(keys.read(s.Context(), b))
			// A write that is sent before a silence has been noticed stays in doubt.
			time.Sleep(500 * time.Millisecond)
			s.store(b, len(keys))
			s.store(s.Client(0, toOwners).Bucket(bucket), len(keys))
			for _, i := range lost {
				s.Restart(i)
			}
		}
	})
}

func TestALargeClusterFormsSplitsHealsAndConverges(t *testing.T) {
	nodes := size(10, 50, 50)
	tell(t, chaos.Config{Nodes: nodes}, func(s story) {
		left := s.Members()[:nodes/2]
		s.Partition(left)
		keys := numbered(40)
		for _, i := range []int{0, nodes - 1} {
			b := s.Client(i).Bucket(bucket).With(client.Any)
			s.must(keys.each(func(key string) error {
				_, err := b.Write(s.Context(), key, fmt.Append(nil, i), "")
				return err
			}))
		}
		s.await("the split to be seen", func() bool {
			time.Sleep(time.Second)
			return len(s.Status(0).Unreachable) >= nodes/2
		})
		s.Heal()
		s.Converge()
		held := s.Replicas(bucket)
		for key, copies := range held {
			if values := copies[s.Owners(bucket, key)[0]].Values; len(values) != 2 || len(held) != len(keys) {
				s.Errorf("%s, one of %d keys, has %q", key, len(held), values)
			}
		}
	})
}

func TestARestartWithAnotherWeightMovesTheData(t *testing.T) {
	weight := 0
	config := chaos.Config{Nodes: 7, N: 2, Configure: func(i int, c *node.Config) {
		if i == 0 {
			c.Weight = weight
		}
	}}
	tell(t, config, func(s story) {
		keys := s.store(s.Client(1).Bucket(bucket), 400, client.All)
		// The second start gives no weight, and so keeps the one that it has.
		for _, step := range []struct{ given, wanted int }{{3, 3}, {0, 3}, {1, 1}} {
			weight = step.given
			s.Restart(0)
			time.Sleep(2 * time.Second)
			s.Converge()
			s.wantOnOwners(bucket, keys, 2)
			want := int64(2 * len(keys) * step.wanted / (6 + step.wanted))
			if got := s.Status(0).Keys; got < want*2/3 || got > want*4/3 {
				s.Errorf("with a weight of %d the node holds %d keys, want about %d", step.wanted, got, want)
			}
		}
	})
}

func TestAJoinerIsNotHeldUpByADeadSeed(t *testing.T) {
	tell(t, chaos.Config{}, func(s story) {
		s.Crash(0)
		began, joiner := time.Now(), s.BeginAdd()
		s.await("the joiner", func() bool { return s.report(joiner) != nil })
		if took := time.Since(began); took > time.Second {
			s.Errorf("the node was admitted after %v", took)
		}
	})
}

// The client hears late from the leaver, and at once from the others.
func TestAWriteWhoseCoordinatorHasJustLeftIsAnswered(t *testing.T) {
	tell(t, chaos.Config{Nodes: 4}, func(s story) {
		const leaver = 3
		b := s.Client(0, client.Prefer(s.Name(leaver))).Bucket(bucket)
		s.store(b, 1)
		s.Network().Delay(s.Host(leaver), s.Network().Host("127.0.2.1"), 1500*time.Millisecond)
		answer := make(chan error, 1)
		go func() { answer <- b.Put(s.Context(), "k", nil) }()
		s.meanwhile(every(50*time.Millisecond, func(ctx context.Context, _ int) { _, _ = b.Get(ctx, "k") }))
		s.Remove(leaver)
		s.must(<-answer)
	})
}

// A bucket with one copy shows that the old node hands over, and is not lost.
func TestARunningMemberIsReplacedWithNoLossAndNoError(t *testing.T) {
	tell(t, chaos.Config{}, func(s story) {
		const old = 1
		operator, name := s.Client(0, toOwners), s.Name(old)
		s.must(operator.CreateBucket(s.Context(), "single", client.BucketConfig{N: 1}))
		b := operator.Bucket("single")
		keys := s.store(b, 60)
		s.latency(10 * time.Millisecond)
		stop := s.meanwhile(every(100*time.Millisecond, func(ctx context.Context, _ int) {
			if err := keys.read(ctx, b); err != nil {
				s.Error(err)
			}
		}))
		heir := s.BeginAdd(func(c *node.Config) { c.Name = name })
		time.Sleep(time.Second)
		removal, err := operator.Replace(s.Context(), false, name)
		s.must(err)
		s.await("the old node to stop", func() bool { return s.Node(old).Err() != nil })
		stop()
		s.must(keys.read(s.Context(), b))
		if status := s.Status(heir); len(removal.Lost) > 0 || status.Name != name || status.Keys == 0 {
			s.Errorf("after the removal %v, the heir reports %v", removal, status)
		}
	})
}
