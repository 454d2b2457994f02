package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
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
	shoal := filepath.Join(t.TempDir(), "shoal")
	if err := buildShoal(t.Context(), shoal); err != nil {
		t.Fatal(err)
	}
	for _, sys := range allSystems() {
		t.Run(sys.Name, func(t *testing.T) {
			if _, err := exec.LookPath(sys.needs); sys.needs != "" && err != nil {
				t.Skip(err)
			}
			workloads, rounds := "50/50", 1
			want := 1
			switch sys.Name {
			case shoalName, "etcd":
				workloads, rounds, want = "ycsb-d,ycsb-e", 2, 2
			case "nats": // which cannot scan
				workloads, rounds = "ycsb-d,ycsb-e", 2
			}
			saved := filepath.Join(t.TempDir(), "run.json")
			out, err := brief(t.Context(), t, io.Discard, "--json", saved, "--shoal", shoal, "--systems", sys.Name, "--workloads", workloads, fmt.Sprint("--rounds=", rounds))
			if err != nil {
				t.Fatal(err)
			}
			rep, err := readReport(saved)
			if err != nil || len(rep.Samples) != want*rounds {
				t.Fatalf("%v in %s", err, out)
			}
			for _, s := range rep.Samples {
				if s.System != sys.Name || s.P50Millis <= 0 || s.PeakAnonBytes <= 0 || s.Errors != 0 {
					t.Errorf("%+v", s)
				}
			}
			if again, err := brief(t.Context(), t, io.Discard, "--from", saved); err != nil || again != out {
				t.Errorf("%v, and from the file\n%s\nnot\n%s", err, again, out)
			}
		})
	}
}

func TestLosingTheLeaderHoldsUpWrites(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "run.json")
	out, err := brief(t.Context(), t, io.Discard, "--json", saved, "--systems=etcd", "--workloads=writes", "--faults=kill", "--rates=50", "--callers=50", "--duration=600ms")
	if err != nil {
		t.Fatal(err)
	}
	// No election starts within a second, so every write after the kill is held up.
	if rep, err := readReport(saved); err != nil || rep.Samples[0].Attempts != 30 || rep.Samples[0].Errors+rep.Samples[0].Slow < 10 {
		t.Errorf("%v in\n%s", err, out)
	}
}

func TestASystemThatFailsDoesNotEndTheRace(t *testing.T) {
	out, err := brief(t.Context(), t, io.Discard, "--shoal=false", "--systems=shoal,etcd", "--workloads=reads")
	if err == nil || !strings.Contains(out, "| shoal | failed |") || !regexp.MustCompile(`\| etcd \| [0-9]`).MatchString(out) {
		t.Errorf("error %v after\n%s", err, out)
	}
}

// onWrite calls a function whenever progress is reported.
type onWrite func()

func (f onWrite) Write(p []byte) (int, error) { f(); return len(p), nil }

func TestAnInterruptedRaceCleansUp(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	running := 0
	out, err := brief(ctx, t, onWrite(func() {
		if running = len(children()); running > 0 {
			cancel()
		}
	}), "--systems=etcd")
	if !errors.Is(err, context.Canceled) || out != "" || running != replicas {
		t.Errorf("error %v and report %q after interrupting %d nodes", err, out, running)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	t.Setenv("PATH", "")
	for args, want := range map[string]string{
		"--systems=riak":         `unknown system "riak"`,
		"--systems=etcd,etcd":    "twice",
		"--systems=":             "--systems is empty",
		"--systems=valkey":       "install valkey-server",
		"--workloads=scans":      `unknown workload "scans"`,
		"--suites=quick":         `unknown suite "quick"`,
		"--nodes=4":              "use 3 or 5",
		"--faults=flood":         `unknown fault "flood"`,
		"--values=zeros":         `unknown kind of value "zeros"`,
		"--distributions=normal": `unknown distribution "normal"`,
		"--rates=-1":             "a rate of -1",
		"--json=/no/such/run":    "/no/such/run",
		"--from=main.go":         "not a file of --json",
		"--rounds=0":             "0 rounds",
		"--callers=0":            "0 callers",
		"--value-bytes=3":        "too short",
		"--data=/no/such/place":  "make a directory",
		"--shoal=/no/such/file":  "/no/such/file",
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
