package journal

import (
	"os"

	"golang.org/x/sys/unix"
)

// Sync leaves out the file's times, which saves a write to the file system's
// own journal. Elsewhere the Sync of os.File is used, which on macOS also
// empties the drive's cache.
func (f osFile) Sync() error {
	return os.NewSyscallError("fdatasync", unix.Fdatasync(int(f.Fd())))
}
