package eval

import (
	"strings"
	"testing"

	"github.com/shoal/shoal/client/wire"
)

// Nothing meters or interrupts the type checker, so its work must follow the text.
func TestTypesDoNotGrowAlongAChain(t *testing.T) {
	for _, tc := range []struct{ start, link string }{
		{"[1]", ".map(x, {x: x})"},
		{"optional.of(1)", ".optMap(x, {x: x})"},
		{"[1]", ".map(x, [[[[[[[[x]]]]]]]])"},
	} {
		work := func(links int) float64 {
			return testing.AllocsPerRun(1, func() {
				if _, f := New(&wire.QueryRequest{Select: list{tc.start + strings.Repeat(tc.link, links)}}); f != nil {
					t.Fatalf("%s: %v", tc.link, f)
				}
			})
		}
		if short, long := work(4), work(8); long > 3*short {
			t.Errorf("%s: 4 of them take %.0f allocations to compile, and 8 take %.0f", tc.link, short, long)
		}
	}
}

func TestMacrosStillSeeTheirVariables(t *testing.T) {
	q := &wire.QueryRequest{Select: list{`value.?n.optMap(x, x + 1)`, `value.?none.optMap(x, x + 1)`, `key.split("").map(x, {x: x})`, `{"a": 1}.exists(k, k == "a")`}}
	if got, s, f := run(q, list{`{"n":1}`}); got != `2 null [{"k":"k"},{"0":"0"}] true` {
		t.Errorf("got %s, %v, %v", got, s, f)
	}
}

func TestATimeZoneIsChargedFor(t *testing.T) {
	q := &wire.QueryRequest{Select: list{`value.map(x, timestamp(x).getHours("+01:00"))`}}
	if got, s, f := run(q, list{`[0]`}); got != "[1]" {
		t.Errorf("once: %s, %v, %v", got, s, f)
	}
	if _, _, f := run(q, list{"[" + strings.Repeat("0,", 3000) + "0]"}); f.GetCode() != wire.Code_TOO_LARGE {
		t.Errorf("3,000 times: %v", f)
	}
}

func TestThePrecisionOfFormatIsLimited(t *testing.T) {
	q := &wire.QueryRequest{Select: list{`size(value.format([1.0]))`}}
	if got, s, f := run(q, list{`"%.100f"`, `"%.9999999f"`}); got != "102" || !strings.Contains(s.GetFailure(), "precision") {
		t.Errorf("got %s, %v, %v", got, s, f)
	}
}
