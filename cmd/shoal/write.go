package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

func putCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "put KEY [VALUE]",
		Short: "Store a value",
		Long: `Store a value, read from standard input if VALUE is left out or is -.

It overwrites whatever the key holds. With --version it replaces only the values
that came with that version, and any written since stay as siblings.`,
		Example: `  shoal put motd hello
  shoal put logo.png < logo.png
  shoal put session/42 active --ttl 30m
  shoal put cart/ann tea --version "$(shoal get cart/ann --json | jq -r .version)"`,
		Args: takes(1, 2),
	}
	var write writeFlags
	write.addTo(cmd, "expire the value after this long, such as 90s or 24h")
	version := cmd.Flags().String("version", "", "replace only what was read with this `version`")
	return clientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		options, err := write.options(cmd)
		if err != nil {
			return err
		}
		key := args[0]
		value, err := valueToPut(ctx, cmd, args)
		if err != nil {
			return err
		}
		stop := announce(cmd, "waiting for "+s.addr)
		defer stop()
		if !cmd.Flags().Changed("version") {
			return s.keys.Put(ctx, key, value, options...)
		}
		e, err := s.keys.Write(ctx, key, value, client.Version(*version), options...)
		if stop(); err != nil {
			return err
		}
		if conflicted(e) {
			notef(cmd, "The value is stored, but other writes came first, so the key has %d siblings. To see them:\n  %s", len(e.Values), s.suggest("get", nil, key))
		}
		if s.json {
			return writeJSON(jsonOutput(cmd), entryJSON(e))
		}
		return nil
	})
}

func valueToPut(ctx context.Context, cmd *cobra.Command, args []string) ([]byte, error) {
	if len(args) == 2 && args[1] != "-" {
		return []byte(args[1]), nil
	}
	input := interruptible(ctx, standardInput(cmd))
	defer input.Close()
	value, err := io.ReadAll(io.LimitReader(input, wire.MaxValueBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read the value from standard input: %w", err)
	}
	if len(value) > wire.MaxValueBytes {
		return nil, fmt.Errorf("put %q: standard input has more than the limit for a value, %d bytes (8 MiB)", args[0], wire.MaxValueBytes)
	}
	return value, nil
}

func delCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "del KEY",
		Short: "Delete a key",
		Long: `Delete a key, whatever it holds. A key that is absent is no error.

With --version it deletes only the values that came with that version.`,
		Example: `  shoal del motd
  shoal del cart/ann --version "$(shoal get cart/ann --json | jq -r .version)"`,
		Args: takes(1, 1),
	}
	version := cmd.Flags().String("version", "", "delete only what was read with this `version`")
	return clientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		defer announce(cmd, "waiting for "+s.addr)()
		if !cmd.Flags().Changed("version") {
			return s.keys.Delete(ctx, args[0])
		}
		if *version == "" {
			return usagef("--version is empty, so nothing would be deleted")
		}
		return s.keys.DeleteVersion(ctx, args[0], client.Version(*version))
	})
}
