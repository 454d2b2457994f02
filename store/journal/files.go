package journal

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Files is the disk beneath a journal. Fault tests supply one that loses
// unsynced writes.
type Files interface {
	// Open opens the file at path. If it is absent, Open creates it durably.
	Open(path string) (File, error)
	// Remove deletes the file at path.
	Remove(path string) error
	// Free returns how many more bytes the file system that holds dir can take.
	Free(dir string) (bytes int64, err error)
}

// A File is an open file. Its writes and its size may be lost, in any part and
// any order, until Sync returns.
type File interface {
	io.ReaderAt
	io.WriterAt
	Size() (int64, error)
	Truncate(size int64) error
	Sync() error
	Close() error
}

// OS is the real disk.
type OS struct{}

// Open implements Files.
func (OS) Open(path string) (File, error) {
	f, err := os.OpenFile(filepath.Clean(path), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := SyncDir(filepath.Dir(path)); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return osFile{f}, nil
}

// Remove implements Files.
func (OS) Remove(path string) error { return os.Remove(path) }

// Free implements Files.
func (OS) Free(dir string) (int64, error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil {
		return 0, &os.PathError{Op: "statfs", Path: dir, Err: err}
	}
	return int64(fs.Bavail * uint64(fs.Bsize)), nil
}

// SyncDir makes the names in a directory of the real disk durable.
func SyncDir(dir string) error {
	d, err := os.Open(filepath.Clean(dir))
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

type osFile struct{ *os.File }

func (f osFile) Size() (int64, error) { return f.Seek(0, io.SeekEnd) }
