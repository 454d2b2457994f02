package store

import (
	"hash/maphash"

	"github.com/shoal/shoal/vclock"
)

// prints remembers the digests of many more records than the cache could hold, so
// that a replica can mostly confirm a digest without the record. Each place holds
// 64 bits of the digest of the last key to use it, or zero. A digest covers its
// key, so no other key's can pass. Every change of a key replaces what is in its place.
//
// The length is a multiple of shardCount, so a key's lock covers its place.
type prints struct {
	seed   maphash.Seed
	places []uint64
}

const printBytes = 8

func newPrints(bytes int64) prints {
	return prints{maphash.MakeSeed(), make([]uint64, max(bytes/printBytes/shardCount, 1)*shardCount)}
}

func (p *prints) place(at place) *uint64 { return &p.places[at.hash%uint64(len(p.places))] }

// of is zero for a record with no versions, whose digest names no key.
func (p *prints) of(d vclock.Digest) uint64 {
	if d == (vclock.Digest{}) {
		return 0
	}
	return maphash.Comparable(p.seed, d)
}

func (p *prints) note(at place, d vclock.Digest) { *p.place(at) = p.of(d) }

func (p *prints) confirm(at place, d vclock.Digest) bool {
	known := *p.place(at)
	return known != 0 && known == p.of(d)
}

// forgetShard forgets all the keys of the locked shard i.
func (p *prints) forgetShard(i int) {
	for ; i < len(p.places); i += shardCount {
		p.places[i] = 0
	}
}
