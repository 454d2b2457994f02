package disk

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/vclock"
)

// The first byte of a Badger key says what it holds. Integers in keys are
// big-endian, so that keys sort by them. The first two kinds of key are IDs.
const (
	RecordTag  = 'r' // bucket:4 name -> stored record
	hintTag    = 'h' // bucket:4 name -> stored record
	indexTag   = 'i' // partition:2 leaf:1 ID -> checksum of ID
	stateTag   = 'm' // -> State
	overlapTag = 'o' // only ever deleted
	fillerTag  = 'z' // n:4 -> anything
)

// A stored record is: format:1 msgpack checksum of ID:4 checksum of all:4.
// The first checksum lets a damaged record still vouch for its key.
const (
	recordFormat = 1
	trailerSize  = 8
	framingSize  = 1 + trailerSize
)

const (
	// IDPrefixSize is the length of an ID less its name.
	IDPrefixSize   = 5
	leafPrefixSize = 4
	idLengthSize   = 2

	// MaxRecordBytes is the limit on a record's encoding.
	MaxRecordBytes = 288 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// AppendID appends the ID of a record to b.
func AppendID(b []byte, hint bool, bucket uint32, name string) []byte {
	tag := byte(RecordTag)
	if hint {
		tag = hintTag
	}
	return append(binary.BigEndian.AppendUint32(append(b, tag), bucket), name...)
}

// SplitID undoes AppendID.
func SplitID(id string) (hint bool, bucket uint32, name string) {
	return id[0] == hintTag, binary.BigEndian.Uint32([]byte(id[1:IDPrefixSize])), id[IDPrefixSize:]
}

func isID(key string) bool {
	return len(key) >= IDPrefixSize && (key[0] == RecordTag || key[0] == hintTag)
}

// LeafPrefix returns what the index keys of one leaf begin with.
func LeafPrefix(p ring.Partition, l ring.Leaf) string {
	return string([]byte{indexTag, byte(p >> 8), byte(p), byte(l)})
}

// PartitionPrefix is the same for all the leaves of a partition.
func PartitionPrefix(p ring.Partition) string { return LeafPrefix(p, 0)[:leafPrefixSize-1] }

// IndexKey returns the key under which the record id is listed in its leaf.
func IndexKey(id string) string { return LeafPrefix(ring.Locate(id[IDPrefixSize:])) + id }

// IDOf returns the ID that a record key or an index key stands for.
func IDOf(key string) string {
	if len(key) >= leafPrefixSize && key[0] == indexTag {
		return key[leafPrefixSize:]
	}
	return key
}

func idChecksum(id []byte) []byte {
	return binary.LittleEndian.AppendUint32(nil, crc32.Checksum(id, castagnoli))
}

// An Entry is the state of one key: length of ID:2, ID, and then the stored
// record unless the key is deleted. The journal, the memory table, the cache
// and a flush all share these bytes, which never change and hold no pointers.
type Entry []byte

// MaxEntrySize is an upper bound on what AppendEntry adds.
func MaxEntrySize(id []byte, r vclock.Record) int {
	return idLengthSize + len(id) + r.MaxEncodedSize() + framingSize
}

// AppendEntry builds an entry in the empty buffer b.
func AppendEntry(b, id []byte, r vclock.Record) Entry {
	b = beginEntry(b, id)
	if r.Empty() {
		return b
	}
	start := len(b)
	idSum := crc32.Checksum(b[idLengthSize:], castagnoli)
	b = binary.LittleEndian.AppendUint32(r.Append(append(b, recordFormat)), idSum)
	return binary.LittleEndian.AppendUint32(b, crc32.Update(idSum, castagnoli, b[start:]))
}

func beginEntry(b, id []byte) []byte {
	return append(binary.LittleEndian.AppendUint16(b, uint16(len(id))), id...)
}

// Wellformed reports whether e's other methods can be called.
func (e Entry) Wellformed() bool {
	return len(e) >= idLengthSize && e.idEnd() <= len(e) && isID(string(e.ID())) &&
		(e.Deleted() || len(e.stored()) > framingSize)
}

func (e Entry) idEnd() int     { return idLengthSize + int(binary.LittleEndian.Uint16(e)) }
func (e Entry) stored() []byte { return e[e.idEnd():] }

// ID returns the key that e is about.
func (e Entry) ID() []byte { return e[idLengthSize:e.idEnd()] }

// Deleted reports whether e holds no record. So it is with a nil entry.
func (e Entry) Deleted() bool { return e == nil || e.idEnd() == len(e) }

// Encoded returns the record's encoding, or nil if there is none.
func (e Entry) Encoded() []byte {
	if e.Deleted() {
		return nil
	}
	end := len(e) - trailerSize
	return e[e.idEnd()+1 : end : end]
}

// unseal copies a stored record into an entry. It returns nil if the record
// fails its checksum.
func unseal(id, stored []byte) Entry {
	if len(stored) <= framingSize {
		return nil
	}
	e := Entry(append(beginEntry(make([]byte, 0, idLengthSize+len(id)+len(stored)), id), stored...))
	end := len(e) - 4
	if e.stored()[0] != recordFormat || crc32.Checksum(e[idLengthSize:end], castagnoli) != binary.LittleEndian.Uint32(e[end:]) {
		return nil
	}
	return e
}

// vouches reports whether a stored record, damaged or not, was written for id.
func vouches(id, stored []byte) bool {
	return len(stored) > trailerSize && binary.LittleEndian.Uint32(stored[len(stored)-trailerSize:]) == crc32.Checksum(id, castagnoli)
}
