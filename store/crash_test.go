package store_test

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/shoal/shoal/chaos/simdisk"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/store/internal/fuse"
)

// A ledger holds the values that each key may have after a crash: the last one
// acknowledged, and all that were tried since.
type ledger struct {
	*rig
	allowed map[store.Key][][]byte
	writes  int
	flushes int64
}

// live runs a store until it is closed or loses power, which happens after the
// given number of steps. It reports whether power was lost.
func (l *ledger) live(steps, rounds int) bool {
	files := fuse.New(l.disk.Files(), steps, l.disk.PowerCut)
	l.opts.Files = files
	s, err := store.Open(l.opts)
	if err != nil {
		if !files.Blown() {
			must(l.t, err)
		}
		return true
	}
	for round := 0; round < rounds && !files.Blown(); round++ {
		l.round(s)
	}
	l.flushes = s.Stats().Flushes
	if err := s.Close(); !files.Blown() {
		must(l.t, err)
	}
	return files.Blown()
}

// round makes one batch of inserts, overwrites and deletes.
func (l *ledger) round(s *store.Store) {
	l.disk.Slow(1) // so that the rest gather while the first is synced
	made := map[store.Key][]byte{}
	for range 24 {
		l.writes++
		k, value := key(l.writes*7%61), filled(l.writes, 7000)
		var err error
		if l.writes%9 == 0 {
			_, err = s.Update(k, purge)
			value = nil
		} else {
			_, err = put(s, k, value)
		}
		if err == nil {
			made[k], l.allowed[k] = value, append(l.allowed[k], value)
		}
		if len(made) == 1 {
			synctest.Wait()
		}
	}
	if s.Sync() == nil {
		for k, value := range made {
			l.allowed[k] = [][]byte{value}
		}
	}
	l.pass(100)
}

func (l *ledger) check() {
	l.open()
	defer l.shut()
	l.wantNoDamage()
	present := 0
	for k, allowed := range l.allowed {
		item, err := l.Get(k)
		must(l.t, err)
		if !slices.ContainsFunc(allowed, func(v []byte) bool { return bytes.Equal(v, valueOf(item)) }) {
			l.t.Fatalf("%s is %.8q, want one of %.8q", k.Name, valueOf(item), allowed)
		}
		listed, err := drain(l.Leaf(ring.Locate(k.Name)))
		must(l.t, err)
		if present += len(listed); item.Record.Empty() != (len(listed) == 0) {
			l.t.Fatalf("the index disagrees about %s", k.Name)
		}
	}
	if all, err := drain(l.Scan(store.Records, 1, "", "")); err != nil || len(all) != present {
		l.t.Fatalf("a scan finds %d of %d keys, error %v", len(all), present, err)
	}
}

// With this much memory a flush takes two transactions, and a round nearly
// fills a segment.
func TestPowerCutAtEveryStep(t *testing.T) {
	t.Parallel()
	for step, blown := 0, true; blown && !t.Failed(); step++ {
		synctest.Test(t, func(t *testing.T) {
			l := &ledger{rig: newRig(t, t.TempDir(), 1<<20), allowed: map[store.Key][][]byte{}}
			l.disk = simdisk.New(uint64(step))
			for i := range 61 {
				l.allowed[key(i)] = [][]byte{nil}
			}
			if blown = l.live(step, 5); !blown && (l.flushes < 3 || step < 50) {
				t.Fatalf("the workload has only %d flushes and %d steps", l.flushes, step)
			}
			l.live(step%17, 1) // a second cut, during recovery or soon after
			l.check()
		})
	}
}

const victimDir = "SHOAL_STORE_VICTIM_DIR"

// The test binary runs itself as a writer on the real disk, and kills it. The
// store is reopened with less memory than it had.
func TestKilledProcessLosesNothing(t *testing.T) {
	const batch, size = 50, 3000
	if dir := os.Getenv(victimDir); dir != "" {
		s, err := store.Open(store.Options{Dir: dir})
		must(t, err)
		for i := range 100_000 {
			for s.Crowded() {
				must(t, s.Sync())
			}
			_, err := put(s, key(i), filled(i, size*(1+i%3)))
			must(t, err)
			if (i+1)%batch == 0 {
				must(t, s.Sync())
				fmt.Println("synced")
			}
		}
		return
	}
	r := newRig(t, t.TempDir(), 4<<20)
	victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), victimDir+"="+r.opts.Dir)
	out, err := victim.StdoutPipe()
	must(t, err)
	must(t, victim.Start())
	acked := 0
	for lines := bufio.NewScanner(out); lines.Scan() && lines.Text() == "synced"; {
		if acked += batch; acked == 5000 {
			must(t, victim.Process.Kill())
		}
	}
	if err := victim.Wait(); err == nil || acked < 5000 {
		t.Fatalf("the writer ended with %v after %d writes", err, acked)
	}
	r.Store, err = store.Open(r.opts)
	must(t, err)
	defer r.shut()
	for i := range acked {
		r.want(key(i), filled(i, size*(1+i%3)))
	}
	r.wantNoDamage()
}
