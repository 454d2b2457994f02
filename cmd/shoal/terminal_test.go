package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/shoal/shoal/cmd/internal/procs"
)

// onTerminal starts shoal on a terminal, and returns what that shows.
func onTerminal(t *testing.T, args ...string) (*exec.Cmd, *bufio.Reader) {
	cmd := command(t, args...)
	screen, err := pty.Start(cmd)
	must(t, err)
	t.Cleanup(func() { screen.Close() })
	return cmd, bufio.NewReader(screen)
}

func TestOnATerminal(t *testing.T) {
	t.Parallel()
	cluster, err := procs.StartShoal(t.Context(), procs.ShoalConfig{Binary: "shoal", Dir: t.TempDir(), Nodes: 2, InitFlags: []string{"--n=2"}})
	must(t, err)
	defer cluster.Nodes.Kill()
	addr := "--addr=" + cluster.Addrs[0]

	const text = "a\x1b[2J\u009b\u202e"
	output(t, "put", text, text, addr)
	for _, args := range [][]string{{"get", text}, {"get", text, "--json"}, {"scan"}, {"scan", "--json"}, {"export"}, {"inspect", text}} {
		cmd, screen := onTerminal(t, append(args, addr)...)
		shown, _ := io.ReadAll(screen) // a terminal ends with an error
		must(t, cmd.Wait())
		if got := strings.ReplaceAll(string(shown), eraseLine, ""); strings.ContainsAny(got, "\x1b\u009b\u202e") || !strings.Contains(got, `[2J\u009b\u202e`) {
			t.Errorf("%q shows %q", args, got)
		}
	}

	cluster.Nodes[1].Kill()
	for want, args := range map[string][]string{"waiting for b to come up": {"wait"}, "imported 0 keys": {"import", "-"}, "end with Ctrl-D": {"put", "k"}} {
		cmd, screen := onTerminal(t, append(args, addr)...)
		for line := ""; !strings.Contains(line, want); {
			line, err = screen.ReadString('\r')
			must(t, err)
		}
		must(t, cmd.Process.Signal(os.Interrupt))
		rest, _ := io.ReadAll(screen)
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitFailure || !strings.Contains(string(rest), "interrupted") {
			t.Errorf("%q ended with %v and %q", args, err, rest)
		}
	}
}

// hostile draws text that is rich in what needs escaping.
var hostile = rapid.Map(rapid.SliceOf(rapid.OneOf(
	rapid.SampledFrom([]string{"\n", "\r", "\x1b", "\x7f", "\u009b", "\u2028", "\U000e0001", "\xff", `"`, `'`, `\`, "$HOME", " ", "*", "~", "a"}),
	rapid.StringN(1, 1, -1),
)), func(parts []string) string { return strings.Join(parts, "") })

func TestEscapedTextMeansTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := hostile.Draw(t, "text")
		listed := listedKey(text)
		key := listed
		if strings.HasPrefix(listed, `"`) {
			key, _ = strconv.Unquote(listed)
		}
		if key != text {
			t.Errorf("the listed key %s reads back as %q", listed, key)
		}
		var decoded string
		valid := strings.ToValidUTF8(text, "")
		encoded, _ := json.Marshal(valid)
		shown := safeJSON(string(encoded))
		if err := json.Unmarshal([]byte(shown), &decoded); err != nil || decoded != valid {
			t.Errorf("%s reads back as %q; error %v", shown, decoded, err)
		}
		if all := listed + shown + safeLine(text) + shellLine([]string{text}); strings.ContainsAny(all, "\n\r\x1b\x7f\u009b\u2028\U000e0001") {
			t.Errorf("%q is not safe", all)
		}
	})
}

func TestSuggestedWordsSurviveTheShell(t *testing.T) {
	words := []string{""}
	for seed := range 200 {
		words = append(words, strings.ReplaceAll(hostile.Example(seed), "\x00", ""))
	}
	got, err := exec.CommandContext(t.Context(), "bash", "-c", `printf '%s\0' `+shellLine(words)).Output()
	if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(got) != want {
		t.Errorf("got %q, want %q; error %v", got, want, err)
	}
}

func TestChangesOnATerminal(t *testing.T) {
	t.Parallel()
	cluster, err := procs.StartShoal(t.Context(), procs.ShoalConfig{Binary: "shoal", Dir: t.TempDir()})
	must(t, err)
	defer cluster.Kill()
	addr := "--addr=" + cluster.Addrs[0]

	output(t, "bucket", "create", "carts", addr)
	for _, answer := range []struct {
		typed  string
		status int
	}{{"yes\n", exitConflict}, {"\x04", exitConflict}, {"carts\n", exitDone}} {
		cmd := command(t, "bucket", "drop", "carts", addr)
		screen, err := pty.Start(cmd)
		must(t, err)
		defer screen.Close()
		_, err = screen.WriteString(answer.typed)
		must(t, err)
		shown, _ := io.ReadAll(screen)
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != answer.status || !strings.Contains(string(shown), "holds 0 keys") {
			t.Errorf("after %q it ended with %v and %q", answer.typed, err, shown)
		}
	}

	// With c down the change stays open.
	cluster.Nodes[2].Kill()
	cmd, screen := onTerminal(t, "node", "remove", "b", addr)
	for line := ""; !strings.Contains(line, "partitions filled"); {
		line, err = screen.ReadString('\r')
		must(t, err)
	}
	must(t, cmd.Process.Signal(os.Interrupt))
	rest, _ := io.ReadAll(screen)
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitFailure || !strings.Contains(string(rest), "the change goes on") {
		t.Errorf("an interrupted removal ended with %v and %q", err, rest)
	}
	must(t, cluster.Nodes[2].Restart())
	must(t, awaitExit(cluster.Nodes[1]))
}
