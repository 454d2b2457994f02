package replica

import (
	"os"
	"testing"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// count writes a running total, and returns its dot.
func (r *rig) count(k store.Key) vclock.Dot {
	r.t.Helper()
	in := intent("1")
	in.Version.Kind, in.Config = vclock.Counter, config().Version
	r.write(k, in)
	return in.Version.Dot
}

func TestTheCounterActorLastsUntilARecordOfItsGoes(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		restart := func() { r.marks = openMarks(t, r.dir) }
		last, keys := r.count(cart), 0
		after := func(what string, lasts bool) {
			t.Helper()
			keys++
			dot := r.count(Key(1, string(rune('a'+keys)))) // a new key knows no earlier dot
			if (dot.Actor == last.Actor) != lasts || lasts && dot.Counter <= last.Counter {
				t.Errorf("after %s, the dot %v follows %v", what, dot, last)
			}
			last = dot
		}
		restart()
		after("a restart", true)

		plain := Key(1, "plain")
		r.write(plain, intent("v"))
		r.marks.Renew()
		must(t, r.Drop(t.Context(), plain, config().Version))
		after("dropping another actor's record", true)

		restart()
		must(t, r.Drop(t.Context(), cart, config().Version))
		restart()
		after("dropping a running total", false)

		must(t, r.lose())
		restart()
		after("a loss", false)

		must(t, os.WriteFile(r.marks.counters.path, []byte("noise"), 0o600))
		restart()
		after("damage to its file", false)
	})
}

func TestAnOldCopyOfTheCounterActorMakesNoDotTwice(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.count(cart)
		old, err := os.ReadFile(r.marks.counters.path)
		must(t, err)
		r.marks = openMarks(t, r.dir)
		used := r.count(cart)
		must(t, os.WriteFile(r.marks.counters.path, old, 0o600))
		r.marks = openMarks(t, r.dir)
		if dot := r.count(cart); dot.Actor == used.Actor {
			t.Errorf("the dot %v follows %v", dot, used)
		}
	})
}

func TestRunningTotalsCountAsOneSibling(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		for actor := range vclock.Actor(wire.MaxSiblings + 1) {
			_, err := r.Merge(cart, foreign(actor+1, vclock.Version{Kind: vclock.Counter}, now), now, config().Version)
			must(t, err)
		}
		r.count(cart)
	})
}
