package simdisk

import (
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/shoal/shoal/store/journal"
)

// A view is the disk between two power cuts.
type view struct {
	disk *Disk
	off  chan struct{}
}

func newView(d *Disk) *view { return &view{disk: d, off: make(chan struct{})} }

// do runs call under the disk's lock, unless the power has been cut.
func (v *view) do(op, path string, call func() error) error {
	v.disk.mu.Lock()
	defer v.disk.mu.Unlock()
	err := ErrPoweredOff
	if v.disk.view == v {
		err = call()
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: path, Err: err}
	}
	return nil
}

func (v *view) Open(path string) (opened journal.File, err error) {
	err = v.do("open", path, func() error {
		name := filepath.Clean(path)
		if v.disk.files[name] == nil {
			var empty image
			v.disk.files[name] = &contents{cached: empty.clone(), durable: empty.clone()}
		}
		opened = &file{view: v, path: path, contents: v.disk.files[name]}
		return nil
	})
	return opened, err
}

func (v *view) Remove(path string) error {
	return v.do("remove", path, func() error {
		name := filepath.Clean(path)
		if v.disk.files[name] == nil {
			return fs.ErrNotExist
		}
		delete(v.disk.files, name)
		return nil
	})
}

func (v *view) Free(dir string) (free int64, err error) {
	err = v.do("statfs", dir, func() error { free = v.disk.free; return nil })
	return free, err
}

type file struct {
	*contents
	view   *view
	path   string
	closed bool
}

func (f *file) do(op string, call func() error) error {
	return f.view.do(op, f.path, func() error {
		if f.closed {
			return fs.ErrClosed
		}
		return call()
	})
}

func (f *file) ReadAt(b []byte, offset int64) (n int, err error) {
	err = f.do("read", func() error {
		if offset < 0 {
			return fs.ErrInvalid
		}
		n = f.cached.read(b, offset)
		return nil
	})
	if err == nil && n < len(b) {
		err = io.EOF
	}
	return n, err
}

func (f *file) WriteAt(b []byte, offset int64) (int, error) {
	if err := f.change("write", newWrite(b, offset)); err != nil {
		return 0, err
	}
	return len(b), nil
}

func (f *file) Truncate(size int64) error {
	return f.change("truncate", change{truncate: true, offset: size})
}

func (f *file) change(op string, c change) error {
	return f.do(op, func() error {
		if c.offset < 0 || c.offset+c.length < 0 {
			return fs.ErrInvalid
		}
		f.cached.apply(c)
		f.unsynced = append(f.unsynced, c)
		return nil
	})
}

func (f *file) Size() (size int64, err error) {
	err = f.do("stat", func() error { size = f.cached.size; return nil })
	return size, err
}

// Sync covers only the changes made before it was called, however long it takes.
func (f *file) Sync() error {
	d := f.view.disk
	var (
		through int
		delay   time.Duration
	)
	err := f.do("sync", func() error {
		through, delay = f.settled+len(f.unsynced), d.slow
		return nil
	})
	if err != nil {
		return err
	}
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-f.view.off:
		}
	}
	return f.view.do("sync", f.path, func() error {
		if d.lying {
			return nil
		}
		n := max(0, through-f.settled)
		if d.syncErr == nil {
			for _, c := range f.unsynced[:n] {
				f.durable.apply(c)
			}
		}
		f.unsynced, f.settled = slices.Delete(f.unsynced, 0, n), f.settled+n
		return d.syncErr
	})
}

func (f *file) Close() error {
	return f.do("close", func() error { f.closed = true; return nil })
}
