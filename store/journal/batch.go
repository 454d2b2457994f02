package journal

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"iter"
)

// A batch on disk is a header and a body. Integers are little-endian.
//
//	header = salt:8 first:8 length of body:8 checksum of body:4 checksum of header:4
//	body   = (length:uvarint bytes)...
const headerSize = 32

const (
	// Entries of this size are written from where they lie, not copied.
	bulkyBytes = 32 << 10
	// A buffer that grew past this is given back after its batch.
	keptBufferBytes = 1 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(sum uint32, b []byte) uint32 { return crc32.Update(sum, castagnoli, b) }

// A batch is the entries that share a sync, and those who wait for it.
type batch struct {
	buf     []byte // room for the header, then the body less its bulky entries
	bulky   []bulkyEntry
	waiters []Waiter
}

type bulkyEntry struct {
	at    int // where in buf it belongs
	bytes []byte
}

func (b *batch) add(entry []byte) {
	if len(b.buf) == 0 {
		b.buf = append(b.buf, make([]byte, headerSize)...)
	}
	b.buf = binary.AppendUvarint(b.buf, uint64(len(entry)))
	if len(entry) < bulkyBytes {
		b.buf = append(b.buf, entry...)
	} else {
		b.bulky = append(b.bulky, bulkyEntry{len(b.buf), entry})
	}
}

// pieces yields the batch's bytes in order, from an offset within the header.
func (b *batch) pieces(from int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, e := range b.bulky {
			if !yield(b.buf[from:e.at]) || !yield(e.bytes) {
				return
			}
			from = e.at
		}
		if from < len(b.buf) {
			yield(b.buf[from:])
		}
	}
}

func (b *batch) size() (n int64) {
	for p := range b.pieces(0) {
		n += int64(len(p))
	}
	return n
}

// seal fills in the header.
func (b *batch) seal(salt uint64, first Seq) {
	var sum uint32
	for p := range b.pieces(headerSize) {
		sum = checksum(sum, p)
	}
	h := binary.LittleEndian.AppendUint64(b.buf[:0], salt)
	h = binary.LittleEndian.AppendUint64(h, uint64(first))
	h = binary.LittleEndian.AppendUint64(h, uint64(b.size()-headerSize))
	h = binary.LittleEndian.AppendUint32(h, sum)
	binary.LittleEndian.PutUint32(b.buf[len(h):], checksum(0, h))
}

func (b *batch) reset() {
	clear(b.bulky)
	clear(b.waiters)
	b.buf, b.bulky, b.waiters = b.buf[:0], b.bulky[:0], b.waiters[:0]
	if cap(b.buf) > keptBufferBytes {
		b.buf = nil
	}
}

// A found is a batch header that was read back.
type found struct {
	first Seq
	body  []byte // nil unless it is whole
	start int    // the offset of the header
}

// findBatches yields every valid header with the given salt in a segment's
// bytes. It searches on past a break, since what lies beyond one tells damage
// from a crash.
func findBatches(data []byte, salt uint64) iter.Seq[found] {
	mark := binary.LittleEndian.AppendUint64(nil, salt)
	return func(yield func(found) bool) {
		for at := 0; ; {
			skip := bytes.Index(data[at:], mark)
			if at += skip; skip < 0 || len(data)-at < headerSize {
				return
			}
			h := data[at : at+headerSize]
			if checksum(0, h[:28]) != binary.LittleEndian.Uint32(h[28:]) {
				at++
				continue
			}
			f := found{first: Seq(binary.LittleEndian.Uint64(h[8:])), start: at}
			at += headerSize
			n, rest := binary.LittleEndian.Uint64(h[16:]), data[at:]
			if n <= uint64(len(rest)) && checksum(0, rest[:n]) == binary.LittleEndian.Uint32(h[24:]) {
				at += int(n)
				f.body = rest[:n]
			}
			if !yield(f) {
				return
			}
		}
	}
}

// entries yields the entries of a whole batch.
func (f found) entries(yield func(Seq, []byte) bool) {
	for seq, rest := f.first, f.body; ; seq++ {
		n, width := binary.Uvarint(rest)
		if width <= 0 || n > uint64(len(rest)-width) || !yield(seq, rest[width:][:n]) {
			return
		}
		rest = rest[width:][n:]
	}
}
