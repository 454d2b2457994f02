package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/shoal/shoal/chaos/simdisk"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// failer is what testing and rapid have in common.
type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func wantErr(t failer, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// A rig is a store on real Badger files, with its journal on a simulated disk.
type rig struct {
	*store.Store
	t    failer
	disk *simdisk.Disk
	opts store.Options

	mu      sync.Mutex
	damage  []store.Damage
	refusal error // what Damaged returns
}

func newRig(t failer, dir string, memory int64) *rig {
	r := &rig{t: t, disk: simdisk.New(1)}
	r.opts = store.Options{Dir: dir, MemoryBytes: memory, Damaged: func(d store.Damage) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.damage = append(r.damage, d)
		return r.refusal
	}}
	return r
}

// inBubble runs test on fake time with an open store. The test must take every
// report of damage.
func inBubble(t *testing.T, memory int64, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, t.TempDir(), memory)
		r.open()
		defer r.shut()
		test(t, r)
		r.wantNoDamage()
	})
}

func (r *rig) tryOpen() error {
	r.opts.Files = r.disk.Files()
	s, err := store.Open(r.opts)
	if err == nil {
		r.Store = s
	}
	return err
}

func (r *rig) open() {
	r.t.Helper()
	must(r.t, r.tryOpen())
}

// shut closes the store, in whatever state it is.
func (r *rig) shut() { _ = r.Close() }

func (r *rig) reopen() {
	r.t.Helper()
	must(r.t, r.Close())
	r.open()
}

// crash cuts power. With no free space, Close leaves Badger as it is.
func (r *rig) crash() {
	r.disk.Fill(0)
	r.pass(time.Second)
	r.disk.PowerCut()
	r.shut()
	r.disk.Unfill()
}

// pass lets fake time pass, and the store finish what it then starts.
func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) takeDamage() []store.Damage {
	r.mu.Lock()
	defer r.mu.Unlock()
	damage := r.damage
	r.damage = nil
	return damage
}

func (r *rig) wantNoDamage() {
	r.t.Helper()
	if damage := r.takeDamage(); len(damage) > 0 {
		r.t.Fatalf("false report of damage: %v", damage[0].Cause)
	}
}

func key(i int) store.Key { return store.Key{Bucket: 1, Name: fmt.Sprintf("key-%07d", i)} }

// filled returns a value that depends on i throughout.
func filled(i, size int) []byte {
	return bytes.Repeat(fmt.Appendf(nil, "%07d;", i), size/8+1)[:size]
}

func overwrite(old vclock.Record, kind vclock.Kind, value []byte) vclock.Record {
	dot := vclock.Dot{Actor: 0x1234567890abcdef, Counter: 1}
	if !old.Empty() {
		dot.Counter += old.Clock[0].Counter
	}
	return old.Write(old.Clock, vclock.Version{Dot: dot, Kind: kind, Value: value}, 0)
}

func put(s *store.Store, k store.Key, value []byte) (store.Item, error) {
	return s.Update(k, func(old vclock.Record) (store.Change, error) {
		return store.Change{Record: overwrite(old, vclock.Bytes, value)}, nil
	})
}

func purge(vclock.Record) (store.Change, error) { return store.Change{}, nil }

func (r *rig) put(k store.Key, value []byte) store.Item {
	r.t.Helper()
	item, err := put(r.Store, k, value)
	must(r.t, err)
	return item
}

// fill writes the first n keys, and lets flushes keep up.
func (r *rig) fill(n, size int) {
	r.t.Helper()
	for i := range n {
		if r.put(key(i), filled(i, size)); r.Crowded() {
			r.pass(time.Second)
		}
	}
}

func valueOf(item store.Item) []byte {
	if len(item.Record.Versions) == 0 {
		return nil
	}
	return item.Record.Versions[0].Value
}

// want checks k's value; nil means that k is absent.
func (r *rig) want(k store.Key, value []byte) {
	r.t.Helper()
	item, err := r.Get(k)
	must(r.t, err)
	if !bytes.Equal(valueOf(item), value) || item.Record.Empty() != (value == nil) {
		r.t.Fatalf("%.20q is %.20q, want %.20q", k.Name, valueOf(item), value)
	}
}

// drain ranges over all of seq, past any errors.
func drain(seq iter.Seq2[store.Item, error]) (items []store.Item, errs error) {
	for item, err := range seq {
		if errs = errors.Join(errs, err); err == nil {
			items = append(items, item)
		}
	}
	return items, errs
}

type outcomes chan error

func (o outcomes) Synced(err error) { o <- err }
