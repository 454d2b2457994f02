package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// openCheckBytes is how much table data is checked in full at Open. The newest
// tables go first, because they are the next to be compacted.
const openCheckBytes = 256 << 20

// Verify checks every block of every table. Damage is a *Fault.
func (db *DB) Verify(ctx context.Context) error {
	e := db.current()
	for _, t := range e.Tables() {
		if err := ctx.Err(); err != nil {
			return context.Cause(ctx)
		}
		_, err := checkTable(e.dir, t.ID, true)
		// A compaction may have removed the table meanwhile.
		if err == nil || !slices.ContainsFunc(e.Tables(), func(now badger.TableInfo) bool { return now.ID == t.ID }) {
			continue
		}
		if environmental(err) {
			return err
		}
		return &Fault{Cause: err}
	}
	return nil
}

// checkTables looks for damage in a closed Badger directory, and lists the
// tables that cannot even be opened. It must come before Badger does, which
// opens and compacts tables on goroutines where a panic ends the process, and
// deletes every table if the manifest is gone.
func checkTables(dir string) (unopenable []uint64, damage error) {
	f, err := os.Open(filepath.Join(dir, badger.ManifestFilename))
	if errors.Is(err, fs.ErrNotExist) {
		eachFile(dir, ".sst", func(string, fs.FileInfo) { damage = errNoManifest })
		return nil, damage
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	manifest, _, err := badger.ReplayManifestFile(f, 0, badger.DefaultOptions(dir).WithLogger(nil))
	if err != nil {
		return nil, err
	}
	ids := slices.Sorted(maps.Keys(manifest.Tables))
	slices.Reverse(ids)
	inIndex, inBlocks := make([]error, len(ids)), make([]error, len(ids))
	var checks errgroup.Group
	checks.SetLimit(runtime.GOMAXPROCS(0))
	var checked atomic.Int64
	for i, id := range ids {
		checks.Go(func() error {
			var size int64
			if size, inIndex[i] = checkTable(dir, id, false); inIndex[i] == nil && checked.Add(size) <= openCheckBytes {
				_, inBlocks[i] = checkTable(dir, id, true)
			}
			if err := cmp.Or(inIndex[i], inBlocks[i]); err != nil && environmental(err) {
				return err
			}
			return nil
		})
	}
	if err := checks.Wait(); err != nil {
		return nil, err
	}
	for i, id := range ids {
		if damage = cmp.Or(damage, inIndex[i], inBlocks[i]); inIndex[i] != nil {
			unopenable = append(unopenable, id)
		}
	}
	return unopenable, damage
}

var errNoManifest = errors.New("there are tables but no manifest")

// checkTable checks a table's index and, if asked to, its blocks.
func checkTable(dir string, id uint64, blocks bool) (size int64, err error) {
	path := table.NewFilename(id, dir)
	defer func() {
		if err != nil {
			err = fmt.Errorf("table %s: %.300s", path, err.Error())
		}
	}()
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	data, err := unix.Mmap(int(f.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, unix.Munmap(data)) }()
	// A bad sector faults, and so does a table that Badger truncates to delete it.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer catch(&err)
	t, err := table.OpenInMemoryTable(data, id, &table.Options{})
	if err == nil && blocks {
		err = t.VerifyChecksum()
	}
	return info.Size(), err
}
