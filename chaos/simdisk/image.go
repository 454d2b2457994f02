package simdisk

import (
	"bytes"
	"iter"
)

const pageSize = 4096

// An image is the sparse contents of a file. Bytes past its size are zero.
type image struct {
	size  int64
	pages map[int64]*[pageSize]byte
}

// A change is a write or a truncation.
type change struct {
	truncate bool
	offset   int64 // of a truncation, the new size
	length   int64
	data     []byte // nil if all zeros
}

func newWrite(b []byte, offset int64) change {
	c := change{offset: offset, length: int64(len(b))}
	if bytes.Count(b, []byte{0}) != len(b) {
		c.data = bytes.Clone(b)
	}
	return c
}

// part returns the bytes of a write from one index up to another.
func (c change) part(from, to int64) change {
	c.offset, c.length = c.offset+from, to-from
	if c.data != nil {
		c.data = c.data[from:to]
	}
	return c
}

// blocks cuts a write wherever it crosses a multiple of size in the file.
func (c change) blocks(size int64) iter.Seq[change] {
	return func(yield func(change) bool) {
		for from := int64(0); from < c.length; {
			to := min(c.length, from+size-(c.offset+from)%size)
			if !yield(c.part(from, to)) {
				return
			}
			from = to
		}
	}
}

func (m *image) apply(c change) {
	if c.truncate {
		m.truncate(c.offset)
		return
	}
	for b := range c.blocks(pageSize) {
		number, at := b.offset/pageSize, b.offset%pageSize
		page := m.pages[number]
		switch {
		case b.data != nil:
			if page == nil {
				page = new([pageSize]byte)
				m.pages[number] = page
			}
			copy(page[at:], b.data)
		case b.length == pageSize:
			delete(m.pages, number)
		case page != nil:
			clear(page[at : at+b.length])
		}
		m.size = max(m.size, b.offset+b.length)
	}
}

func (m *image) truncate(size int64) {
	for number, page := range m.pages {
		if keep := size - number*pageSize; keep <= 0 {
			delete(m.pages, number)
		} else if keep < pageSize {
			clear(page[keep:])
		}
	}
	m.size = size
}

func (m *image) read(b []byte, offset int64) int {
	n := max(0, min(int64(len(b)), m.size-offset))
	for part := range (change{offset: offset, length: n, data: b}).blocks(pageSize) {
		if page := m.pages[part.offset/pageSize]; page != nil {
			copy(part.data, page[part.offset%pageSize:])
		} else {
			clear(part.data)
		}
	}
	return int(n)
}

func (m *image) flip(offset int64, bit int) {
	if b := []byte{0}; m.read(b, offset) == 1 {
		b[0] ^= 1 << bit
		m.apply(newWrite(b, offset))
	}
}

func (m *image) clone() image {
	c := image{size: m.size, pages: make(map[int64]*[pageSize]byte, len(m.pages))}
	for number, page := range m.pages {
		c.pages[number] = new(*page)
	}
	return c
}
