package main

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestAFloodIsPartlyServedAndPartlyRefused(t *testing.T) {
	var out strings.Builder
	b := bench{
		binary: filepath.Join(t.TempDir(), "shoal"), dir: t.TempDir(), out: &out,
		workload: "50/50", nodes: 2, keys: 2000, valueBytes: 100, factor: 50, duration: 1200 * time.Millisecond,
	}
	if output, err := exec.Command("go", "build", "-o", b.binary, "../shoal").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if err := b.run(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{` [1-9]\d* served/s \(\d+% of peak\)`, ` [1-9]\d* refused as busy`, `recovery: p99`} {
		if !regexp.MustCompile(want).MatchString(out.String()) {
			t.Errorf("the output does not match %q:\n%s", want, &out)
		}
	}
}
