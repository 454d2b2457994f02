package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/bulk"
	"github.com/shoal/shoal/cmd/internal/procs"
)

var treeFlag = flag.String("tree", "", "import this `directory` instead of a small one made for the test")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually polls a condition of another process.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for !holds() {
		if !pause(ctx, 2*time.Millisecond) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func command(t *testing.T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "shoal", args...)
	cmd.Env = append(os.Environ(), "GORACE="+noExitPause)
	return cmd
}

// output runs shoal, which must succeed.
func output(t *testing.T, args ...string) []byte {
	t.Helper()
	cmd := command(t, args...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	must(t, err)
	return out
}

// tree returns a directory to import, and its files by key.
func tree(t *testing.T) (root string, files map[string][]byte) {
	if root = *treeFlag; root == "" {
		root = t.TempDir()
		random := rand.NewChaCha8([32]byte{})
		for i := range 2000 {
			data := bytes.Repeat([]byte("text\n"), i%500)
			if i%100 == 1 {
				data = make([]byte, 100*i)
				_, _ = random.Read(data) // it never fails
			}
			dir := filepath.Join(root, strconv.Itoa(i%7))
			must(t, os.MkdirAll(dir, 0o700))
			must(t, os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), data, 0o600))
		}
	}
	files = map[string][]byte{}
	must(t, fs.WalkDir(os.DirFS(root), ".", func(key string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[key], err = os.ReadFile(filepath.Join(root, key))
		}
		return err
	}))
	return root, files
}

func checkExport(t *testing.T, files map[string][]byte, flags ...string) {
	t.Helper()
	began := time.Now()
	text := output(t, append([]string{"export"}, flags...)...)
	t.Logf("exported %s in %v", size(int64(len(text))), time.Since(began))
	rows, last := 0, ""
	for row, err := range bulk.Lines(bytes.NewReader(text)) {
		must(t, err)
		want, ok := files[row.Key]
		if !ok || row.Key <= last || len(row.Values) != 1 || !bytes.Equal(row.Values[0].Data, want) {
			t.Fatalf("%q, after %q, has %d values and is not the file", row.Key, last, len(row.Values))
		}
		rows, last = rows+1, row.Key
	}
	if rows != len(files) {
		t.Fatalf("the export has %d of %d files", rows, len(files))
	}
}

// startUntil runs shoal with a log of its own, until that has the given text.
func startUntil(t *testing.T, text string, env []string, args ...string) *procs.Child {
	t.Helper()
	log, began := filepath.Join(t.TempDir(), "log"), time.Now()
	child, err := procs.Start(procs.Spec{Name: args[0], Path: "shoal", Args: args, Env: env, Log: log})
	must(t, err)
	t.Cleanup(child.Kill)
	eventually(t, text, func() bool {
		must(t, child.Err())
		printed, err := os.ReadFile(log)
		must(t, err)
		return bytes.Contains(printed, []byte(text))
	})
	t.Logf("%s was ready in %v", args[0], time.Since(began))
	return child
}

func TestDevKeepsEveryByteThroughSIGKILL(t *testing.T) {
	t.Parallel()
	root, files := tree(t)
	port, err := procs.FreePorts(3 * devPortStride)
	must(t, err)
	addr, args := "--addr="+procs.Loopback(port), []string{"dev", "--data", t.TempDir(), "--port", strconv.Itoa(port)}
	hint := "shoal get motd --addr " + procs.Loopback(port)

	dev := startUntil(t, hint, nil, args...)
	t.Logf("%s", output(t, "import", root, addr))
	dev.Kill()

	for _, misfit := range []string{"--nodes=2", "--nodes=4", "--n=2", "--port=" + strconv.Itoa(port+2)} {
		cmd := command(t, append(args, misfit)...)
		if said, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != exitUsage || !bytes.Contains(said, []byte("holds a cluster with --nodes 3 --n 3")) {
			t.Errorf("%s: %v, %s", misfit, cmd.ProcessState, said)
		}
	}
	dev = startUntil(t, "http://"+procs.Loopback(port+2)+"/", nil, args...)
	checkExport(t, files, addr)
	must(t, dev.Stop(t.Context()))
}

func TestImportOutlivesAMember(t *testing.T) {
	t.Parallel()
	root, files := tree(t)
	cluster, err := procs.StartShoal(t.Context(), procs.ShoalConfig{Binary: "shoal", Dir: t.TempDir()})
	must(t, err)
	defer cluster.Nodes.Kill()
	addr, victim := "--addr="+cluster.Seeds(), cluster.Nodes[0]
	c, err := client.Dial(t.Context(), cluster.Addrs[1])
	must(t, err)
	defer c.Close()
	must(t, c.Ping(t.Context()))

	var summary strings.Builder
	load := command(t, "import", root, addr)
	load.Stdout, load.Stderr = &summary, t.Output()
	must(t, load.Start())
	var stored int64
	eventually(t, "a tenth of the import", func() bool {
		status, err := c.Status(t.Context())
		must(t, err)
		stored = status.Members[0].Keys
		return stored >= int64(len(files)/10)
	})
	victim.Kill()
	must(t, load.Wait())
	t.Logf("killed a member at about %d keys; %s", stored, &summary)
	if want := fmt.Sprint("imported ", counted(len(files), "key")); !strings.HasPrefix(summary.String(), want) {
		t.Errorf("got %q, want %q", &summary, want)
	}
	checkExport(t, files, addr)

	// Afterwards the member that was killed has it all by itself.
	must(t, victim.Restart())
	began := time.Now()
	output(t, "wait", addr)
	t.Logf("caught up in %v", time.Since(began))
	cluster.Nodes[1:].Kill()
	checkExport(t, files, addr, "--level=one")
}

func TestServeTakesVariablesAndStopsCleanly(t *testing.T) {
	t.Parallel()
	port, err := procs.FreePorts(3)
	must(t, err)
	addr, profile := procs.Loopback(port), filepath.Join(t.TempDir(), "cpu")
	serve := startUntil(t, `"node":"solo","addr":"`+addr, []string{"SHOAL_LOG_FORMAT=json", "SHOAL_NAME=solo", "SHOAL_DATA=" + t.TempDir(), "SHOAL_ZONE=unused", "SHOAL_LISTEN=" + addr},
		"serve", "--zone=east", "--weight=2", "--hint-bytes=off", "--cpu-profile", profile)
	output(t, "init", "--n=1", addr)
	if status, want := output(t, "status", "--json", "--addr", addr), fmt.Sprintf(`"name":"solo","address":%q,"zone":"east","weight":2`, addr); !bytes.Contains(status, []byte(want)) {
		t.Errorf("%s lacks %s", status, want)
	}
	must(t, serve.Stop(t.Context()))
	if info, err := os.Stat(profile); err != nil || info.Size() == 0 {
		t.Errorf("no profile was written: %v", err)
	}
}

// A frozen member takes rows and never answers, so its death is certain to
// leave some in doubt.
func TestImportWritesRowsInDoubtAgain(t *testing.T) {
	t.Parallel()
	cluster, err := procs.StartShoal(t.Context(), procs.ShoalConfig{Binary: "shoal", Dir: t.TempDir()})
	must(t, err)
	defer cluster.Nodes.Kill()
	addr, victim := "--addr="+cluster.Addrs[1], cluster.Nodes[0]

	var summary strings.Builder
	load := command(t, "import", "-", "--json", "--timeout=2s", addr)
	load.Stdout, load.Stderr = &summary, t.Output()
	input, err := load.StdinPipe()
	must(t, err)
	must(t, load.Start())
	files := map[string][]byte{}
	send := func(prefix string, awaited int) {
		for i := range 100 {
			key := fmt.Sprint(prefix, i)
			files[key] = []byte(key)
			fmt.Fprintf(input, `{"key":%q,"value":%[1]q}`+"\n", key)
		}
		eventually(t, "rows under "+prefix, func() bool { return bytes.Count(output(t, "scan", prefix, addr), []byte("\n")) >= awaited })
	}
	send("early/", 100)
	must(t, victim.Freeze())
	send("late/", 30)
	victim.Kill()
	must(t, input.Close())
	must(t, load.Wait())
	if got := summary.String(); !strings.Contains(got, `"keys":200,`) || strings.Contains(got, `"rewritten":0,`) {
		t.Errorf("got %s, want 200 keys with some rewritten", got)
	}
	checkExport(t, files, addr)
}
