package store_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
)

// A bench is a store on the real disk that holds every one of its keys.
type bench struct {
	*store.Store
	b     *testing.B
	names string // all in one, so that they cost the collector nothing
	count int
	value []byte
}

func newBench(b *testing.B, count, size int) *bench {
	s, err := store.Open(store.Options{Dir: b.TempDir()})
	must(b, err)
	b.Cleanup(func() { must(b, s.Close()) })
	var names []byte
	for _, i := range rand.Perm(count) {
		names = append(names, key(i).Name...)
	}
	n := &bench{s, b, string(names), count, filled(0, size)}
	for i := range count {
		n.write(i, i)
	}
	return n
}

func (n *bench) key(i int) store.Key {
	width := len(n.names) / n.count
	return store.Key{Bucket: 1, Name: n.names[i*width:][:width]}
}

// write waits for a sync as often as 256 callers would.
func (n *bench) write(op, i int) {
	for n.Crowded() {
		time.Sleep(time.Millisecond)
	}
	_, err := put(n.Store, n.key(i), n.value)
	if err == nil && op%256 == 0 {
		err = n.Sync()
	}
	if err != nil {
		n.b.Fatal(err)
	}
}

// measure also reports the CPU time of the whole process, which includes
// flushes, compactions and the collector.
func measure(b *testing.B, op func(i int)) {
	cpu := func() int64 {
		var use unix.Rusage
		must(b, unix.Getrusage(unix.RUSAGE_SELF, &use))
		return use.Utime.Nano() + use.Stime.Nano()
	}
	b.ReportAllocs()
	start := cpu()
	for i := 0; b.Loop(); i++ {
		op(i)
	}
	b.ReportMetric(float64(cpu()-start)/float64(b.N), "cpu-ns/op")
}

func BenchmarkStore(b *testing.B) {
	for _, c := range []struct{ keys, size int }{{50_000, 100}, {1_000_000, 100}, {5000, 64 << 10}} {
		b.Run(fmt.Sprintf("%dx%dB", c.keys, c.size), func(b *testing.B) {
			n := newBench(b, c.keys, c.size)
			b.Run("Scan10", func(b *testing.B) {
				measure(b, func(int) {
					left := 10
					for _, err := range n.Scan(store.Records, 1, "", n.key(rand.IntN(c.keys)).Name) {
						if left--; left == 0 || err != nil {
							must(b, err)
							break
						}
					}
				})
			})
			b.Run("Update", func(b *testing.B) {
				measure(b, func(i int) { n.write(i, rand.IntN(c.keys)) })
			})
			b.Run("Get", func(b *testing.B) {
				measure(b, func(int) {
					if item, err := n.Get(n.key(rand.IntN(c.keys))); item.Encoded == nil {
						b.Fatal(err)
					}
				})
			})
			b.Run("Leaf", func(b *testing.B) {
				measure(b, func(int) {
					if items, err := drain(n.Leaf(ring.Locate(n.key(rand.IntN(c.keys)).Name))); len(items) == 0 {
						b.Fatal(err)
					}
				})
			})
		})
	}
}

func BenchmarkOpenEmpty(b *testing.B) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	var open []*rig
	for b.Loop() {
		r := newRig(b, b.TempDir(), 0)
		r.open()
		open = append(open, r)
	}
	runtime.GC()
	runtime.ReadMemStats(&after)
	b.ReportMetric(float64(after.HeapAlloc-before.HeapAlloc)/float64(b.N), "heap-B/store")
	for _, r := range open {
		r.shut()
	}
}

// BenchmarkRecover replays a journal that is at its hard limit.
func BenchmarkRecover(b *testing.B) {
	r := newRig(b, b.TempDir(), 0)
	r.open()
	r.fill(50_000, 100)
	r.reopen()
	r.disk.Fill(store.HaltMarkBytes - 1)
	var err error
	for i := 0; err == nil; i++ {
		_, err = put(r.Store, key(i%50_000), filled(i, 100))
	}
	wantErr(b, err, store.ErrFull)
	for b.Loop() {
		r.reopen()
	}
	r.shut()
}
