package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/shoal/shoal/cmd/internal/procs"
)

// nodeVariable holds a node as JSON, and turns this program into that node.
const nodeVariable = "PEERBENCH_NODE"

// serverGC buys the embedded servers a little speed with about twice the memory.
const serverGC = "GOGC=400"

// layout is the first of a cluster's ports. Each node has two: one for clients,
// and one for the other nodes.
type layout int

func (l layout) clientPort(index int) int { return int(l) + 2*index }
func (l layout) peerPort(index int) int   { return l.clientPort(index) + 1 }

// node is one member of a peer whose server is linked into this program.
type node struct {
	System string
	Index  int
	Ports  layout
	Dir    string
}

func nodeName(system string, index int) string { return fmt.Sprintf("%s-%d", system, index) }

// startEmbedded runs this program once for each of a peer's nodes.
func startEmbedded(system, dir string) (procs.Group, layout, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, 0, err
	}
	port, err := procs.FreePorts(2 * nodeCount)
	if err != nil {
		return nil, 0, err
	}
	specs := make([]procs.Spec, nodeCount)
	for i := range specs {
		name := nodeName(system, i)
		n := node{System: system, Index: i, Ports: layout(port), Dir: filepath.Join(dir, name)}
		encoded, err := json.Marshal(n)
		if err != nil {
			return nil, 0, err
		}
		specs[i] = procs.Spec{Name: name, Path: self, Env: []string{serverGC, nodeVariable + "=" + string(encoded)}, Log: n.Dir + ".log"}
	}
	nodes, err := procs.StartGroup(specs)
	return nodes, layout(port), err
}

// serveNode serves until the process is killed.
func serveNode(encoded string) error {
	var n node
	if err := json.Unmarshal([]byte(encoded), &n); err != nil {
		return fmt.Errorf("%s is for peerbench's own children; unset it: %w", nodeVariable, err)
	}
	switch n.System {
	case "etcd":
		return serveEtcd(n)
	case "nats":
		return serveNATS(n)
	}
	return fmt.Errorf("%s names the unknown server %q", nodeVariable, n.System)
}
