package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/dgraph-io/badger/v4"

	"github.com/shoal/shoal/store/journal"
)

// Unknown is the size of a stored record that may or may not exist.
const Unknown = -1

// A Write is a new state of one key.
type Write struct {
	Entry Entry
	// Replaces is the size of the record on disk: 0 if there is none, or Unknown.
	Replaces int
}

// State is what a flush stores about itself.
type State struct {
	// Flushed is false until the first flush.
	Flushed bool
	// Applied is the journal entry through which the DB holds every change.
	Applied journal.Seq
	garbage int64
}

func (s State) encode() []byte {
	b := binary.LittleEndian.AppendUint64(nil, uint64(s.Applied))
	b = binary.LittleEndian.AppendUint64(b, uint64(s.garbage))
	return binary.LittleEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

func (e *engine) readState() (s State, err error) {
	defer catch(&err)
	txn := e.NewTransaction(false)
	defer txn.Discard()
	item, err := txn.Get([]byte{stateTag})
	if errors.Is(err, badger.ErrKeyNotFound) {
		return State{}, nil
	} else if err != nil {
		return State{}, err
	}
	b, err := item.ValueCopy(nil)
	if len(b) == len(s.encode()) {
		s = State{true, journal.Seq(binary.LittleEndian.Uint64(b)), int64(binary.LittleEndian.Uint64(b[8:]))}
	}
	if !bytes.Equal(b, s.encode()) {
		return State{}, errors.Join(errors.New("the number of the last flush fails its checksum"), err)
	}
	return s, nil
}

// Room is asked before each transaction, with its size. It may wait; an error
// abandons the work.
type Room func(bytes int64) error

// Apply stores writes, which it sorts, and then the number applied. Reads see
// none of it until all of it is durable.
func (db *DB) Apply(writes []Write, applied journal.Seq, room Room) error {
	slices.SortFunc(writes, func(a, b Write) int { return bytes.Compare(a.Entry.ID(), b.Entry.ID()) })
	w := newWriter(db.engine, room)
	defer w.discard()
	for _, write := range writes {
		if err := w.add(write); err != nil {
			return err
		}
		// Ordinary compactions keep up with small records that are replaced
		// by their like. They do not with the rest.
		if size := len(write.Entry.Encoded()); write.Replaces+framingSize >= valueLogThreshold || write.Replaces > 2*size {
			db.garbage.Add(int64(write.Replaces))
		}
	}
	state := State{true, applied, db.garbage.Load()}
	if err := w.finish(state); err != nil {
		return err
	}
	db.state = state
	db.publish(db.engine)
	return nil
}

// maxTxnBytes bounds a transaction whose values go to the value log, where
// Badger's own limit does not count them.
const maxTxnBytes = 16 << 20

// maxTxnKeys keeps a transaction to a few milliseconds of work.
const maxTxnKeys = 2048

// A writer packs writes into as few transactions as Badger allows.
type writer struct {
	engine *engine
	room   Room
	txn    *badger.Txn

	// What txn holds: its keys, its bytes as Badger counts them, and all its bytes.
	count, counted, bytes int64
}

func newWriter(e *engine, room Room) *writer {
	return &writer{engine: e, room: room, txn: e.NewTransaction(true)}
}

func (w *writer) discard() { w.txn.Discard() }

func (w *writer) add(write Write) error {
	id, stored := write.Entry.ID(), write.Entry.stored()
	if write.Entry.Deleted() && write.Replaces == 0 {
		return nil
	}
	// A record and its index entry must share a transaction, so this is an
	// upper bound on what Badger counts for the two.
	const overhead = 64
	counted := int64(2*len(id) + overhead)
	if len(stored) < valueLogThreshold {
		counted += int64(len(stored))
	}
	if w.count+overhead >= w.engine.MaxBatchCount() || w.counted+counted+overhead >= w.engine.MaxBatchSize() || w.bytes >= maxTxnBytes || w.count >= maxTxnKeys {
		if err := w.commit(); err != nil {
			return err
		}
	}
	w.count, w.counted, w.bytes = w.count+1, w.counted+counted, w.bytes+int64(len(write.Entry))

	if id[0] == RecordTag && (write.Entry.Deleted() || write.Replaces <= 0) {
		w.count++
		var sum []byte
		if !write.Entry.Deleted() {
			sum = idChecksum(id)
		}
		if err := w.set([]byte(IndexKey(string(id))), sum); err != nil {
			return err
		}
	}
	return w.set(id, stored)
}

// set deletes key if value is empty.
func (w *writer) set(key, value []byte) error {
	if len(value) == 0 {
		return w.txn.Delete(key)
	}
	return w.txn.Set(key, value)
}

func (w *writer) commit() error {
	if err := w.room(w.bytes); err != nil {
		return err
	}
	// A compaction takes tables from level 0 only for as long as they overlap, and
	// those of a sorted flush would not. It would rewrite the level below for each.
	if err := w.txn.Delete([]byte{overlapTag}); err != nil {
		return err
	}
	if err := w.txn.Commit(); err != nil {
		return err
	}
	if err := w.engine.log.failedSync.Load(); err != nil {
		return *err
	}
	w.txn, w.count, w.counted, w.bytes = w.engine.NewTransaction(true), 0, 0, 0
	// Badger does not sync the name of a new log file.
	return journal.SyncDir(w.engine.dir)
}

// finish commits what is left, together with s.
func (w *writer) finish(s State) error {
	if err := w.set([]byte{stateTag}, s.encode()); err != nil {
		return err
	}
	return w.commit()
}
