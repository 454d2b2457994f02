package ring

import "slices"

// The limits of a table.
const (
	MaxN       = 7
	MaxMembers = 256
	MaxWeight  = 100
)

// A Table gives the owners of every partition. It comes from Plan or from
// unmarshalling, never changes afterwards, and is safe for concurrent use.
type Table struct {
	n       int
	members []ID  // sorted
	loads   []int // parallel to members
	owners  []ID  // Width() for each partition in turn
}

func newTable(n int, members, owners []ID) *Table {
	t := &Table{n: n, members: members, loads: make([]int, len(members)), owners: owners}
	for _, id := range owners {
		i, _ := slices.BinarySearch(members, id)
		t.loads[i]++
	}
	return t
}

// N returns the number of replicas asked for, even if there are fewer members.
func (t *Table) N() int { return t.n }

// Width returns the number of owners that each partition has.
func (t *Table) Width() int { return min(t.n, len(t.members)) }

// Owners returns the owners of p, in the order in which clients try them. The
// result is part of the table: do not change it.
func (t *Table) Owners(p Partition) []ID {
	from, to := int(p)*t.Width(), (int(p)+1)*t.Width()
	return t.owners[from:to:to]
}

// Owns reports whether id is an owner of p.
func (t *Table) Owns(id ID, p Partition) bool { return slices.Contains(t.Owners(p), id) }

// Members returns a sorted copy of the members that the table was planned for.
func (t *Table) Members() []ID { return slices.Clone(t.members) }

// Load returns how many partitions id owns.
func (t *Table) Load(id ID) int {
	if i, ok := slices.BinarySearch(t.members, id); ok {
		return t.loads[i]
	}
	return 0
}
