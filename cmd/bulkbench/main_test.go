package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheBenchmarkRunsAtASmallScale(t *testing.T) {
	var out strings.Builder
	b := bench{binary: filepath.Join(t.TempDir(), "shoal"), dir: t.TempDir(), rows: 500, out: &out}
	if output, err := exec.Command("go", "build", "-o", b.binary, "../shoal").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if err := b.run(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"256 callers", "peak memory", "of the driver's rate", "backup has", "restore"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the output lacks %q:\n%s", want, &out)
		}
	}
}
