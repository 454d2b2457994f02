package main

import (
	"context"
	"errors"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/shoal/shoal/cmd/internal/procs"
)

// TestMain puts this program on the PATH as shoal, for every test here.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"shoal": main}) }

// A scripted is the cluster of one script, once it has started one.
type scripted struct{ *procs.Shoal }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			// No script may reach the default port, where a real cluster may be.
			port, err := procs.FreePorts(3)
			env.Setenv("PORT", strconv.Itoa(port))
			env.Setenv("SHOAL_ADDR", procs.Loopback(port))
			env.Setenv("SHOAL_LISTEN", procs.Loopback(port))
			env.Setenv("GORACE", noExitPause)
			env.Values[scripted{}] = new(scripted)
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"cluster": startCluster, "member": actOnMember, "join": joinMember, "until": until, "exits": exits, "capture": capture,
		},
	})
}

// noExitPause spares each run of shoal a second under the race detector.
const noExitPause = "atexit_sleep_ms=0"

// startCluster is "cluster NODES [SERVE FLAG...]". It sets $SHOAL_ADDR to all
// the nodes, and $a, $b and so on to each. They get $SHOAL_KEY_FILE.
func startCluster(ts *testscript.TestScript, _ bool, args []string) {
	nodes, err := strconv.Atoi(args[0])
	ts.Check(err)
	cluster, err := procs.StartShoal(context.Background(), procs.ShoalConfig{
		KeyFile: ts.Getenv("SHOAL_KEY_FILE"),
		Binary:  "shoal", Dir: ts.MkAbs("cluster"), Nodes: nodes, ServeFlags: args[1:], InitFlags: []string{"--n", args[0]},
	})
	ts.Check(err)
	ts.Defer(cluster.Kill)
	ts.Value(scripted{}).(*scripted).Shoal = cluster
	ts.Setenv("SHOAL_ADDR", cluster.Seeds())
	for i, n := range cluster.Nodes {
		ts.Setenv(n.Name(), cluster.Addrs[i])
	}
}

// joinMember is "join NAME [SERVE FLAG...]". It starts a blank node, and sets $NAME to it.
func joinMember(ts *testscript.TestScript, _ bool, args []string) {
	cluster := ts.Value(scripted{}).(*scripted)
	_, err := cluster.Join(args[0], args[1:]...)
	ts.Check(err)
	ts.Setenv(args[0], cluster.Addrs[len(cluster.Addrs)-1])
}

// until is "until REGEXP PROGRAM ARG...". It runs that until its output matches.
func until(ts *testscript.TestScript, _ bool, args []string) {
	want := regexp.MustCompile("(?m)" + args[0])
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for ts.Exec(args[1], args[2:]...) != nil || !want.MatchString(ts.ReadFile("stdout")) {
		if !pause(ctx, 50*time.Millisecond) {
			ts.Fatalf("gave up waiting for %q", args[0])
		}
	}
}

// actOnMember is "member kill|restart|freeze|thaw|exits NAME", on the latest
// node of that name. exits waits for it to end by itself, with status 0.
func actOnMember(ts *testscript.TestScript, _ bool, args []string) {
	nodes := slices.Clone(ts.Value(scripted{}).(*scripted).Nodes)
	slices.Reverse(nodes)
	n := nodes[slices.IndexFunc(nodes, func(n *procs.Child) bool { return n.Name() == args[1] })]
	kill := func() error {
		n.Kill()
		return nil
	}
	ts.Check(map[string]func() error{"kill": kill, "restart": n.Restart, "freeze": n.Freeze, "thaw": n.Thaw, "exits": func() error { return awaitExit(n) }}[args[0]]())
}

// awaitExit waits for a node to end by itself, and fails unless it ends well.
func awaitExit(n *procs.Child) error {
	select {
	case <-n.Exited():
		return n.Stop(context.Background())
	case <-time.After(time.Minute):
		return errors.New(n.Name() + " is still running")
	}
}

// exits is "exits STATUS PROGRAM ARG...".
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// capture is "capture VARIABLE FILE REGEXP". It keeps the first group.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[2]).FindStringSubmatch(ts.ReadFile(args[1]))
	if match == nil {
		ts.Fatalf("no match for %q in %s", args[2], args[1])
	}
	ts.Setenv(args[0], match[1])
}
