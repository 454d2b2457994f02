package main

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

const modulePrefix = "github.com/shoal/shoal/"

// layers lists the packages from the top down: each imports only those after
// it. A name that ends in "/*" holds the packages beneath it that are not named
// elsewhere, and those may import each other.
var layers = []string{
	"cmd/*", "client/examples/*",
	"chaos/scenarios/*", "chaos", "chaos/*", "chaos/check", "chaos/history", "chaos/simdisk", "chaos/simnet",
	"client/internal/solo", // a node for the tests of the client
	"node", "node/plan", "node/internal/httpapi", "node/internal/httpapi/dashboard",
	"node/internal/grpcapi", "node/internal/peerapi", "node/internal/admin", "node/internal/auth", "node/internal/rebalance",
	"node/internal/query", "node/internal/query/eval",
	"node/internal/coord", "node/internal/coord/quorum", "node/internal/quota", "node/internal/hotkey", "node/internal/epoch", "node/internal/replica",
	"node/internal/roster", "node/internal/peer", "node/internal/gossip", "node/internal/cluster", "node/internal/cluster/paxos", "node/internal/grant",
	"node/internal/work", "node/internal/walltime", "node/internal/statefile",
	"node/internal/traffic", "node/internal/crowd", "node/internal/metrics",
	"handoff", "antientropy",
	"store/storetest", "store", "store/internal/*", "store/journal",
	"client/addwins", "client/bulk", "client/bulk/internal/archive", "client", "client/trust", "client/link", "client/wire/peerwire", "client/wire",
	"ring", "vclock",
}

// layerOf returns -1 for a package that has no place.
func layerOf(pkg string) int {
	i := slices.Index(layers, pkg)
	for dir := path.Dir(pkg); i < 0 && dir != "."; dir = path.Dir(dir) {
		i = slices.Index(layers, dir+"/*")
	}
	return i
}

func TestImportsPointDown(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}} | {{join .Deps " "}}`, modulePrefix+"...").Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	linked := map[string]string{}
	for line := range strings.Lines(string(out)) {
		direct, deps, _ := strings.Cut(line, "|")
		imports := strings.Fields(direct)
		pkg := strings.TrimPrefix(imports[0], modulePrefix)
		linked[pkg] = strings.TrimSpace(deps)
		if len(imports) > 1 && layerOf(pkg) < 0 {
			t.Errorf("%s has no place among the layers", pkg)
		}
		for _, imported := range imports[1:] {
			own, ours := strings.CutPrefix(imported, modulePrefix)
			switch {
			case ours && layerOf(own) < layerOf(pkg):
				t.Errorf("%s imports %s, which is not below it", pkg, own)
			case strings.Contains(imported, "/badger") && !strings.HasPrefix(pkg+"/", "store/"):
				t.Errorf("%s imports Badger, which only the store may", pkg)
			case strings.Contains(imported, "/memberlist") && pkg != "node/internal/gossip":
				t.Errorf("%s imports memberlist, which only gossip may", pkg)
			}
		}
	}

	// What a package links in, directly or not. The rows that must be true show
	// that the others could fail.
	type link struct{ pkg, dependency string }
	const badger, memberlist = "github.com/dgraph-io/badger/v4", "github.com/hashicorp/memberlist"
	const cel, prometheus = "cel.dev/cel-go/cel", "github.com/prometheus/client_golang/prometheus"
	for l, want := range map[link]bool{
		{"node", badger}: true, {"client", badger}: false, {"client/bulk", badger}: false,
		{"node", memberlist}: true, {"client", memberlist}: false, {"client/bulk", memberlist}: false,
		{"node", cel}: true, {"client", cel}: false, {"client/bulk", cel}: false,
		{"node", prometheus}: true, {"client", prometheus}: false, {"client/bulk", prometheus}: false,
		{"chaos", "testing"}: true, {"node", "testing"}: false, {"client", "testing"}: false,
		{"chaos/simnet", "testing"}: false, {"chaos/simdisk", "testing"}: false,
		{"chaos/history", "testing"}: false, {"chaos/check", "testing"}: false,
	} {
		if deps := strings.Fields(linked[l.pkg]); len(deps) == 0 || slices.Contains(deps, l.dependency) != want {
			t.Errorf("whether %s links %s should be %t", l.pkg, l.dependency, want)
		}
	}
}
