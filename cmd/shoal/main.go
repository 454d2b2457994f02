package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/client/trust"
)

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	root := rootCommand()
	root.SetArgs(allowNegative(root, args))
	// Whatever fails before a command begins is a mistake in its use.
	begun := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := readEnvironment(cmd.Flags())
		begun = err == nil
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	if !begun {
		err = usageError{err}
	}
	status := exitStatus(err)
	if ctx.Err() != nil && status != exitIndeterminate {
		err, status = fmt.Errorf("interrupted: %w", err), exitFailure
	}
	notef(cmd, "shoal: %s", trust.Redact(err.Error()))
	if text := advice(cmd, err); text != "" {
		notef(cmd, "%s", text)
	}
	return status
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "shoal",
		Short: "A leaderless, replicated key-value cluster",
		Long: `Shoal is a leaderless, replicated key-value cluster.

Exit status: 0 done, 1 other failure, 2 usage, 3 not found, 4 conflict or
precondition, 5 unavailable or busy, 6 a write may or may not have been applied,
7 denied or over quota.`,
		Example: `  shoal dev                  # a local cluster; then, in another terminal:
  shoal put motd hello
  shoal get motd
  shoal status`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Run a cluster", devCommand(), serveCommand(), initCommand(), planCommand())
	group("Read and write", putCommand(), getCommand(), delCommand(), incrCommand(), scanCommand(), queryCommand(), importCommand(), exportCommand())
	group("Operate", keyless(statusCommand()), keyless(hotCommand()), inspectCommand(), keyless(waitCommand()), keyless(repairCommand()), backupCommand(), restoreCommand(), benchCommand())
	group("Change a cluster", keyless(nodeCommand()), keyless(bucketCommand()))
	group("Secure", keygenCommand(), caCommand(), keyless(tokenCommand()))
	group("Break a cluster", demoCommand(), chaosCommand())
	root.AddCommand(versionCommand())
	arrangeHelp(root)
	completeFlags(root)
	return root
}

// family makes cmd the parent of some commands. Alone it prints its help, and
// with any other word it is a mistake.
func family(cmd *cobra.Command, commands ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(commands...)
	cmd.DisableFlagsInUseLine = true
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	// Flags are let through, so that it is the word that gets the blame.
	cmd.FParseErrWhitelist.UnknownFlags = true
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		var names []string
		for _, c := range commands {
			names = append(names, c.Name())
		}
		return fmt.Errorf("unknown command %q for %q, which has %s", args[0], cmd.CommandPath(), strings.Join(names, ", "))
	}
	return cmd
}

// takes accepts from least to most arguments, and otherwise shows the usage.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("too few arguments; usage: %s", cmd.UseLine())
		case len(args) > most:
			return fmt.Errorf("unexpected argument %q; usage: %s", args[most], cmd.UseLine())
		}
		return nil
	}
}
