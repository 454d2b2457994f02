package simdisk_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/shoal/shoal/chaos/simdisk"
	"github.com/shoal/shoal/store/journal"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func open(d *simdisk.Disk) journal.File { return must(d.Files().Open("f")) }

func text(f journal.File) string {
	return string(must(io.ReadAll(io.NewSectionReader(f, 0, must(f.Size())))))
}

func TestActsLikeARealFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	actual := must(journal.OS{}.Open(path))
	defer actual.Close()
	rapid.Check(t, func(t *rapid.T) {
		check(actual.Truncate(0))
		d := simdisk.New(1)
		f := open(d)
		position := rapid.Int64Range(0, 20000)
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				b := bytes.Repeat([]byte{rapid.ByteRange(0, 3).Draw(t, "byte")}, int(position.Draw(t, "length")))
				at := position.Draw(t, "offset")
				must(f.WriteAt(b, at))
				must(actual.WriteAt(b, at))
			},
			"truncate": func(t *rapid.T) {
				size := position.Draw(t, "size")
				check(errors.Join(f.Truncate(size), actual.Truncate(size)))
			},
			"sync and cut power": func(*rapid.T) {
				check(f.Sync())
				d.PowerCut()
				f = open(d)
			},
			"": func(t *rapid.T) {
				length, at := position.Draw(t, "length"), position.Draw(t, "offset")
				got, want := bytes.Repeat([]byte{9}, int(length)), make([]byte, length)
				n, err := f.ReadAt(got, at)
				wantN, wantErr := actual.ReadAt(want, at)
				if !bytes.Equal(got[:n], want[:wantN]) || !errors.Is(err, wantErr) || text(f) != text(actual) {
					t.Fatalf("differs from a real file: read %d, %v; want %d, %v", n, err, wantN, wantErr)
				}
			},
		})
	})
}

func TestPowerCutLosesOnlyUnsyncedWrites(t *testing.T) {
	left := func(seed uint64) string {
		d := simdisk.New(seed)
		f := open(d)
		must(f.WriteAt([]byte("synced"), 0))
		check(f.Sync())
		must(f.WriteAt(bytes.Repeat([]byte("x"), 3000), 6))
		d.PowerCut()
		return text(open(d))
	}
	seen := map[string]bool{}
	for seed := range uint64(100) {
		rest, ok := strings.CutPrefix(left(seed), "synced")
		switch {
		case !ok || left(seed) != "synced"+rest:
			t.Fatalf("seed %d lost synced bytes or does not repeat", seed)
		case rest == "":
			seen["none"] = true
		case strings.Contains(rest, "\x00"):
			seen["holes"] = true
		case len(rest) == 3000:
			seen["all"] = true
		default:
			seen["torn"] = true
		}
	}
	if len(seen) != 4 {
		t.Errorf("saw only %v", seen)
	}
}

func TestOldHandlesStayDead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := simdisk.New(1)
		files, f := d.Files(), open(d)
		d.Slow(time.Hour)
		start := time.Now()
		time.AfterFunc(time.Second, d.PowerCut)
		syncErr := f.Sync()
		if got := time.Since(start); got != time.Second {
			t.Errorf("Sync returned after %v", got)
		}
		_, openErr := files.Open("f")
		_, writeErr := f.WriteAt([]byte("x"), 0)
		for i, err := range []error{syncErr, openErr, writeErr, files.Remove("f"), f.Truncate(1)} {
			if !errors.Is(err, simdisk.ErrPoweredOff) {
				t.Errorf("call %d returned %v", i, err)
			}
		}
	})
}

func TestWritesThatSyncDoesNotSave(t *testing.T) {
	write := func(f journal.File) { must(f.WriteAt([]byte("x"), 0)) }
	for name, fault := range map[string]func(*testing.T, *simdisk.Disk, journal.File){
		"made during a slow sync": func(_ *testing.T, d *simdisk.Disk, f journal.File) {
			d.Slow(time.Minute)
			time.AfterFunc(time.Second, func() { write(f) })
			check(f.Sync())
		},
		"covered by a failed sync": func(t *testing.T, d *simdisk.Disk, f journal.File) {
			write(f)
			d.FailSync(syscall.EIO)
			if err := f.Sync(); !errors.Is(err, syscall.EIO) {
				t.Errorf("Sync returned %v", err)
			}
			d.FailSync(nil)
			check(f.Sync())
		},
		"on a lying disk": func(_ *testing.T, d *simdisk.Disk, f journal.File) {
			d.LieAboutSync(true)
			write(f)
			check(f.Sync())
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			for seed := range uint64(20) {
				d := simdisk.New(seed)
				fault(t, d, open(d))
				if text(open(d)) != "x" {
					t.Fatalf("a write %s cannot be read", name)
				}
				if d.PowerCut(); text(open(d)) == "" {
					return
				}
			}
			t.Errorf("a write %s was never lost", name)
		})
	}
}

func TestDamageAndSpace(t *testing.T) {
	d := simdisk.New(1)
	f := open(d)
	must(f.WriteAt([]byte("abcdef"), 0))
	check(errors.Join(f.Sync(), d.FlipBit("f", 1, 5), d.Truncate("f", 4)))
	before := text(f)
	if d.PowerCut(); before != "aBcd" || text(open(d)) != before {
		t.Errorf("holds %q, then %q", before, text(open(d)))
	}
	if d.FlipBit("f", 4, 0) == nil || d.FlipBit("f", 0, 8) == nil || !errors.Is(d.Truncate("g", 0), fs.ErrNotExist) {
		t.Error("damaged something that is not there")
	}
	d.Fill(7)
	full := must(d.Files().Free("."))
	if d.Unfill(); full != 7 || must(d.Files().Free(".")) != simdisk.Roomy {
		t.Error("Free ignores Fill or Unfill")
	}
	check(d.Files().Remove("./f"))
	if len(d.Paths()) != 0 || !errors.Is(d.Files().Remove("f"), fs.ErrNotExist) {
		t.Errorf("%v remain after Remove", d.Paths())
	}
}

func TestZerosTakeNoMemory(t *testing.T) {
	f, zeros := open(simdisk.New(1)), make([]byte, 1<<20)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for i := range int64(64) {
		must(f.WriteAt(zeros, i<<20))
	}
	check(f.Sync())
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 || must(f.Size()) != 64<<20 {
		t.Errorf("a file of %d zeros took %d bytes", must(f.Size()), used)
	}
}
