package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos/history"
	"github.com/shoal/shoal/chaos/nemesis"
	"github.com/shoal/shoal/cmd/internal/trial"
	"github.com/shoal/shoal/node"
)

// A chaosRun is shoal chaos on three nodes, each started by a script that notes
// its process id.
type chaosRun struct {
	*exec.Cmd
	dir            string
	stdout, stderr bytes.Buffer
}

// startChaos runs beforeServe, in a shell, before each start of a node. $5 is
// then its data directory.
func startChaos(t *testing.T, beforeServe string, flags ...string) *chaosRun {
	r := &chaosRun{dir: t.TempDir()}
	script := fmt.Sprintf("#!/bin/sh\nif [ $1 = serve ]; then echo $$ >>\"$0.pids\"; %s\nfi\nexec shoal \"$@\"\n", beforeServe)
	must(t, os.WriteFile(filepath.Join(r.dir, "node"), []byte(script), 0o700))
	r.Cmd = command(t, append([]string{"chaos", "--nodes", "3", "--binary", "./node"}, flags...)...)
	r.Dir, r.Env, r.Stdout, r.Stderr = r.dir, append(r.Env, withTempDir(t)), &r.stdout, &r.stderr
	must(t, r.Start())
	return r
}

func (r *chaosRun) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(r.dir, name)) // a missing file is an empty one
	return string(text)
}

func (r *chaosRun) pids(t *testing.T) (pids []int) {
	for word := range strings.FieldsSeq(r.read("node.pids")) {
		pid, err := strconv.Atoi(word)
		must(t, err)
		pids = append(pids, pid)
	}
	return pids
}

// finish checks the exit status, and that every node has ended.
func (r *chaosRun) finish(t *testing.T, status int) {
	t.Helper()
	if err := r.Wait(); r.ProcessState.ExitCode() != status {
		t.Fatalf("got %v, want exit status %d:\n%s%s", err, status, &r.stdout, &r.stderr)
	}
	for _, pid := range r.pids(t) {
		if syscall.Kill(pid, 0) == nil {
			t.Errorf("process %d still runs", pid)
		}
	}
}

func wantMatches(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("no match for %q in:\n%.4000s", pattern, text)
		}
	}
}

// seedFor returns the flags for the first schedule of three nodes that suits a test.
func seedFor(t *testing.T, duration time.Duration, kinds []nemesis.Kind, suits func([]nemesis.Fault) bool) []string {
	for seed := range uint64(100_000) {
		s, err := nemesis.Plan(nemesis.Config{Seed: seed, Nodes: 3, Duration: duration, Kinds: kinds})
		if must(t, err); suits(s.Faults) {
			names := strings.ReplaceAll(strings.Trim(fmt.Sprint(kinds), "[]"), " ", ",")
			return []string{"--seed", fmt.Sprint(seed), "--duration", duration.String(), "--faults", names}
		}
	}
	t.Fatal("no seed gives such a schedule")
	return nil
}

func TestChaosPassesASoundCluster(t *testing.T) {
	t.Parallel()
	flags := seedFor(t, 6*time.Second, trial.Kinds(), func(faults []nemesis.Fault) bool {
		longest := map[nemesis.Kind]time.Duration{}
		for _, f := range faults {
			longest[f.Kind] = max(longest[f.Kind], f.End-f.Start)
		}
		return longest[nemesis.Partition] > 3*time.Second && min(longest[nemesis.Crash], longest[nemesis.Pause], longest[nemesis.Restart], longest[nemesis.Wipe]) > 0
	})
	r := startChaos(t, ":", append(flags, "--evidence", "kept")...)
	r.finish(t, exitDone)
	const peakOfDifferences = `class="name"[^>]*>([2-9]|\d\d+)<`
	wantMatches(t, r.stdout.String(), `acknowledged, [1-9]\d* failed`, `hints stored +[1-9]`, `siblings made +[1-9]`, `keys repaired +[1-9]`, `tombstones purged +[1-9]`,
		`judged +[1-9]\d* durable writes and [1-9]`, `Every promise was kept`)
	wantMatches(t, r.read("shoal-chaos.html"), `Every promise was kept`, `all keys equal`, peakOfDifferences)
	wantMatches(t, r.read("kept/a.log"), `serving`)
	_, err := history.Load(strings.NewReader(r.read("kept/history.json")))
	must(t, err)
}

func TestChaosCatchesDisksThatForget(t *testing.T) {
	t.Parallel()
	flags := seedFor(t, 3*time.Second, []nemesis.Kind{nemesis.Crash}, func(faults []nemesis.Fault) bool {
		return slices.ContainsFunc(faults, func(f nemesis.Fault) bool { return len(f.Nodes) == 3 && f.Start > 2*time.Second })
	})
	r := startChaos(t, `rm -rf "$5"`+node.StoreDir("/"), append(flags, "--json")...)
	r.finish(t, exitFailure)
	wantMatches(t, r.stdout.String(), `^{"passed":false,.*"violations":[1-9]`)
	wantMatches(t, r.stderr.String(), `breaks "nothing acknowledged is lost"`, `again: shoal chaos --nodes 3 --duration 3s --seed \d+ --faults crash`)
	wantMatches(t, r.read("shoal-chaos.html"), `A promise was broken`, `Broken: nothing acknowledged is lost`)
}

// awaitFrozen returns once a run has frozen one of its nodes, with the id of another.
func awaitFrozen(t *testing.T) (r *chaosRun, running int) {
	r = startChaos(t, ":", seedFor(t, time.Minute, []nemesis.Kind{nemesis.Pause}, func(faults []nemesis.Fault) bool {
		return faults[0].Start < time.Second && faults[0].End > 10*time.Second
	})...)
	eventually(t, "a node to be frozen", func() bool {
		pids := r.pids(t)
		i := slices.IndexFunc(pids, func(pid int) bool {
			stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
			return bytes.Contains(stat, []byte(") T "))
		})
		if i >= 0 {
			running = pids[(i+1)%len(pids)]
		}
		return i >= 0
	})
	return r, running
}

func TestChaosCleansUpWhenInterrupted(t *testing.T) {
	t.Parallel()
	r, _ := awaitFrozen(t)
	must(t, r.Process.Signal(os.Interrupt))
	r.finish(t, exitFailure)
	wantMatches(t, r.stderr.String(), `interrupted`)
	if _, err := os.Stat(filepath.Join(r.dir, "shoal-chaos.html")); err == nil {
		t.Error("there is a report, though there was no verdict")
	}
}

func TestChaosFailsWhenANodeDiesByItself(t *testing.T) {
	t.Parallel()
	r, running := awaitFrozen(t)
	must(t, syscall.Kill(running, syscall.SIGKILL))
	r.finish(t, exitFailure)
	wantMatches(t, r.stdout.String(), `FAILED, with `)
	wantMatches(t, r.stderr.String(), `[abc] has ended \(signal: killed\)`)
	wantMatches(t, r.read("shoal-chaos.html"), `did not come through`, `replicas converge: not judged`)
}

func TestChaosRefusesBadFlagsBeforeItStartsANode(t *testing.T) {
	t.Parallel()
	for flag, status := range map[string]int{
		"--nodes=2": exitUsage, "--nodes=16": exitUsage, "--duration=999ms": exitUsage, "--duration=61m": exitUsage,
		"--faults=skew": exitUsage, "--report=no/such.html": exitFailure, "--evidence=node": exitFailure,
	} {
		r := startChaos(t, ":", flag)
		r.finish(t, status)
		name, _, _ := strings.Cut(flag, "=")
		if wantMatches(t, r.stderr.String(), name); len(r.pids(t)) > 0 {
			t.Errorf("%s started nodes", flag)
		}
	}
}
