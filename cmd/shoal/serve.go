package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/pprof"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shoal/shoal/node"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve --name NAME --data DIR",
		Short: "Run one member of a cluster",
		Long: `Run one member of a cluster, until SIGTERM or SIGINT.

A node with a new data directory is blank, and takes no request. It becomes a
member of a new cluster by "shoal init", or of a running one by --join, which it
tries until it is let in; it then takes over its share of the keys. If a member
has its name, it waits for "shoal node replace". Without --key-file, it listens
on loopback addresses only.

A member may come back at any address. With another --zone or --weight, keys move
to suit; without those flags it keeps what it had.

On SIGTERM it sends its clients to other members, answers the requests that it
has taken, and exits. It stays a member. After "shoal node remove" it hands over
its keys and exits by itself, with status 0.`,
		Example: `  shoal serve --name a --data data/a --listen 127.0.0.1:7420 &
  shoal serve --name b --data data/b --listen 127.0.0.1:7430 &
  shoal serve --name c --data data/c --listen 127.0.0.1:7440 &
  shoal init 127.0.0.1:7420 127.0.0.1:7430 127.0.0.1:7440

  # A fourth member, with twice the share of the others:
  shoal serve --name d --data data/d --listen 127.0.0.1:7450 --join 127.0.0.1:7420 --weight 2`,
		Args: takes(0, 0),
	}
	cfg := node.Config{HintBytes: node.DefaultHintBytes, RepairInterval: node.DefaultRepairInterval, EpochInterval: node.DefaultEpochInterval}
	var level slog.Level
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	flags.StringVar(&cfg.Name, "name", "", "the member's `name`, which never changes")
	flags.StringVar(&cfg.Dir, "data", "", "the data `directory`, made if it is missing")
	flags.StringVar(&cfg.Listen, "listen", node.DefaultListen, "the `HOST:PORT` for clients and members")
	flags.StringVar(&cfg.Gossip, "gossip", "", "the `HOST:PORT` for gossip, TCP and UDP (default: the port after --listen)")
	flags.StringVar(&cfg.HTTP, "http", "", "the `HOST:PORT` for the HTTP API and the dashboard, or off (default: the port after --gossip)")
	flags.StringVar(&cfg.Advertise, "advertise", "", "the `HOST:PORT` at which others reach --listen; it may be a DNS name (default: --listen, or the machine's one address)")
	flags.StringVar(&cfg.AdvertiseGossip, "advertise-gossip", "", "the `IP:PORT` at which others reach --gossip (default: --gossip)")
	flags.StringSliceVar(&cfg.Join, "join", nil, "the `HOST:PORT` of a member, or several, through which a blank node joins, and a member finds others that have moved")
	addKeyFile(flags, &cfg.KeyFile, "which turns on TLS and tokens, and allows any address")
	flags.StringSliceVar(&cfg.CertNames, "cert-name", nil, "more `names` or IP addresses for the node's certificate")
	flags.StringVar(&cfg.HTTPCertFile, "http-cert", "", "a PEM `file` with your own certificate chain for HTTP")
	flags.StringVar(&cfg.HTTPKeyFile, "http-key", "", "the PEM `file` with that certificate's private key")
	flags.StringVar(&cfg.Zone, "zone", "", "the `name` of its failure zone; a key's owners are spread over zones")
	flags.Var((*count)(&cfg.Weight), "weight", "its share of the keys beside the others', from 1 to 100 (default 1)")
	memory := defaultMemory
	flags.Var(&memory, "memory", "the memory to aim to stay within, from 96MB; with more, more keys are cached")
	flags.Var((*byteLimit)(&cfg.HintBytes), "hint-bytes", "the most to keep in hints for members that are down, or off")
	flags.Var(period{&cfg.RepairInterval, true}, "repair-interval", "the pause between exchanges with each other owner, or off")
	flags.Var(period{&cfg.EpochInterval, false}, "epoch-interval", "the least time between epochs, which free the space of deleted keys")
	flags.TextVar(&level, "log-level", slog.LevelInfo, "the least `level` to log: debug, info, warn or error")
	var format jsonLogs
	flags.Var(&format, "log-format", "text, or json for one object a line")
	profile := flags.String("cpu-profile", "", "write a CPU profile of the whole run to this `file`")
	addWithVariables(cmd, flags)
	asJSON := jsonFlag(cmd, "the same as --log-format json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if cfg.Name == "" || cfg.Dir == "" {
			return usagef("serve needs --name and --data")
		}
		if *profile != "" {
			stop, profileErr := profileCPU(*profile)
			if profileErr != nil {
				return profileErr
			}
			defer func() { err = errors.Join(err, stop()) }()
		}
		memory.tuneRuntime(1)
		cfg.MemoryBytes = memory.forStore()
		cfg.Logger = newLogger(cmd, level, *asJSON || bool(format))
		n, err := node.Start(cmd.Context(), cfg)
		if err != nil {
			return unlessStopped(cmd.Context(), err)
		}
		return runNodes(cmd.Context(), []*node.Node{n})
	}
	return cmd
}

// unlessStopped drops the error of a start that was cut short, by a signal or
// by a node that stopped and reports why.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func profileCPU(path string) (stop func() error, err error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, fmt.Errorf("--cpu-profile: %w", err)
	}
	if err := pprof.StartCPUProfile(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return func() error {
		pprof.StopCPUProfile()
		return file.Close()
	}, nil
}

// runNodes closes all nodes once ctx ends, or any of them fails. One that is
// removed from its cluster stops alone.
func runNodes(ctx context.Context, nodes []*node.Node) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return inParallel(len(nodes), func(i int) error {
		n := nodes[i]
		select {
		case <-ctx.Done():
			return n.Shutdown(context.WithoutCancel(ctx))
		case <-n.Done():
			if errors.Is(n.Err(), node.ErrRemoved) {
				return n.Close()
			}
			cancel()
			cause := n.Err()
			n.Close() // whatever it reports follows from the cause
			return fmt.Errorf("node %s stopped: %w", n.Name(), cause)
		}
	})
}

// inParallel calls work with each number below n, and joins the errors.
func inParallel(n int, work func(i int) error) error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = work(i) })
	}
	wg.Wait()
	return errors.Join(errs...)
}
