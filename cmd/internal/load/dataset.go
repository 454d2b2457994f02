package load

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
)

// A value is a stamp that tells one write from another, followed by
// pseudo-random bytes that depend on the stamp and the key. A reader can thus
// check any value without knowing who wrote it, and no store can compress it.
const wordBytes = 8

// MinValueBytes leaves room for the stamp and one word that ties it to its key.
const MinValueBytes = 2 * wordBytes

// KeyPrefix is what every key starts with.
const KeyPrefix = "key"

// ErrWrongValue marks a read that returned damaged bytes or another key's value.
var ErrWrongValue = errors.New("the value is not one that was written to this key")

// Dataset is a fixed set of keys, and the rule for their values.
type Dataset struct {
	keys       []string
	valueBytes int
}

// NewDataset describes the given number of keys, with values of one size.
func NewDataset(keys, valueBytes int) (*Dataset, error) {
	if keys < 1 {
		return nil, fmt.Errorf("%d keys: use at least 1", keys)
	}
	if valueBytes < MinValueBytes {
		return nil, fmt.Errorf("values of %d bytes are too short to check: use at least %d", valueBytes, MinValueBytes)
	}
	d := &Dataset{keys: make([]string, keys), valueBytes: valueBytes}
	for i := range d.keys {
		d.keys[i] = fmt.Sprintf("%s%09d", KeyPrefix, i)
	}
	return d, nil
}

// All yields what Preload writes, for a store with a quicker way in. Each value
// is good until the next.
func (d *Dataset) All() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		value := make([]byte, d.valueBytes)
		for i, key := range d.keys {
			if fill(value, i, 0); !yield(key, value) {
				return
			}
		}
	}
}

// Bytes is the total length of the keys and their values.
func (d *Dataset) Bytes() int { return len(d.keys) * (len(d.keys[0]) + d.valueBytes) }

// fill writes into value the bytes for one write of a key.
func fill(value []byte, key int, stamp uint64) {
	binary.LittleEndian.PutUint64(value, stamp)
	state := scramble(stamp) ^ scramble(^uint64(key))
	rest := value[wordBytes:]
	for ; len(rest) >= wordBytes; rest = rest[wordBytes:] {
		state += stride
		binary.LittleEndian.PutUint64(rest, scramble(state))
	}
	var last [wordBytes]byte
	binary.LittleEndian.PutUint64(last[:], scramble(state+stride))
	copy(rest, last[:])
}

// intact reports whether fill made value for key. It overwrites scratch, whose
// length is the size that the value must have.
func intact(value []byte, key int, scratch []byte) bool {
	if len(value) != len(scratch) {
		return false
	}
	fill(scratch, key, binary.LittleEndian.Uint64(value))
	return string(value) == string(scratch)
}

// stride and scramble are the SplitMix64 generator. scramble is a bijection,
// so two keys never share a value.
const stride = 0x9e3779b97f4a7c15

func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
