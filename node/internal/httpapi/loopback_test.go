//go:build external

package httpapi_test

import (
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/node"
)

// onLoopback forms a cluster that other programs can reach, with one node for each name.
func onLoopback(t *testing.T, names ...string) (nodes []*node.Node) {
	var addrs []string
	for _, name := range names {
		n := startNode(t, name)
		nodes, addrs = append(nodes, n), append(addrs, n.Addr())
	}
	_, err := node.Init(t.Context(), addrs, node.InitOptions{})
	must(t, err)
	web := callerOf(t, nodes[0])
	for tries := 0; !strings.Contains(web.get("/v1/status").body, `"all_up": true`); tries++ {
		if tries == 1000 {
			t.Fatal("the members never all reached each other")
		}
		time.Sleep(20 * time.Millisecond)
	}
	return nodes
}
