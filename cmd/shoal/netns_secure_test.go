//go:build netns && linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/shoal/shoal/client"
)

// The test runs the shell blocks of the guide's first section as they are
// written. A line that ends in "# on ADDRESS" gets a machine of its own.
func TestTheSecurityGuideFormsAClusterOnThreeMachines(t *testing.T) {
	if !inOwnNamespace(t) {
		return
	}
	guide, err := os.ReadFile("../../docs/security.md")
	must(t, err)
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(strings.Split(string(guide), "\n## ")[1], -1)
	placed := regexp.MustCompile(`(?m)^(.*)# on ([\d.]+)$`)
	tool(t, "link add name lan type bridge\naddr add 10.0.0.100/24 dev lan\nlink set lan up\n", "ip", "-batch", "-")

	desk, machines, printed := t.TempDir(), 0, ""
	script := ""
	run := func() {
		out, err := shell(desk, script).CombinedOutput()
		if script, printed = "", printed+string(out); err != nil {
			t.Fatalf("%v:\n%s", err, out)
		}
	}
	for _, block := range blocks {
		lines := placed.FindAllStringSubmatch(block[1], -1)
		if lines == nil {
			script += block[1]
			continue
		}
		run()
		for _, line := range lines {
			machines++
			startMachine(t, machines, line[2], filepath.Join(desk, "cluster.key"), line[1])
		}
	}
	run()
	if machines != 3 || !strings.HasSuffix(printed, "tea") {
		t.Fatalf("on %d machines, the guide printed:\n%s", machines, printed)
	}

	token, err := os.ReadFile(filepath.Join(desk, "shop.token"))
	must(t, err)
	c, err := client.Dial(t.Context(), "10.0.0.1:7420", client.Token(string(token)), client.Prefer("b"))
	must(t, err)
	defer c.Close()
	for key, want := range map[string]string{"cart/ann": "tea", "cart/bob": "eggs\n"} {
		if got, err := c.Bucket("default").Get(t.Context(), key, client.All); string(got) != want {
			t.Errorf("%s is %q, %v", key, got, err)
		}
	}
	if err := c.Bucket("default").Put(t.Context(), "till", nil); !errors.Is(err, client.ErrDenied) {
		t.Errorf("a key beyond the token's prefix gave %v", err)
	}

	for command, want := range map[string]string{
		"shoal status --addr 10.0.0.3:7420 --key-file cluster.key": `(?s)3 of 3 members up.*b +10\.0\.0\.2:7420.*Nothing needs an operator`,
		"shoal status --addr 10.0.0.2:7420":                        "takes only TLS",
		"curl -sS --cacert ca.pem https://10.0.0.1:7422/readyz":    "ready",
		"curl -sSi --cacert ca.pem https://10.0.0.1:7422/v1/kv":    `^HTTP/\S+ 401`,
		"curl -sS https://10.0.0.1:7422/readyz":                    "certificate",
		"curl -sS http://10.0.0.1:7422/v1/kv/default/cart/ann":     "HTTPS",
	} {
		if out, _ := shell(desk, command).CombinedOutput(); !regexp.MustCompile(want).Match(out) {
			t.Errorf("%s printed:\n%s", command, out)
		}
	}
}

func shell(dir, script string) *exec.Cmd {
	cmd := exec.Command("bash", "-euc", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH")}
	return cmd
}

// startMachine runs a command in a network namespace and a directory of its own,
// with one address on the bridge and a copy of the key.
func startMachine(t *testing.T, number int, ip, key, command string) {
	cmd := shell(t.TempDir(), fmt.Sprintf("read; cp %q .; ip link set lo up; ip addr add %s/24 dev eth0; ip link set eth0 up; exec %s", key, ip, command))
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	var log bytes.Buffer
	cmd.Stderr = &log
	plugged, err := cmd.StdinPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("on %s:\n%s", ip, &log)
		}
	})
	port := "port" + strconv.Itoa(number)
	tool(t, "", "ip", "link", "add", "name", port, "master", "lan", "up", "type", "veth", "peer", "name", "eth0", "netns", strconv.Itoa(cmd.Process.Pid))
	_, err = fmt.Fprintln(plugged)
	must(t, err)
}
