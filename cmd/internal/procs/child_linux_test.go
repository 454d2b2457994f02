package procs

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// idle keeps a shell alive, able to run its traps, for at most half a minute.
const idle = `echo ready; for i in $(seq 600); do sleep 0.05; done`

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("error %v, want one with %q", err, part)
		}
	}
}

func shell(t *testing.T, script string) *Child {
	t.Helper()
	c, err := Start(Spec{Name: "sh", Path: "sh", Args: []string{"-c", script}, Env: []string{"WORD=fish"}, Log: filepath.Join(t.TempDir(), "log")})
	check(t, err)
	t.Cleanup(c.Kill)
	eventually(t, "the shell is ready", func() bool { return strings.Contains(c.logTail(), "ready") })
	return c
}

// state is the kernel's letter for a process, with Z also for one that is gone.
func state(pid int) byte {
	stat, err := procFileAfter(pid, "stat", ") ")
	if err != nil {
		return 'Z'
	}
	return stat[0]
}

func TestKillEndsTheChildAndWhatItForked(t *testing.T) {
	c := shell(t, `sleep 60 & echo $! ready; wait`)
	forked, err := strconv.Atoi(strings.Fields(c.logTail())[0])
	check(t, err)
	check(t, c.Err())
	c.Kill()
	wantError(t, c.Err(), "killed", "ready")
	wantError(t, c.Freeze(), "has ended")
	eventually(t, "the forked process is gone", func() bool { return state(forked) == 'Z' })
}

func TestFreezeThawAndStop(t *testing.T) {
	c := shell(t, `trap 'exit 0' TERM; sleep 60 & echo ready; wait`)
	frozen := func() bool { return state(c.PID()) == 'T' }
	check(t, c.Freeze())
	eventually(t, "it is frozen", frozen)
	check(t, c.Thaw())
	eventually(t, "it runs", func() bool { return !frozen() })
	check(t, c.Freeze())
	eventually(t, "it is frozen again", frozen)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	check(t, c.Stop(ctx))
}

func TestStopReportsAnUncleanEnd(t *testing.T) {
	wantError(t, shell(t, `trap 'echo disk full; exit 3' TERM; `+idle).Stop(t.Context()), "exit status 3", "disk full")

	stubborn := shell(t, `trap '' TERM; `+idle)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, stubborn.Stop(ctx), "was killed")
	wantError(t, stubborn.Err(), "killed")
}

func TestRestartAppendsToTheLog(t *testing.T) {
	c := shell(t, `echo $WORD; `+idle)
	first := c.PID()
	check(t, c.Restart())
	eventually(t, "both lives have logged", func() bool { return c.logTail() == "fish\nready\nfish\nready\n" })
	if c.Err() != nil || state(first) != 'Z' {
		t.Errorf("the new process reports %v, and the old one is in state %c", c.Err(), state(first))
	}
}

func TestWatchNamesTheChildThatEnded(t *testing.T) {
	g := Group{shell(t, idle), shell(t, `echo second; `+idle)}
	ctx, cancel := g.Watch(t.Context())
	defer cancel()
	check(t, ctx.Err())
	g[1].Kill()
	<-ctx.Done()
	wantError(t, context.Cause(ctx), "second")
}

func TestUsageAgreesWithTheKernel(t *testing.T) {
	before, err := UsageOf(os.Getpid())
	check(t, err)
	const size = 64 << 20
	block, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	check(t, err)
	defer func() { check(t, syscall.Munmap(block)) }()
	for i := 0; i < size; i += os.Getpagesize() {
		block[i] = 1
	}
	cpu := func() time.Duration {
		var r syscall.Rusage
		check(t, syscall.Getrusage(syscall.RUSAGE_SELF, &r))
		return time.Duration(r.Utime.Nano() + r.Stime.Nano())
	}
	for cpu() < 10*clockTick {
		runtime.Gosched()
	}
	least := cpu() - 2*clockTick
	after, err := UsageOf(os.Getpid())
	check(t, err)
	if most := cpu(); after.CPU < least || after.CPU > most {
		t.Errorf("CPU time %v, want %v to %v", after.CPU, least, most)
	}
	if grown := after.AnonBytes - before.AnonBytes; grown < size*3/4 || grown > size*3/2 {
		t.Errorf("touching %d bytes added %d", size, grown)
	}
}

func TestPortsInUseAreNotFree(t *testing.T) {
	first, err := FreePorts(4)
	check(t, err)
	udp, err := net.ListenPacket("udp", Loopback(first+1))
	check(t, err)
	defer udp.Close()
	tcp, err := net.Listen("tcp", Loopback(first+3))
	check(t, err)
	defer tcp.Close()
	for _, from := range []int{first, first + 2} {
		if err := probePorts(from, 2); !errors.Is(err, syscall.EADDRINUSE) {
			t.Errorf("two ports from %d: %v", from, err)
		}
	}
	_, err = FreePorts(0)
	wantError(t, err, "ask for 1 to")
}

func TestAFailedShoalStartSaysWhyAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	binary := filepath.Join(dir, "shoal")
	// Node b fails once node a is known to be running.
	check(t, os.WriteFile(binary, []byte(`#!/bin/sh
case "$1 $3" in
"serve a") echo $$ >"$0.new"; mv "$0.new" "$0.pid" ;;
"serve b") until [ -e "$0.pid" ]; do sleep 0.01; done; echo "unknown flag $8"; exit 2 ;;
esac
exec sleep 60
`), 0o700))
	_, err := StartShoal(t.Context(), ShoalConfig{Binary: binary, Dir: dir, ServeFlags: []string{"--bogus"}})
	wantError(t, err, "b has ended", "unknown flag --bogus")
	text, err := os.ReadFile(binary + ".pid")
	check(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	check(t, err)
	if state(pid) != 'Z' {
		t.Error("node a is still running")
	}
}

func TestNodeNames(t *testing.T) {
	for index, want := range map[int]string{0: "a", 25: "z", 26: "aa", 53: "bb"} {
		if got := nodeName(index); got != want {
			t.Errorf("node %d is %q, want %q", index, got, want)
		}
	}
}
