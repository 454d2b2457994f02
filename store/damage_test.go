package store_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/store/storetest"
)

// wantDamage expects reports, all about k, or about any key if k is nil.
func (r *rig) wantDamage(k *store.Key) {
	r.t.Helper()
	damage := r.takeDamage()
	if len(damage) == 0 {
		r.t.Fatalf("no damage was reported")
	}
	for _, d := range damage {
		if (d.Key == nil) != (k == nil) || k != nil && *d.Key != *k {
			r.t.Fatalf("damage to %v was reported, want %v: %v", d.Key, k, d.Cause)
		}
	}
}

func (r *rig) tamper(harm func(string, store.Key) error, k store.Key) {
	r.t.Helper()
	must(r.t, r.Close())
	must(r.t, harm(r.opts.Dir, k))
	r.open()
}

func (r *rig) glob(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(r.opts.Dir, pattern))
	must(r.t, err)
	return paths
}

func TestCorruptRecordIsReportedThenDiscarded(t *testing.T) {
	hint := store.Key{Space: store.Hints, Bucket: 1, Name: "hint"}
	for _, c := range []struct {
		call string
		key  store.Key
		size int
	}{
		{"Get", key(1), 10}, {"Update", key(1), 10}, {"Scan", key(1), 10}, {"Leaf", key(1), 10}, {"Snapshot", key(1), 10},
		{"Scan", hint, 10}, {"Snapshot", key(1), 20_000},
	} {
		t.Run(c.call, func(t *testing.T) {
			inBubble(t, 0, func(t *testing.T, r *rig) {
				r.fill(3, 10)
				r.put(c.key, filled(1, c.size))
				r.tamper(storetest.Corrupt, c.key)

				// While the report fails, the record stays.
				for _, r.refusal = range []error{errors.New("no mark was stored"), nil} {
					wantErr(t, calls(r.Store, c.key)[c.call](), store.ErrCorrupt)
					r.wantDamage(&c.key)
				}
				for range 2 {
					for _, call := range calls(r.Store, c.key) {
						must(t, call())
					}
					r.want(c.key, nil)
					r.want(key(2), filled(2, 10))
					r.reopen()
				}
				r.put(c.key, []byte("again"))
				r.reopen()
				r.want(c.key, []byte("again"))
			})
		})
	}
}

func TestRangeGoesOnPastACorruptRecord(t *testing.T) {
	inBubble(t, 0, func(t *testing.T, r *rig) {
		r.fill(3, 10)
		r.tamper(storetest.Corrupt, key(0))
		items, err := drain(r.Snapshot(func() {}))
		if wantErr(t, err, store.ErrCorrupt); len(items) != 2 {
			t.Errorf("%d items followed", len(items))
		}
		r.wantDamage(new(key(0)))
	})
}

func TestIndexEntryWithoutARecord(t *testing.T) {
	inBubble(t, 0, func(t *testing.T, r *rig) {
		r.fill(3, 10)
		r.tamper(storetest.Lose, key(1))
		wantErr(t, calls(r.Store, key(1))["Leaf"](), store.ErrCorrupt)
		r.wantDamage(new(key(1)))
		r.reopen()
		must(t, calls(r.Store, key(1))["Leaf"]())
	})
}

// flip damages a file in place, so that a store that has it mapped sees that too.
func flip(t failer, path string, where func(data []byte) int) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	at := where(data)
	_, err = f.WriteAt([]byte{data[at] ^ 0x40}, int64(at))
	must(t, errors.Join(err, f.Close()))
}

const tableKeys = 600

func inValue(data []byte) int { return bytes.Index(data, filled(300, 100)) + 5 }

// oneTable leaves the store open, with all its keys in the table that it returns.
func (r *rig) oneTable() string {
	r.fill(tableKeys, 100)
	r.reopen()
	return r.glob("data.1/*.sst")[0]
}

// survivors checks that the store is sound again, and counts the keys that are left.
func (r *rig) survivors() int {
	r.t.Helper()
	r.put(key(tableKeys), filled(tableKeys, 100))
	r.reopen()
	must(r.t, r.Verify())
	items, err := drain(r.Scan(store.Records, 1, "", ""))
	must(r.t, err)
	for _, item := range items {
		if !bytes.HasPrefix(valueOf(item), []byte(item.Key.Name[len("key-"):])) {
			r.t.Fatalf("%s is %.20q", item.Key.Name, valueOf(item))
		}
		if listed, err := drain(r.Leaf(ring.Locate(item.Key.Name))); err != nil || len(listed) == 0 {
			r.t.Fatalf("%s is not in the index, error %v", item.Key.Name, err)
		}
	}
	if dirs := r.glob("data.*"); len(dirs) != 1 {
		r.t.Fatalf("there are data files in %v", dirs)
	}
	return len(items) - 1
}

func TestVerifySalvages(t *testing.T) {
	inBubble(t, 0, func(t *testing.T, r *rig) {
		table := r.oneTable()
		must(t, r.Verify())
		r.want(key(300), filled(300, 100)) // a cached copy must not outlive its record
		flip(t, table, inValue)

		r.refusal = errors.New("no mark was stored")
		wantErr(t, r.Verify(), r.refusal)
		r.refusal = nil
		r.disk.Fill(0)
		wantErr(t, r.Verify(), store.ErrFull)
		r.disk.Unfill()
		var last error
		for _, last = range r.Snapshot(func() {}) {
			if len(r.glob("data.1")) > 0 {
				wantErr(t, r.Verify(), store.ErrCorrupt)
			}
		}
		if last == nil {
			t.Error("a snapshot of the replaced files ended as if it were whole")
		}
		r.wantDamage(nil)
		r.want(key(300), nil)
		r.pass(time.Second)
		if n := r.survivors(); n != tableKeys-1 {
			t.Errorf("%d keys are left", n)
		}
	})
}

func TestSalvageKeepsTheIndexOfAnUnflushedOverwrite(t *testing.T) {
	inBubble(t, 0, func(t *testing.T, r *rig) {
		table := r.oneTable()
		r.put(key(300), filled(300, 50))
		flip(t, table, inValue)
		wantErr(t, r.Verify(), store.ErrCorrupt)
		r.wantDamage(nil)
		if items, err := drain(r.Scan(store.Records, 1, "", "")); err != nil || len(items) != tableKeys || r.survivors() != tableKeys {
			t.Errorf("%d keys are left, error %v", len(items), err)
		}
	})
}

// Flips land in keys, lengths, offsets and checksums, where Badger may panic.
func TestAnyFlipInAnOpenTable(t *testing.T) {
	for seed := range uint64(24) {
		inBubble(t, 4<<20, func(t *testing.T, r *rig) {
			flip(t, r.oneTable(), func(data []byte) int {
				name := bytes.Index(data, filled(300, 100)) - 65
				if seed < 16 {
					return name + 2*int(seed)
				}
				return rand.New(rand.NewPCG(seed, 0)).IntN(len(data) * 9 / 10)
			})
			for _, call := range []string{"Scan", "Get", "Leaf", "Snapshot"} {
				if err := calls(r.Store, key(300))[call](); err != nil {
					wantErr(t, err, store.ErrCorrupt)
					r.pass(0)
				}
			}
			if err := r.Verify(); err != nil {
				wantErr(t, err, store.ErrCorrupt)
			}
			if len(r.takeDamage()) == 0 {
				t.Errorf("seed %d: no damage was reported", seed)
			}
			if n := r.survivors(); n < tableKeys-40 {
				t.Errorf("seed %d: %d keys are left", seed, n)
			}
		})
	}
}

func TestDamageFoundByOpen(t *testing.T) {
	remove := func(pattern string) func(*rig) {
		return func(r *rig) { must(r.t, os.RemoveAll(r.glob(pattern)[0])) }
	}
	flipIn := func(pattern string, where func([]byte) int) func(*rig) {
		return func(r *rig) { flip(r.t, r.glob(pattern)[0], where) }
	}
	fromEnd := func(n int) func([]byte) int { return func(data []byte) int { return len(data) - n } }
	for name, c := range map[string]struct {
		harm func(*rig)
		left int
	}{
		"table block":      {flipIn("data.1/*.sst", inValue), tableKeys - 1},
		"table index":      {flipIn("data.1/*.sst", fromEnd(100)), 10},
		"table footer":     {flipIn("data.1/*.sst", fromEnd(4)), 10},
		"table removed":    {remove("data.1/*.sst"), 10},
		"table emptied":    {func(r *rig) { must(r.t, os.Truncate(r.glob("data.1/*.sst")[0], 0)) }, 10},
		"manifest":         {flipIn("data.1/MANIFEST", fromEnd(2)), 0},
		"manifest removed": {remove("data.1/MANIFEST"), 0},
		"data removed":     {remove("data.1"), 0},
		"journal removed": {func(r *rig) {
			for _, path := range r.disk.Paths() {
				must(r.t, r.disk.Files().Remove(path))
			}
		}, tableKeys},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, 0, func(t *testing.T, r *rig) {
				r.oneTable()
				r.fill(10, 100)          // these make a second table
				r.pass(41 * time.Second) // and the journal lets go of everything
				must(t, r.Close())
				c.harm(r)
				r.refusal = errors.New("no mark was stored")
				wantErr(t, r.tryOpen(), r.refusal)
				r.wantDamage(nil)
				r.refusal = nil
				r.open()
				r.wantDamage(nil)
				if n := r.survivors(); n != c.left {
					t.Errorf("%d keys are left, want %d", n, c.left)
				}
			})
		})
	}
}

func TestBrokenJournalKeepsWhatFollowsTheBreak(t *testing.T) {
	inBubble(t, 0, func(t *testing.T, r *rig) {
		for i := range 3 {
			r.put(key(i), filled(i, 1000))
			must(t, r.Sync())
		}
		r.crash()
		must(t, r.disk.FlipBit(filepath.Join(r.opts.Dir, "journal.0"), 1500, 0))
		r.open()
		r.wantDamage(nil)
		r.crash() // the same break is not reported twice
		r.open()
		r.want(key(0), filled(0, 1000))
		r.want(key(1), nil)
		r.want(key(2), filled(2, 1000))
	})
}

func TestInterruptedSalvageLeavesNoCopy(t *testing.T) {
	inBubble(t, 0, func(t *testing.T, r *rig) {
		r.oneTable()
		must(t, r.Close())
		for _, leftover := range []string{"data.0", "data.2"} {
			must(t, os.CopyFS(filepath.Join(r.opts.Dir, leftover), os.DirFS(filepath.Join(r.opts.Dir, "data.1"))))
		}
		r.open()
		if n := r.survivors(); n != tableKeys {
			t.Errorf("%d keys are left", n)
		}
	})
}

// A key that is damaged hashes to some other partition than its own.
func TestAScanOfSomePartitionsMeetsEveryDamagedKey(t *testing.T) {
	inBubble(t, 0, func(t *testing.T, r *rig) {
		const name, value = "a name of its own", "a value of its own"
		r.put(store.Key{Bucket: 1, Name: name}, []byte(value))
		flip(t, r.oneTable(), func(data []byte) int {
			before, _, _ := bytes.Cut(data, []byte(value))
			return bytes.LastIndex(before, []byte(name)) + 5 // not its key in the index
		})
		_, err := drain(r.ScanPartitions(1, "", "", ring.Set{}))
		wantErr(t, err, store.ErrCorrupt)
		r.wantDamage(nil)
	})
}
