package main

import (
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/client/bulk"
)

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export [PREFIX]",
		Short: "Print keys and values as JSON Lines",
		Long: `Print the keys that start with PREFIX, with their values, as JSON Lines in key
order. import reads that back whole. An export is not a snapshot.

With --output, a name that ends in .gz or .zst is compressed to match, and the
file appears only if the export succeeds.`,
		Example: `  shoal export > all.jsonl
  shoal export cart/ -o carts.jsonl.gz
  shoal export | shoal import - --addr 127.0.0.1:8420`,
		Args: takes(0, 1),
	}
	output := cmd.Flags().StringP("output", "o", "-", "write to this `file`, compressed as its name says")
	return clientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		return export(ctx, s, strings.Join(args, ""), *output)
	})
}

func export(ctx context.Context, s *session, prefix, output string) error {
	describe := func(e bulk.Exported) string {
		return fmt.Sprintf("exported %s (%s)", counted(e.Rows, "key"), size(e.Bytes))
	}
	m := startMeter(s.cmd, describe)
	var done bulk.Exported
	write := func(w io.Writer) error {
		packed, err := bulk.Compress(w, output)
		if err != nil {
			return usageError{err}
		}
		if done, err = bulk.Export(ctx, s.keys, prefix, packed, m.set); err != nil {
			return fmt.Errorf("the export is incomplete, after %s: %w", counted(done.Rows, "key"), err)
		}
		return packed.Close()
	}
	var err error
	if output != "-" {
		err = writeWhole(output, write)
	} else {
		if _, ok := terminal(s.cmd.OutOrStdout()); ok {
			m.stop() // the lines are the progress
		}
		err = write(jsonOutput(s.cmd))
	}
	if m.stop(); err != nil {
		return err
	}
	if done.Rows == 0 && slices.Contains([]string{".jsonl", ".json", ".gz", ".zst"}, path.Ext(prefix)) {
		notef(s.cmd, "no key starts with %q; to write to a file of that name, use --output", prefix)
	}
	if _, ok := terminal(s.cmd.ErrOrStderr()); ok {
		notef(s.cmd, "%s", describe(done))
	}
	return nil
}
