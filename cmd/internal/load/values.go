package load

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
)

const (
	wordBytes = 8
	// MinValueBytes leaves room for the stamp and one word that ties it to its key.
	MinValueBytes = 2 * wordBytes
	maxValueBytes = 64 << 20
)

// ErrWrongValue marks a read that returned damaged bytes or another key's value.
var ErrWrongValue = errors.New("the value is not one that was written to this key")

// Kind is what values are made of, after their first MinValueBytes.
type Kind string

// The kinds of value.
const (
	Random Kind = "random" // does not compress
	Text   Kind = "text"   // made-up words, which compress about as English does
)

// A value is a stamp that tells one write from another, a tag that depends on
// the stamp and the key, and the stretch of a corpus that the tag picks. A reader
// can thus check any value without knowing who wrote it, and making or checking
// one costs a single copy or comparison.
type values struct {
	size   int
	corpus []byte
}

func newValues(kind Kind, size int) values {
	// Long enough that values which a store compresses together seldom overlap.
	corpus := make([]byte, size+min(max(64*size, 1<<20), 16<<20))
	source := rand.NewChaCha8([32]byte{})
	if kind == Text {
		writeProse(corpus, rand.New(source))
	} else {
		_, _ = source.Read(corpus) // it cannot fail
	}
	return values{size, corpus}
}

// writeProse gives letters and words roughly the frequencies that English has.
func writeProse(text []byte, random *rand.Rand) {
	const letters = "eeeeeeeeeeeetttttttttaaaaaaaaooooooooiiiiiiinnnnnnnsssssshhhhhhrrrrrrddddllllcccuuummwwffggyyppbvk"
	words := make([][]byte, 4096)
	for rank := range words {
		for range 2 + random.IntN(3+min(rank/16, 6)) {
			words[rank] = append(words[rank], letters[random.IntN(len(letters))])
		}
		words[rank] = append(words[rank], ' ')
	}
	ranks := newZipf(float64(len(words)))
	for len(text) > 0 {
		text = text[copy(text, words[ranks.draw(random)]):]
	}
}

func (v values) parts(key int, stamp uint64) (tag uint64, body []byte) {
	tag = scramble(stamp) ^ scramble(^uint64(key))
	return tag, v.corpus[tag%uint64(len(v.corpus)-v.size):][:v.size-MinValueBytes]
}

// fill writes into value the bytes for one write of a key.
func (v values) fill(value []byte, key int, stamp uint64) {
	tag, body := v.parts(key, stamp)
	binary.LittleEndian.PutUint64(value, stamp)
	binary.LittleEndian.PutUint64(value[wordBytes:], tag)
	copy(value[MinValueBytes:], body)
}

// intact reports whether fill made value for key.
func (v values) intact(value []byte, key int) bool {
	if len(value) != v.size {
		return false
	}
	tag, body := v.parts(key, binary.LittleEndian.Uint64(value))
	return binary.LittleEndian.Uint64(value[wordBytes:]) == tag && bytes.Equal(value[MinValueBytes:], body)
}

// scramble is the finalizer of SplitMix64. It is a bijection, so two keys never
// share a value.
func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
