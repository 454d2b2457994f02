//go:build planted

package seeds

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoal/shoal/chaos/check"
)

// A bug is a change to one place in the production code. All are compiled into
// one copy of this package's tests, through an overlay, and PLANTED in the new
// text is true only in a run that asks for that bug.
type bug struct {
	name, file string
	old, new   string
	breaks     check.Promise
}

var bugs = []bug{{
	name: "a merge drops a sibling", breaks: check.NothingLost,
	file: "vclock/merge.go",
	old:  `slices.SortFunc(out.Versions,`,
	new:  `if PLANTED && len(out.Versions) > 1 { out.Versions = out.Versions[1:] }; slices.SortFunc(out.Versions,`,
}, {
	name: "a node reuses its actor after a restart", breaks: check.NothingLost,
	file: "node/internal/replica/marks.go",
	old:  `{ return vclock.Actor(m.actor.Load()) }`,
	new:  `{ if PLANTED { a := vclock.Actor(1); for _, r := range m.path { a = 31*a + vclock.Actor(r) }; return a }; return vclock.Actor(m.actor.Load()) }`,
}, {
	name: "a tombstone is purged before every owner has it", breaks: check.NothingReturns,
	file: "node/internal/replica/replica.go",
	old:  `now, late, f := r.epochs.Admit(readIn)`,
	new:  `now, late, f := r.epochs.Admit(readIn); if PLANTED && f == nil { return store.Change{Record: held.Merge(rec, now).Prune(vclock.Horizon{Epoch: now + vclock.Lag})}, nil }`,
}, {
	name: "a quorum counts the coordinator twice", breaks: check.Fresh,
	file: "node/internal/coord/quorum/quorum.go",
	old:  `c.Owners++`,
	new:  `c.Owners++; if PLANTED && v.Member == t.votes[0].Member { c.Owners++ }`,
}, {
	name: "a write in doubt is reported as refused", breaks: check.NothingInvented,
	file: "node/internal/coord/write.go",
	old:  `w.missed(wire.Code_INDETERMINATE,`,
	new:  `w.missed(map[bool]wire.Code{false: wire.Code_INDETERMINATE, true: wire.Code_TOO_LARGE}[PLANTED],`,
}, {
	name: "a replica stores other bytes than it was sent", breaks: check.Convergent,
	file: "node/internal/coord/answer.go",
	old:  `item, err = c.Replica.Merge(`,
	new:  `if PLANTED && len(rec.Versions) == 1 && len(rec.Versions[0].Value) > 0 { rec.Versions[0].Value = []byte("garbled") }; item, err = c.Replica.Merge(`,
}, {
	name: "a change ends with no fill", breaks: check.Fresh,
	file: "node/internal/rebalance/fill.go",
	old:  `if err := s.Healer.Fill(`,
	new:  `if PLANTED { s.filled.Store(&s.term); return nil }; if err := s.Healer.Fill(`,
}, {
	name: "a newcomer counts for the old table too", breaks: check.Fresh,
	file: "node/internal/coord/plan.go",
	old:  `if placement.Settled.Owns(id, p) {`,
	new:  `if PLANTED || placement.Settled.Owns(id, p) {`,
}}

func TestPlantedBugsAreCaught(t *testing.T) {
	binary := buildWithBugs(t)
	run := func(t *testing.T, bug string, seed int) (output string, err error) {
		cmd := exec.CommandContext(t.Context(), binary, "-test.run=^TestSeeds$", "-test.timeout=2m")
		cmd.Env = append(os.Environ(), "SHOAL_PLANTED="+bug, fmt.Sprint("SHOAL_SEEDS=", seed))
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	if output, err := run(t, "", 1); err != nil {
		t.Fatalf("with no bug at work: %v\n%s", err, output)
	}
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			const seeds = 20
			var output string
			for seed := 1; seed <= seeds; seed++ {
				output, _ = run(t, b.name, seed)
				for line := range strings.Lines(output) {
					if strings.Contains(line, fmt.Sprintf("breaks %q", b.breaks)) {
						t.Logf("seed %d: %s", seed, strings.TrimSpace(line))
						return
					}
				}
			}
			t.Errorf("none of %d seeds broke %q; the last gave:\n%s", seeds, b.breaks, output)
		})
	}
}

func buildWithBugs(t *testing.T) (binary string) {
	root, err := filepath.Abs("../../..")
	must(t, err)
	dir, replace := t.TempDir(), map[string]string{}
	for i, b := range bugs {
		path := filepath.Join(root, b.file)
		source, err := os.ReadFile(path)
		must(t, err)
		if n := strings.Count(string(source), b.old); n != 1 || replace[path] != "" {
			t.Fatalf("%s has %q %d times; plant %q anew, at a text that comes once in a file with no other bug", b.file, b.old, n, b.name)
		}
		flag := fmt.Sprint("planted", i)
		text := strings.Replace(string(source), b.old, strings.ReplaceAll(b.new, "PLANTED", flag), 1)
		text = strings.Replace(text, "\nimport ", "\nimport plantedos \"os\"; import ", 1)
		text += fmt.Sprintf("\nvar %s = plantedos.Getenv(\"SHOAL_PLANTED\") == %q\n", flag, b.name)
		replace[path] = filepath.Join(dir, flag+".go")
		must(t, os.WriteFile(replace[path], []byte(text), 0o600))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600))
	binary = filepath.Join(dir, "seeds.test")
	if out, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", filepath.Join(dir, "overlay.json"), "-o", binary).CombinedOutput(); err != nil {
		t.Fatalf("the planted bugs do not compile: %v\n%s", err, out)
	}
	return binary
}
