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
	"sync"

	"github.com/spf13/cobra"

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
The data stays in --data, and the next run carries on from it. Other nodes may
join the cluster, and dev's own may be removed: it runs those that are left.`,
		Example: `  shoal dev
  shoal dev --nodes 5 --data /tmp/five --port 8420`,
		Args: takes(0, 0),
	}
	var asked devShape
	cmd.Flags().Var(&asked.Nodes, "nodes", "how many nodes to run (default 3, or what --data holds)")
	cmd.Flags().Var(&asked.N, "n", "how many nodes own each key (default 3, or all if there are fewer)")
	dir := cmd.Flags().String("data", "shoal-data", "the `directory` that keeps the cluster")
	cmd.Flags().Var(&asked.Port, "port", "the first node's port (default 7420, or what --data holds)")
	asJSON := jsonFlag(cmd, "print the addresses, and log, as JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		shape, err := asked.fit(*dir)
		if err != nil {
			return err
		}
		return dev(cmd, shape, *dir, *asJSON)
	}
	return cmd
}

func dev(cmd *cobra.Command, shape devShape, dir string, asJSON bool) error {
	stored, err := loadDevShape(dir)
	if err != nil {
		return err
	}
	formed := stored != devShape{}
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	defaultMemory.tuneRuntime(int(shape.Nodes))
	m := startMeter(cmd, func(reason string) string { return "waiting for " + cmp.Or(reason, "the nodes to open their data") })
	defer m.stop()
	tellRemoved := func(name string) {
		m.note("%s was removed from the cluster, and does not run. Delete %s to have it join again at the next start.", name, filepath.Join(dir, name))
	}

	// Members that start and stop together would only warn about each other.
	nodes, removed, err := startDevNodes(ctx, shape, dir, formed, newLogger(cmd, slog.LevelError, asJSON))
	if err == nil && len(removed) > 0 && !slices.ContainsFunc(nodes, isMember) {
		err = fmt.Errorf("no node in %s is a member of its cluster any more; give another --data, or delete that one, for a new cluster", dir)
	} else {
		for _, name := range removed {
			tellRemoved(name)
		}
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	for _, n := range nodes {
		watching.Go(func() {
			if <-n.Done(); errors.Is(n.Err(), node.ErrRemoved) {
				tellRemoved(n.Name())
			}
		})
	}
	stopped := make(chan error, 1)
	go func() {
		stopped <- runNodes(ctx, nodes)
		cancel()
	}()
	if err == nil && (!formed || !slices.ContainsFunc(nodes, isMember)) {
		err = formDev(ctx, nodes, shape, dir)
	}
	var absent []string
	if err == nil {
		absent, err = awaitDev(ctx, nodes, m.set)
	}
	if m.stop(); err == nil {
		err = printDev(cmd, running(nodes), absent, shape, dir, asJSON)
	}
	if err != nil {
		err = unlessStopped(ctx, err)
		cancel()
	}
	return errors.Join(err, <-stopped)
}

// printDev says that the cluster is ready, and what it lacks.
func printDev(cmd *cobra.Command, nodes []*node.Node, absent []string, shape devShape, dir string, asJSON bool) error {
	type listed struct {
		Name    string `json:"name"`
		Address string `json:"address"`
		HTTP    string `json:"http"`
	}
	var members []*node.Node
	var list []listed
	for _, n := range nodes {
		if isMember(n) {
			members, list = append(members, n), append(list, listed{n.Name(), n.Addr(), n.HTTPAddr()})
		} else {
			notef(cmd, `%s is blank, and asks to join. If a member still has its name, run "shoal node replace %[1]s".`, n.Name())
		}
	}
	absent = slices.DeleteFunc(absent, func(name string) bool {
		return slices.ContainsFunc(nodes, func(n *node.Node) bool { return n.Name() == name })
	})
	for _, name := range absent {
		notef(cmd, `%s is a member that dev does not run, and has not answered yet. Start it, or run "shoal node remove %[1]s".`, name)
	}
	switch {
	case len(members) == 0: // they have just learnt of their removal
		return nil
	case asJSON:
		return writeJSON(jsonOutput(cmd), struct {
			N     count    `json:"n"`
			Data  string   `json:"data"`
			Nodes []listed `json:"nodes"`
		}{shape.N, dir, list})
	}
	return printf(cmd, "%s", describeDev(members, shape, dir))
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
