package main

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/shoal/shoal/client/wire"
)

func TestStatusOfATroubledCluster(t *testing.T) {
	got := describeStatus(&wire.ClusterStatus{
		Cluster: "c0ffee", Buckets: []*wire.Bucket{{Name: "default", N: 3}},
		Members: []*wire.MemberStatus{
			{Name: "a", Address: "a:1", Zone: "x\ty", Up: true, Keys: 1200, Tombstones: 3, DiskBytes: 2048, Hints: 5, HintBytes: 900, LastRepairAgoMs: new(int64(61_400)), Epoch: 7, SkewMs: 1500},
			{Name: "b", Address: "b:1", Up: true, Counting: true, UnsurePartitions: 4, Epoch: 6, SkewMs: -2},
			{Name: "c", Address: "c:1", Share: 0.25},
			{Name: "d", Address: "d:1", State: wire.MemberStatus_LOST},
			{Name: "e", Address: "e:1", Up: true, State: wire.MemberStatus_JOINING, Share: 1. / 3, FillPartitions: 1000, FilledPartitions: 255, Unreachable: []string{"c"}},
		},
		Changing: true, Epoch: 7, EpochHeldBy: []string{"b", "c"}, Notes: []string{"b is recovering"}, Problems: []string{"c is down\nNothing needs an operator."},
	})
	const want = `Cluster c0ffee: 3 of 5 members up; bucket default has N=3
The layout is changing: [=====               ]  25%  255 of 1000 partitions filled

MEMBER  ADDRESS  ZONE  STATE                    SHARE  KEYS      TOMBSTONES  DISK     HINTS      LAST REPAIR  EPOCH  SKEW
a       a:1      x\ty  up                       0.0%   1,200     3           2.0 KiB  5 (900 B)  1m1s ago     7      +1.5s
b       b:1      -     up, recovering           0.0%   counting  counting    0 B      0          not yet      6      -2ms
c       c:1      -     down                     25.0%  -         -           -        -          -            -      -
d       d:1      -     lost                     0.0%   -         -           -        -          -            -      -
e       e:1      -     up, joining, filled 25%  33.3%  0         0           0 B      0          not yet      0      0s

Epoch 7, held back by b, c. Deleted and expired keys free their space as it advances.
Worth knowing:
  - b is recovering
This needs an operator:
  - c is down\nNothing needs an operator.`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestInspectionOfOwnersThatDiffer(t *testing.T) {
	old := &wire.Copy_Version{Dot: "x:1", Value: []byte("old"), ContentType: "text/plain", WrittenMs: 1000, ExpiresMs: 2000}
	gone := &wire.Copy_Version{Dot: "x:2", Tombstone: true, WrittenMs: 3000}
	got := describeInspection("k", &wire.Inspection{Partition: 9, Copies: []*wire.Copy{
		{Member: "a", Versions: []*wire.Copy_Version{gone}, Clock: []*wire.Copy_ClockEntry{{Dot: "x:2", Epoch: 4}}},
		{Member: "b", Unsure: true, Versions: []*wire.Copy_Version{old}},
		{Member: "c", Error: "timeout"},
		{Member: "a", HintFor: "c", Versions: []*wire.Copy_Version{gone}},
	}}, time.UnixMilli(5000))
	const want = `"k" is in partition 9.

a (owner)
  x:2  1970-01-01T00:00:03.000Z  tombstone
  clock: x:2 (epoch 4)

b (owner, may have lost data)
  x:1  1970-01-01T00:00:01.000Z  "old", text/plain, expired 1970-01-01T00:00:02.000Z

c (owner)
  timeout

a (hint for c)
  x:2  1970-01-01T00:00:03.000Z  tombstone

2 of 3 owners answered, and they differ. Repair will make them equal.`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
