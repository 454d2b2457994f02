package journal_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/chaos/simdisk"
	"github.com/shoal/shoal/store/internal/fuse"
	"github.com/shoal/shoal/store/journal"
)

const segmentBytes = 4096

// An owner plays the store's part. The bytes of an entry follow from its number.
type owner struct {
	t       *testing.T
	existed bool
	applied journal.Seq
	acked   journal.Seq

	// What the last open found.
	replayed []journal.Seq
	damage   error
}

func entry(seq journal.Seq) []byte {
	size := int(seq * 97 % 900)
	if seq%23 == 0 {
		size = 40 << 10 // bulky, and larger than a segment
	}
	return bytes.Repeat([]byte{byte(seq)}, size)
}

func (o *owner) open(files journal.Files) (*journal.Journal, error) {
	o.replayed, o.damage = nil, nil
	j, err := journal.Open(journal.Options{
		Files: files, Dir: "d", SegmentBytes: segmentBytes, Existed: o.existed, Applied: o.applied,
		Replay: func(seq journal.Seq, b []byte) error {
			if !bytes.Equal(b, entry(seq)) {
				o.t.Errorf("entry %d was replayed with the wrong bytes", seq)
			}
			o.replayed = append(o.replayed, seq)
			return nil
		},
		Damaged: func(cause error) error { o.damage = cause; return nil },
	})
	if err == nil {
		o.existed, o.acked = true, max(o.acked, j.Synced())
	}
	return j, err
}

func (o *owner) mustOpen(files journal.Files) *journal.Journal {
	o.t.Helper()
	j, err := o.open(files)
	must(o.t, err)
	return j
}

// write appends n entries and waits for them.
func (o *owner) write(j *journal.Journal, n int) error {
	for range n {
		if _, err := j.Append(entry(j.Last() + 1)); err != nil {
			return err
		}
	}
	err := j.Wait(j.Last())
	o.acked = j.Synced()
	return err
}

// live runs a journal until it is closed or fails. It grows, reuses and trims segments.
func (o *owner) live(files journal.Files, rounds int) {
	j, err := o.open(files)
	if o.damage != nil {
		o.t.Fatalf("false report of damage: %v", o.damage)
	}
	if err != nil {
		return
	}
	defer j.Close()
	for round := 1; round <= rounds && o.write(j, 1+round%3) == nil; round++ {
		if round%7 == 0 {
			o.applied = o.acked
			j.Release(o.applied)
		}
		if round == 21 {
			j.Trim()
			synctest.Wait()
		}
	}
}

// checkIntact recovers the journal and expects every acknowledged entry.
func (o *owner) checkIntact(files journal.Files) {
	o.t.Helper()
	acked := o.acked
	must(o.t, o.mustOpen(files).Close())
	if o.damage != nil {
		o.t.Fatalf("false report of damage: %v", o.damage)
	}
	for i, seq := range o.replayed {
		if seq != o.applied+journal.Seq(i+1) {
			o.t.Fatalf("after %d, replayed %v", o.applied, o.replayed)
		}
	}
	if last := o.applied + journal.Seq(len(o.replayed)); last < acked {
		o.t.Fatalf("%d entries were acknowledged, but %d recovered", acked, last)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPowerCutAtEveryStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		step := 0
		for blown := true; blown; step++ {
			// The second cut falls on each step of recovery and of the next writes.
			for second := range 14 {
				disk, o := simdisk.New(uint64(step*100+second)), &owner{t: t}
				files := fuse.New(disk.Files(), step, disk.PowerCut)
				o.live(files, 25)
				blown = files.Blown()
				o.live(fuse.New(disk.Files(), second, disk.PowerCut), 2)
				o.checkIntact(disk.Files())
			}
		}
		if step < 100 {
			t.Fatalf("the workload has only %d steps", step)
		}
	})
}

// A sync can fail, the node restart, and power be lost only later.
func TestFailedSyncAtEveryStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for step, blown := 0, true; blown; step++ {
			disk, o := simdisk.New(uint64(step)), &owner{t: t}
			files := fuse.New(disk.Files(), step, func() { disk.FailSync(errors.New("bad sector")) })
			o.live(files, 25)
			blown = files.Blown()
			disk.FailSync(nil)
			o.live(disk.Files(), 2)
			disk.PowerCut()
			o.checkIntact(disk.Files())
		}
	})
}

// crashed returns a disk with 20 batches in several segments, none released.
func crashed(t *testing.T) (*simdisk.Disk, *owner) {
	disk, o := simdisk.New(1), &owner{t: t}
	j := o.mustOpen(disk.Files())
	for range 20 {
		must(t, o.write(j, 1))
	}
	disk.PowerCut()
	if j.Close() == nil {
		t.Fatal("Close succeeded without power")
	}
	return disk, o
}

func size(t *testing.T, disk *simdisk.Disk, path string) int {
	f, err := disk.Files().Open(path)
	must(t, err)
	n, err := f.Size()
	must(t, err)
	return int(n)
}

func TestNoFlippedBitLosesAnEntrySilently(t *testing.T) {
	sample, _ := crashed(t)
	reports := 0
	for _, path := range sample.Paths() {
		for offset := 0; offset < size(t, sample, path); offset += 13 {
			disk, o := crashed(t)
			must(t, disk.FlipBit(path, int64(offset), offset%8))
			must(t, o.mustOpen(disk.Files()).Close())
			// The very last batch has no later one to vouch for it.
			lost := len(o.replayed) < 20 && slices.Contains(o.replayed, 20)
			if lost != (o.damage != nil) || len(o.replayed) < 19 {
				t.Fatalf("%s at %d: replayed %v, reported %v", path, offset, o.replayed, o.damage)
			}
			if lost {
				reports++
			}
		}
	}
	if reports < 100 {
		t.Fatalf("only %d flips hit a batch", reports)
	}
}

func TestLostFilesAreReported(t *testing.T) {
	sample, _ := crashed(t)
	for _, path := range sample.Paths() {
		for name, harm := range map[string]func(*simdisk.Disk) error{
			"removed":   func(d *simdisk.Disk) error { return d.Files().Remove(path) },
			"truncated": func(d *simdisk.Disk) error { return d.Truncate(path, 100) },
		} {
			t.Run(path+" "+name, func(t *testing.T) {
				disk, o := crashed(t)
				must(t, harm(disk))
				j := o.mustOpen(disk.Files())
				if o.damage == nil {
					t.Error("no damage was reported")
				}
				// Once the owner is past the gap, the journal is as good as new.
				o.applied, o.acked = j.Synced(), 0
				must(t, o.write(j, 3))
				must(t, j.Close())
				o.checkIntact(disk.Files())
			})
		}
	}
}

func TestOwnerOutOfStepIsReported(t *testing.T) {
	for applied, damaged := range map[journal.Seq]bool{4: true, 5: false, 10: false, 11: true} {
		disk, o := simdisk.New(1), &owner{t: t}
		j := o.mustOpen(disk.Files())
		must(t, o.write(j, 10))
		j.Release(5)
		must(t, j.Close())
		o.applied = applied
		must(t, o.mustOpen(disk.Files()).Close())
		if (o.damage != nil) != damaged {
			t.Errorf("with 5 of 10 released and %d applied, damage is %v", applied, o.damage)
		}
	}
}

type outcomes chan error

func (o outcomes) Synced(err error) { o <- err }

func TestWaitersShareASyncAndItsFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, o := simdisk.New(1), &owner{t: t}
		j := o.mustOpen(disk.Files())
		must(t, o.write(j, 1))
		disk.Slow(time.Second)
		told := make(outcomes, 11)
		burst := func() {
			for range 11 {
				seq, err := j.Append([]byte("x"))
				must(t, err)
				synctest.Wait() // the first entry's sync has begun
				j.AfterSync(seq, told)
			}
		}
		burst()
		for _, want := range []int{0, 1, 11} {
			if synctest.Wait(); len(told) != want {
				t.Fatalf("%d waiters were told, want %d", len(told), want)
			}
			time.Sleep(time.Second)
		}
		for range 11 {
			must(t, <-told)
		}

		broken := errors.New("bad sector")
		disk.FailSync(broken)
		burst()
		for range 11 {
			if err := <-told; !errors.Is(err, broken) {
				t.Fatalf("a waiter was told %v", err)
			}
		}
		disk.FailSync(nil)
		j.AfterSync(12, told)
		must(t, <-told)
		_, err := j.Append(nil)
		for _, err := range []error{err, j.Wait(j.Last()), j.Err(), j.Close()} {
			if !errors.Is(err, broken) {
				t.Errorf("a stopped journal gave %v", err)
			}
		}
	})
}

func TestSpaceIsReusedAndTrimmed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, o := simdisk.New(1), &owner{t: t}
		j := o.mustOpen(disk.Files())
		for range 200 { // far more than all segments hold
			must(t, o.write(j, 1))
		}
		j.Trim() // has no effect, as nothing is released
		synctest.Wait()
		must(t, j.Close())
		o.checkIntact(disk.Files())

		j = o.mustOpen(disk.Files())
		for j.Release(o.acked); o.acked < 500; j.Release(o.acked) {
			must(t, o.write(j, 1))
		}
		if j.Size() > journal.Segments*segmentBytes {
			t.Errorf("the journal takes %d bytes", j.Size())
		}
		j.Trim()
		synctest.Wait()
		for i := range journal.Segments {
			if path := fmt.Sprintf("d/journal.%d", i); size(t, disk, path) != 0 {
				t.Errorf("%s was not trimmed", path)
			}
		}
		must(t, j.Close())
	})
}

// BenchmarkSync times one small batch on the real disk, in a file that was
// filled with zeros beforehand and in one that was not.
func BenchmarkSync(b *testing.B) {
	const fileBytes = 16 << 20
	for name, zeros := range map[string]int{"zeroed": fileBytes, "growing": 0} {
		b.Run(name, func(b *testing.B) {
			f, err := journal.OS{}.Open(b.TempDir() + "/f")
			must(b, err)
			defer f.Close()
			for at := 0; at < zeros; at += 64 << 10 {
				_, err = f.WriteAt(make([]byte, 64<<10), int64(at))
				must(b, err)
			}
			must(b, f.Sync())
			batch := bytes.Repeat([]byte{1}, 4000)
			for at := 0; b.Loop(); at += len(batch) {
				_, err := f.WriteAt(batch, int64(at%fileBytes))
				must(b, errors.Join(err, f.Sync()))
			}
		})
	}
}
