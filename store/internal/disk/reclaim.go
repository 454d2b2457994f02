package disk

import (
	"encoding/binary"
)

// Badger frees a replaced record only when a compaction happens to meet both
// versions, and it compacts only as new keys push old ones down. Deletes and
// value-log pointers are too small to push. So the DB counts the garbage that
// they leave, and forces the steps: Rotate, Compact, Collect.

// The value-log file in use is ended early if it is larger than this.
const sealBytes = 256 << 10

// Garbage estimates the bytes that Rotate, Compact and Collect would free. It
// is zero while a view is pinned, as that keeps old versions alive.
func (db *DB) Garbage() int64 {
	if db.pins.Load() > 0 {
		return 0
	}
	return db.garbage.Load()
}

// Rotate moves Badger's memory table into its tables, and ends the value-log
// file in use. Badger has no call for either, but dropping a prefix does the
// first, and a transaction with enough values does the second. Reads of Badger
// wait while level 0 is compacted.
func (db *DB) Rotate(room Room) error {
	e := db.engine
	defer e.log.hurry()()
	_, active := e.activeLog()
	count, filler := uint32(1), []byte{0}
	if active > sealBytes {
		count, filler = e.Opts().ValueLogMaxEntries+1, make([]byte, valueLogThreshold)
	}
	w := newWriter(e, room)
	defer w.discard()
	for i := range count {
		if err := w.set(binary.BigEndian.AppendUint32([]byte{fillerTag}, i), filler); err != nil {
			return err
		}
	}
	if err := w.finish(State{Flushed: true, Applied: db.state.Applied}); err != nil {
		return err
	}
	db.garbage.Store(0)
	// A compaction keeps every version that the oldest open view could need.
	db.publish(e)
	if err := e.DropPrefix([]byte{fillerTag}); err != nil {
		return err
	}
	e.settledBelow, _ = e.activeLog()
	return nil
}

type interruption struct{ error }

// Compact merges all tables into one level. It asks room before each step. As
// flushes may add tables as fast as they are merged, the steps are counted.
func (db *DB) Compact(room Room) (err error) {
	e := db.current()
	defer e.log.hurry()()
	steps := (len(e.Tables()) + 1) * e.Opts().MaxLevels
	// Flatten takes no context, but holds no lock between its steps.
	e.log.beforeStep = func() {
		steps--
		if err := room(0); err != nil || steps < 0 {
			panic(interruption{err})
		}
	}
	defer func() {
		if p := recover(); p != nil {
			stop, ok := p.(interruption)
			if !ok {
				panic(p)
			}
			err = stop.error
		}
	}()
	return e.Flatten(1)
}
