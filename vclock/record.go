package vclock

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
)

// A Kind says how to read a version. Kinds that this release does not know
// are carried unchanged.
type Kind uint8

// The kinds of version.
const (
	Bytes Kind = iota
	Tombstone
	Counter
)

// A Time is a wall time in milliseconds since 1970. Zero means none.
type Time int64

// TimeOf converts t.
func TimeOf(t time.Time) Time { return Time(t.UnixMilli()) }

// A Version is one write: a value or a delete.
type Version struct {
	Dot         Dot
	Kind        Kind
	Written     Time
	Expires     Time
	ContentType string
	Value       []byte
}

// Visible reports whether v reads as a value at time now. An expired version
// reads as a tombstone.
func (v Version) Visible(now Time) bool {
	return v.Kind != Tombstone && (v.Expires == 0 || v.Expires > now)
}

// A Record is everything that a replica knows of one key. The zero Record is
// a key that it has never heard of.
type Record struct {
	Clock    Clock
	Versions []Version // sorted by dot; more than one are siblings
}

// Empty reports whether r says nothing at all, and need not be stored.
func (r Record) Empty() bool { return len(r.Clock) == 0 }

// Equal reports whether two records of one key are the same. A dot names one
// write, so values need no comparing.
func (r Record) Equal(o Record) bool {
	return slices.Equal(r.Clock, o.Clock) &&
		slices.EqualFunc(r.Versions, o.Versions, func(a, b Version) bool { return a.Dot == b.Dot })
}

// Holds reports whether the version d is live in r.
func (r Record) Holds(d Dot) bool {
	_, ok := slices.BinarySearchFunc(r.Versions, d, compareDot)
	return ok
}

func compareDot(v Version, d Dot) int { return v.Dot.Compare(d) }

// Size is the total length of r's values.
func (r Record) Size() (bytes int) {
	for _, v := range r.Versions {
		bytes += len(v.Value)
	}
	return bytes
}

// A Digest identifies the live versions of one key. Digests combine by XOR.
type Digest struct{ Hi, Lo uint64 }

// Xor returns the combination of d and o.
func (d Digest) Xor(o Digest) Digest { return Digest{d.Hi ^ o.Hi, d.Lo ^ o.Lo} }

// DigestSize is the length of an encoded Digest.
const DigestSize = 16

// Append appends d's encoding to b.
func (d Digest) Append(b []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b, d.Hi), d.Lo)
}

// DigestFrom decodes what Append wrote.
func DigestFrom(b [DigestSize]byte) Digest {
	return Digest{binary.BigEndian.Uint64(b[:8]), binary.BigEndian.Uint64(b[8:])}
}

// Digest hashes the key and r's live dots; it is zero when there are none.
// The clock is left out, because replicas prune it at different moments.
func (r Record) Digest(bucket uint32, key string) Digest {
	if len(r.Versions) == 0 {
		return Digest{}
	}
	b := make([]byte, 0, 192)
	b = binary.BigEndian.AppendUint32(b, bucket)
	b = append(binary.AppendUvarint(b, uint64(len(key))), key...)
	for _, v := range r.Versions {
		b = binary.BigEndian.AppendUint64(b, uint64(v.Dot.Actor))
		b = binary.BigEndian.AppendUint64(b, v.Dot.Counter)
	}
	return Digest(xxh3.Hash128(b))
}

// Values counts the versions that are not tombstones. They may have expired.
func (r Record) Values() (n int) {
	for _, v := range r.Versions {
		if v.Kind != Tombstone {
			n++
		}
	}
	return n
}

// StoredBytes is what the record of key counts for in its bucket's size: the
// key and the values, or nothing once it is deleted.
func (r Record) StoredBytes(key string) int64 {
	if r.Values() == 0 {
		return 0
	}
	return int64(len(key) + r.Size())
}
