package store

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/shoal/shoal/store/internal/disk"
	"github.com/shoal/shoal/store/journal"
	"github.com/shoal/shoal/vclock"
)

// The errors that callers tell apart, with errors.Is.
var (
	// ErrBusy reports that the backlog is at its hard limit.
	ErrBusy = errors.New("the disk is behind with earlier writes; retry shortly")
	// ErrFull reports that the disk has no room for a change.
	ErrFull = errors.New("the disk is nearly full; delete data, free space or add a node")
	// ErrCorrupt reports damage that a call met.
	ErrCorrupt = errors.New("stored data is damaged")
	// ErrTooLarge reports a name or a record that is past its limit.
	ErrTooLarge = errors.New("too large to store")
	// ErrClosed reports a use of a store after Close.
	ErrClosed = journal.ErrClosed
	// ErrInUse reports that another store has the directory.
	ErrInUse = disk.ErrInUse
)

// Format is the newest format on disk that this release opens.
const Format = disk.Format

// The limits on what can be stored.
const (
	MaxNameBytes   = 1100
	MaxRecordBytes = disk.MaxRecordBytes // by Record.MaxEncodedSize
)

// A Space is a set of keys that is kept apart from the others.
type Space uint8

// The spaces. Only Records is indexed by leaf and observed.
const (
	Records Space = iota
	Hints
)

// A Key names a record. The store keeps no reference to Name.
type Key struct {
	Space  Space
	Bucket uint32
	Name   string
}

// appendID appends k's form on disk to b.
func (k Key) appendID(b []byte) []byte {
	return disk.AppendID(b, k.Space == Hints, k.Bucket, k.Name)
}

func (k Key) check() error {
	switch {
	case k.Space > Hints:
		return fmt.Errorf("there is no space %d in the store", k.Space)
	case len(k.Name) > MaxNameBytes:
		return fmt.Errorf("a name of %d bytes is %w; the limit is %d", len(k.Name), ErrTooLarge, MaxNameBytes)
	}
	return nil
}

func keyOf(id string) Key {
	hint, bucket, name := disk.SplitID(id)
	if hint {
		return Key{Hints, bucket, name}
	}
	return Key{Records, bucket, name}
}

// A Seq numbers a change.
type Seq = journal.Seq

// A Waiter is told the outcome of a sync. It must not block.
type Waiter = journal.Waiter

// An Item is the state of one key. Nothing in it may be changed.
type Item struct {
	Key    Key
	Record vclock.Record
	// Encoded is what Record.Append gives, or nil if the key is absent.
	// Record's values point into it.
	Encoded []byte
	// Seq is what must be synced for this state to be durable, or 0 if it is
	// known to be.
	Seq Seq
}

// A Change is the new state that an update asks for.
type Change struct {
	// Record deletes the key if it is empty. If it equals the old record,
	// nothing is written.
	Record vclock.Record
	// Veiled makes readers and other updates wait until the change is synced.
	Veiled bool
	// Vital lets the record grow on a full disk, down to ReserveMarkBytes.
	Vital bool
}

// Damage describes data that is about to be discarded, or is already gone.
type Damage struct {
	// Key is nil if any key may be affected.
	Key   *Key
	Cause error
}

// Options configures a store.
type Options struct {
	Dir string
	// Files holds the journal and measures free space. Nil means journal.OS.
	Files journal.Files
	// Logger may be nil.
	Logger *slog.Logger
	// MemoryBytes is shared by the memory table, the cache and the digests, and
	// scales the journal and Badger's buffers. Zero means DefaultMemoryBytes.
	MemoryBytes int64
	// Damaged is called before damaged data is discarded; if it fails, nothing
	// is. Calls come one at a time, also during Open, and the same damage may
	// be reported more than once. It must not call the store. It may be nil.
	Damaged func(Damage) error
}

// Stats is a store's state at one moment.
type Stats struct {
	// DiskBytes is the space that the records and the journal take.
	DiskBytes int64
	// JournalBytes is the journal's part of DiskBytes.
	JournalBytes int64
	// BacklogBytes is the memory that changes hold until they are flushed.
	BacklogBytes int64
	// CacheBytes is the memory that the cache holds.
	CacheBytes int64
	// FreeBytes is the room on the disk when it was last measured.
	FreeBytes int64
	// Full says that changes which grow a record are refused.
	Full bool
	// Crowded is what Store.Crowded returns.
	Crowded bool
	// Flushes and Damages count flushes and reports of damage since Open.
	Flushes, Damages int64
}
