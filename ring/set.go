package ring

import (
	"iter"
	"math/bits"
)

// A Set is a set of partitions, one bit each. Its bytes are also its encoding.
type Set [Partitions / 8]byte

// Range returns the set of the partitions in [from, to).
func Range(from, to Partition) (s Set) {
	for p := from; p < min(to, Partitions); p++ {
		s.Add(p)
	}
	return s
}

// Add puts p in s.
func (s *Set) Add(p Partition) { s[p/8] |= 1 << (p % 8) }

// AddAll puts all of o in s.
func (s *Set) AddAll(o Set) {
	for i := range s {
		s[i] |= o[i]
	}
}

// Keep takes out of s all that is not in o.
func (s *Set) Keep(o Set) {
	for i := range s {
		s[i] &= o[i]
	}
}

// Has reports whether p is in s.
func (s *Set) Has(p Partition) bool { return s[p/8]&(1<<(p%8)) != 0 }

// Len is the number of partitions in s.
func (s *Set) Len() (n int) {
	for _, b := range s {
		n += bits.OnesCount8(b)
	}
	return n
}

// All yields the partitions of s in order.
func (s *Set) All() iter.Seq[Partition] {
	return func(yield func(Partition) bool) {
		for p := range Partition(Partitions) {
			if s.Has(p) && !yield(p) {
				return
			}
		}
	}
}
