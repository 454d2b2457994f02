package ring

import (
	"cmp"
	"fmt"
	"slices"
)

// Plan returns the table for members with n replicas of each partition. It
// moves few replicas from where previous, which may be nil, has them, and none
// if the members are unchanged. The order of members does not matter.
func Plan(previous *Table, members []Member, n int) (*Table, error) {
	members = slices.SortedFunc(slices.Values(members), func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	if err := validate(members, n); err != nil {
		return nil, err
	}
	if previous == nil {
		previous = new(Table)
	}
	d := newDraft(previous, members, min(n, len(members)))
	d.dropSurplus()
	d.fillHoles()
	d.balance()

	owners := make([]ID, 0, Partitions*d.width)
	for p, first := range d.firstOwners() {
		owners = append(owners, d.ids[first])
		rest := len(owners)
		for _, m := range d.owners[p] {
			if m != first {
				owners = append(owners, d.ids[m])
			}
		}
		sortByRank(Partition(p), owners[rest:])
	}
	return newTable(n, d.ids, owners), nil
}

func validate(sorted []Member, n int) error {
	if n < 1 || n > MaxN {
		return fmt.Errorf("cannot place %d replicas: N must be from 1 to %d", n, MaxN)
	}
	if len(sorted) < 1 || len(sorted) > MaxMembers {
		return fmt.Errorf("cannot place data on %d members: a cluster has from 1 to %d", len(sorted), MaxMembers)
	}
	for i, m := range sorted {
		switch {
		case m.ID == 0:
			return fmt.Errorf("member id %s is reserved: make ids with NewID", m.ID)
		case i > 0 && m.ID == sorted[i-1].ID:
			return fmt.Errorf("member %s is listed twice: each member needs its own id", m.ID)
		case m.Weight < 1 || m.Weight > MaxWeight:
			return fmt.Errorf("member %s has weight %d: a weight must be from 1 to %d", m.ID, m.Weight, MaxWeight)
		}
	}
	return nil
}
