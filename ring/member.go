package ring

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"
)

// An ID names a member. No member has the zero ID.
type ID uint64

// NewID returns a fresh random ID.
func NewID() ID { return ID(max(rand.Uint64(), 1)) }

// String returns id as 16 hex digits.
func (id ID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

// MarshalText returns id as 16 hex digits.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (id *ID) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 16, 64)
	if err != nil || len(text) != 16 {
		return fmt.Errorf("member id %.40q is not 16 hex digits", text)
	}
	*id = ID(n)
	return nil
}

// A Member is what planning needs to know of a node.
type Member struct {
	ID ID
	// Zone names the members that may fail together. The empty name is a zone
	// like any other.
	Zone string
	// Weight is the member's size relative to the others, from 1 to MaxWeight.
	Weight int
}

// StandIns returns the members that are not owners, in the order in which they
// stand in for an owner of p. Two members keep their relative order whoever
// else joins or leaves.
func StandIns(p Partition, members, owners []ID) []ID {
	others := slices.DeleteFunc(slices.Clone(members), func(id ID) bool { return slices.Contains(owners, id) })
	sortByRank(p, others)
	return others
}

// sortByRank puts ids in an order that differs from one partition to the next,
// so that the work of a member that is down falls evenly on the rest.
func sortByRank(p Partition, ids []ID) {
	slices.SortFunc(ids, func(a, b ID) int { return cmp.Or(cmp.Compare(rank(p, a), rank(p, b)), cmp.Compare(a, b)) })
}

func rank(p Partition, id ID) uint64 {
	var b [10]byte
	binary.BigEndian.PutUint16(b[:], uint16(p))
	binary.BigEndian.PutUint64(b[2:], uint64(id))
	return xxh3.Hash(b[:])
}
