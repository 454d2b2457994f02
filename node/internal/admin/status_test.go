package admin

import (
	"slices"
	"strings"
	"testing"

	"github.com/shoal/shoal/client/wire"
)

func TestJudgeBlamesEachFaultOnce(t *testing.T) {
	for name, test := range map[string]struct {
		fault         func(a, b *wire.MemberStatus)
		allUp         bool
		heldBy        []string
		problem, note string
	}{
		"none":     {fault: func(_, _ *wire.MemberStatus) {}, allUp: true},
		"down":     {fault: func(a, b *wire.MemberStatus) { a.Unreachable, b.Up = []string{"b"}, false }, heldBy: []string{"b"}, problem: "b is down"},
		"cut off":  {fault: func(a, _ *wire.MemberStatus) { a.Unreachable = []string{"b"} }, problem: "a has no contact with b"},
		"behind":   {fault: func(_, b *wire.MemberStatus) { b.Epoch++ }, allUp: true, heldBy: []string{"a"}},
		"unsure":   {fault: func(_, b *wire.MemberStatus) { b.UnsurePartitions = 7 }, allUp: true, heldBy: []string{"b"}, note: "7 partitions"},
		"its word": {fault: func(_, b *wire.MemberStatus) { b.Problems = []string{"full"} }, allUp: true, problem: "b: full"},
	} {
		a, b := &wire.MemberStatus{Name: "a", Up: true, Swept: true}, &wire.MemberStatus{Name: "b", Up: true, Swept: true}
		test.fault(a, b)
		s := &wire.ClusterStatus{Members: []*wire.MemberStatus{a, b}}
		judge(s)
		says := func(lines []string, words string) bool {
			return len(lines) == min(len(words), 1) && strings.Contains(strings.Join(lines, ""), words)
		}
		if s.AllUp != test.allUp || !slices.Equal(s.EpochHeldBy, test.heldBy) || !says(s.Problems, test.problem) || !says(s.Notes, test.note) {
			t.Errorf("%s: %v", name, s)
		}
	}
}
