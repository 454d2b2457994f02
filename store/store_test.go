package store_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

func keep(old vclock.Record) (store.Change, error) { return store.Change{Record: old}, nil }

// calls returns every way to meet the key k.
func calls(s *store.Store, k store.Key) map[string]func() error {
	return map[string]func() error{
		"Get":      func() error { _, err := s.Get(k); return err },
		"Update":   func() error { _, err := s.Update(k, keep); return err },
		"Scan":     func() error { _, err := drain(s.Scan(k.Space, k.Bucket, "", "")); return err },
		"Leaf":     func() error { _, err := drain(s.Leaf(ring.Locate(k.Name))); return err },
		"Snapshot": func() error { _, err := drain(s.Snapshot(func() {})); return err },
	}
}

func TestVeiledChangeIsHiddenUntilSynced(t *testing.T) {
	for _, failure := range []error{nil, errors.New("bad sector")} {
		inBubble(t, 0, func(t *testing.T, r *rig) {
			r.put(key(1), []byte("open"))
			must(t, r.Sync())
			r.disk.Slow(time.Second)
			r.disk.FailSync(failure)
			start := time.Now()
			_, err := r.Update(key(0), func(old vclock.Record) (store.Change, error) {
				return store.Change{Record: overwrite(old, vclock.Bytes, nil), Veiled: true}, nil
			})
			must(t, err)
			if r.want(key(1), []byte("open")); time.Since(start) != 0 {
				t.Error("the writer, or a reader of another key, waited")
			}
			var readers sync.WaitGroup
			for name, call := range calls(r.Store, key(0)) {
				readers.Go(func() {
					if err := call(); !errors.Is(err, failure) || time.Since(start) != time.Second {
						t.Errorf("%s returned %v after %v", name, err, time.Since(start))
					}
				})
			}
			readers.Wait()
		})
	}
}

func TestUnchangedRecordWaitsForWhatItMatched(t *testing.T) {
	inBubble(t, 0, func(t *testing.T, r *rig) {
		r.disk.Slow(time.Second)
		first := r.put(key(0), []byte("v"))
		r.Observe(func(store.Key, vclock.Record, vclock.Record) { t.Error("a change was observed") })
		refused := errors.New("refused")
		_, err := r.Update(key(0), func(vclock.Record) (store.Change, error) { return store.Change{}, refused })
		wantErr(t, err, refused)
		for _, want := range []store.Seq{first.Seq, 0} {
			again, err := r.Update(key(0), keep)
			if must(t, err); again.Seq != want || first.Seq == 0 {
				t.Errorf("Seq is %d, want %d", again.Seq, want)
			}
			told := make(outcomes, 1)
			if r.AfterSync(again.Seq, told); (len(told) == 1) != (want == 0) {
				t.Errorf("for Seq %d, %d waiters were told at once", want, len(told))
			}
			must(t, <-told)
		}
	})
}

func TestSyncCoversAnUpdateInProgress(t *testing.T) {
	r := newRig(t, t.TempDir(), 0)
	r.open()
	defer r.shut()
	synced := make(outcomes, 1)
	for i := range 200 {
		_, err := r.Update(key(i), func(old vclock.Record) (store.Change, error) {
			go func() {
				err := r.Sync()
				if item, _ := r.Get(key(i)); item.Seq != 0 {
					err = errors.New("the update is not synced")
				}
				synced <- err
			}()
			return store.Change{Record: overwrite(old, vclock.Bytes, filled(i, 100<<10))}, nil
		})
		must(t, errors.Join(err, <-synced))
	}
}

func TestFailedSyncStopsTheStore(t *testing.T) {
	inBubble(t, 0, func(t *testing.T, r *rig) {
		r.put(key(0), []byte("synced"))
		must(t, r.Sync())
		broken := errors.New("bad sector")
		r.disk.FailSync(broken)
		r.put(key(0), []byte("not synced"))
		wantErr(t, r.Sync(), broken)
		r.disk.FailSync(nil)
		r.pass(time.Minute)
		for _, call := range calls(r.Store, key(0)) {
			wantErr(t, call(), broken)
		}
		wantErr(t, r.Err(), broken)
		wantErr(t, r.Close(), broken)
		r.disk.PowerCut()
		r.open()
		r.want(key(0), []byte("synced"))
	})
}

func TestCloseAmidCalls(t *testing.T) {
	inBubble(t, 0, func(t *testing.T, r *rig) {
		r.fill(100, 10)
		r.reopen()
		all := calls(r.Store, key(0))
		all["Verify"], all["Sync"] = r.Verify, r.Sync
		all["put"] = func() error { _, err := put(r.Store, key(0), nil); return err }
		var started, ended sync.WaitGroup
		for name, call := range all {
			started.Add(1)
			ended.Go(func() {
				err := call()
				for started.Done(); err == nil; {
					err = call()
				}
				if !errors.Is(err, store.ErrClosed) {
					t.Errorf("%s: %v", name, err)
				}
			})
		}
		started.Wait()
		must(t, r.Close())
		ended.Wait()
		wantErr(t, r.Close(), store.ErrClosed)
		r.Stats()

		r.open()
		var last error
		for _, last = range r.Snapshot(func() {}) {
			r.shut()
		}
		wantErr(t, last, store.ErrClosed)
	})
}

// Each writer owns some keys, and so knows what any read of them must show,
// while flushes move them about.
func TestConcurrentUseSeesEveryUpdate(t *testing.T) {
	inBubble(t, 4*store.MinMemoryBytes, func(t *testing.T, r *rig) {
		var observed atomic.Uint64
		r.Observe(func(k store.Key, old, next vclock.Record) {
			observed.Add(next.Digest(k.Bucket, k.Name).Lo - old.Digest(k.Bucket, k.Name).Lo)
		})
		var writers sync.WaitGroup
		for bucket := range uint32(4) {
			writers.Go(func() {
				var want []store.Item
				for i := range 1500 {
					for r.Crowded() {
						time.Sleep(time.Millisecond)
					}
					k := store.Key{Bucket: bucket, Name: key(i % 500).Name}
					item := r.put(k, filled(i, 200))
					if i < 500 {
						want = append(want, item)
					}
					if want[i%500] = item; i%50 == 0 {
						checkItems(t, r.Scan(store.Records, bucket, "", ""), want)
					}
					if i%300 == 0 {
						var sum uint64
						for item, err := range r.Snapshot(func() { sum = observed.Load() }) {
							must(t, err)
							sum -= item.Record.Digest(item.Key.Bucket, item.Key.Name).Lo
						}
						if sum != 0 {
							t.Error("the observed changes do not add up to the snapshot")
						}
					}
				}
			})
		}
		writers.Wait()
		if flushes := r.Stats().Flushes; flushes < 5 {
			t.Errorf("only %d flushes ran", flushes)
		}
	})
}

func TestScanOutlivesFlushesInItsLoop(t *testing.T) {
	inBubble(t, 0, func(t *testing.T, r *rig) {
		r.fill(20, 10)
		r.reopen()
		r.fill(40, 20) // half over Badger's records, half new
		i := 0
		for item, err := range r.Scan(store.Records, 1, "key-", "") {
			if must(t, err); item.Key != key(i) || len(valueOf(item)) != 20 {
				t.Fatalf("item %d is %s, %q", i, item.Key.Name, valueOf(item))
			}
			_, err = r.Update(item.Key, purge)
			if must(t, err); i%15 == 0 {
				r.pass(10 * time.Second)
			}
			i++
		}
		if i != 40 {
			t.Errorf("the scan found %d keys", i)
		}
	})
}

func TestOnlyPointReadsFillTheCache(t *testing.T) {
	const memory = 1 << 20
	inBubble(t, memory, func(t *testing.T, r *rig) {
		r.fill(3000, 500)
		r.reopen()
		all := calls(r.Store, key(0))
		must(t, errors.Join(all["Scan"](), all["Leaf"](), all["Snapshot"]()))
		if held := r.Stats().CacheBytes; held != 0 {
			t.Errorf("ranges left %d bytes in the cache", held)
		}
		for i := range 3000 {
			r.want(key(i), filled(i, 500))
		}
		if held := r.Stats().CacheBytes; held < memory/2 || held > memory {
			t.Errorf("the cache holds %d bytes", held)
		}
	})
}

// This is 50,000 keys in the default memory, at a tenth of the scale.
func TestHotKeysCoalesce(t *testing.T) {
	inBubble(t, store.DefaultMemoryBytes/10, func(t *testing.T, r *rig) {
		before := r.Stats().Flushes
		for range 3 {
			r.fill(5000, 100)
		}
		if synctest.Wait(); r.Stats().Flushes != before {
			t.Error("three passes over the keys caused a flush")
		}
		r.pass(10 * time.Second)
		if stats := r.Stats(); stats.Flushes != before+1 || stats.BacklogBytes != 0 || stats.CacheBytes < 5000*200 {
			t.Errorf("after a pause: %+v", stats)
		}
	})
}

func TestOpenRefusals(t *testing.T) {
	inBubble(t, 0, func(t *testing.T, r *rig) {
		r.put(key(0), []byte("v"))
		wantErr(t, r.tryOpen(), store.ErrInUse)
		must(t, r.Close())

		path := filepath.Join(r.opts.Dir, "FORMAT")
		original, err := os.ReadFile(path)
		must(t, err)
		refused := func(want string) {
			t.Helper()
			if err := r.tryOpen(); err == nil || !strings.Contains(err.Error(), want) {
				t.Fatalf("Open gave %v, want %q", err, want)
			}
		}
		must(t, os.WriteFile(path, []byte("shoal store format 2\nsomething new"), 0o600))
		refused("newer release")
		must(t, os.WriteFile(path, original[:10], 0o600))
		refused("unreadable")
		must(t, os.Remove(path))
		refused("no FORMAT")
		must(t, os.WriteFile(path, original, 0o600))
		r.opts.MemoryBytes = store.MinMemoryBytes - 1
		refused("at least")
		r.opts.MemoryBytes++
		r.open()
		r.want(key(0), []byte("v"))
	})
}
