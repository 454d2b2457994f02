package disk

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/pb"
	"google.golang.org/protobuf/proto"
)

// ErrSalvaged reports a read of a view from before a salvage.
var ErrSalvaged = errors.New("the data files were replaced after damage")

// Salvage copies every sound record into a fresh Badger directory and swaps it
// in. Reads go on meanwhile. If it fails before the swap, nothing has changed;
// swapped says whether it got that far.
func (db *DB) Salvage(cause error, room Room) (swapped bool, err error) {
	old := db.engine
	fresh, err := db.copySound(old, room)
	if err != nil {
		return false, err
	}
	// The loss happens now, however long ago the damage was first reported.
	if err := db.opts.Damaged(cause); err != nil {
		return false, errors.Join(err, fresh.destroy())
	}
	db.publish(fresh)
	if err := db.dir.use(db.dir.generation + 1); err != nil {
		return true, errors.Join(err, old.Close())
	}
	db.garbage.Store(0)
	db.retire(old)
	return true, nil
}

// openDamaged stands in for openSound when that has failed for cause.
func (db *DB) openDamaged(cause error) (*engine, error) {
	if err := db.opts.Damaged(cause); err != nil {
		return nil, err
	}
	old, err := db.openRemains()
	if err != nil {
		if environmental(err) {
			return nil, err
		}
		db.opts.Logger.Error("the data files cannot be opened; starting without them",
			"error", err, "moved to", filepath.Join(db.dir.path, damagedName))
		if err := db.dir.setAside(); err != nil {
			return nil, err
		}
		return db.openSound()
	}
	// Without its state the journal is replayed from its start, which is safe.
	db.state, _ = old.readState()
	fresh, err := db.copySound(old, db.opts.Room)
	if err != nil {
		return nil, errors.Join(err, old.Close())
	}
	if err := db.dir.use(db.dir.generation + 1); err != nil {
		return nil, errors.Join(err, old.Close(), fresh.Close())
	}
	db.retire(old)
	return fresh, nil
}

// openRemains opens a damaged directory, less the tables that are beyond use.
func (db *DB) openRemains() (*engine, error) {
	path := db.dir.data(db.dir.generation)
	unopenable, err := checkTables(path)
	if errors.Is(err, errNoManifest) || err != nil && environmental(err) {
		return nil, err
	}
	if len(unopenable) > 0 {
		if err := dropTables(path, unopenable); err != nil {
			return nil, err
		}
	}
	return openEngine(path, db.opts, false)
}

// dropTables appends the deletion of tables to Badger's manifest.
func dropTables(dir string, ids []uint64) error {
	var set pb.ManifestChangeSet
	for _, id := range ids {
		set.Changes = append(set.Changes, &pb.ManifestChange{Id: id, Op: pb.ManifestChange_DELETE})
	}
	body, err := proto.Marshal(&set)
	if err != nil {
		return err
	}
	b := binary.BigEndian.AppendUint32(nil, uint32(len(body)))
	b = binary.BigEndian.AppendUint32(b, crc32.Checksum(body, castagnoli))
	return writeFile(filepath.Join(dir, badger.ManifestFilename), os.O_APPEND, append(b, body...))
}

func (e *engine) destroy() error { return errors.Join(e.Close(), os.RemoveAll(e.dir)) }

// retire removes a replaced engine. If that fails, the next Open does it.
func (db *DB) retire(e *engine) {
	if err := e.destroy(); err != nil {
		db.opts.Logger.Warn("remove the damaged data files", "dir", e.dir, "error", err)
	}
}

// copySound builds the next generation from old.
func (db *DB) copySound(old *engine, room Room) (*engine, error) {
	if err := room(0); err != nil {
		return nil, err
	}
	path := db.dir.data(db.dir.generation + 1)
	if err := os.RemoveAll(path); err != nil {
		return nil, err
	}
	fresh, err := openEngine(path, db.opts, true)
	if err != nil {
		return nil, err
	}
	c := copier{from: old.NewTransaction(false), to: newWriter(fresh, room)}
	err = c.run(State{Flushed: db.state.Flushed, Applied: db.state.Applied})
	c.from.Discard()
	c.to.discard()
	if err != nil {
		return nil, errors.Join(err, fresh.destroy())
	}
	return fresh, nil
}

// A copier finds what is sound in a damaged directory. An iterator that meets a
// bad block may panic, or drop that table and show older versions from others.
// So iterators only suggest keys, from both ends and from the index, and each
// record is fetched by a lookup of its own.
type copier struct {
	from *badger.Txn
	to   *writer
	seen int
	err  error // from writing, which ends the copy
}

func (c *copier) run(s State) error {
	for _, reverse := range []bool{false, true} {
		for _, tag := range []byte{RecordTag, hintTag, indexTag} {
			_ = c.walk(tag, reverse) // the other walks make up for one that breaks off
		}
	}
	if c.err != nil {
		return c.err
	}
	return c.to.finish(s)
}

func (c *copier) walk(tag byte, reverse bool) (err error) {
	defer catch(&err)
	it := c.from.NewIterator(badger.IteratorOptions{Reverse: reverse})
	defer it.Close()
	start := tag
	if reverse {
		start++
	}
	for it.Seek([]byte{start}); it.Valid() && c.err == nil; it.Next() {
		key := string(it.Item().Key())
		if id := IDOf(key); isID(id) && key[0] == tag {
			_ = c.copy([]byte(id)) // a record that cannot be read is left behind
		} else if isID(id) && (key[0] < tag) == reverse {
			break
		}
	}
	return nil
}

func (c *copier) copy(id []byte) (err error) {
	defer catch(&err)
	// Keys that are copied already lead to no commit, where room would be asked.
	if c.seen++; c.seen%4096 == 0 {
		c.err = c.to.room(0)
	}
	if _, err := c.to.txn.Get(id); err == nil || c.err != nil {
		return c.err
	}
	e, err := get(c.from, id)
	if e != nil {
		c.err = c.to.add(Write{Entry: e})
	}
	return err
}
