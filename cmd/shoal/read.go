package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/bulk"
)

func getCommand() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:   "get KEY",
		Short: "Print a value",
		Long: `Print a value: exactly its bytes when piped, and escaped on a terminal.

The exit status is 3 if the key is absent. It is 4 if the key has siblings that
differ; they are then shown, with the command that resolves them.`,
		Example: `  shoal get motd
  shoal get logo.png > logo.png
  shoal get cart/ann --json --level all`,
		Args: takes(1, 1),
	}, get)
}

func get(ctx context.Context, s *session, args []string) error {
	key := args[0]
	stop := announce(s.cmd, "waiting for "+s.addr)
	e, err := s.keys.Read(ctx, key)
	if err == nil && len(e.Values) == 0 && e.Degraded {
		// Only Get tells a key that is absent from one whose owners all are.
		if _, why := s.keys.Get(ctx, key); errors.Is(why, client.ErrUnavailable) {
			err = why
		}
	}
	if stop(); err != nil {
		return err
	}
	if e.Degraded {
		notef(s.cmd, "Too few owners answered, so this result may be stale.")
	}
	switch {
	case len(e.Values) == 0:
		return fmt.Errorf("get %q: %w", key, client.ErrNotFound)
	case s.json:
		err = writeJSON(jsonOutput(s.cmd), entryJSON(e))
	case !conflicted(e):
		err = printValue(s.cmd, e.Values[0])
	}
	if err == nil && conflicted(e) {
		return conflictError(s, e)
	}
	return err
}

func conflicted(e client.Entry) bool {
	return slices.ContainsFunc(e.Values, func(v []byte) bool { return !bytes.Equal(v, e.Values[0]) })
}

func conflictError(s *session, e client.Entry) error {
	var siblings strings.Builder
	for i, value := range e.Values {
		fmt.Fprintf(&siblings, "  %s  %s\n", timestamp(e.Info[i].Written), preview(value))
	}
	return fmt.Errorf("get %q: %w: %d writes did not see each other\n%sTo replace them all with one value:\n  %s VALUE",
		e.Key, client.ErrConflict, len(e.Values), &siblings, s.suggest("put", []string{"--version", string(e.Version)}, e.Key))
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

func printValue(cmd *cobra.Command, value []byte) error {
	if _, ok := terminal(cmd.OutOrStdout()); ok {
		return printf(cmd, "%s", bytes.TrimSuffix(value, []byte("\n")))
	}
	_, err := cmd.OutOrStdout().Write(value)
	return err
}

// entryJSON is a line of an export, with what only a read can tell.
func entryJSON(e client.Entry) any {
	return struct {
		bulk.Line
		Version  client.Version `json:"version"`
		Degraded bool           `json:"degraded,omitzero"`
	}{bulk.LineOf(e), e.Version, e.Degraded}
}

func scanCommand() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:   "scan [PREFIX]",
		Short: "List keys in order",
		Long: `List the keys that start with PREFIX, one a line, in byte order.

A key that is not plain text, or that starts with ", is quoted as in Go. With
--json each line is what get --json prints. A scan is not a snapshot.`,
		Example: `  shoal scan
  shoal scan cart/ | wc -l
  shoal scan cart/ --json | jq -r .value`,
		Args: takes(0, 1),
	}, scan)
}

func scan(ctx context.Context, s *session, args []string) error {
	prefix := strings.Join(args, "")
	out := s.cmd.OutOrStdout()
	if s.json {
		out = jsonOutput(s.cmd)
	}
	m := startMeter(s.cmd, func(keys int) string { return "listed " + counted(keys, "key") })
	defer m.stop()
	if _, ok := terminal(s.cmd.OutOrStdout()); ok {
		m.stop() // the keys are the progress
		return listKeys(ctx, s, prefix, out, m.set)
	}
	buffered := bufio.NewWriter(out)
	return cmp.Or(listKeys(ctx, s, prefix, buffered, m.set), buffered.Flush())
}

func listKeys(ctx context.Context, s *session, prefix string, out io.Writer, progress func(keys int)) error {
	keys := 0
	if s.json {
		for e, err := range s.keys.Scan(ctx, prefix) {
			if err == nil {
				err = writeJSON(out, entryJSON(e))
			}
			if keys++; err != nil {
				return err
			}
			progress(keys)
		}
		return nil
	}
	for key, err := range s.keys.Keys(ctx, prefix) {
		if err == nil {
			_, err = fmt.Fprintln(out, listedKey(key))
		}
		if keys++; err != nil {
			return err
		}
		progress(keys)
	}
	return nil
}
