package archive

import (
	"bytes"
	"encoding/binary"
	"io"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/ring"
)

// maxHeaderBytes fits the settings of the most buckets many times over.
const maxHeaderBytes = 256 << 10

// A Reader reads a backup. Call Rows for each of the header's buckets, in
// order and to its end, and then Finish.
type Reader struct {
	Header Header

	blocks  *blockReader
	records []byte // the rest of the current block
	keys    uint64
	err     error // once it is set, nothing more is read
}

// A Row is a key with the newest of its values that a client may write.
type Row struct {
	client.Row
	// Excess counts the others. Replicas that merge can hold more siblings than
	// the limit, so a backup can too.
	Excess int
}

// NewReader reads the header from r.
func NewReader(r io.Reader) (*Reader, error) {
	blocks, err := newBlockReader(r)
	if err != nil {
		return nil, err
	}
	a := &Reader{blocks: blocks}
	a.expect(tagHeader)
	text := a.field(maxHeaderBytes)
	if a.err != nil {
		return nil, a.err
	}
	if err := json.Unmarshal(text, &a.Header); err != nil {
		return nil, damagedf("its header is not valid: %v", err)
	}
	names := map[string]bool{"": true}
	for _, b := range a.Header.Buckets {
		if names[b.Name] || b.N < 1 || b.N > ring.MaxN || min(b.TTLMs, b.MaxBytes) < 0 || b.TTLMs > wire.MaxTTL.Milliseconds() {
			return nil, damagedf("the bucket %.80q comes twice, or has impossible settings", b.Name)
		}
		names[b.Name] = true
	}
	return a, nil
}

// Rows yields the rows of the next bucket. An error is its last item.
func (r *Reader) Rows() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		r.expect(tagBucket)
		for last := ""; r.accept(tagKey); {
			row := r.row()
			if row.Key <= last {
				r.failf("the key %.80q is out of order", row.Key)
			}
			if r.err != nil {
				break
			}
			if last = row.Key; !yield(row, nil) {
				return
			}
		}
		if r.err != nil {
			yield(Row{}, r.err)
		}
	}
}

func (r *Reader) row() (row Row) {
	r.keys++
	row.Key = string(r.field(wire.MaxKeyBytes))
	for size := 0; ; {
		v := client.Value{Counter: r.accept(tagCounter)}
		if !v.Counter && !r.accept(tagValue) {
			break
		}
		if ms := r.number(math.MaxInt64); ms > 0 {
			v.Expires = time.UnixMilli(int64(ms))
		}
		v.ContentType = string(r.field(wire.MaxContentTypeBytes))
		v.Data = bytes.Clone(r.field(wire.MaxValueBytes))
		row.Values, size = append(row.Values, v), size+len(v.Data)
		for len(row.Values) > wire.MaxSiblings || size > wire.MaxRecordBytes {
			size -= len(row.Values[0].Data)
			row.Values, row.Excess = slices.Delete(row.Values, 0, 1), row.Excess+1
		}
	}
	if err := row.Check(); err != nil {
		r.failf("the key %.80q: %v", row.Key, err)
	}
	return row
}

// Finish returns nil only if the whole backup has been read, and was sound.
func (r *Reader) Finish() error {
	r.expect(tagEnd)
	if keys := r.number(math.MaxUint64); keys != r.keys || len(r.records) > 0 {
		r.failf("it does not end with the count of its %d keys", r.keys)
	}
	if r.err != nil {
		return r.err
	}
	return r.blocks.expectEnd()
}

func (r *Reader) failf(format string, args ...any) {
	if r.err == nil {
		r.err = damagedf(format, args...)
	}
}

// accept steps into the next record if it has the given tag.
func (r *Reader) accept(tag byte) bool {
	for r.err == nil && len(r.records) == 0 {
		r.records, r.err = r.blocks.read()
	}
	if r.err != nil || r.records[0] != tag {
		return false
	}
	r.records = r.records[1:]
	return true
}

func (r *Reader) expect(tag byte) {
	if !r.accept(tag) && r.err == nil {
		r.failf("a record of kind %q is where one of kind %q belongs, before byte %d", r.records[0], tag, r.blocks.offset)
	}
}

func (r *Reader) number(most uint64) uint64 {
	n, size := binary.Uvarint(r.records)
	if size <= 0 || n > most {
		r.failf("a number or a length is out of range, before byte %d", r.blocks.offset)
		return 0
	}
	r.records = r.records[size:]
	return n
}

// field returns bytes of the current block.
func (r *Reader) field(mostBytes uint64) (field []byte) {
	n := r.number(mostBytes)
	if n > uint64(len(r.records)) {
		r.failf("a record runs past the end of its block, at byte %d", r.blocks.offset)
		return nil
	}
	field, r.records = r.records[:n], r.records[n:]
	return field
}
