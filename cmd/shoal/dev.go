package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/node"
)

const (
	defaultPort = 7420
	// devPortStride leaves each node room for the ports that follow its own.
	devPortStride = 10
)

func devCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a local cluster in one process",
		Long: `Run a local cluster in one process, until Ctrl-C.

Node i listens on 127.0.0.1 at --port + 10*i, gossips on the next port, and
serves HTTP and the dashboard on the one after.
The data stays in --data, and the next run carries on from it.`,
		Example: `  shoal dev
  shoal dev --nodes 5 --data /tmp/five --port 8420`,
		Args: takes(0, 0),
	}
	var asked devShape
	cmd.Flags().Var(&asked.Nodes, "nodes", "how many nodes to run (default 3, or what --data holds)")
	cmd.Flags().Var(&asked.N, "n", "how many nodes own each key (default 3, or all if there are fewer)")
	dir := cmd.Flags().String("data", "shoal-data", "the `directory` that keeps the cluster")
	cmd.Flags().Var(&asked.Port, "port", "the first node's port (default 7420, or what --data holds)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		shape, err := asked.fit(*dir)
		if err != nil {
			return err
		}
		return dev(cmd, shape, *dir)
	}
	return cmd
}

func dev(cmd *cobra.Command, shape devShape, dir string) error {
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	tuneRuntime(int(shape.Nodes))
	m := startMeter(cmd, func(reason string) string { return "waiting for " + cmp.Or(reason, "the nodes to open their data") })
	defer m.stop()

	nodes := make([]*node.Node, shape.Nodes)
	// Members that start and stop together would only warn about each other.
	log := newLogger(cmd, slog.LevelError)
	err := inParallel(len(nodes), func(i int) (err error) {
		name := string(rune('a' + i))
		nodes[i], err = node.Start(ctx, node.Config{
			Name: name, Dir: filepath.Join(dir, name), Logger: log,
			Listen: fmt.Sprintf("127.0.0.1:%d", int(shape.Port)+devPortStride*i),
		})
		return err
	})
	nodes = slices.DeleteFunc(nodes, func(n *node.Node) bool { return n == nil })
	stopped := make(chan error, 1)
	go func() {
		stopped <- runNodes(ctx, nodes)
		cancel()
	}()
	if err == nil {
		err = formDev(ctx, nodes, shape, dir, m.set)
	}
	if m.stop(); err == nil {
		err = printf(cmd, "%s", describeDev(nodes, shape, dir))
	}
	if err != nil {
		err = unlessStopped(ctx, err)
		cancel()
	}
	return errors.Join(err, <-stopped)
}

// formDev makes the nodes a cluster, if they are not one, and waits until each
// reaches all the others.
func formDev(ctx context.Context, nodes []*node.Node, shape devShape, dir string, progress func(reason string)) error {
	addrs := make([]string, len(nodes))
	for i, n := range nodes {
		addrs[i] = n.Addr()
	}
	forming, cancel := context.WithTimeout(ctx, formTimeout)
	defer cancel()
	if _, err := node.Init(forming, addrs, node.InitOptions{N: int(shape.N)}); err != nil {
		return fmt.Errorf("form a cluster in %s: %w", dir, err)
	}
	if err := shape.save(dir); err != nil {
		return err
	}
	c, err := client.Dial(ctx, strings.Join(addrs, ","))
	if err != nil {
		return err
	}
	defer c.Close()
	for {
		status, err := c.Status(ctx)
		if err == nil && status.AllUp {
			return nil
		}
		if progress(awaited(status, err)); !pause(ctx, 20*time.Millisecond) {
			return ctx.Err()
		}
	}
}

func describeDev(nodes []*node.Node, shape devShape, dir string) string {
	lines := []string{fmt.Sprintf("Shoal is ready: %s, N=%d, data in %s", counted(len(nodes), "node"), shape.N, dir)}
	for _, n := range nodes {
		lines = append(lines, fmt.Sprintf("  %s  %s", n.Name(), n.Addr()))
	}
	flag := ""
	if addr := nodes[0].Addr(); addr != node.DefaultListen {
		flag = " --addr " + addr
	}
	return strings.Join(append(lines,
		"", "Dashboard and HTTP API: http://"+nodes[0].HTTPAddr()+"/",
		"", "Try, in another terminal:", "  shoal put motd hello"+flag, "  shoal get motd"+flag,
		"", "Ctrl-C stops the cluster and keeps its data."), "\n")
}
