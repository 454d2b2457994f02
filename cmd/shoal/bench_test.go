package main

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/shoal/shoal/cmd/internal/procs"
)

func TestBenchMeasuresAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	cluster, err := procs.StartShoal(t.Context(), procs.ShoalConfig{Binary: "shoal", Dir: t.TempDir(), Nodes: 1})
	must(t, err)
	defer cluster.Kill()
	addr := "--addr=" + cluster.Seeds()
	small := func(more ...string) []string {
		return append([]string{"bench", addr, "--keys=200", "--callers=4", "--warmup=0", "--duration=100ms"}, more...)
	}
	output(t, "put", "key000000001", "mine", addr)

	var got benchSummary
	must(t, json.Unmarshal(output(t, small("--json", "--workload=ycsb-e", "--rate=200", "--values=text")...), &got))
	var counted int64
	for _, band := range got.Histogram {
		counted += band.Requests
	}
	if counted != 20 || got.Failed != 0 || got.P50 <= 0 || got.Histogram[len(got.Histogram)-1].UpTo < got.P50*0.98 {
		t.Errorf("20 requests were due, and it reports %+v", got)
	}
	if text := string(output(t, small("--level=one")...)); !strings.Contains(text, "####") || !strings.Contains(text, " 0 failed") {
		t.Errorf("no histogram or summary in\n%s", text)
	}

	for _, flag := range []string{"--bucket=default", "--workload=all", "--value-size=1GiB", "--values=zeros", "--rate=-1", "--duration=0", "--distribution=normal"} {
		refused := command(t, small(flag)...)
		if err := refused.Run(); refused.ProcessState.ExitCode() != exitUsage {
			t.Errorf("%s: %v", flag, err)
		}
	}

	long := command(t, small("--duration=1h", "--rate=10")...)
	long.Stderr = nil
	notes, err := long.StderrPipe()
	must(t, err)
	must(t, long.Start())
	_, err = bufio.NewReader(notes).ReadString('\n')
	must(t, err)
	if buckets := string(output(t, "bucket", "ls", addr)); !strings.Contains(buckets, "bench-") {
		t.Errorf("no scratch bucket in\n%s", buckets)
	}
	must(t, long.Process.Signal(os.Interrupt))
	rest, _ := io.ReadAll(notes)
	if err := long.Wait(); err == nil || !strings.Contains(string(rest), "interrupted") {
		t.Errorf("%v after %s", err, rest)
	}

	if buckets := string(output(t, "bucket", "ls", addr)); strings.Contains(buckets, "bench-") {
		t.Errorf("a scratch bucket is left in\n%s", buckets)
	}
	if keys, value := output(t, "scan", addr), output(t, "get", "key000000001", addr); strings.Count(string(keys), "\n") != 1 || string(value) != "mine" {
		t.Errorf("the default bucket now has %q, and the value %q", keys, value)
	}
}
