package store_test

import (
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

func TestNameLimit(t *testing.T) {
	inBubble(t, 4<<20, func(t *testing.T, r *rig) {
		long := func(i int) store.Key {
			return store.Key{Name: key(i).Name + strings.Repeat("\xff", store.MaxNameBytes-len(key(i).Name))}
		}
		for i := range 300 { // several transactions' worth
			r.put(long(i), []byte("v"))
		}
		r.reopen()
		r.want(long(0), []byte("v"))
		if items, err := drain(r.Leaf(ring.Locate(long(0).Name))); err != nil || len(items) != 1 {
			t.Errorf("its leaf has %d items, error %v", len(items), err)
		}
		tooLong := store.Key{Name: long(0).Name + "x"}
		wantErr(t, calls(r.Store, tooLong)["Get"](), store.ErrTooLarge)
		wantErr(t, calls(r.Store, tooLong)["Update"](), store.ErrTooLarge)
		if _, err := put(r.Store, store.Key{Space: store.Hints + 1}, nil); err == nil {
			t.Error("an unknown space was written to")
		}
	})
}

func TestRecordLimit(t *testing.T) {
	t.Parallel()
	r := newRig(t, t.TempDir(), 0)
	open := func() {
		var err error
		r.Store, err = store.Open(r.opts)
		must(t, err)
	}
	open()
	defer r.shut()
	largest := store.MaxRecordBytes - overwrite(vclock.Record{}, vclock.Bytes, nil).MaxEncodedSize()
	value := make([]byte, largest+1)
	_, err := put(r.Store, key(0), value)
	wantErr(t, err, store.ErrTooLarge)
	r.put(key(0), value[:largest])
	must(t, r.Close())
	open()
	r.want(key(0), value[:largest])
	r.wantNoDamage()
}

func TestBacklogLimits(t *testing.T) {
	const memory = 1 << 20
	// New keys fill the memory table; one hot key fills the journal.
	for _, keys := range []int{1 << 20, 1} {
		inBubble(t, memory, func(t *testing.T, r *rig) {
			r.disk.Slow(time.Second)
			var err error
			var written, crowded int
			for ; err == nil; written++ {
				if r.Crowded() {
					crowded++
				}
				_, err = put(r.Store, key(written%keys), filled(written, 1000))
			}
			wantErr(t, err, store.ErrBusy)
			if written < 500 || written > 2000 || crowded < 100 || r.Stats().BacklogBytes > memory {
				t.Errorf("busy after %d writes, %d of them crowded: %+v", written, crowded, r.Stats())
			}
			_, err = r.Update(key(0), keep)
			must(t, err)
			r.want(key((written-2)%keys), filled(written-2, 1000))

			if r.pass(20 * time.Second); r.Crowded() {
				t.Error("the backlog did not drain")
			}
			r.put(key(0), nil)
		})
	}
}

func TestFreeSpaceMarks(t *testing.T) {
	inBubble(t, 1<<20, func(t *testing.T, r *rig) {
		r.fill(10, 100)
		r.disk.Fill(store.FullMarkBytes + 100<<10)
		r.pass(10 * time.Second)
		r.put(key(0), filled(0, 200))
		_, err := put(r.Store, key(0), filled(0, 100<<10))
		wantErr(t, err, store.ErrFull)

		// Past the first mark, all but growth goes on.
		r.disk.Fill(store.FullMarkBytes - 1)
		r.pass(time.Second)
		_, err = put(r.Store, key(1), filled(1, 101))
		wantErr(t, err, store.ErrFull)
		_, err = put(r.Store, key(10), nil)
		wantErr(t, err, store.ErrFull)
		r.put(key(1), filled(1, 100))
		for _, k := range []store.Key{key(2), key(11)} {
			_, err = r.Update(k, func(old vclock.Record) (store.Change, error) {
				return store.Change{Record: overwrite(old, vclock.Tombstone, nil)}, nil
			})
			must(t, err)
		}
		r.disk.Fill(store.HaltMarkBytes + 100<<10)
		if r.pass(10 * time.Second); !r.Stats().Full || r.Stats().BacklogBytes != 0 {
			t.Errorf("between the marks: %+v", r.Stats())
		}

		// Past the second, changes stay in the journal, across a restart too.
		r.disk.Fill(store.HaltMarkBytes - 1)
		_, err = r.Update(key(3), purge)
		must(t, err)
		r.pass(20 * time.Second)
		r.reopen()
		r.want(key(3), nil)
		for err == nil {
			_, err = put(r.Store, key(4), filled(4, 100))
		}
		wantErr(t, err, store.ErrFull)
		if r.pass(20 * time.Second); r.Stats().Flushes != 0 {
			t.Error("Badger was written to")
		}

		r.disk.Unfill()
		r.pass(2 * time.Second)
		r.put(key(10), filled(10, 1000))

		// With no room even for the journal, reads alone go on.
		r.disk.Fill(0)
		r.pass(time.Second)
		_, err = r.Update(key(10), purge)
		wantErr(t, err, store.ErrFull)
		r.want(key(10), filled(10, 1000))
		must(t, r.Err())
	})
}

func TestOverwritesOfLargeValuesDoNotPileUp(t *testing.T) {
	const keys, size = 200, 64 << 10
	inBubble(t, 20<<20, func(t *testing.T, r *rig) {
		for range 10 {
			r.fill(keys, size)
			r.pass(10 * time.Second)
		}
		if stats := r.Stats(); stats.DiskBytes-stats.JournalBytes > 5*keys*size {
			t.Errorf("after ten passes: %+v", stats)
		}
		for i := range keys {
			r.want(key(i), filled(i, size))
		}
	})
}

// Badger would pick only the large file, and find too little of it dead.
func TestALargeValueLogDoesNotHoldBackSmallOnes(t *testing.T) {
	const large, small = 200, 8000
	inBubble(t, 20<<20, func(t *testing.T, r *rig) {
		r.fill(large, 128<<10)
		r.reopen() // which ends the file
		for i := range small {
			r.put(key(large+i), filled(i, 2000))
			if r.Crowded() {
				r.pass(time.Second)
			}
		}
		r.pass(20 * time.Second)
		// That leaves 35% of the large file dead, which is more than any small one holds.
		for i := large * 65 / 100; i < large+small; i++ {
			_, err := r.Update(key(i), purge)
			must(t, err)
		}
		if r.pass(time.Minute); r.Stats().DiskBytes > large*128<<10 {
			t.Errorf("afterwards: %+v", r.Stats())
		}
		r.want(key(0), filled(0, 128<<10))
	})
}

func TestAFullDiskGetsBackWhatAFewDeletesFree(t *testing.T) {
	const keys, size = 5000, 4000
	for _, restart := range []bool{false, true} {
		inBubble(t, 20<<20, func(t *testing.T, r *rig) {
			r.fill(keys, size)
			r.pass(time.Minute)
			for i := range keys * 3 / 10 {
				_, err := r.Update(key(i*10/3), purge)
				must(t, err)
			}
			if restart { // after the compaction that counted the garbage
				r.pass(time.Minute)
				r.reopen()
			}
			r.disk.Fill(store.FullMarkBytes - 1)
			if r.pass(time.Minute); r.Stats().DiskBytes > keys*size*8/10 {
				t.Errorf("with a restart (%v): %+v", restart, r.Stats())
			}
			r.want(key(1), filled(1, size))
		})
	}
}

func TestSpaceComesBack(t *testing.T) {
	for name, c := range map[string]struct{ keys, size int }{
		"in tables": {20_000, 900}, "in the value log": {700, 64 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, 20<<20, func(t *testing.T, r *rig) {
				r.fill(c.keys, c.size)
				r.pass(20 * time.Second)
				before := r.Stats()
				for i := range c.keys {
					if i%50 != 0 {
						_, err := r.Update(key(i), purge)
						must(t, err)
					}
				}
				r.pass(time.Minute)
				after := r.Stats()
				if data := before.DiskBytes - before.JournalBytes; data < int64(c.keys*c.size) || after.DiskBytes > data/10 {
					t.Errorf("before: %+v\nafter: %+v", before, after)
				}
				r.reopen()
				for i := 0; i < c.keys; i += 50 {
					r.want(key(i), filled(i, c.size))
					r.want(key(i+1), nil)
				}
			})
		})
	}
}
