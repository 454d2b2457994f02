package ring

import "slices"

// A Placement says who owns the partitions of one N. While members join or
// leave it is joint: it has two tables, and an owner in either is an owner.
type Placement struct {
	// Settled is the table whose owners hold the data. Next is nil, or the table
	// that will take its place.
	Settled, Next *Table

	owners   [Partitions][]ID
	changing Set
	distinct Set
}

// NewPlacement returns the placement of one or two tables, without the members
// that are lost.
func NewPlacement(settled, next *Table, lost []ID) *Placement {
	pl := &Placement{Settled: settled, Next: next}
	for p := range Partition(Partitions) {
		owners := settled.Owners(p)
		if next != nil {
			for _, id := range next.Owners(p) {
				if !slices.Contains(owners, id) {
					owners = append(owners, id) // Owners leaves no spare capacity
				}
			}
			if len(owners) != settled.Width() || len(owners) != next.Width() {
				pl.changing.Add(p)
			}
		}
		if len(lost) > 0 {
			owners = slices.DeleteFunc(slices.Clone(owners), func(id ID) bool { return slices.Contains(lost, id) })
		}
		pl.owners[p] = slices.Clip(owners)
	}
	seen := map[[2][MaxN]ID]bool{}
	for p := range Partition(Partitions) {
		if both := [2][MaxN]ID{sortedOwners(settled, p), sortedOwners(next, p)}; !seen[both] {
			seen[both] = true
			pl.distinct.Add(p)
		}
	}
	return pl
}

func sortedOwners(t *Table, p Partition) (ids [MaxN]ID) {
	if t != nil {
		slices.Sort(ids[:copy(ids[:], t.Owners(p))])
	}
	return ids
}

// Distinct returns one partition of each group that has the same owners, in any
// order, in both tables. What holds for the owners of these holds for all.
func (pl *Placement) Distinct() Set { return pl.distinct }

// N returns the number of replicas asked for.
func (pl *Placement) N() int { return pl.Settled.n }

// Owners returns the owners of p, those in the settled table first. The result
// is part of the placement: do not change it.
func (pl *Placement) Owners(p Partition) []ID { return pl.owners[p] }

// Owns reports whether id is an owner of p.
func (pl *Placement) Owns(id ID, p Partition) bool { return slices.Contains(pl.owners[p], id) }

// Holds reports whether id owns p in the settled table, and so has its data.
func (pl *Placement) Holds(id ID, p Partition) bool { return pl.Settled.Owns(id, p) && pl.Owns(id, p) }

// Changes reports whether the two tables give p different owners.
func (pl *Placement) Changes(p Partition) bool { return pl.changing.Has(p) }

// Fills reports whether id must fill p before the next table can stand alone.
// An owner that stays must too: a write may be only on one that goes.
func (pl *Placement) Fills(id ID, p Partition) bool { return pl.Changes(p) && pl.Next.Owns(id, p) }

// A Layout is all the placements of one version of a cluster's config.
type Layout struct {
	// Version is the config's. Since is the first version that had these tables.
	Version, Since uint64
	// Members leaves out the lost. StandIns is those of them that are in a table.
	Members, StandIns []ID
	Placements        []*Placement
	Buckets           map[uint32]*Placement
}

// Select returns the partitions that pass a test.
func (l *Layout) Select(test func(*Placement, Partition) bool) (s Scope) {
	for _, pl := range l.Placements {
		for p := range Partition(Partitions) {
			if test(pl, p) {
				s[pl.N()].Add(p)
			}
		}
	}
	return s
}

// A Scope is a set of partitions for each N.
type Scope [MaxN + 1]Set

// Len is the number of partitions, over all N.
func (s *Scope) Len() (n int) {
	for i := range s {
		n += s[i].Len()
	}
	return n
}

// Partitions returns those that s has for any N.
func (s *Scope) Partitions() (all Set) {
	for _, set := range s {
		all.AddAll(set)
	}
	return all
}
