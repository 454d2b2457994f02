package antientropy

import (
	"encoding/binary"
	"errors"

	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/vclock"
)

// Saved trees are a format byte, and then a savedTree and its leaves for each
// tree that is not empty. They only spare a scrub, so any other format is
// simply refused.
const savedFormat = 1

type savedTree struct {
	N         uint8
	Partition uint16
	Census    Census
	Leaves    uint16
}

// A saved leaf is its number and its digest.
const savedLeafBytes = 1 + vclock.DigestSize

var errSaved = errors.New("the saved trees cannot be read")

// Save encodes the trees of a store that has been closed.
func (t *Trees) Save() []byte {
	out := []byte{savedFormat}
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
		head := savedTree{uint8(n), uint16(p), tr.census, uint16(len(body) / savedLeafBytes)}
		out, _ = binary.Append(out, binary.BigEndian, head) // its size is fixed
		out = append(out, body...)
	})
	return out
}

// Load takes in what Save returned, for a store that has not changed since.
// After an error the trees are still to be built.
func (t *Trees) Load(b []byte) error {
	if len(b) == 0 || b[0] != savedFormat {
		return errSaved
	}
	for b = b[1:]; len(b) > 0; {
		var head savedTree
		size, err := binary.Decode(b, binary.BigEndian, &head)
		end := size + int(head.Leaves)*savedLeafBytes
		if err != nil || end > len(b) || t.forests[int(head.N)] == nil || head.Partition >= ring.Partitions {
			return errSaved
		}
		t.with(int(head.N), ring.Partition(head.Partition), func(tr *tree) {
			tr.census = head.Census
			for leaf := b[size:end]; len(leaf) > 0; leaf = leaf[savedLeafBytes:] {
				tr.change(ring.Leaf(leaf[0]), vclock.DigestFrom([vclock.DigestSize]byte(leaf[1:])), Census{})
			}
		})
		b = b[end:]
	}
	t.builtAt.Store(1) // as of no losses
	return nil
}
