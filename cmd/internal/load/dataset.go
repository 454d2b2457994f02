package load

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
)

// KeyPrefix is what every key starts with.
const KeyPrefix = "key"

const (
	keyDigits = 9
	maxKeys   = 1_000_000_000
	keyBytes  = len(KeyPrefix) + keyDigits
)

// Dataset is the keys of one store, and the rule for their values. Keys are
// numbered: first those that are preloaded, then those that runs insert. So
// stores that take inserts need a Dataset each.
type Dataset struct {
	keys     int
	values   values
	inserted inserts
}

// NewDataset describes the given number of keys, with Random values of one size.
func NewDataset(keys, valueBytes int) (*Dataset, error) {
	return NewDatasetOf(Random, keys, valueBytes)
}

// NewDatasetOf is NewDataset for any kind of value.
func NewDatasetOf(kind Kind, keys, valueBytes int) (*Dataset, error) {
	if err := CheckDataset(kind, keys, valueBytes); err != nil {
		return nil, err
	}
	d := &Dataset{keys: keys, values: newValues(kind, valueBytes)}
	d.inserted.startAt(keys)
	return d, nil
}

// CheckDataset reports why NewDatasetOf would fail.
func CheckDataset(kind Kind, keys, valueBytes int) error {
	switch {
	case keys < 1 || keys > maxKeys:
		return fmt.Errorf("%d keys: use 1 to %d", keys, maxKeys)
	case valueBytes < MinValueBytes:
		return fmt.Errorf("values of %d bytes are too short to check: use at least %d", valueBytes, MinValueBytes)
	case valueBytes > maxValueBytes:
		return fmt.Errorf("values of %d bytes are too long: use at most %d", valueBytes, maxValueBytes)
	case kind != Random && kind != Text:
		return fmt.Errorf("unknown kind of value %q: choose %s or %s", kind, Random, Text)
	}
	return nil
}

// All yields what Preload writes, for a store with a quicker way in. Each value
// is good until the next.
func (d *Dataset) All() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		value := make([]byte, d.values.size)
		for key := range d.keys {
			if d.values.fill(value, key, 0); !yield(d.name(key), value) {
				return
			}
		}
	}
}

// Bytes is the total length of the preloaded keys and their values.
func (d *Dataset) Bytes() int { return d.keys * (keyBytes + d.values.size) }

// name spells a key. An inserted key sorts just after a pseudo-random preloaded
// one, because appending in order would flatter a sorted store.
func (d *Dataset) name(key int) string {
	place := key
	if key >= d.keys {
		place = int(scramble(uint64(key)) % uint64(d.keys))
	}
	var text [2 * (keyBytes + 4)]byte
	copy(text[:], KeyPrefix)
	for i := keyBytes - 1; i >= len(KeyPrefix); i, place = i-1, place/10 {
		text[i] = byte('0' + place%10)
	}
	if key < d.keys {
		return string(text[:keyBytes])
	}
	return string(strconv.AppendInt(append(text[:keyBytes], '-'), int64(key), 10))
}

// number is the inverse of name.
func number(name string) (key int, ok bool) {
	digits, ok := strings.CutPrefix(name, KeyPrefix)
	key, err := strconv.Atoi(digits[strings.IndexByte(digits, '-')+1:])
	return key, ok && err == nil
}
