package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/cmd/internal/procs"
)

// nodeVariable holds a node as JSON, and turns this program into that node.
const nodeVariable = "PEERBENCH_NODE"

// serverGC buys the embedded servers a little speed with about twice the memory.
const serverGC = "GOGC=400"

// maxMessageBytes lets the peers take every value that Shoal does.
const maxMessageBytes = wire.MaxValueBytes + 2<<20

// layout is a cluster's ports. Each node has two: one for clients, and one for
// the other nodes.
type layout struct{ First, Nodes int }

func (l layout) clientPort(index int) int { return l.First + 2*index }
func (l layout) peerPort(index int) int   { return l.clientPort(index) + 1 }

func (l layout) clientAddrs() []string {
	addrs := make([]string, l.Nodes)
	for i := range addrs {
		addrs[i] = procs.Loopback(l.clientPort(i))
	}
	return addrs
}

// node is one member of a peer whose server is linked into this program.
type node struct {
	System string
	Index  int
	Ports  layout
	Dir    string
}

func nodeName(system string, index int) string { return fmt.Sprintf("%s-%d", system, index) }

// startEmbedded runs this program once for each of a peer's nodes.
func startEmbedded(system string, at site) (procs.Group, layout, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, layout{}, err
	}
	port, err := procs.FreePorts(2 * at.nodes)
	if err != nil {
		return nil, layout{}, err
	}
	specs := make([]procs.Spec, at.nodes)
	for i := range specs {
		name := nodeName(system, i)
		n := node{System: system, Index: i, Ports: layout{port, at.nodes}, Dir: filepath.Join(at.dir, name)}
		encoded, err := json.Marshal(n)
		if err != nil {
			return nil, layout{}, err
		}
		specs[i] = procs.Spec{Name: name, Path: self, Env: []string{serverGC, nodeVariable + "=" + string(encoded)}, Log: n.Dir + ".log"}
	}
	nodes, err := procs.StartGroup(specs)
	return nodes, layout{port, at.nodes}, err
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
