package main

import (
	"context"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/cmd/internal/demo"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch five nodes split, conflict, heal and converge",
		Long: `Watch five nodes split, conflict, heal and converge, in a few seconds.

The nodes are real, and run in this process on a network in memory. All that is
shown is read from them; if a step does not go as told, the exit status is 1.`,
		Example: `  shoal demo`,
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := outlastTerminal(cmd.Context())
			defer stop()
			return demo.Run(ctx, cmd.OutOrStdout())
		},
	}
}

// outlastTerminal lets a command remove its files when its terminal or pipe
// closes. The first ends the context, and the second fails a write.
func outlastTerminal(ctx context.Context) (context.Context, context.CancelFunc) {
	signal.Ignore(syscall.SIGPIPE)
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}
