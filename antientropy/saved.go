package antientropy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/vclock"
)

// Saved trees are a format byte, the number of buckets, a savedStock for each,
// and then a savedTree and its leaves for each tree that is not empty. They
// only spare a scrub, so any other format is simply refused.
const savedFormat = 2

type savedStock struct {
	Bucket uint32
	Census [ring.Partitions]Census
}

type savedTree struct {
	N         uint8
	Partition uint16
	Leaves    uint16
}

// A saved leaf is its number and its digest.
const savedLeafBytes = 1 + vclock.DigestSize

var errSaved = errors.New("the saved trees cannot be read")

// Save encodes the trees of a store that has been closed. It returns nil if they
// would be of no use: they are not built, or hold some of a dropped bucket.
func (t *Trees) Save() []byte {
	shape := t.shape.Load()
	if !t.Built() || len(shape.stocks) != len(shape.live) {
		return nil
	}
	out := binary.BigEndian.AppendUint16([]byte{savedFormat}, uint16(len(shape.stocks)))
	for _, id := range slices.Sorted(maps.Keys(shape.stocks)) {
		out, _ = binary.Append(out, binary.BigEndian, &savedStock{id, shape.stocks[id].census}) // its size is fixed
	}
	t.each(func(n int, p ring.Partition, tr *tree) {
		if tr.zero() {
			return
		}
		var body []byte
		for l := range ring.Leaves {
			if tr.leaves != nil && tr.leaves[l] != (vclock.Digest{}) {
				body = tr.leaves[l].Append(append(body, byte(l)))
			}
		}
		head := savedTree{uint8(n), uint16(p), uint16(len(body) / savedLeafBytes)}
		out, _ = binary.Append(out, binary.BigEndian, head) // its size is fixed
		out = append(out, body...)
	})
	return out
}

// Load takes in what Save returned, for a store that has not changed since.
// After an error the trees are still to be built.
func (t *Trees) Load(b []byte) error {
	shape := t.shape.Load()
	b, ok := bytes.CutPrefix(b, binary.BigEndian.AppendUint16([]byte{savedFormat}, uint16(len(shape.stocks))))
	if !ok {
		return errSaved
	}
	for _, id := range slices.Sorted(maps.Keys(shape.stocks)) {
		saved := new(savedStock)
		size, err := binary.Decode(b, binary.BigEndian, saved)
		if err != nil || saved.Bucket != id {
			return errSaved
		}
		shape.stocks[id].census, b = saved.Census, b[size:]
	}
	for len(b) > 0 {
		var head savedTree
		size, err := binary.Decode(b, binary.BigEndian, &head)
		end := size + int(head.Leaves)*savedLeafBytes
		if err != nil || end > len(b) || !slices.Contains(shape.ns, int(head.N)) || head.Partition >= ring.Partitions {
			return errSaved
		}
		t.with(int(head.N), ring.Partition(head.Partition), func(tr *tree) {
			for leaf := b[size:end]; len(leaf) > 0; leaf = leaf[savedLeafBytes:] {
				tr.change(ring.Leaf(leaf[0]), vclock.DigestFrom([vclock.DigestSize]byte(leaf[1:])))
			}
		})
		b = b[end:]
	}
	t.builtAt.Store(1) // as of no losses
	return nil
}
