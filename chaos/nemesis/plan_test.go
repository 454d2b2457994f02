package nemesis

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func mustPlan(t rapid.TB, config Config) Schedule {
	t.Helper()
	s, err := Plan(config)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func anyConfig(t *rapid.T) Config {
	length := func(name string, most time.Duration) time.Duration {
		return time.Duration(rapid.Int64Range(int64(shortest), int64(most)).Draw(t, name))
	}
	return Config{
		Seed: rapid.Uint64().Draw(t, "seed"), Nodes: rapid.IntRange(3, 7).Draw(t, "nodes"),
		Duration: length("duration", time.Minute), Storm: length("storm", 20*time.Second), Calm: length("calm", 20*time.Second),
		Kinds: rapid.SliceOf(rapid.SampledFrom(AllKinds())).Draw(t, "kinds"),
	}
}

func TestEveryFaultIsWellFormed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		config := anyConfig(t)
		s := mustPlan(t, config)
		if len(s.Faults) == 0 || !reflect.DeepEqual(s, mustPlan(t, config)) {
			t.Fatalf("the plan is empty or not repeatable: %v", s)
		}
		var last time.Duration
		for _, f := range s.Faults {
			all := slices.Concat(f.Nodes, f.Peers)
			loop := slices.ContainsFunc(f.Links(), func(l Link) bool { return l.From == l.To })
			switch {
			case f.Start < last || f.End <= f.Start || f.End > config.Duration || f.End-f.Start > config.Storm:
				t.Fatalf("%v is out of time in %v", f, s)
			case len(config.Kinds) > 0 && !slices.Contains(config.Kinds, f.Kind):
				t.Fatalf("%v was not asked for", f)
			case len(f.Nodes) == 0 || slices.Min(all) < 0 || slices.Max(all) >= config.Nodes+faultsPerStorm:
				t.Fatalf("%v has bad nodes", f)
			case slices.Max(all) >= config.Nodes && !slices.ContainsFunc(s.Faults, func(g Fault) bool { return g.Kind == Join && g.Nodes[0] == slices.Max(all) }):
				t.Fatalf("%v has a node that never joins in %v", f, s)
			case f.Kind.Network() != (len(f.Links()) > 0) || loop && f.Kind != LoseReplies:
				t.Fatalf("%v has the links %v", f, f.Links())
			}
			last = f.Start
		}
	})
}

func TestFaultsOverlapOnlyAsPromised(t *testing.T) {
	halting := []Kind{Crash, Restart, Pause, Wipe, Corrupt}
	rapid.Check(t, func(t *rapid.T) {
		s := mustPlan(t, anyConfig(t))
		for i, f := range s.Faults {
			for _, g := range s.Faults[i+1:] {
				if g.Start > f.End {
					break
				}
				sameNode := slices.ContainsFunc(f.Nodes, func(n int) bool { return slices.Contains(g.Nodes, n) })
				if f.Kind.Network() && g.Kind.Network() && f.End != g.End ||
					f.Kind.Destroys() && (g.Kind.Destroys() || g.End > f.End) ||
					g.Kind.Destroys() && f.End > g.End ||
					sameNode && slices.Contains(halting, f.Kind) && slices.Contains(halting, g.Kind) ||
					sameNode && f.Kind == g.Kind && !f.Kind.Network() {
					t.Fatalf("%v overlaps %v in %v", f, g, s)
				}
			}
		}
	})
}

func TestTwoNodesAlwaysStay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		config := anyConfig(t)
		s, going := mustPlan(t, config), map[time.Duration][]int{}
		for _, f := range s.Faults {
			if i := f.Nodes[0]; f.Kind.Changes() && i < config.Nodes && !slices.Contains(going[f.End], i) {
				if going[f.End] = append(going[f.End], i); config.Nodes-len(going[f.End]) < 2 {
					t.Fatalf("%v leaves too few in %v", f, s)
				}
			}
		}
	})
}

func TestALongScheduleHasEveryShape(t *testing.T) {
	config := Config{Seed: 1, Nodes: 5, Duration: 3 * time.Hour, Calm: time.Minute}
	seen := map[string]bool{}
	var busyUntil time.Duration
	for _, f := range mustPlan(t, config).Faults {
		for shape, is := range map[string]bool{
			string(f.Kind):   true,
			"bridge":         f.Kind == Partition && len(f.Nodes)+len(f.Peers) < 5,
			"clean split":    f.Kind == Partition && len(f.Nodes)+len(f.Peers) == 5,
			"blackout":       f.Kind == Crash && len(f.Nodes) == 5,
			"dead joiner":    f.Kind == Remove && f.Nodes[0] >= 5,
			"crashed joiner": f.Kind == Crash && slices.Max(f.Nodes) >= 5,
			"double join":    f.Kind == Join && f.Nodes[0] > 5,
			"slow clock":     f.Kind == Skew && f.Amount < 0,
			"overlap":        f.Start < busyUntil,
			"calm":           f.Start >= busyUntil+config.Calm,
		} {
			seen[shape] = seen[shape] || is
		}
		busyUntil = max(busyUntil, f.End)
	}
	for shape, was := range seen {
		if !was {
			t.Errorf("there is no %s", shape)
		}
	}
	for _, k := range AllKinds() {
		if !seen[string(k)] {
			t.Errorf("there is no %s", k)
		}
	}
	if a, b := mustPlan(t, Config{Seed: 1, Nodes: 5}), mustPlan(t, Config{Seed: 2, Nodes: 5}); reflect.DeepEqual(a.Faults, b.Faults) {
		t.Error("two seeds give one schedule")
	}
}

func TestOneNodeKeepsItsData(t *testing.T) {
	for _, f := range mustPlan(t, Config{Nodes: 1, Duration: 10 * time.Minute}).Faults {
		if f.Kind.Network() || f.Kind.Destroys() || f.Kind.Changes() {
			t.Errorf("one node was given %v", f)
		}
	}
}

func TestBadConfigs(t *testing.T) {
	for want, config := range map[string]Config{
		"at least one node":   {},
		`no fault "flood"`:    {Nodes: 3, Kinds: []Kind{"flood"}},
		"more than one node":  {Nodes: 1, Kinds: []Kind{Partition}},
		"more than two nodes": {Nodes: 2, Kinds: []Kind{Leave, Remove, Replace}},
		"duration (-1s)":      {Nodes: 3, Duration: -time.Second},
		"be at least 100ms":   {Nodes: 3, Storm: shortest - 1},
		"and calm (1ms) must": {Nodes: 3, Calm: time.Millisecond},
	} {
		if _, err := Plan(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q", config, err, want)
		}
	}
}

func TestSkewSpansEverySetting(t *testing.T) {
	s := Schedule{Faults: []Fault{{Kind: Skew, Amount: time.Hour}, {Kind: Delay, Amount: 5 * time.Hour}, {Kind: Skew, Amount: -time.Minute}}}
	if got := s.Skew(); got != time.Hour+time.Minute {
		t.Errorf("the skew is %v", got)
	}
}
