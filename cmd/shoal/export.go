package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/client/bulk"
)

func exportCommand() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:   "export [PREFIX]",
		Short: "Print keys and values as JSON Lines",
		Long: `Print the keys that start with PREFIX, with their values, as JSON Lines in key
order. import reads that back whole. An export is not a snapshot.`,
		Example: `  shoal export > all.jsonl
  shoal export cart/ | gzip > carts.jsonl.gz
  shoal export | shoal import - --addr 127.0.0.1:8420`,
		Args: takes(0, 1),
	}, export)
}

func export(ctx context.Context, s *session, args []string) error {
	describe := func(e bulk.Exported) string {
		return fmt.Sprintf("exported %s (%s)", counted(e.Rows, "key"), size(e.Bytes))
	}
	m := startMeter(s.cmd, describe)
	if _, ok := terminal(s.cmd.OutOrStdout()); ok {
		m.stop() // the lines are the progress
	}
	done, err := bulk.Export(ctx, s.keys, strings.Join(args, ""), jsonOutput(s.cmd), m.set)
	if m.stop(); err != nil {
		return fmt.Errorf("the export is incomplete, after %s: %w", counted(done.Rows, "key"), err)
	}
	if _, ok := terminal(s.cmd.ErrOrStderr()); ok {
		notef(s.cmd, "%s", describe(done))
	}
	return nil
}
