package vclock

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// A history is the exact set of writes that something has heard of.
type history map[Dot]bool

func (h history) union(o history) history {
	out := history{}
	maps.Copy(out, h)
	maps.Copy(out, o)
	return out
}

// A state is a record beside the history that it stands for.
type state struct {
	record Record
	heard  history
}

type replica struct {
	state
	actor   Actor
	counter uint64
}

// A world is a few replicas of one key, and an oracle that uses no clocks: a
// write is live wherever it is known and no known write had seen it.
type world struct {
	replicas []replica
	states   []state // every one there has been: old reads, late messages, backups
	writes   map[Dot]Version
	saw      map[Dot]history
	actors   Actor
}

func (w *world) freshActor() Actor {
	w.actors++
	return w.actors * 0x9e3779b97f4a7c15 // distinct, and not in order of birth
}

// play runs a random history, and checks every state on the way.
func play(t *rapid.T) *world {
	w := &world{states: []state{{}}, writes: map[Dot]Version{}, saw: map[Dot]history{}}
	for range rapid.IntRange(2, 4).Draw(t, "replicas") {
		w.replicas = append(w.replicas, replica{actor: w.freshActor()})
	}
	actions := []string{"write", "overwrite", "blind write", "merge", "late merge", "restart", "lose data"}
	for range rapid.IntRange(10, 60).Draw(t, "steps") {
		r := &w.replicas[rapid.IntRange(0, len(w.replicas)-1).Draw(t, "replica")]
		now := Epoch(rapid.IntRange(0, 5).Draw(t, "epoch"))
		switch rapid.SampledFrom(actions).Draw(t, "action") {
		case "write":
			w.write(t, r, w.anyState(t), now)
		case "overwrite":
			w.write(t, r, r.state, now)
		case "blind write":
			w.write(t, r, state{}, now)
		case "merge":
			r.merge(w.replicas[rapid.IntRange(0, len(w.replicas)-1).Draw(t, "from")].state, now)
		case "late merge":
			r.merge(w.anyState(t), now)
		case "restart":
			r.actor, r.counter = w.freshActor(), 0
		case "lose data":
			*r = replica{state: w.anyState(t), actor: w.freshActor()}
		}
		w.check(t, r.state)
		w.states = append(w.states, r.state)
	}
	return w
}

// anyState counts back from the newest, since rapid favours small numbers.
func (w *world) anyState(t *rapid.T) state {
	return w.states[len(w.states)-1-rapid.IntRange(0, len(w.states)-1).Draw(t, "age")]
}

func (w *world) write(t *rapid.T, r *replica, read state, now Epoch) {
	r.counter += rapid.Uint64Range(1, 3).Draw(t, "writes by this node, to any key")
	v := Version{Dot: Dot{r.actor, r.counter}, Kind: rapid.SampledFrom([]Kind{Bytes, Tombstone, Counter, 200}).Draw(t, "kind")}
	if v.Kind != Tombstone {
		v.Value = fmt.Append(nil, v.Dot)
	}
	w.writes[v.Dot], w.saw[v.Dot] = v, read.heard
	r.state = state{r.record.Write(read.record.Clock, v, now), r.heard.union(read.heard).union(history{v.Dot: true})}
}

func (s *state) merge(o state, now Epoch) {
	*s = state{s.record.Merge(o.record, now), s.heard.union(o.heard)}
}

func (w *world) check(t *rapid.T, s state) {
	live := maps.Clone(s.heard)
	for d := range s.heard {
		for replaced := range w.saw[d] {
			delete(live, replaced)
		}
	}
	want := Record{Clock: s.record.Clock}
	for _, d := range slices.SortedFunc(maps.Keys(live), Dot.Compare) {
		want.Versions = append(want.Versions, w.writes[d])
	}
	if !sameBytes(s.record, want) {
		t.Fatalf("versions are %v, want %v", s.record.Versions, want.Versions)
	}
	for d := range w.writes {
		if s.record.Clock.Covers(d) != s.heard[d] || s.record.Holds(d) != live[d] {
			t.Fatalf("%v is heard of: %t, live: %t; the record is %v", d, s.heard[d], live[d], s.record)
		}
	}
	if _, err := Decode(s.record.Append(nil)); err != nil {
		t.Fatalf("%v breaks an invariant: %v", s.record, err)
	}
}

func sameBytes(a, b Record) bool { return bytes.Equal(a.Append(nil), b.Append(nil)) }

func unstamped(r Record) Record {
	r.Clock = slices.Clone(r.Clock)
	for i := range r.Clock {
		r.Clock[i].Epoch = 0
	}
	return r
}

func TestRecordsMatchExactHistories(t *testing.T) {
	sawSiblings := false
	rapid.Check(t, func(t *rapid.T) {
		w := play(t)
		var all state
		for _, s := range w.states {
			all.merge(s, 0)
			w.check(t, all)
		}
		sawSiblings = sawSiblings || len(all.record.Versions) > 2
	})
	if !sawSiblings {
		t.Error("no history had concurrent writes")
	}
}

func TestMergeIsAJoin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := play(t)
		for range 10 {
			a, b, c := w.anyState(t).record, w.anyState(t).record, w.anyState(t).record
			ab := a.Merge(b, 7)
			for law, sides := range map[string][2]Record{
				"commutative": {unstamped(ab), unstamped(b.Merge(a, 8))},
				"associative": {unstamped(ab.Merge(c, 8)), unstamped(a.Merge(b.Merge(c, 9), 7))},
				"idempotent":  {a.Merge(a, 9), a},
				"repeatable":  {ab.Merge(b, 9).Merge(a, 9), ab},
			} {
				if !sameBytes(sides[0], sides[1]) {
					t.Fatalf("not %s: %v and %v", law, sides[0], sides[1])
				}
			}
		}
	})
}

func TestDeliveryOrderDoesNotShow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := play(t)
		deliver := func(now Epoch) Record {
			var r Record
			for _, s := range rapid.Permutation(w.states).Draw(t, "order") {
				r = r.Merge(s.record, now).Merge(w.anyState(t).record, now)
			}
			return r
		}
		if a, b := deliver(0), deliver(0); !a.Equal(b) || !sameBytes(a, b) {
			t.Fatalf("with no new stamps, %v differs from %v", a, b)
		}
		a, b := deliver(7), deliver(8)
		if a.Digest(1, "k") != b.Digest(1, "k") || !sameBytes(a.Merge(b, 9), b.Merge(a, 9)) {
			t.Fatalf("%v and %v differ in more than stamps", a, b)
		}
	})
}

func TestEqualAgreesWithBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := play(t)
		for i, s := range w.states[1:] {
			if a, b := w.states[i].record, s.record; a.Equal(b) != sameBytes(a, b) {
				t.Fatalf("Equal(%v, %v) = %t", a, b, a.Equal(b))
			}
		}
	})
}

func TestStampsMarkExactlyWhatWasMadeOrDropped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := play(t)
		for range 10 {
			r, o := w.anyState(t).record, w.anyState(t).record
			now := Epoch(rapid.IntRange(0, 7).Draw(t, "now"))
			expect := func(got Record, want map[Actor]Epoch) {
				for _, e := range slices.Concat(r.Clock, o.Clock) {
					want[e.Actor] = max(want[e.Actor], e.Epoch)
				}
				for _, v := range r.Versions {
					if !got.Holds(v.Dot) {
						want[v.Dot.Actor] = max(want[v.Dot.Actor], now)
					}
				}
				for _, e := range got.Clock {
					if e.Epoch != want[e.Actor] {
						t.Fatalf("%v with %v in epoch %d: entry %v, want epoch %d", r, o, now, e, want[e.Actor])
					}
				}
			}
			expect(r.Merge(o, now), map[Actor]Epoch{})
			writer := w.replicas[0]
			expect(r.Write(o.Clock, Version{Dot: Dot{writer.actor, writer.counter + 1}}, now), map[Actor]Epoch{writer.actor: now})
		}
	})
}

func TestArgumentsAreNeverChanged(t *testing.T) {
	// Spare capacity is where a careless append or insert would write.
	roomy := func(r Record) Record {
		return Record{slices.Grow(slices.Clone(r.Clock), 4), slices.Grow(slices.Clone(r.Versions), 4)}
	}
	memory := func(r Record) []byte {
		return Record{r.Clock[:cap(r.Clock)], r.Versions[:cap(r.Versions)]}.Append(nil)
	}
	rapid.Check(t, func(t *rapid.T) {
		w := play(t)
		a, b := roomy(w.anyState(t).record), roomy(w.anyState(t).record)
		before := slices.Concat(memory(a), memory(b))
		a.Merge(b, 9)
		a.Merge(Record{}, 9)
		Record{}.Merge(b, 9)
		for _, seen := range []Clock{nil, a.Clock, b.Clock} {
			a.Write(seen, Version{Dot: Dot{w.freshActor(), 1}}, 9)
			Record{}.Write(seen, Version{Dot: Dot{w.freshActor(), 1}}, 9)
		}
		a.Prune(Horizon{Epoch: Lag + 3})
		if !bytes.Equal(before, slices.Concat(memory(a), memory(b))) {
			t.Fatalf("the arguments are now %v and %v", a, b)
		}
	})
}

// Each client passes back the context from its own last write. Clocks without
// dots would gain a sibling at every turn.
func TestTwoClientsTakingTurnsSeeTwoSiblings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var replicas [3]Record
		var contexts [2]Clock
		for turn := range 40 {
			at := rapid.IntRange(0, len(replicas)-1).Draw(t, "coordinator")
			reply := replicas[at].Write(contexts[turn%2], Version{Dot: Dot{Actor(at + 1), uint64(turn + 1)}}, 0)
			contexts[turn%2] = reply.Clock
			for i := range replicas {
				replicas[i] = replicas[i].Merge(reply, 0)
				if got := replicas[i]; len(got.Versions) != min(turn+1, 2) || len(got.Clock) > len(replicas) {
					t.Fatalf("turn %d left %v", turn, got)
				}
			}
		}
	})
}
