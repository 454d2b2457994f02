package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"

	"github.com/shoal/shoal/store/journal"
)

// Options configures a DB.
type Options struct {
	Dir           string
	Logger        *slog.Logger
	MemTableBytes int64
	// Room is asked by a salvage during Open.
	Room Room
	// Rest, if set, is called on a routine compaction's goroutines after each
	// table, with the time that it took. It may wait.
	Rest func(worked time.Duration)
	// Damaged is called before damage that may affect any key is discarded.
	Damaged func(cause error) error
}

// A DB is the records on disk. Reads are safe at any time. The caller lets
// one of Apply, Salvage, Rotate and Collect run at a time; likewise one of
// Salvage, Rotate, Compact and Verify; and Close only when none does.
type DB struct {
	opts  Options
	dir   *directory
	state State

	// mu is held for reading during each read of Badger, and for writing only
	// to swap the fields below. No holder waits for anything.
	mu     sync.RWMutex
	engine *engine // nil once closed
	view   *View

	version atomic.Uint64 // of view
	garbage atomic.Int64
	pins    atomic.Int64
}

// A View is the DB as one flush left it.
type View struct {
	engine  *engine
	txn     *badger.Txn
	version uint64
	holders atomic.Int64
}

func (v *View) release() {
	if v.holders.Add(-1) == 0 {
		v.txn.Discard()
	}
}

// Open locks the directory and opens the records in it, salvaging what it can
// if they are damaged.
func Open(o Options) (*DB, error) {
	dir, err := openDirectory(o.Dir)
	if err != nil {
		return nil, err
	}
	db := &DB{opts: o, dir: dir}
	e, err := db.openSound()
	if err != nil && !environmental(err) {
		e, err = db.openDamaged(err)
	}
	if err != nil {
		return nil, errors.Join(err, dir.close())
	}
	db.garbage.Store(db.state.garbage)
	db.publish(e)
	return db, nil
}

func (db *DB) openSound() (*engine, error) {
	path := db.dir.data(db.dir.generation)
	if _, err := checkTables(path); err != nil {
		return nil, err
	}
	e, err := openEngine(path, db.opts, true)
	if err != nil {
		return nil, err
	}
	if db.state, err = e.readState(); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// State returns what the last flush stored. It counts as a call of Apply.
func (db *DB) State() State { return db.state }

// publish lets reads see all that has been committed to e.
func (db *DB) publish(e *engine) {
	v := &View{engine: e, txn: e.NewTransaction(false)}
	v.holders.Store(1)
	db.mu.Lock()
	old := db.view
	db.engine, db.view, v.version = e, v, db.version.Add(1)
	db.mu.Unlock()
	if old != nil {
		old.release()
	}
}

func (db *DB) current() *engine {
	db.mu.RLock()
	defer db.mu.RUnlock()
	return db.engine
}

// Version changes whenever reads begin to see something new.
func (db *DB) Version() uint64 { return db.version.Load() }

// Pin returns the present view, which stays readable until Unpin, unless the
// DB is salvaged or closed.
func (db *DB) Pin() *View {
	db.mu.RLock()
	defer db.mu.RUnlock()
	db.pins.Add(1)
	db.view.holders.Add(1)
	return db.view
}

// Unpin ends the use of v.
func (db *DB) Unpin(v *View) {
	db.pins.Add(-1)
	_ = db.read(v, func(*View) error { // if this fails, the transaction is gone with its engine
		v.release()
		return nil
	})
}

// read calls f with v, or with the present view if v is nil.
func (db *DB) read(v *View, f func(*View) error) (err error) {
	db.mu.RLock()
	defer db.mu.RUnlock()
	defer catch(&err)
	switch {
	case db.engine == nil:
		return journal.ErrClosed
	case v == nil:
		v = db.view
	case v.engine != db.engine:
		return ErrSalvaged
	}
	return f(v)
}

// Size returns the disk space that the records take.
func (db *DB) Size() (bytes int64) {
	if e := db.current(); e != nil {
		eachFile(e.dir, "", func(_ string, info fs.FileInfo) { bytes += allocated(info) })
	}
	return bytes
}

// Close closes Badger and unlocks the directory.
func (db *DB) Close() error {
	db.mu.Lock()
	e := db.engine
	db.engine = nil
	db.mu.Unlock()
	if err := errors.Join(e.Close(), db.dir.close()); err != nil {
		return fmt.Errorf("close %s: %w", e.dir, err)
	}
	return nil
}
