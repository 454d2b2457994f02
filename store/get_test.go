package store_test

import (
	"testing"
	"time"

	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

func digestOf(item store.Item) vclock.Digest {
	return item.Record.Digest(item.Key.Bucket, item.Key.Name)
}

func TestADigestIsConfirmedWithoutReadingTheRecord(t *testing.T) {
	inBubble(t, 8<<20, func(t *testing.T, r *rig) {
		// Too large for a shard's cache, so that a read of it allocates.
		d := digestOf(r.put(key(1), filled(1, 1<<20)))
		r.pass(10 * time.Second)
		confirm := func() {
			if _, same, err := r.GetUnless(key(1), d); !same || err != nil {
				t.Fatalf("got %v and %v", same, err)
			}
		}
		k := key(1)
		for range 2 {
			confirm()
			if n := testing.AllocsPerRun(10, func() { _, _, _ = r.GetUnless(k, d) }); n > 0 {
				t.Errorf("a digest took %v allocations to confirm", n)
			}
			r.reopen()
		}
	})
}

func TestTheDigestOfAVeiledChangeWaitsForItsSync(t *testing.T) {
	inBubble(t, 8<<20, func(t *testing.T, r *rig) {
		r.disk.Slow(time.Second)
		item, err := r.Update(key(1), func(old vclock.Record) (store.Change, error) {
			return store.Change{Record: overwrite(old, vclock.Bytes, nil), Veiled: true}, nil
		})
		must(t, err)
		began := time.Now()
		if _, same, err := r.GetUnless(key(1), digestOf(item)); !same || err != nil || time.Since(began) < time.Second {
			t.Errorf("got %v and %v after %v", same, err, time.Since(began))
		}
	})
}
