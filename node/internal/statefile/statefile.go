// Package statefile keeps the small files of a data directory. A file is its
// content, a newline, and the content's CRC-32C in eight hex digits. It is
// replaced whole and durably, or not at all.
package statefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
)

// ErrDamaged reports a file that fails its checksum.
var ErrDamaged = errors.New("the file is damaged")

const trailerBytes = len("\n00000000\n")

func trailer(content []byte) []byte {
	return fmt.Appendf(nil, "\n%08x\n", crc32.Checksum(content, crc32.MakeTable(crc32.Castagnoli)))
}

// Write replaces the file at path.
func Write(path string, content []byte) error {
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(append(bytes.Clone(content), trailer(content)...))
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	return syncDir(path)
}

// Read returns the content of the file at path.
func Read(path string) ([]byte, error) {
	b, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	end := len(b) - trailerBytes
	if end < 0 || !bytes.Equal(b[end:], trailer(b[:end])) {
		return nil, fmt.Errorf("%s: %w", path, ErrDamaged)
	}
	return b[:end], nil
}

// Remove durably removes the file at path, if there is one.
func Remove(path string) error {
	if err := os.Remove(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return syncDir(path)
}

func syncDir(path string) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Save writes v as JSON.
func Save(path string, v any) error {
	b, err := json.MarshalIndent(v, "", "\t")
	if err != nil {
		return err
	}
	return Write(path, b)
}

// Load reads what Save wrote into v, and reports whether the file exists.
func Load(path string, v any) (found bool, err error) {
	b, err := Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if err := json.Unmarshal(b, v); err != nil {
		return false, fmt.Errorf("%s: %w", path, err)
	}
	return true, nil
}
