//go:build external

package httpapi_test

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
)

var (
	transcript  = regexp.MustCompile("(?s)```console\n(.*?)```")
	exampleAddr = regexp.MustCompile(`127\.0\.0\.1:\d+`)
)

// TestTheExamplesInTheDocsRun runs each page's transcripts in one shell. Spaces
// and line breaks are all alike, and "..." stands for any text.
func TestTheExamplesInTheDocsRun(t *testing.T) {
	nodes := onLoopback(t, "a", "b", "c")
	addrs := map[string]string{"127.0.0.1:7420": nodes[0].Addr(), "127.0.0.1:7422": nodes[0].HTTPAddr(), "127.0.0.1:7432": nodes[1].HTTPAddr()}
	for _, name := range []string{"http.md", "grpc.md"} {
		t.Run(name, func(t *testing.T) {
			text, err := os.ReadFile("../../../docs/" + name)
			must(t, err)
			var commands, outputs []string
			for _, block := range transcript.FindAllStringSubmatch(string(text), -1) {
				for _, example := range strings.Split("\n"+block[1], "\n$ ")[1:] {
					command, output, _ := strings.Cut(example, "\n")
					commands, outputs = append(commands, command), append(outputs, output)
				}
			}
			if len(commands) == 0 {
				t.Fatal("the page has no examples")
			}
			script := exampleAddr.ReplaceAllStringFunc(strings.Join(commands, "\nprintf '\\0'\n"), func(addr string) string {
				if addrs[addr] == "" {
					t.Fatalf("no node of this test stands for %s", addr)
				}
				return addrs[addr]
			})
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			shell := exec.CommandContext(ctx, "sh", "-c", script)
			shell.Dir = t.TempDir()
			shell.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + shell.Dir}
			printed, _ := shell.CombinedOutput() // some examples fail on purpose, and say so
			got := strings.Split(string(printed), "\x00")
			if len(got) != len(commands) {
				t.Fatalf("%d of %d examples ran: %s", len(got), len(commands), printed)
			}
			for i, command := range commands {
				want := strings.ReplaceAll(regexp.QuoteMeta(squeeze(outputs[i])), `\.\.\.`, ".*")
				if !regexp.MustCompile("^" + want + "$").MatchString(squeeze(got[i])) {
					t.Errorf("$ %s\n%s\nbut the page has\n%s", command, got[i], outputs[i])
				}
			}
		})
	}
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), "") }
