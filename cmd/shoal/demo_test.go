package main

import (
	"os"
	"regexp"
	"testing"
)

// withTempDir returns a directory for a command's temporary files, and checks
// at the end of the test that none is left.
func withTempDir(t *testing.T) (variable string) {
	dir := t.TempDir()
	t.Cleanup(func() {
		if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
			t.Errorf("the command left %v (%v)", left, err)
		}
	})
	return "TMPDIR=" + dir
}

func TestDemo(t *testing.T) {
	t.Parallel()
	cmd := command(t, "demo")
	cmd.Env, cmd.Stderr = append(cmd.Env, withTempDir(t)), t.Output()
	out, err := cmd.Output()
	must(t, err)
	story := regexp.MustCompile(`(?s)\[milk tea\] +╳ n\d \[eggs tea\].*unavailable: 1 of 2 .*( +n\d \[eggs tea\]\[milk tea\]){3}.*( +n\d \[eggs milk tea\]){3}`)
	if !story.Match(out) {
		t.Errorf("the demo printed:\n%s", out)
	}
}
