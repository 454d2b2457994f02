package main

import (
	"context"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shoal/shoal/node"
)

// formTimeout is how long nodes that were started together get to listen.
const formTimeout = 30 * time.Second

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init ADDR...",
		Short: "Form a cluster from blank running nodes",
		Long: `Form a cluster from blank running nodes, named by their --listen addresses.

It waits for them to listen, and is safe to repeat.`,
		Example: `  shoal init 127.0.0.1:7420 127.0.0.1:7430 127.0.0.1:7440
  shoal init --n 1 127.0.0.1:7420`,
		Args: takes(1, math.MaxInt),
	}
	var n count
	cmd.Flags().Var(&n, "n", "how many members own each key (default 3)")
	timeout := formTimeout
	flags := pflag.NewFlagSet("init", pflag.ContinueOnError)
	flags.Var(period{value: &timeout}, "timeout", "how long to wait for the nodes")
	asJSON := flags.Bool("json", false, "print the result as JSON")
	var keyFile string
	addKeyFile(flags, &keyFile, "if the nodes have one")
	addWithVariables(cmd, flags)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		addrs := strings.Split(strings.Join(args, ","), ",")
		ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
		defer cancel()
		stop := announce(cmd, "waiting for "+strings.Join(addrs, ", "))
		cluster, err := node.Init(ctx, addrs, node.InitOptions{N: int(n), KeyFile: keyFile})
		if stop(); err != nil {
			return timedOut(ctx, timeout, err)
		}
		if *asJSON {
			return writeJSON(jsonOutput(cmd), struct {
				Cluster string   `json:"cluster"`
				N       int      `json:"n"`
				Members []string `json:"members"`
				Created bool     `json:"created"`
			}{cluster.ID, cluster.N, cluster.Members, cluster.Created})
		}
		verb := "exists already"
		if cluster.Created {
			verb = "is formed"
		}
		return printf(cmd, "Cluster %s %s, with N=%d and members %s.", cluster.ID, verb, cluster.N, strings.Join(cluster.Members, ", "))
	}
	return cmd
}
