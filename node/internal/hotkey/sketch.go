package hotkey

// sketchSlots makes a count fall short by at most 1/33 of the sample.
const sketchSlots = 32

// A sketch is the Misra-Gries summary of a sample.
type sketch struct {
	total  int
	counts [sketchSlots]int
	ids    [sketchSlots]uint64
	names  [sketchSlots]name
}

// add copies what it keeps of n.
func (s *sketch) add(id uint64, n name) {
	s.total++
	free := -1
	for i, count := range s.counts {
		if count == 0 {
			free = i
		} else if s.ids[i] == id {
			s.counts[i]++
			return
		}
	}
	if free < 0 {
		for i := range s.counts {
			s.counts[i]--
		}
		return
	}
	kept := &s.names[free]
	s.counts[free], s.ids[free] = 1, id
	kept.bucket, kept.key = append(kept.bucket[:0], n.bucket...), append(kept.key[:0], n.key...)
}

func (s *sketch) clear() { s.total, s.counts = 0, [sketchSlots]int{} }
