package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shoal/shoal/chaos/history"
)

// checkFinal judges what the replicas held at the given moment. A replica that
// merely lags is reported once, as not converged: a value counts as lost only if
// no replica holds it, and as returned only if all do.
func (k *key) checkFinal(replicas map[string][]string, at history.Moment) {
	nodes := slices.Sorted(maps.Keys(replicas))
	holders := make([]int, len(k.writes))
	var state []string
	for _, node := range nodes {
		state = append(state, fmt.Sprintf("%q holds %.60q", node, replicas[node]))
		for _, value := range slices.Compact(slices.Sorted(slices.Values(replicas[node]))) {
			if w := k.writer(value, nil); w != nil {
				holders[w.index]++
			}
		}
	}
	described := strings.Join(state, ", ")
	if len(nodes) == 0 {
		described = "no replica has the key"
	}
	k.checkLost(holders, at, described)
	k.checkStillReplaced(func(w *write) bool { return len(nodes) > 0 && holders[w.index] == len(nodes) })

	// A value that is due to expire may be live on one clock and not on another.
	lasting := func(node string) []string {
		return slices.DeleteFunc(slices.Sorted(slices.Values(replicas[node])), func(value string) bool {
			w := k.byValue[value]
			return w != nil && compare(w.hidden, at) < 0
		})
	}
	for _, node := range nodes {
		if !slices.Equal(lasting(node), lasting(nodes[0])) {
			var evidence []*history.Op
			for _, w := range k.writes {
				if n := holders[w.index]; n > 0 && n < len(nodes) {
					evidence = append(evidence, w.Op)
				}
			}
			k.violate(Convergent, "", "expected equal replicas, but "+described, evidence...)
			return
		}
	}
}

func (k *key) checkLost(holders []int, at history.Moment, state string) {
	excused := k.newExcuses(nil)
	for _, w := range k.writes {
		if holders[w.index] > 0 || !w.durable {
			excused.add(w)
		}
	}
	// Latest first, so that a lost write speaks for those that it had replaced.
	for _, w := range slices.Backward(k.writes) {
		if !excused.has[w.index] && !w.goneBy(at) {
			k.violate(NothingLost, w.Value, fmt.Sprintf(
				"expected %.60q from #%d or a write that may have replaced it, but in the end %s", w.Value, w.ID, state), w.Op)
			excused.add(w)
		}
	}
}

func (k *key) checkStillReplaced(held func(*write) bool) {
	dead := k.newReplaced()
	for _, w := range k.writes {
		if w.durable || held(w) && !w.Kind.Overwrites() {
			dead.learn(w)
		}
	}
	for _, w := range k.writes {
		if c := dead.by[w.index]; c.direct != nil && held(w) {
			k.returned(w, c, nil)
		}
	}
}
