package disk

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dgraph-io/badger/v4"
)

// ErrUnsettled reports garbage that can be collected only after a Rotate. A value
// that is moved keeps its version, so only the order of the tables tells the new
// pointer from the old, and Badger loses that order when it merges within level 0.
var ErrUnsettled = errors.New("the value log has garbage that is too new to collect")

// A Collector rewrites value-log files without their garbage.
//
// Badger will only rewrite the file that has the most bytes of garbage. A large one
// with a small share of it would hold back any number of small dead ones. So a
// Collector judges for itself, and rewrites such a file once enough waits behind it.
type Collector struct {
	db    *DB
	ratio float64
	sizes map[uint64]int64 // of the files seen so far; zero if one is gone
}

// Collector returns a collector for the files of which at least the given share
// is garbage. It is good until the next Rotate or Salvage.
func (db *DB) Collector(ratio float64) *Collector { return &Collector{db, ratio, map[uint64]int64{}} }

// Collect rewrites one file, and reports whether there was one.
func (c *Collector) Collect(room Room) (found bool, err error) {
	e := c.db.engine
	var top uint64
	var most, waiting int64
	err = e.eachDiscard(func(file uint64, garbage int64) {
		size := c.size(file)
		if size > 0 && garbage > most {
			top, most = file, garbage
		}
		if size > 0 && float64(garbage) >= c.ratio*float64(size) {
			waiting += garbage
		}
	})
	switch {
	case err != nil || waiting == 0 || float64(waiting) < c.ratio*float64(c.size(top)):
		return false, err
	case top >= e.settledBelow:
		return false, ErrUnsettled
	}
	if err := room(max(c.size(top)-most, 0)); err != nil {
		return false, err
	}
	if err = e.RunValueLogGC(math.SmallestNonzeroFloat64); errors.Is(err, badger.ErrNoRewrite) {
		return false, nil
	}
	return err == nil, err
}

const logSuffix = ".vlog"

func (c *Collector) size(file uint64) int64 {
	if _, known := c.sizes[file]; !known {
		c.sizes[file] = 0
		if info, err := os.Stat(filepath.Join(c.db.engine.dir, fmt.Sprintf("%06d%s", file, logSuffix))); err == nil {
			c.sizes[file] = allocated(info)
		}
	}
	return c.sizes[file]
}

// eachDiscard visits the value-log files in which compactions have found garbage.
// Badger lists them in a file of big-endian pairs, which ends at a zero.
func (e *engine) eachDiscard(visit func(file uint64, garbage int64)) error {
	f, err := os.Open(filepath.Join(e.dir, "DISCARD"))
	if err != nil {
		return err
	}
	defer f.Close()
	var pair [16]byte
	for r := bufio.NewReader(f); ; {
		if _, err := io.ReadFull(r, pair[:]); err != nil {
			return err
		}
		file, garbage := binary.BigEndian.Uint64(pair[:]), int64(binary.BigEndian.Uint64(pair[8:]))
		if file == 0 {
			return nil
		} else if garbage > 0 {
			visit(file, garbage)
		}
	}
}

// activeLog returns the number and the size of the value-log file in use.
func (e *engine) activeLog() (file uint64, bytes int64) {
	eachFile(e.dir, logSuffix, func(_ string, info fs.FileInfo) {
		if n, err := strconv.ParseUint(strings.TrimSuffix(info.Name(), logSuffix), 10, 64); err == nil && n > file {
			file, bytes = n, allocated(info)
		}
	})
	return file, bytes
}
