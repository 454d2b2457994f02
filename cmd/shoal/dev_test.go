package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/shoal/shoal/cmd/internal/procs"
)

func logOf(t *testing.T, child *procs.Child) []byte {
	log, err := os.ReadFile(child.Log())
	must(t, err)
	return log
}

func TestDevOutlivesChangesOfMembers(t *testing.T) {
	t.Parallel()
	port, err := procs.FreePorts(3 * devPortStride)
	must(t, err)
	dir, a, b := t.TempDir(), procs.Loopback(port), procs.Loopback(port+devPortStride)
	addr, args := "--addr="+a+","+b, []string{"dev", "--nodes=2", "--data", dir, "--port", strconv.Itoa(port)}
	dev := startUntil(t, `"address":"`+b, nil, append(args, "--json")...)
	output(t, "put", "k", "v", addr)
	guest := startUntil(t, `"msg":"serving"`, nil, "serve", "--json", "--name=guest", "--data", t.TempDir(), "--listen", procs.Loopback(port+2*devPortStride), "--join", a)
	output(t, "node", "remove", "a", addr)
	eventually(t, "dev to tell of the removal", func() bool { return bytes.Contains(logOf(t, dev), []byte("a was removed")) })
	must(t, guest.Stop(t.Context()))
	must(t, dev.Stop(t.Context()))

	// It runs what is left, and does not wait for a member that is not its own.
	dev = startUntil(t, "shoal get motd --addr "+b, nil, args...)
	for _, want := range []string{"a was removed", "guest is a member that dev does not run", "ready: 1 node"} {
		if log := logOf(t, dev); !bytes.Contains(log, []byte(want)) {
			t.Errorf("dev did not say %q:\n%s", want, log)
		}
	}
	must(t, dev.Stop(t.Context()))

	must(t, os.RemoveAll(filepath.Join(dir, "a")))
	must(t, guest.Restart())
	dev = startUntil(t, "Shoal is ready", nil, args...)
	output(t, "wait", "a", addr)
	if got := output(t, "inspect", "k", addr); bytes.Count(got, []byte(`"v"`)) != 2 {
		t.Errorf("after a has joined again:\n%s", got)
	}

	output(t, "node", "remove", "a", "b", addr)
	must(t, awaitExit(dev))
	cmd := command(t, args...)
	if said, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != exitFailure || !bytes.Contains(said, []byte("is a member of its cluster any more")) {
		t.Errorf("with all its nodes removed: %v, %s", cmd.ProcessState, said)
	}
}
