package members

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

func (s story) create(via int, name string, config client.BucketConfig) *client.Bucket {
	s.Helper()
	c := s.Client(via)
	s.must(c.CreateBucket(s.Context(), name, config))
	return c.Bucket(name)
}

func (s story) wantGet(b *client.Bucket, key, value string, failure error, options ...client.ReadOption) {
	s.Helper()
	if v, err := b.Get(s.Context(), key, options...); string(v) != value || !errors.Is(err, failure) {
		s.Errorf("%s is %q, %v; want %q, %v", key, v, err, value, failure)
	}
}

func TestEachBucketKeepsItsOwnNumberOfCopiesThroughChanges(t *testing.T) {
	tell(t, chaos.Config{Nodes: 4}, func(s story) {
		copies := map[string]int{"one": 1, "two": 2, "five": 5}
		var keys stored
		for name, n := range copies {
			keys = s.store(s.create(0, name, client.BucketConfig{N: n}), 60)
		}
		for _, change := range []func(){func() {}, func() { s.BeginAdd(); s.BeginAdd() }, func() { s.Remove(0, 1, 2) }} {
			change()
			s.Converge()
			for name, n := range copies {
				s.wantOnOwners(name, keys, min(n, len(s.Members())))
			}
			listed, err := s.Client(3).Buckets(s.Context())
			s.must(err)
			for _, b := range listed[1:] {
				// Each key is its own value.
				if b.Keys != int64(len(keys)) || b.Bytes != int64(2*len(keys)*len(keys[0])) || b.Estimated || int(b.N) != copies[b.Name] {
					s.Errorf("with the members %v, %d keys are listed as %v", s.Members(), len(keys), b)
				}
			}
		}
	})
}

func TestABucketsTTLIsForWritesThatGiveNone(t *testing.T) {
	tell(t, chaos.Config{}, func(s story) {
		s.create(0, "brief", client.BucketConfig{TTL: 2 * time.Second})
		b := s.Client(1).Bucket("brief")
		s.must(b.Put(s.Context(), "plain", []byte("v")))
		s.must(b.Put(s.Context(), "longer", []byte("v"), client.TTL(time.Minute)))
		s.must(b.Put(s.Context(), "for ever", []byte("v"), client.TTL(0)))
		s.must(s.Client(2).SetBucket(s.Context(), "brief", client.BucketChange{TTL: new(time.Duration(0))}))
		s.must(b.Put(s.Context(), "later", []byte("v")))
		s.wantGet(b, "plain", "v", nil)
		time.Sleep(3 * time.Second)
		s.wantGet(b, "plain", "", client.ErrNotFound)
		for _, key := range []string{"longer", "for ever", "later"} {
			s.wantGet(b, key, "v", nil)
		}
	})
}

func TestNewestShowsTheLatestSiblingAndKeepsTheRest(t *testing.T) {
	tell(t, chaos.Config{}, func(s story) {
		b := s.create(0, "last", client.BucketConfig{Newest: true})
		for i, value := range []string{"second", "third", "first"} {
			s.Skew(i, []time.Duration{0, time.Second, -time.Second}[i])
			_, err := s.Client(i).Bucket("last").Write(s.Context(), "k", []byte(value), "", client.All)
			s.must(err)
		}
		s.wantGet(b, "k", "third", nil)
		s.must(s.Client(0).SetBucket(s.Context(), "last", client.BucketChange{Newest: new(false)}))
		s.wantGet(b, "k", "", client.ErrConflict)
	})
}

func TestInANewestBucketTheLaterWriteWinsWhateverTheClocksSay(t *testing.T) {
	tell(t, chaos.Config{}, func(s story) {
		ahead := s.create(0, "last", client.BucketConfig{Newest: true})
		behind, ctx := s.Client(1).Bucket("last"), s.Context()
		s.Skew(0, time.Hour)
		s.Skew(1, -time.Hour)
		for key, later := range map[string]struct {
			do      func(key string, v client.Version) error
			value   string
			failure error
		}{
			"write": {func(key string, v client.Version) error {
				_, err := behind.Write(ctx, key, []byte("later"), v)
				return err
			}, "later", nil},
			"put":            {func(key string, _ client.Version) error { return behind.Put(ctx, key, []byte("later")) }, "later", nil},
			"delete":         {func(key string, _ client.Version) error { return behind.Delete(ctx, key) }, "", client.ErrNotFound},
			"delete version": {func(key string, v client.Version) error { return behind.DeleteVersion(ctx, key, v) }, "", client.ErrNotFound},
		} {
			s.must(ahead.Put(ctx, key, []byte("earlier")))
			e, err := behind.Read(ctx, key)
			s.must(err)
			s.must(later.do(key, e.Version))
			s.wantGet(ahead, key, later.value, later.failure)
		}
	})
}

func TestADropTakesEffectAtOnceAndFreesTheSpace(t *testing.T) {
	tell(t, chaos.Config{}, func(s story) {
		keys := s.store(s.create(0, "doomed", client.BucketConfig{}), 300, client.All)
		kept := s.store(s.Client(0).Bucket(bucket), 10, client.All)
		var handles []*client.Bucket
		for _, i := range s.Members() {
			handles = append(handles, s.Client(i).Bucket("doomed").With(client.One))
			s.wantGet(handles[i], keys[0], keys[0], nil)
		}
		s.latency(15 * time.Millisecond)
		s.must(s.Client(0).DropBucket(s.Context(), "doomed"))
		for _, b := range slices.Backward(handles) {
			s.wantGet(b, keys[0], "", client.ErrNoBucket)
			if err := b.Put(s.Context(), "k", nil); !errors.Is(err, client.ErrNoBucket) {
				s.Errorf("a put gave %v", err)
			}
		}
		for _, i := range s.Members() {
			s.await("the records to be deleted", func() bool { return s.Status(i).Counters.RecordsDropped == uint64(len(keys)) })
		}
		s.wantOnOwners(bucket, kept, 3)
	})
}

func TestANewBucketOfTheSameNameIsEmpty(t *testing.T) {
	tell(t, chaos.Config{Nodes: 5}, func(s story) {
		const away = 4
		keys := s.store(s.create(0, "again", client.BucketConfig{}), 50, client.All)
		old, err := s.Client(0).Bucket("again").Read(s.Context(), keys[0])
		s.must(err)
		s.Partition([]int{away})
		s.store(s.Client(away).Bucket("again"), len(keys), client.Any)
		if status := s.Status(away); status.Hints == 0 || status.Keys == 0 {
			s.Fatalf("the node has %d hints and %d keys", status.Hints, status.Keys)
		}
		s.Stop(away)
		s.Heal()
		s.must(s.Client(0).DropBucket(s.Context(), "again"))
		b := s.create(1, "again", client.BucketConfig{})
		s.Restart(away)
		s.Converge()
		if held := s.Replicas("again"); len(held) > 0 {
			s.Errorf("the new bucket has %v", held)
		}
		for _, key := range keys {
			s.wantGet(s.Client(away).Bucket("again"), key, "", client.ErrNotFound, client.All)
		}
		if _, err := b.Write(s.Context(), keys[0], nil, old.Version); !errors.Is(err, client.ErrInvalid) {
			s.Errorf("a write with a version of the old bucket gave %v", err)
		}
		s.await("the old records to be deleted", func() bool { return s.Status(away).Counters.RecordsDropped > 0 })
	})
}

func TestANodeThatHasNotHeardOfABucketCatchesUp(t *testing.T) {
	for name, use := range map[string]func(story, *client.Bucket){
		"put": func(s story, b *client.Bucket) { s.must(b.Put(s.Context(), "other", nil, client.All)) },
		"get": func(s story, b *client.Bucket) { s.wantGet(b, "stored/00000", "stored/00000", nil) },
		"scan": func(s story, b *client.Bucket) {
			if keys, err := scanned(s.Context(), b, func(int) {}); len(keys) != 1 || err != nil {
				s.Errorf("the scan gave %q, %v", keys, err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, chaos.Config{Configure: noHealing}, func(s story) {
				const behind = 2
				beside := s.Client(behind)
				s.wantGet(beside.Bucket(wire.DefaultBucket), "k", "", client.ErrNotFound)
				s.Partition([]int{behind})
				s.store(s.create(0, "news", client.BucketConfig{}), 1)
				if _, err := beside.Bucket("news").Get(s.Context(), "k"); !errors.Is(err, client.ErrUnavailable) {
					s.Errorf("a node that cannot know of the bucket said %v", err)
				}
				s.Heal()
				use(s, beside.Bucket("news"))
			})
		})
	}
}

func TestABucketIsMadeAndAnotherDroppedDuringAChange(t *testing.T) {
	tell(t, chaos.Config{}, func(s story) {
		operator := s.Client(0)
		keys := s.store(operator.Bucket(bucket), 100)
		s.store(s.create(0, "pairs", client.BucketConfig{N: 2}), 100)
		s.latency(30 * time.Millisecond)
		joiner := s.BeginAdd()
		s.await("the fill", func() bool { return stages[1].reached(s.report(joiner), nil) })
		s.Pause(joiner)
		if err := operator.CreateBucket(s.Context(), "single", client.BucketConfig{N: 1}); !errors.Is(err, client.ErrUnavailable) {
			s.Errorf("a bucket with a new N gave %v", err)
		}
		s.must(operator.DropBucket(s.Context(), "pairs"))
		s.store(s.create(0, "late", client.BucketConfig{}), len(keys))
		s.Resume(joiner)
		s.Converge()
		s.wantOnOwners(bucket, keys, 3)
		s.wantOnOwners("late", keys, 3)
	})
}
