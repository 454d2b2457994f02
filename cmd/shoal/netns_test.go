//go:build netns && linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/cmd/internal/procs"
)

const splitNodes = 5

// A splittable is what the scenario needs of a cluster. chaos.Cluster is one.
type splittable interface {
	Name(node int) string
	Client(node int, options ...client.DialOption) *client.Client
	Partition(sides ...[]int)
	Heal()
}

// A splitOutcome is all that the two clusters must agree on.
type splitOutcome struct {
	Writes   map[string]string // by side and level
	Siblings [][]string        // of each owner, after the heal
}

// splitScenario cuts one owner and one stand-in off from the rest, writes one
// key at every level on both sides, and lets the cluster converge by itself.
func splitScenario(t *testing.T, c splittable) splitOutcome {
	const key = "cart"
	ctx := t.Context()
	bucket := func(node int) *client.Bucket {
		return c.Client(node, client.Timeout(time.Minute)).Bucket(wire.DefaultBucket)
	}
	observer := bucket(0)
	inspect := func() []*wire.Copy {
		inspection, err := observer.Inspect(ctx, key)
		must(t, err)
		return inspection.Copies
	}
	var owners, others []int
	copies := inspect()
	for i := range splitNodes {
		if slices.ContainsFunc(copies, func(held *wire.Copy) bool { return held.Member == c.Name(i) }) {
			owners = append(owners, i)
		} else {
			others = append(others, i)
		}
	}
	sides := []struct {
		name   string
		bucket *client.Bucket
		// beyond is a level that the side cannot meet.
		beyond client.Level
	}{{"small", bucket(owners[0]), client.Quorum}, {"large", bucket(owners[1]), client.All}}
	before, err := observer.Write(ctx, key, []byte("before"), "", client.All)
	must(t, err)
	for _, side := range sides {
		_, err := side.bucket.Read(ctx, key, client.All)
		must(t, err)
	}

	c.Partition([]int{owners[0], others[0]})
	outcome := splitOutcome{Writes: map[string]string{}}
	for _, side := range sides {
		// This read ends once the coordinator has given up on the other side. A write
		// before then would be in doubt or not, as the timing fell.
		if _, err := side.bucket.Read(ctx, key, side.beyond); !errors.Is(err, client.ErrUnavailable) {
			t.Fatalf("a read at %v on the %s side gave %v", side.beyond, side.name, err)
		}
		for level, options := range map[string][]client.WriteOption{
			"any": {client.Any}, "one": {client.One}, "quorum": {client.Quorum}, "sloppy": {client.Quorum, client.Sloppy}, "all": {client.All},
		} {
			value := side.name + " " + level
			switch _, err := side.bucket.Write(ctx, key, []byte(value), before.Version, options...); {
			case err == nil:
				outcome.Writes[value] = "taken"
			case errors.Is(err, client.ErrUnavailable):
				outcome.Writes[value] = "refused"
			default:
				outcome.Writes[value] = err.Error()
			}
		}
	}

	c.Heal()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		outcome.Siblings = nil
		for _, held := range inspect() {
			var values []string
			for _, v := range held.Versions {
				values = append(values, string(v.Value))
			}
			outcome.Siblings = append(outcome.Siblings, slices.Sorted(slices.Values(values)))
		}
		// A hint would be one copy more.
		if len(outcome.Siblings) == len(owners) && len(slices.CompactFunc(slices.Clone(outcome.Siblings), slices.Equal)) == 1 {
			break
		}
	}
	return outcome
}

func TestAKernelPartitionAgreesWithTheSimulatedOne(t *testing.T) {
	if !inOwnNamespace(t) {
		return
	}
	var simulated splitOutcome
	chaos.Run(t, chaos.Config{Nodes: splitNodes}, func(t *testing.T, c *chaos.Cluster) { simulated = splitScenario(t, c) })
	kernel := splitScenario(t, startFirewalled(t))
	if diff := cmp.Diff(simulated, kernel); diff != "" {
		t.Errorf("the outcomes differ (-in memory +with nftables):\n%s", diff)
	}
	kept := []string{"large any", "large one", "large quorum", "large sloppy", "small any", "small one", "small sloppy"}
	want := splitOutcome{
		Writes:   map[string]string{"small quorum": "refused", "small all": "refused", "large all": "refused"},
		Siblings: [][]string{kept, kept, kept},
	}
	for _, value := range kept {
		want.Writes[value] = "taken"
	}
	if diff := cmp.Diff(want, kernel); diff != "" {
		t.Errorf("with nftables (-want +got):\n%s", diff)
	}
}

// inOwnNamespace runs the test again in a new network namespace, and reports
// whether this is that run. The namespace has no name, so it ends, and its rules
// with it, when its last process does.
func inOwnNamespace(t *testing.T) bool {
	const outerVariable = "NETNS_TEST_OUTER"
	namespace, err := os.Readlink("/proc/self/ns/net")
	must(t, err)
	if outer := os.Getenv(outerVariable); outer != "" {
		links, err := net.Interfaces()
		if must(t, err); outer == namespace || slices.ContainsFunc(links, func(l net.Interface) bool { return l.Flags&net.FlagUp != 0 }) {
			t.Fatalf("%s is set, but this network namespace is not a new one", outerVariable)
		}
		tool(t, "", "ip", "link", "set", "lo", "up")
		return true
	}
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$", "-test.timeout=3m", "-test.v")
	cmd.Env = append(os.Environ(), outerVariable+"="+namespace, "TMPDIR="+t.TempDir())
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS: "+t.Name())) {
		t.Fatalf("in a new network namespace, which takes root: %v\n%s", err, out)
	}
	return false
}

func tool(t *testing.T, input, name string, args ...string) {
	t.Helper()
	cmd := exec.Command(name, args...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v; this test needs iproute2 and nftables\n%s", cmd, err, out)
	}
}

// A firewalled is real processes, each on its own loopback address, that
// nftables keeps apart.
type firewalled struct {
	t *testing.T
	*procs.Shoal
}

func firewalledIP(node int) net.IP { return net.IPv4(127, 0, 0, byte(2+node)) }

func startFirewalled(t *testing.T) firewalled {
	cluster, err := procs.StartShoal(t.Context(), procs.ShoalConfig{
		Binary: "shoal", Dir: t.TempDir(), Nodes: splitNodes,
		Place: func(node int) (string, []string) { return fmt.Sprint(firewalledIP(node), ":", defaultPort), nil },
	})
	must(t, err)
	t.Cleanup(cluster.Nodes.Kill)
	return firewalled{t, cluster}
}

func (f firewalled) Name(node int) string { return f.Nodes[node].Name() }

func (f firewalled) Client(node int, options ...client.DialOption) *client.Client {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: firewalledIP(node)}}
	dial := func(ctx context.Context, addr string) (net.Conn, error) { return dialer.DialContext(ctx, "tcp", addr) }
	c, err := client.Dial(f.t.Context(), f.Addrs[node], append(options, client.Prefer(f.Name(node)), client.Dialer(dial))...)
	must(f.t, err)
	f.t.Cleanup(func() { c.Close() })
	return c
}

// Partition drops packets as they arrive: to drop them as they leave would tell
// the sender.
func (f firewalled) Partition(sides ...[]int) {
	var rules strings.Builder
	for _, side := range sides {
		var ips []string
		for _, node := range side {
			ips = append(ips, firewalledIP(node).String())
		}
		fmt.Fprintf(&rules, "ip saddr { %[1]s } ip daddr != { %[1]s } drop; ip saddr != { %[1]s } ip daddr { %[1]s } drop;", strings.Join(ips, ", "))
	}
	tool(f.t, "table ip split { chain input { type filter hook input priority 0; "+rules.String()+" }; }\n", "nft", "-f", "-")
}

func (f firewalled) Heal() { tool(f.t, "", "nft", "delete", "table", "ip", "split") }
