package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// TestMain lets the test binary stand in for peerbench as an embedded node.
func TestMain(m *testing.M) {
	if os.Getenv(nodeVariable) != "" {
		main()
		return
	}
	m.Run()
}

// brief runs a tiny race, and checks that it leaves no data and no process.
func brief(ctx context.Context, t *testing.T, progress io.Writer, args ...string) (string, error) {
	t.Helper()
	dir := t.TempDir()
	var out bytes.Buffer
	cmd := newCommand()
	cmd.SetOut(&out)
	cmd.SetErr(progress)
	cmd.SetArgs(append([]string{"--data", dir, "--rounds=1", "--keys=300", "--callers=8", "--warmup=0", "--duration=100ms"}, args...))
	err := cmd.ExecuteContext(ctx)
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("data left behind: %v, %v", left, err)
	}
	if left := children(); len(left) > 0 {
		t.Errorf("processes left behind: %v", left)
	}
	return out.String(), err
}

func children() (paths []string) {
	all, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range all {
		if status, _ := os.ReadFile(path); bytes.Contains(status, fmt.Appendf(nil, "\nPPid:\t%d\n", os.Getpid())) {
			paths = append(paths, path)
		}
	}
	return paths
}

func TestEverySystemFinishesARace(t *testing.T) {
	for _, sys := range allSystems() {
		t.Run(sys.Name, func(t *testing.T) {
			if _, err := exec.LookPath(sys.needs); sys.needs != "" && err != nil {
				t.Skip(err)
			}
			out, err := brief(t.Context(), t, io.Discard, "--json", "--systems", sys.Name)
			if err != nil {
				t.Fatal(err)
			}
			var rep report
			if err := json.Unmarshal([]byte(out), &rep); err != nil || len(rep.Rows) != 3 {
				t.Fatalf("%v in %s", err, out)
			}
			for _, r := range rep.Rows {
				if r.System != sys.Name || r.P50Millis <= 0 || r.PeakAnonBytes <= 0 || r.TotalErrors != 0 {
					t.Errorf("%+v", r)
				}
			}
		})
	}
}

// onWrite calls a function whenever progress is reported.
type onWrite func()

func (f onWrite) Write(p []byte) (int, error) { f(); return len(p), nil }

func TestAnInterruptedRaceCleansUp(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	running := 0
	out, err := brief(ctx, t, onWrite(func() { running = len(children()); cancel() }), "--systems=etcd")
	if !errors.Is(err, context.Canceled) || out != "" || running != nodeCount {
		t.Errorf("error %v and report %q after interrupting %d nodes", err, out, running)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	t.Setenv("PATH", "")
	for args, want := range map[string]string{
		"--systems=riak":        `unknown system "riak"`,
		"--systems=etcd,etcd":   "twice",
		"--systems=":            "--systems is empty",
		"--systems=valkey":      "install valkey-server",
		"--workloads=scans":     `unknown workload "scans"`,
		"--rounds=0":            "0 rounds",
		"--callers=0":           "0 callers",
		"--value-bytes=3":       "too short",
		"--data=/no/such/place": "make a directory",
		"--shoal=/no/such/file": "/no/such/file",
	} {
		if _, err := brief(t.Context(), t, io.Discard, args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want one with %q", args, err, want)
		}
	}
}

func TestEachSystemTakesEachPlace(t *testing.T) {
	var orders []string
	for round := range 4 {
		orders = append(orders, string(rotated([]byte("abc"), round)))
	}
	if want := []string{"abc", "bca", "cab", "abc"}; !slices.Equal(orders, want) {
		t.Errorf("orders %v, want %v", orders, want)
	}
}

func TestEachInterfaceIsComparedWithItsLike(t *testing.T) {
	systems := []system{shoalSystem(), shoalHTTPSystem(), etcdHTTPSystem(), shoalGRPCSystem(), etcdGRPCSystem()}
	var samples []sample
	for i, rate := range []float64{1000, 300, 100, 400, 200} {
		samples = append(samples, sample{System: systems[i].Name, Workload: "reads", OpsPerSecond: rate, footprint: footprint{PeakAnonBytes: []int64{0}}})
	}
	var ratios []float64
	for _, r := range newReport(options{Workloads: []string{"reads"}}, systems, samples).Rows {
		ratios = append(ratios, r.ShoalRatio)
	}
	if want := []float64{0, 0, 3, 0, 2}; !slices.Equal(ratios, want) {
		t.Errorf("ratios %v, want %v", ratios, want)
	}
}

func TestReportSumsUpTheRounds(t *testing.T) {
	var samples []sample
	for name, rates := range map[string][]float64{shoalName: {900, 100, 600}, "etcd": {400, 100, 150, 250}} {
		for _, rate := range rates {
			samples = append(samples, sample{
				System: name, Workload: "reads", OpsPerSecond: rate, P50Millis: rate / 100, P99Millis: rate / 10,
				footprint: footprint{PeakAnonBytes: []int64{1, int64(rate) * 1e6, 2}, NodeCores: 1.5, DriverCores: 0.25},
			})
		}
	}
	samples = append(samples,
		sample{System: shoalName, Workload: "writes", OpsPerSecond: 50, footprint: footprint{PeakAnonBytes: []int64{0}}},
		sample{System: "etcd", Workload: "writes", Errors: 7, SampleError: "no space", footprint: footprint{PeakAnonBytes: []int64{0}}})
	rep := newReport(options{Workloads: []string{"reads", "writes"}}, []system{etcdSystem(), shoalSystem()}, samples)

	var out strings.Builder
	if err := rep.writeText(&out); err != nil {
		t.Fatal(err)
	}
	text := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{
		"reads etcd 200 100 400 2.00 20.00 400 1.50 0.25 0 3.00x",
		"reads shoal 600 100 900 6.00 60.00 900 1.50 0.25 0 -",
		"writes etcd 0 0 0 0.00 0.00 0 0.00 0.00 7 -",
		etcdSystem().Reads,
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, &out)
		}
	}
	if err := rep.verdict(); err == nil || err.Error() != `etcd had 7 errors in writes, such as "no space"` {
		t.Errorf("verdict: %v", err)
	}
}
