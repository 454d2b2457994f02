package procs

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// portsPerNode is a node's listen port and the two that follow it.
	portsPerNode = 3
	formTimeout  = time.Minute
)

// ShoalConfig describes a Shoal cluster of real processes.
type ShoalConfig struct {
	Binary     string   // the shoal program
	Dir        string   // gets each node's data directory and log; the caller removes it
	Nodes      int      // 3 if zero
	ServeFlags []string // added to every "shoal serve"
	InitFlags  []string // added to "shoal init"
	KeyFile    string   // if set, the cluster's key, which must exist
	// Place, if set, chooses each node's listen address and adds flags for that
	// node alone. By default the nodes take free ports of 127.0.0.1.
	Place func(node int) (listen string, flags []string)
}

func (cfg ShoalConfig) keyFlags() []string {
	if cfg.KeyFile == "" {
		return nil
	}
	return []string{"--key-file", cfg.KeyFile}
}

// Shoal is a running cluster. Kill ends it.
type Shoal struct {
	Nodes Group    // named a, b, c and so on
	Addrs []string // each node's client address, which a restart keeps
	Dirs  []string // each node's data directory

	config ShoalConfig
}

// StartShoal starts blank nodes, forms them into a cluster, and waits until
// every member is up. ctx bounds only the start.
func StartShoal(ctx context.Context, cfg ShoalConfig) (*Shoal, error) {
	count := cmp.Or(cfg.Nodes, 3)
	port, err := FreePorts(count * portsPerNode)
	if err != nil {
		return nil, fmt.Errorf("start %d Shoal nodes: %w", count, err)
	}
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return nil, err
	}
	s := &Shoal{config: cfg}
	var specs []Spec
	for i := range count {
		name, addr := nodeName(i), Loopback(port+i*portsPerNode)
		var own []string
		if cfg.Place != nil {
			addr, own = cfg.Place(i)
		}
		specs = append(specs, s.place(name, addr, filepath.Join(cfg.Dir, name), own))
	}
	if s.Nodes, err = StartGroup(specs); err != nil {
		return nil, err
	}
	if err := s.form(ctx, cfg); err != nil {
		s.Nodes.Kill()
		return nil, err
	}
	return s, nil
}

// place adds a node to Addrs and Dirs, and says how to start it.
func (s *Shoal) place(name, addr, data string, own []string) Spec {
	s.Addrs, s.Dirs = append(s.Addrs, addr), append(s.Dirs, data)
	return Spec{
		Name: name, Path: s.config.Binary, Log: data + ".log",
		Args: slices.Concat([]string{"serve", "--name", name, "--data", data, "--listen", addr}, s.config.ServeFlags, s.config.keyFlags(), own),
	}
}

// Join starts a blank node on a free port, which asks the nodes before it to let
// it in. It does not wait for that. The name may be that of an earlier node.
func (s *Shoal) Join(name string, flags ...string) (*Child, error) {
	port, err := FreePorts(portsPerNode)
	if err != nil {
		return nil, err
	}
	data, err := os.MkdirTemp(s.config.Dir, name+"-")
	if err != nil {
		return nil, err
	}
	child, err := Start(s.place(name, Loopback(port), data, append([]string{"--join", s.Seeds()}, flags...)))
	if err == nil {
		s.Nodes = append(s.Nodes, child)
	}
	return child, err
}

// Kill ends every node, also those that joined after a defer of it.
func (s *Shoal) Kill() { s.Nodes.Kill() }

// Seeds is the cluster's addresses as client.Dial and --addr take them.
func (s *Shoal) Seeds() string { return strings.Join(s.Addrs, ",") }

func (s *Shoal) form(ctx context.Context, cfg ShoalConfig) error {
	ctx, cancel := context.WithTimeout(ctx, formTimeout)
	defer cancel()
	ctx, unwatch := s.Nodes.Watch(ctx)
	defer unwatch()
	commands := [][]string{slices.Concat([]string{"init"}, cfg.InitFlags, s.Addrs)}
	// Each node has its own view of who is up, and any of them may coordinate.
	for _, addr := range s.Addrs {
		commands = append(commands, []string{"wait", "--addr", addr})
	}
	for _, args := range commands {
		if output, err := exec.CommandContext(ctx, cfg.Binary, append(args, cfg.keyFlags()...)...).CombinedOutput(); err != nil {
			return fmt.Errorf("shoal %s printed %q and failed: %w", args[0], output, cmp.Or(context.Cause(ctx), err))
		}
	}
	return nil
}

// nodeName counts a to z, then aa, ab and so on.
func nodeName(index int) string {
	last := string(rune('a' + index%26))
	if index < 26 {
		return last
	}
	return nodeName(index/26-1) + last
}
