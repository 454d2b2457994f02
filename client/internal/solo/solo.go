// Package solo gives the tests of the client packages a real cluster of one node.
package solo

import (
	"testing"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/node"
)

// Start returns a client of a new, empty cluster that lasts as long as t.
func Start(t testing.TB) *client.Client {
	t.Helper()
	n, err := node.Start(t.Context(), node.Config{Name: "a", Dir: t.TempDir(), Listen: "127.0.0.1:0"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { n.Close() })
	if _, err := node.Init(t.Context(), []string{n.Addr()}, node.InitOptions{N: 1}); err != nil {
		t.Fatal(err)
	}
	c, err := client.Dial(t.Context(), n.Addr())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}
