package main

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestEveryMeasurementRunsAtASmallScale(t *testing.T) {
	var out strings.Builder
	b := bench{binary: filepath.Join(t.TempDir(), "shoal"), dir: t.TempDir(), scale: 0.005, out: &out}
	if output, err := exec.Command("go", "build", "-o", b.binary, "../shoal").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if err := run(t.Context(), b, []string{"idle", "repair", "catchup", "loaded", "join", "query"}); err != nil {
		t.Fatal(err)
	}
	// The least is the joiner's share of the partitions, whose keys vary a little.
	for _, want := range []string{"of a core", "10 records moved", "catch-up on 1000 writes: written", "x normal", `(0\.9|1\.0)\dx the least possible`, "join of a fifth", "5000 JSON rows in 100 groups, by a query"} {
		if !regexp.MustCompile(want).MatchString(out.String()) {
			t.Errorf("the output lacks %q:\n%s", want, &out)
		}
	}
}
