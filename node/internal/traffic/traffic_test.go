package traffic

import (
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/shoal/shoal/client/wire"
)

func TestRequestsCountByMethodAndOutcome(t *testing.T) {
	m := NewMeter()
	m.Answered(wire.MethodGet, nil, time.Millisecond)
	m.Answered(wire.MethodGet, nil, 2*time.Millisecond)
	m.Answered(wire.MethodPut, wire.Fail(wire.Code_BUSY, "full"), time.Hour)
	m.Answered(wire.MethodPut, wire.Fail(-7, "of a later release"), 0)
	m.Answered(200, nil, 0)
	want := map[string]map[string]uint64{
		"get": {"ok": 2}, "put": {"ok": 0, "busy": 1, "internal": 1}, "delete": {"ok": 0}, "scan": {"ok": 0}, "incr": {"ok": 0},
	}
	report := m.Report()
	for _, method := range report.Methods {
		if !maps.Equal(method.Outcomes, want[method.Name]) {
			t.Errorf("%s: %v, want %v", method.Name, method.Outcomes, want[method.Name])
		}
	}
	if sum := report.Methods[0].LatencySumUs; sum != 3000 || len(report.Methods) != len(want) {
		t.Errorf("gets took %d us in all, and there are %d methods", sum, len(report.Methods))
	}
	for code := range wire.Code_name {
		if code >= codeSlots {
			t.Errorf("%v has no slot", wire.Code(code))
		}
	}
}

func TestALatencyFallsBetweenItsBounds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		us := rapid.OneOf(rapid.Uint64Range(0, 20e6), rapid.SampledFrom(latencyBoundsUs[:])).Draw(t, "us")
		m := NewMeter()
		m.Answered(wire.MethodGet, nil, time.Duration(us)*time.Microsecond)
		report := m.Report()
		slot, bounds := slices.Index(report.Methods[0].LatencyCounts, 1), report.LatencyBoundsUs
		if slot < 0 || slot > 0 && us <= bounds[slot-1] || slot < len(bounds) && us > bounds[slot] {
			t.Fatalf("%d us is in slot %d of %v", us, slot, bounds)
		}
	})
}

func TestCountingAllocatesNothing(t *testing.T) {
	m := NewMeter()
	if n := testing.AllocsPerRun(100, func() { m.Answered(wire.MethodPut, nil, time.Millisecond) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
