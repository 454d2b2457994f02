package antientropy

import (
	"errors"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

func failing(_, _ wire.Message) error { return errors.New("the reply was lost") }

// outsideBubble keeps rapid from calling Deadline, which a bubble forbids.
type outsideBubble struct{ testing.TB }

func TestAnExchangeMakesReplicasEqualAndMovesOnlyWhatDiffers(t *testing.T) {
	withPair(t, func(t *testing.T, a, b *member) {
		// The keys share two leaves, so that those that differ have equal neighbours.
		var keys []store.Key
		for i := 0; len(keys) < 8; i++ {
			if p, l := ring.Locate(key(i).Name); p == 0 && l < 2 {
				keys = append(keys, key(i))
			}
		}
		rapid.Check(outsideBubble{t}, func(rt *rapid.T) {
			a.must(second(a.mend())) // a failed run may have left differences
			for range rapid.IntRange(0, 12).Draw(rt, "writes") {
				m, k := []*member{a, b}[rapid.IntRange(0, 1).Draw(rt, "member")], rapid.SampledFrom(keys).Draw(rt, "key")
				r := m.write(k, vclock.Version{Kind: rapid.SampledFrom([]vclock.Kind{vclock.Bytes, vclock.Tombstone}).Draw(rt, "kind")})
				if rapid.Bool().Draw(rt, "shared") {
					m.share(k, r)
				}
			}
			// A fetch is needed to learn which side is behind; a push only if b is.
			want, needed, ours, theirs := map[store.Key]vclock.Digest{}, uint64(0), a.records(), b.records()
			for _, k := range keys {
				want[k] = ours[k].Merge(theirs[k], 0).Digest(k.Bucket, k.Name)
				if a.digest(k) != b.digest(k) && !theirs[k].Empty() {
					needed++
				}
				if want[k] != b.digest(k) {
					needed++
				}
			}
			if moved, err := a.mend(); err != nil || moved.Records != needed {
				rt.Fatalf("the exchange moved %d records, want %d; %v", moved.Records, needed, err)
			}
			for k, d := range want {
				if a.digest(k) != d || b.digest(k) != d {
					rt.Fatalf("%v is not the merge of what both held", k)
				}
			}
			for _, k := range keys[:rapid.IntRange(0, len(keys)).Draw(rt, "forgotten")] {
				for _, m := range []*member{a, b} {
					m.must(second(m.opts.Store.Update(k, func(vclock.Record) (store.Change, error) { return store.Change{}, nil })))
				}
			}
		})
	})
}

func second[T any](_ T, err error) error { return err }

func TestEqualReplicasCostOneSmallCall(t *testing.T) {
	withPair(t, func(t *testing.T, a, _ *member) {
		for i := range 1000 {
			a.share(key(i), a.put(key(i)))
		}
		if moved, err := a.mend(); err != nil || moved.Records != 0 || moved.Bytes > 200 {
			t.Errorf("the exchange moved %+v; %v", moved, err)
		}
	})
}

func TestALargeDifferenceMovesInBoundedSteps(t *testing.T) {
	withPair(t, func(t *testing.T, a, b *member) {
		// Each side has more keys in one partition than a listing takes, and the
		// rest in more partitions than a descent does.
		const large, scattered, crowded = 3, 4 * stepPartitions, stepKeys + 100
		const keys = 2 * (large + scattered + crowded)
		for i, n := 0, 0; n < keys; i++ {
			if p, _ := ring.Locate(key(i).Name); p == 0 || n >= 2*(large+crowded) {
				size := 1
				if n < 2*large {
					size = 2 * stepBytes
				}
				[]*member{a, b}[n%2].write(key(i), vclock.Version{Value: make([]byte, size)})
				n++
			}
		}
		cutShort := false
		a.onAnswer = func(request, reply wire.Message) error {
			if q, ok := request.(*peerwire.List); ok && int(reply.(*peerwire.Listing).Leaves) < len(q.Leaves) {
				cutShort = true
			}
			for _, m := range []wire.Message{request, reply} {
				// A step stops at the first record that takes it past its limit.
				if batch, ok := m.(*peerwire.Batch); ok && len(batch.Rows) > stepKeys || m.SizeVT() > 3*stepBytes {
					return fmt.Errorf("a %T of %d bytes is too large", m, m.SizeVT())
				}
			}
			return nil
		}
		if moved, err := a.mend(); err != nil || moved.Records != keys || !cutShort {
			t.Fatalf("the exchange moved %+v; a listing was cut short: %t; %v", moved, cutShort, err)
		}
		a.wantEqual(keys)
	})
}

func TestAnExchangeKeepsToThePartitionsAskedForThatBothOwn(t *testing.T) {
	withPair(t, func(t *testing.T, a, b *member) {
		a.put(key(0))
		a.put(key(1))
		a.put(store.Key{Bucket: single, Name: key(0).Name})
		a.put(store.Key{Bucket: unknown, Name: key(0).Name})
		a.must(a.ExchangeAll(t.Context(), partitionsOf(key(0))))
		if got := b.records(); len(got) != 1 || got[key(0)].Empty() || !a.Stats().LastRepair.IsZero() {
			t.Errorf("b holds %v; %+v", got, a.Stats())
		}
		if _, err := a.Exchange(t.Context(), 99, everything); err == nil {
			t.Error("an exchange with a stranger succeeded")
		}
	})
}

func TestAnExchangeEndsThoughWritesGoOn(t *testing.T) {
	withPair(t, func(t *testing.T, a, b *member) {
		before, calls := a.put(key(0)), 0
		a.onAnswer = func(_, _ wire.Message) error {
			if calls++; calls > 5 {
				return errors.New("more calls than one pass needs")
			}
			a.put(key(0))
			b.put(key(0))
			return nil
		}
		a.must(second(a.mend()))
		if !b.records()[key(0)].Clock.Covers(before.Versions[0].Dot) {
			t.Error("b has not seen what a held when the exchange began")
		}
	})
}

func TestALossOnEitherSideFailsTheExchange(t *testing.T) {
	for _, side := range []int{0, 1} {
		withPair(t, func(t *testing.T, a, b *member) {
			b.put(key(0))
			a.onAnswer = func(request, _ wire.Message) error {
				if _, ok := request.(*peerwire.Descend); !ok {
					return nil
				}
				if err := []*member{a, b}[side].Lose(partitionsOf(key(0))); err != nil {
					return err
				}
				return a.Scrub(t.Context()) // built trees must not hide a loss in between
			}
			if _, err := a.mend(); wire.FailureOf(err, 0).Code != wire.Code_BUSY || a.Stats().Exchanges != 0 {
				t.Errorf("with a loss on side %d, the exchange gave %v", side, err)
			}
		})
	}
}

func TestTreesThatAreNotBuiltAnswerNothing(t *testing.T) {
	withPair(t, func(t *testing.T, a, _ *member) {
		a.close()
		a.open()
		for _, q := range []wire.Message{
			&peerwire.Compare{N: 2, Partitions: everything[:], Sum: make([]byte, vclock.DigestSize)},
			&peerwire.Descend{N: 2},
			&peerwire.List{N: 2},
		} {
			if _, err := a.answer(t.Context(), q); wire.FailureOf(err, 0).Code != wire.Code_BUSY {
				t.Errorf("%T gave %v", q, err)
			}
		}
	})
}

func TestMalformedStepsAreRefused(t *testing.T) {
	withPair(t, func(t *testing.T, a, _ *member) {
		sum := make([]byte, vclock.DigestSize)
		for i, c := range []struct {
			step wire.Message
			ok   bool
		}{
			{&peerwire.Compare{N: 2, Partitions: everything[:], Sum: sum}, true},
			{&peerwire.Compare{N: 8, Partitions: everything[:], Sum: sum}, false},
			{&peerwire.Compare{N: 2, Partitions: everything[1:], Sum: sum}, false},
			{&peerwire.Compare{N: 2, Partitions: everything[:], Sum: sum[1:]}, false},
			{&peerwire.Descend{N: 2, Partitions: make([]uint32, stepPartitions)}, true},
			{&peerwire.Descend{N: 2, Partitions: make([]uint32, stepPartitions+1)}, false},
			{&peerwire.Descend{N: 0}, false},
			{&peerwire.List{N: 2, Leaves: make([]uint32, stepLeaves)}, true},
			{&peerwire.List{N: 2, Leaves: make([]uint32, stepLeaves+1)}, false},
			{&peerwire.List{N: 8}, false},
		} {
			_, err := a.answer(t.Context(), c.step)
			if (err == nil) != c.ok || !c.ok && wire.FailureOf(err, 0).Code != wire.Code_INVALID {
				t.Errorf("step %d, a %T, gave %v", i, c.step, err)
			}
		}
	})
}

// spoil returns an onAnswer that changes the replies to one kind of request.
func spoil[Q, R wire.Message](change func(R)) func(request, reply wire.Message) error {
	return func(request, reply wire.Message) error {
		if _, ok := request.(Q); ok {
			change(reply.(R))
		}
		return nil
	}
}

func TestMalformedAnswersEndTheExchange(t *testing.T) {
	shorten := func(d *peerwire.Digests) { d.Digests = d.Digests[1:] }
	withPair(t, func(t *testing.T, a, b *member) {
		b.put(key(0))
		for name, onAnswer := range map[string]func(_, _ wire.Message) error{
			"short roots":     spoil[*peerwire.Compare](shorten),
			"short leaves":    spoil[*peerwire.Descend](shorten),
			"no leaf listed":  spoil[*peerwire.List](func(l *peerwire.Listing) { l.Leaves = 0 }),
			"too many listed": spoil[*peerwire.List](func(l *peerwire.Listing) { l.Leaves++ }),
			"short digest":    spoil[*peerwire.List](func(l *peerwire.Listing) { l.Keys[0].Digest = nil }),
			"no rows":         spoil[*peerwire.Fetch](func(b *peerwire.Batch) { b.Rows = nil }),
			"too many rows":   spoil[*peerwire.Fetch](func(b *peerwire.Batch) { b.Rows = append(b.Rows, b.Rows...) }),
		} {
			a.onAnswer = onAnswer
			if _, err := a.mend(); !errors.Is(err, errAnswer) || len(a.records()) > 0 {
				t.Errorf("%s: the exchange gave %v", name, err)
			}
		}
	})
}
