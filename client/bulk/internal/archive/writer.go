package archive

import (
	"encoding/binary"
	"io"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/shoal/shoal/client"
)

// Each record starts with one of these.
const (
	tagHeader  = 'H'
	tagBucket  = 'B'
	tagKey     = 'K'
	tagValue   = 'V'
	tagCounter = 'C'
	tagEnd     = 'E'
)

// A Header comes first, so that a restore can refuse before it writes.
type Header struct {
	Began time.Time `json:"began"`
	// Degraded says that the backup was made without every member.
	Degraded bool     `json:"degraded,omitzero"`
	Buckets  []Bucket `json:"buckets"`
}

// A Bucket is a bucket's settings.
type Bucket struct {
	Name     string `json:"name"`
	N        int    `json:"n"`
	TTLMs    int64  `json:"ttl_ms,omitzero"`
	Newest   bool   `json:"newest,omitzero"`
	MaxBytes int64  `json:"max_bytes,omitzero"`
}

// A Writer makes a backup. Each of the header's buckets, in order, takes one
// call of NextBucket and then its rows, in key order.
type Writer struct {
	blocks  *blockWriter
	records []byte
	keys    uint64
}

// NewWriter starts a backup on w.
func NewWriter(w io.Writer, h Header) (*Writer, error) {
	blocks, err := newBlockWriter(w)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(h)
	if err != nil {
		return nil, err
	}
	return &Writer{blocks: blocks}, blocks.write(appendField([]byte{tagHeader}, text))
}

func appendField[Bytes string | []byte](records []byte, field Bytes) []byte {
	return append(binary.AppendUvarint(records, uint64(len(field))), field...)
}

// NextBucket starts the rows of the next bucket.
func (w *Writer) NextBucket() { w.records = append(w.records, tagBucket) }

// Write adds a row, with any number of siblings.
func (w *Writer) Write(row client.Row) error {
	w.keys++
	w.records = appendField(append(w.records, tagKey), row.Key)
	for _, v := range row.Values {
		tag, expires := byte(tagValue), int64(0)
		if v.Counter {
			tag = tagCounter
		}
		if !v.Expires.IsZero() {
			expires = max(v.Expires.UnixMilli(), 1)
		}
		w.records = binary.AppendUvarint(append(w.records, tag), uint64(expires))
		if w.records = appendField(appendField(w.records, v.ContentType), v.Data); len(w.records) >= fullBlockBytes {
			if err := w.blocks.write(w.records); err != nil {
				return err
			}
			w.records = w.records[:0]
		}
	}
	return nil
}

// Finish writes the record without which no Reader takes the backup for whole.
func (w *Writer) Finish() error {
	return w.blocks.write(binary.AppendUvarint(append(w.records, tagEnd), w.keys))
}

// Bytes is the size of what has been written out.
func (w *Writer) Bytes() int64 { return w.blocks.bytes }
