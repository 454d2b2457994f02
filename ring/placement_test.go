package ring

import (
	"fmt"
	"testing"
)

func TestDistinctHasEachGroupOfOwnersOnce(t *testing.T) {
	members := cluster(1, 6, 1, 1)
	settled := mustPlan(t, nil, members[:5], 3)
	for _, next := range []*Table{nil, mustPlan(t, settled, members, 3)} {
		pl := NewPlacement(settled, next, nil)
		distinct, counts := pl.Distinct(), map[string]int{}
		for p := range Partition(Partitions) {
			var group string
			for _, m := range members {
				group += fmt.Sprint(settled.Owns(m.ID, p), next != nil && next.Owns(m.ID, p))
			}
			if counts[group] += 0; distinct.Has(p) {
				counts[group]++
			}
		}
		for group, count := range counts {
			if count != 1 {
				t.Errorf("the group %s is there %d times", group, count)
			}
		}
	}
}
