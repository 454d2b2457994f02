package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/shoal/shoal/store/journal"
)

// Values of this size go to Badger's value log, so compactions do not copy them.
const valueLogThreshold = 1 << 10

// The bounds on Options.MemTableBytes. Badger allocates its memory table whole,
// even when idle, and a larger one makes no measurable difference to speed.
const (
	MinMemTableBytes = 1 << 20
	MaxMemTableBytes = 4 << 20
)

// An engine is one open Badger directory.
type engine struct {
	*badger.DB
	dir string
	log *badgerLog
	// No record in level 0 or the memory table points into a value-log file whose
	// number is below settledBelow.
	settledBelow uint64
}

func badgerOptions(dir string, memTableBytes int64, log *badgerLog) badger.Options {
	o := badger.DefaultOptions(dir)
	o.Logger = log
	o.SyncWrites = true
	o.DetectConflicts = false
	o.MetricsEnabled = false
	o.VerifyValueChecksum = true

	// Uncompressed tables are read where they are mapped, with no block cache.
	o.Compression, o.BlockCacheSize = options.None, 0
	o.MemTableSize, o.NumMemtables = memTableBytes, 1
	o.NumCompactors, o.NumLevelZeroTables, o.NumLevelZeroTablesStall = 2, 8, 24
	// Badger keeps eight buffers of twice the size of a table.
	o.BaseTableSize, o.TableSizeMultiplier = max(memTableBytes/2, 1<<20), 1
	o.BaseLevelSize = 16 * memTableBytes

	// A value must fit in one value-log file, but only whole files are ever
	// reclaimed, so the count of entries is what ends most of them.
	o.ValueThreshold = valueLogThreshold
	o.ValueLogFileSize = MaxRecordBytes + framingSize
	o.ValueLogMaxEntries = uint32(min(memTableBytes>>10, 2048))
	return o
}

func openEngine(dir string, o Options, compact bool) (e *engine, err error) {
	defer catch(&err)
	// A kill can leave a log file that is still, or already, empty. Badger
	// fails on those.
	for _, suffix := range []string{".mem", logSuffix} {
		eachFile(dir, suffix, func(path string, info fs.FileInfo) {
			if info.Size() == 0 {
				err = errors.Join(err, os.Remove(path))
			} else if suffix == ".mem" {
				// Badger ends the process if a log that was left by a run with
				// more memory does not fit.
				o.MemTableBytes = MaxMemTableBytes
			}
		})
	}
	if err != nil {
		return nil, err
	}
	log := &badgerLog{to: o.Logger, rest: o.Rest}
	opts := badgerOptions(dir, o.MemTableBytes, log)
	if !compact {
		opts.NumCompactors = 0
	}
	db, err := badger.Open(opts)
	if err != nil {
		return nil, err
	}
	if err := journal.SyncDir(filepath.Dir(dir)); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	log.routine.Store(db)
	return &engine{DB: db, dir: dir, log: log}, nil
}

// environmental reports whether err blames the machine and not the files, so
// that nothing may be discarded for it. Badger keeps only the text of a cause.
func environmental(err error) bool {
	for _, errno := range []syscall.Errno{
		syscall.EACCES, syscall.EPERM, syscall.EROFS, syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EIO,
		syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.EAGAIN, syscall.ENODEV, syscall.EINTR,
	} {
		if strings.Contains(err.Error(), errno.Error()) {
			return true
		}
	}
	return false
}

// A Fault is damage that a read met.
type Fault struct {
	// ID is the one record that is affected. If it is empty, any may be, and
	// only a salvage removes the damage.
	ID    string
	Cause error
}

func (f *Fault) Error() string { return f.Cause.Error() }

// catch, when deferred, turns a panic into a Fault. Badger trusts the offsets
// in its tables.
func catch(err *error) {
	if p := recover(); p != nil {
		*err = &Fault{Cause: fmt.Errorf("a table cannot be read: %.200s", fmt.Sprint(p))}
	}
}

// A badgerLog passes Badger's warnings on. It is also the only place where
// Badger reveals a failed sync of its value log, and the only call that it
// makes between the steps of Flatten or the tables of a compaction.
type badgerLog struct {
	to         *slog.Logger
	failedSync atomic.Pointer[error]
	// beforeStep is set and called on the goroutine that calls Flatten.
	beforeStep func()
	rest       func(worked time.Duration)
	// routine is the database, while no one waits for its compactions.
	routine atomic.Pointer[badger.DB]
}

func (l *badgerLog) Errorf(format string, args ...any) {
	text := strings.TrimSpace(fmt.Sprintf(format, args...))
	if strings.HasPrefix(format, "Error while curlf sync") {
		err := errors.New(text)
		l.failedSync.Store(&err)
	}
	l.to.Error("badger", "message", text)
}

func (l *badgerLog) Warningf(format string, args ...any) {
	l.to.Warn("badger", "message", strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (l *badgerLog) Infof(format string, _ ...any) {
	if strings.HasPrefix(format, "Attempting to compact with") {
		l.beforeStep()
	}
}

func (l *badgerLog) Debugf(format string, args ...any) {
	db := l.routine.Load()
	if l.rest == nil || db == nil || !strings.HasSuffix(format, "Iteration took: %v") {
		return
	}
	// A compaction that is falling behind gets no rest: every lookup visits level 0.
	if worked, ok := args[len(args)-1].(time.Duration); ok && db.Levels()[0].NumTables < 2*db.Opts().NumLevelZeroTables {
		l.rest(worked)
	}
}

// hurry keeps compactions from resting until done is called.
func (l *badgerLog) hurry() (done func()) {
	db := l.routine.Swap(nil)
	return func() { l.routine.Store(db) }
}
