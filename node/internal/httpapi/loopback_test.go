//go:build external

package httpapi_test

import (
	"testing"

	"github.com/shoal/shoal/node"
)

// onLoopback forms a cluster that other programs can reach, with one node for each name.
func onLoopback(t *testing.T, names ...string) (nodes []*node.Node) {
	var addrs []string
	for _, name := range names {
		n, err := node.Start(t.Context(), node.Config{Name: name, Dir: t.TempDir(), Listen: "127.0.0.1:0", MemoryBytes: 16 << 20})
		must(t, err)
		t.Cleanup(func() { n.Close() })
		nodes, addrs = append(nodes, n), append(addrs, n.Addr())
	}
	_, err := node.Init(t.Context(), addrs, node.InitOptions{})
	must(t, err)
	return nodes
}
