package addwins

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
)

// A tag names one add.
type tag uint64

// A Set is a set of strings or numbers. The zero Set is empty and ready to use.
// Like a map, it is not safe for concurrent use, and copies share their content:
// see Clone.
type Set[T cmp.Ordered] struct {
	// items has the sorted tags of each item: at least one, and none retired.
	items map[T][]tag
	// retired has the step at which each tag was retired. A step is higher than
	// all those that it had seen, and decides only what is forgotten first.
	retired map[tag]uint64
	step    uint64
}

// Add puts items in s. Adding an item that is there already is not in vain: it
// outweighs a concurrent removal. It retires the earlier add.
func (s *Set[T]) Add(items ...T) {
	if s.items == nil {
		s.items = map[T][]tag{}
	}
	for _, item := range items {
		s.Remove(item)
		s.items[item] = []tag{tag(rand.Uint64())}
	}
}

// Remove takes items out of s. It has no effect on adds that s has not seen.
func (s *Set[T]) Remove(items ...T) {
	for _, item := range items {
		for _, t := range s.items[item] {
			s.retire(t, s.step+1)
		}
		delete(s.items, item)
	}
}

func (s *Set[T]) retire(t tag, step uint64) {
	if s.retired == nil {
		s.retired = map[tag]uint64{}
	}
	s.retired[t], s.step = max(s.retired[t], step), max(s.step, step)
}

// keep adds to item those of tags that are not retired.
func (s *Set[T]) keep(item T, tags []tag) {
	tags = slices.DeleteFunc(slices.Concat(s.items[item], tags), func(t tag) bool { return s.retired[t] > 0 })
	if len(tags) == 0 {
		return
	}
	if s.items == nil {
		s.items = map[T][]tag{}
	}
	slices.Sort(tags)
	s.items[item] = slices.Compact(tags)
}

// Has reports whether item is in s.
func (s Set[T]) Has(item T) bool { return len(s.items[item]) > 0 }

// Len returns the number of items.
func (s Set[T]) Len() int { return len(s.items) }

// Items returns the items, sorted. The slice is the caller's, and is never nil.
func (s Set[T]) Items() []T {
	items := slices.AppendSeq(make([]T, 0, len(s.items)), maps.Keys(s.items))
	slices.Sort(items)
	return items
}

// Merge returns a new set with the adds and removals of both s and o. It is
// commutative, associative and idempotent.
func (s Set[T]) Merge(o Set[T]) (merged Set[T]) {
	both := [...]Set[T]{s, o}
	for _, from := range both {
		for t, step := range from.retired {
			merged.retire(t, step)
		}
	}
	for _, from := range both {
		for item, tags := range from.items {
			merged.keep(item, tags)
		}
	}
	return merged
}

// Clone returns a copy that shares nothing with s.
func (s Set[T]) Clone() Set[T] { return s.Merge(Set[T]{}) }
