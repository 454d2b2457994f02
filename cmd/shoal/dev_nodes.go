package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shoal/shoal/node"
)

func devName(i int) string { return string(rune('a' + i)) }

// startDevNodes starts the nodes of a shape, but for those that the cluster has
// removed, whose names it returns. Even after an error, the nodes must be closed.
func startDevNodes(ctx context.Context, shape devShape, dir string, formed bool, log *slog.Logger) (nodes []*node.Node, removed []string, err error) {
	addrs := make([]string, shape.Nodes)
	for i := range addrs {
		addrs[i] = fmt.Sprintf("127.0.0.1:%d", int(shape.Port)+devPortStride*i)
	}
	nodes = make([]*node.Node, shape.Nodes)
	err = inParallel(len(nodes), func(i int) (err error) {
		config := node.Config{Name: devName(i), Dir: filepath.Join(dir, devName(i)), Logger: log, Listen: addrs[i]}
		if formed { // so that a node whose directory was deleted comes back
			config.Join = slices.Delete(slices.Clone(addrs), i, i+1)
		}
		if nodes[i], err = node.Start(ctx, config); errors.Is(err, node.ErrRemoved) {
			return nil
		}
		return err
	})
	for i, n := range nodes {
		if n == nil && err == nil {
			removed = append(removed, devName(i))
		}
	}
	return slices.DeleteFunc(nodes, func(n *node.Node) bool { return n == nil }), removed, err
}

// running leaves out the nodes that have stopped by themselves.
func running(nodes []*node.Node) []*node.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node.Node) bool { return n.Err() != nil })
}

func isMember(n *node.Node) bool {
	_, blank := n.Status()
	return blank == nil
}

// formDev makes the nodes a new cluster.
func formDev(ctx context.Context, nodes []*node.Node, shape devShape, dir string) error {
	addrs := make([]string, len(nodes))
	for i, n := range nodes {
		addrs[i] = n.Addr()
	}
	ctx, cancel := context.WithTimeout(ctx, formTimeout)
	defer cancel()
	if _, err := node.Init(ctx, addrs, node.InitOptions{N: int(shape.N)}); err != nil {
		return fmt.Errorf("form a cluster in %s: %w", dir, err)
	}
	return shape.save(dir)
}

// awaitDev waits until the members among the nodes reach each other. It returns
// the members elsewhere that they do not reach, for which it does not wait.
func awaitDev(ctx context.Context, nodes []*node.Node, progress func(reason string)) (absent []string, err error) {
	for {
		members := slices.DeleteFunc(running(nodes), func(n *node.Node) bool { return !isMember(n) })
		var reasons []string
		absent = nil
		for _, n := range members {
			status, _ := n.Status()
			if !status.Up {
				reasons = append(reasons, n.Name()+": "+status.Error)
			}
			for _, other := range status.Unreachable {
				if slices.ContainsFunc(members, func(m *node.Node) bool { return m.Name() == other }) {
					reasons = append(reasons, n.Name()+" to reach "+other)
				} else if !slices.Contains(absent, other) {
					absent = append(absent, other)
				}
			}
		}
		if len(reasons) == 0 {
			return absent, nil
		}
		if progress(strings.Join(reasons, "; ")); !pause(ctx, 20*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
}
