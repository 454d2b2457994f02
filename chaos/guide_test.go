package chaos_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheGuidesExampleRunsInAnotherModule(t *testing.T) {
	const module = "github.com/shoal/shoal"
	root, err := filepath.Abs("..")
	must(t, err)
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(root, name))
		must(t, err)
		return string(text)
	}
	_, example, _ := strings.Cut(read("docs/chaos.md"), "```go\n")
	example, _, _ = strings.Cut(example, "```")

	// Shoal's own requirements and sums stand in for those that go get would fetch.
	dir := t.TempDir()
	for name, text := range map[string]string{"cart_test.go": example, "go.mod": read("go.mod"), "go.sum": read("go.sum")} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	run := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("go %s: %v\n%s", args[0], err, out)
		}
		return string(out)
	}
	run("mod", "edit", "-module=example.com/cart", "-require="+module+"@v0.0.0", "-replace="+module+"="+root)
	output := run("test", "-v", "-vet=off", "-timeout=2m")
	if passed := strings.Count(output, "--- PASS"); passed == 0 || passed != strings.Count(example, "\nfunc Test") {
		t.Errorf("not every test of the guide ran:\n%s", output)
	}
	t.Log(output)
}
