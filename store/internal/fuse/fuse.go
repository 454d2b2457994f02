// Package fuse lets the store's tests cut power at an exact step.
package fuse

import (
	"sync"

	"github.com/shoal/shoal/store/journal"
)

// Files counts writes, truncations, syncs and measurements of free space. The
// store takes one of the last before each transaction of a flush.
type Files struct {
	journal.Files
	cut func()

	mu   sync.Mutex
	left int
}

// New returns files that call cut after they have let the given number of steps
// through. From then on they report no free space, which keeps the store from
// writing to Badger.
func New(files journal.Files, steps int, cut func()) *Files {
	return &Files{Files: files, cut: cut, left: steps}
}

// Blown reports whether cut was called.
func (f *Files) Blown() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.left < 0
}

func (f *Files) step() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.left--; f.left == -1 {
		f.cut()
	}
}

// Open implements journal.Files.
func (f *Files) Open(path string) (journal.File, error) {
	inner, err := f.Files.Open(path)
	if err != nil {
		return nil, err
	}
	return file{inner, f}, nil
}

// Free implements journal.Files.
func (f *Files) Free(dir string) (int64, error) {
	if f.step(); f.Blown() {
		return 0, nil
	}
	return f.Files.Free(dir)
}

type file struct {
	journal.File
	files *Files
}

func (f file) WriteAt(b []byte, at int64) (int, error) {
	f.files.step()
	return f.File.WriteAt(b, at)
}

func (f file) Truncate(size int64) error {
	f.files.step()
	return f.File.Truncate(size)
}

func (f file) Sync() error {
	f.files.step()
	return f.File.Sync()
}
