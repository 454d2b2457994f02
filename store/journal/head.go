package journal

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// Segments is the most segment files that a journal has.
const Segments = 8

// A head says what the segments must hold. Without it, a journal that lost its
// end would look like one that was never longer.
type head struct {
	Released Seq // the owner has stored every entry through this one
	Synced   Seq // every entry through this one was durable
	Segments [Segments]segment
}

type segment struct {
	Salt  uint64 // zero if the segment is free
	First Seq    // the number of its first entry
	Size  int64  // the file is at least this long
}

// headCopies are the offsets of the head's copies, in the order in which they
// are written. They lie in different pages.
var headCopies = [2]int64{0, 4096}

// live returns the segments in use, oldest first.
func (h *head) live() []int {
	var live []int
	for i, s := range h.Segments {
		if s.Salt != 0 {
			live = append(live, i)
		}
	}
	slices.SortFunc(live, func(a, b int) int { return cmp.Compare(h.Segments[a].First, h.Segments[b].First) })
	return live
}

// release frees every segment, but the newest, that has nothing after through.
func (h *head) release(through Seq) {
	h.Released = through
	for live := h.live(); len(live) > 1 && h.Segments[live[1]].First <= through+1; live = live[1:] {
		h.Segments[live[0]].Salt = 0
	}
}

func (h *head) encode() []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, h) // a head has a fixed size
	return binary.LittleEndian.AppendUint32(b, checksum(0, b))
}

func (h *head) write(f File) error {
	b := h.encode()
	for _, at := range headCopies {
		if err := writeSynced(f, b, at); err != nil {
			return err
		}
	}
	return nil
}

// readHead returns the newest whole copy in f, and makes it durable in both
// places, so that the next write has a copy to fall back on.
func readHead(f File) (h head, found bool, err error) {
	var copies [len(headCopies)][]byte
	for i, at := range headCopies {
		copies[i] = make([]byte, binary.Size(h)+4)
		if _, err := f.ReadAt(copies[i], at); err != nil && !errors.Is(err, io.EOF) {
			return head{}, false, err
		}
	}
	for i, b := range copies {
		if _, err := binary.Decode(b, binary.LittleEndian, &h); err != nil || !bytes.Equal(b, h.encode()) {
			continue
		}
		if err := writeSynced(f, b, headCopies[i]); err != nil {
			return head{}, false, err
		}
		return h, true, writeSynced(f, b, headCopies[1-i])
	}
	return head{}, false, nil
}

func writeSynced(f File, b []byte, at int64) error {
	if _, err := f.WriteAt(b, at); err != nil {
		return err
	}
	return f.Sync()
}
