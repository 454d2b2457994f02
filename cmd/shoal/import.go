package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/bulk"
)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE|DIR",
		Short: "Store the rows of a table, JSON objects, an export, or files",
		Long: `Store what FILE or DIR holds. - is standard input.

With --key, FILE is CSV, TSV, JSON Lines or a JSON array. Each row is stored as a
JSON object, under the key in that column. Cells stay strings, as typed. A bad
row or a repeated key stops the import; unless FILE is a pipe, before anything
is written. Without --key, FILE is in the format that export prints. Either may
be compressed with gzip or zstd.

Each file under DIR is stored with its relative path as the key. Symbolic links
and special files are named and skipped. A file that is unreadable or too large
stops the import before anything is written.

Keys that exist are overwritten. An import is not atomic, and is safe to repeat.`,
		Example: `  shoal import people.csv --key email
  shoal import events.jsonl.zst --key id --ttl 24h
  shoal import all.jsonl.gz
  shoal import ./site`,
		Args: takes(1, 1),
	}
	var write writeFlags
	write.addTo(cmd, "expire values that have no expiry of their own after this long")
	var format formatFlags
	format.addTo(cmd)
	skipBad := cmd.Flags().Bool("skip-bad-files", false, "name and skip files under DIR that are unreadable or too large")
	clientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		options, err := write.options(cmd)
		if err != nil {
			return err
		}
		if info, err := os.Stat(args[0]); args[0] == "-" || err != nil || !info.IsDir() {
			return importFile(ctx, s, args[0], format, options)
		}
		if name := firstGiven(cmd, fileFlags); name != "" {
			return usagef("--%s is for a file, and %s is a directory", name, args[0])
		}
		return importDir(ctx, s, args[0], *skipBad, options)
	})
	cmd.ValidArgsFunction = nil // the shell completes file names
	return cmd
}

// An input is what an import reads.
type input struct {
	rows    bulk.Source
	bar     func(bulk.Imported) string
	skipped []bulk.Omission
	// repeats counts the rows whose key came before, once rows has ended.
	repeats int64
}

func importDir(ctx context.Context, s *session, path string, skipBad bool, options []client.WriteOption) error {
	m := startMeter(s.cmd, func(files int) string { return "found " + counted(files, "file") })
	dir, err := bulk.Survey(ctx, path, m.set)
	if m.stop(); err != nil {
		return err
	}
	if len(dir.Bad) > 0 && !skipBad {
		for _, o := range dir.Bad {
			notef(s.cmd, "cannot import %q: %s", o.Path, o.Reason)
		}
		return fmt.Errorf("nothing was written, because %s under %s cannot be imported; pass --skip-bad-files to import the rest", counted(len(dir.Bad), "path"), path)
	}
	skipped := slices.Concat(dir.Ignored, dir.Bad)
	for _, o := range skipped {
		notef(s.cmd, "skipped %q: %s", o.Path, o.Reason)
	}
	// A small file costs about as much as this many bytes of a large one.
	const fileBytes = 2 << 10
	return runImport(ctx, s, &input{rows: dir.Rows(), bar: func(done bulk.Imported) string {
		return bar(done.Bytes+done.Rows*fileBytes, dir.Bytes+int64(len(dir.Keys))*fileBytes)
	}, skipped: skipped}, options)
}

func runImport(ctx context.Context, s *session, in *input, options []client.WriteOption) error {
	began := time.Now()
	amount := func(done bulk.Imported) string {
		return fmt.Sprintf("%s (%s)", counted(done.Rows, "key"), size(done.Bytes))
	}
	m := startMeter(s.cmd, func(done bulk.Imported) string { return in.bar(done) + "imported " + amount(done) })
	defer m.stop()
	// A wrong address fails after one timeout, not after a row's retries.
	if err := s.client.Ping(ctx); err != nil {
		return err
	}
	done, err := bulk.Import(ctx, s.keys, in.rows, m.set, options...)
	if m.stop(); err != nil {
		return fmt.Errorf("%w\nThe import stopped after %s. It is safe to run again", err, amount(done))
	}
	if s.json {
		return writeJSON(jsonOutput(s.cmd), struct {
			Keys      int64           `json:"keys"`
			Bytes     int64           `json:"bytes"`
			Expired   int64           `json:"expired"`
			Rewritten int64           `json:"rewritten"`
			Skipped   []bulk.Omission `json:"skipped"`
			Repeats   int64           `json:"repeats,omitzero"`
		}{done.Rows, done.Bytes, done.Expired, done.Rewritten, in.skipped, in.repeats})
	}
	summary := fmt.Sprintf("imported %s in %v", amount(done), time.Since(began).Round(time.Millisecond))
	if done.Expired > 0 {
		summary += "; left out " + counted(done.Expired, "expired key")
	}
	if len(in.skipped) > 0 {
		summary += "; skipped " + counted(len(in.skipped), "path")
	}
	if in.repeats > 0 {
		summary += "; " + counted(in.repeats, "row") + " replaced an earlier one"
	}
	if done.Rewritten > 0 {
		summary += "; repeated " + counted(done.Rewritten, "write") + " in doubt"
	}
	return printf(s.cmd, "%s", summary)
}
