package main

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func mustChoose(t *testing.T, suites []string, given shape) []benchCase {
	t.Helper()
	cases, err := chooseCases(suites, given)
	if err != nil {
		t.Fatal(err)
	}
	return cases
}

func TestCasesShareAClusterOnlyIfTheyLeaveItsKeysAlone(t *testing.T) {
	heats := intoHeats(mustChoose(t, []string{"one-caller", "new-keys", "million", "zipfian"}, shape{workloads: []string{"writes", "inserts"}}))
	want := "[[writes, 1 caller writes writes, zipfian] [inserts, 1 caller inserts inserts, zipfian] [writes, 1,000,000 keys] [inserts, 1,000,000 keys]]"
	if got := fmt.Sprint(heats); got != want {
		t.Errorf("heats %s, want %s", got, want)
	}
}

func TestEveryCaseOfTheSuitesHasItsOwnName(t *testing.T) {
	seen := map[string]bool{}
	for _, c := range mustChoose(t, []string{"all"}, shape{}) {
		if seen[c.String()] || c.Keys*c.ValueBytes > 256<<20 {
			t.Errorf("%s is there twice, or is too large", c)
		}
		seen[c.String()] = true
	}
}

func TestEachInterfaceIsComparedWithItsLike(t *testing.T) {
	rep := report{
		Systems: []system{shoalSystem(), shoalHTTPSystem(), etcdHTTPSystem(), shoalGRPCSystem(), etcdGRPCSystem()},
		Cases:   mustChoose(t, nil, shape{}),
	}
	for i, rate := range []float64{1000, 300, 100, 400, 200} {
		rep.Samples = append(rep.Samples, sample{System: rep.Systems[i].Name, OpsPerSecond: rate})
	}
	var ratios []float64
	for _, r := range rep.rows() {
		ratios = append(ratios, r.ratio)
	}
	if want := []float64{0, 0, 3, 0, 2}; !slices.Equal(ratios, want) {
		t.Errorf("ratios %v, want %v", ratios, want)
	}
}

func TestReportSumsUpTheRounds(t *testing.T) {
	rep := report{
		Systems: []system{shoalSystem(), etcdSystem(), natsSystem()},
		Cases:   mustChoose(t, []string{cachedSuite, "one-caller", kill, "million"}, shape{workloads: []string{"reads"}}),
		Samples: []sample{
			{Case: 1, System: shoalName, P50Millis: 2}, {Case: 1, System: "etcd", P50Millis: 1}, {Case: 1, System: "nats", P50Millis: 8},
			{Case: 2, System: shoalName}, {Case: 2, System: "etcd", Errors: 30, Slow: 20}, {Case: 2, System: "nats", Slow: 70},
			{Case: 3, System: shoalName, OpsPerSecond: 5}, {Case: 3, System: "etcd", Round: 1, Errors: 7, SampleError: "no space"},
		},
	}
	for name, rates := range map[string][]float64{shoalName: {900, 100, 600}, "etcd": {400, 100, 150, 250}, "nats": {300}} {
		for _, rate := range rates {
			rep.Samples = append(rep.Samples, sample{
				System: name, OpsPerSecond: rate, P50Millis: rate / 100, P99Millis: rate / 10, Attempts: 1e5,
				footprint: footprint{PeakAnonBytes: int64(rate) * 1e6, NodeCPUSeconds: 1.5, DriverCPUSeconds: 0.2},
			})
		}
	}
	rows := rep.rows()
	picture := chart(rows)
	text := rep.markdown(rows) + picture
	for _, want := range []string{
		"| reads | shoal | 600 | 100–900 | 6.000 | 60.00 | 0 | 0 | 900 | 15.0 | 2.0 |  |",
		"|  | etcd | 200 | 100–400 | 2.000 | 20.00 | 0 | 0 | 400 | 15.0 | 2.0 | 3.00x |",
		etcdSystem().Reads,
		">2.00x vs nats<", ">0.50x (p50) vs etcd<", ">50.00x (failed or slow) vs etcd<", ">no result<",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
	if err := xml.Unmarshal([]byte(picture), new(struct{})); err != nil {
		t.Errorf("the chart: %v", err)
	}
	const want = `etcd in reads, 1,000,000 keys: round 1 had 7 errors, 0 of them wrong values, such as "no space"`
	if err := verdict(rows); err == nil || err.Error() != want {
		t.Errorf("verdict: %v", err)
	}
}
