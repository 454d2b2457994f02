package quorum

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/ring"
)

// An oracle keeps plain sets of members, and judges by trying every future.
type oracle struct {
	need                            int
	ownersFirst                     bool
	standIn, answered, ended, given map[ring.ID]bool // standIn has everyone asked
}

func (o *oracle) won() bool {
	owners, all, waiting := 0, 0, false
	for id, standIn := range o.standIn {
		if o.answered[id] {
			if all++; !standIn {
				owners++
			}
		}
		waiting = waiting || !standIn && !o.ended[id] && !o.given[id]
	}
	if o.ownersFirst && waiting {
		return owners >= o.need
	}
	return all >= o.need
}

func (o *oracle) canWin() bool {
	for id := range o.standIn {
		if o.ended[id] {
			continue
		}
		o.ended[id], o.answered[id] = true, true
		can := o.canWin()
		o.answered[id] = false
		can = can || o.canWin()
		o.ended[id] = false
		return can
	}
	return o.won()
}

func (o *oracle) outcome() Outcome {
	switch {
	case o.won():
		return Won
	case o.canWin():
		return Pending
	}
	return Lost
}

func TestTallyAgreesWithTheOracle(t *testing.T) {
	type set = map[ring.ID]bool
	rapid.Check(t, func(t *rapid.T) {
		o := &oracle{rapid.IntRange(1, 4).Draw(t, "need"), rapid.Bool().Draw(t, "ownersFirst"), set{}, set{}, set{}, set{}}
		tally := &Tally{Goal: Goal{Need: o.need, Sloppy: true}, OwnersFirst: o.ownersFirst}
		for range 40 {
			id := ring.ID(rapid.IntRange(1, 6).Draw(t, "member"))
			_, asked := o.standIn[id]
			switch step := rapid.SampledFrom([]string{"owner", "stand-in", "answer", "fail", "give up"}).Draw(t, "step"); step {
			case "owner", "stand-in":
				if tally.Ask(id, map[string]Role{"owner": Settled}[step]) == asked {
					t.Fatalf("Ask is wrong about whether %v is new", id)
				} else if !asked {
					o.standIn[id] = step == "stand-in"
				}
			case "give up":
				tally.GiveUp(id)
				o.given[id] = asked
			default:
				tally.End(id, map[string]*wire.Failure{"fail": wire.Fail(wire.Code_BUSY, "busy")}[step])
				if asked && !o.ended[id] {
					o.ended[id], o.answered[id] = true, step == "answer"
				}
			}
			if got, want := tally.Outcome(), o.outcome(); got != want || len(tally.Votes()) != len(o.standIn) {
				t.Fatalf("the outcome of %+v is %d, want %d", tally.Votes(), got, want)
			}
		}
	})
}

func TestNeed(t *testing.T) {
	for n := 1; n <= ring.MaxN; n++ {
		for owners := 1; owners <= n; owners++ {
			need := func(c *wire.Consistency) int {
				count, f := Need(c, n, owners)
				if f != nil && f.Code == wire.Code_INVALID {
					return -1
				}
				return count
			}
			// A quorum is the least count of which any two overlap.
			if q := need(nil); 2*q <= owners || 2*(q-1) > owners {
				t.Errorf("a quorum of %d is %d", owners, q)
			}
			for c, want := range map[*wire.Consistency]int{
				{Level: wire.Level_ONE}:                   1,
				{Level: wire.Level_ALL}:                   owners,
				{Level: wire.Level_ONE, Count: uint32(n)}: n,
				{Count: uint32(n + 1)}:                    -1,
				{Level: 3}:                                -1,
			} {
				if got := need(c); got != want {
					t.Errorf("%v, with %d of %d owners, needs %d, want %d", c, owners, n, got, want)
				}
			}
		}
	}
}

// A strict request is won exactly when each table by itself has its count.
func TestAJointTallyNeedsBothTables(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		goal := Goal{Need: rapid.IntRange(1, 3).Draw(t, "need"), NeedNext: rapid.IntRange(1, 3).Draw(t, "next"), Sloppy: rapid.Bool().Draw(t, "sloppy")}
		tally, answered, possible := &Tally{Goal: goal}, map[Role]int{}, map[Role]int{}
		for id := range ring.ID(5) {
			role := Role(rapid.IntRange(0, 3).Draw(t, "role"))
			state := rapid.SampledFrom([]State{Asked, Answered, Failed}).Draw(t, "state")
			if tally.Ask(id, role); state != Asked {
				tally.End(id, map[State]*wire.Failure{Failed: wire.Fail(wire.Code_BUSY, "busy")}[state])
			}
			for _, table := range []Role{Settled, Next} {
				if counts := goal.Sloppy || role&table != 0; counts && state != Failed {
					if possible[table]++; state == Answered {
						answered[table]++
					}
				}
			}
		}
		want := Pending
		if answered[Settled] >= goal.Need && answered[Next] >= goal.NeedNext {
			want = Won
		} else if possible[Settled] < goal.Need || possible[Next] < goal.NeedNext {
			want = Lost
		}
		if got := tally.Outcome(); got != want {
			t.Fatalf("the outcome of %+v is %d, want %d", tally.Votes(), got, want)
		}
	})
}
