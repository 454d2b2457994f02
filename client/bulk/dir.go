package bulk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

// A Dir is what Survey found under a directory.
type Dir struct {
	// Keys has the relative path, with / between its parts, of each file that
	// can be stored. Bytes is their total size.
	Keys  []string
	Bytes int64
	// Ignored has the symbolic links, devices, sockets and pipes. They hold no
	// bytes of their own, and a link may lead out of the directory.
	Ignored []Omission
	// Bad has what cannot be read, or is too large in size or in path.
	Bad []Omission

	root string
}

// An Omission is a path that is not among a Dir's keys.
type Omission struct {
	Path   string `json:"path"` // relative, like a key
	Reason string `json:"reason"`
}

// Survey walks the directory root, which may be a symbolic link, and opens
// every file without reading it. So the caller knows the size of an import,
// and what it would leave out, before anything is written. progress, if not
// nil, gets the number of files so far.
func Survey(ctx context.Context, root string, progress func(files int)) (*Dir, error) {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return nil, err
	}
	d := &Dir{root: root}
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, walkErr error) error {
		if path == root {
			if walkErr == nil && !entry.IsDir() {
				return fmt.Errorf("%s is not a directory", root)
			}
			return walkErr
		}
		relative, err := filepath.Rel(root, path)
		if err != nil {
			return err
		}
		if d.add(filepath.ToSlash(relative), entry.Type(), walkErr); progress != nil {
			progress(len(d.Keys))
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	return d, nil
}

func (d *Dir) add(key string, kind fs.FileMode, err error) {
	switch {
	case err != nil || kind.IsDir():
	case kind&fs.ModeSymlink != 0:
		d.Ignored = append(d.Ignored, Omission{key, "it is a symbolic link"})
	case !kind.IsRegular():
		d.Ignored = append(d.Ignored, Omission{key, "it is not a regular file"})
	default:
		err = d.open(key, func(_ io.Reader, size int64) error {
			d.Keys, d.Bytes = append(d.Keys, key), d.Bytes+size
			return nil
		})
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	if err != nil {
		d.Bad = append(d.Bad, Omission{key, err.Error()})
	}
}

// open calls use with the file for key, if that fits the limits.
func (d *Dir) open(key string, use func(file io.Reader, size int64) error) error {
	if f := wire.CheckKey(key); f != nil {
		return f
	}
	file, err := os.Open(filepath.Join(d.root, filepath.FromSlash(key)))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if f := wire.CheckValue(info.Size()); f != nil {
		return f
	}
	return use(file, info.Size())
}

// Rows reads the files in d.Keys. One that has gone, or grown too large, since
// the survey is an error.
func (d *Dir) Rows() Source {
	return func(yield func(client.Row, error) bool) {
		var content bytes.Buffer
		for _, key := range d.Keys {
			content.Reset()
			err := d.open(key, func(file io.Reader, _ int64) error {
				// One byte too many is enough to have the row refused.
				_, err := content.ReadFrom(io.LimitReader(file, wire.MaxValueBytes+1))
				return err
			})
			if err != nil {
				yield(client.Row{}, fmt.Errorf("file %q: %w", key, err))
				return
			}
			if !yield(client.Row{Key: key, Values: []client.Value{{Data: content.Bytes()}}}, nil) {
				return
			}
		}
	}
}
