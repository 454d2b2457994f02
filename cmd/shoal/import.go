package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/bulk"
)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE|DIR",
		Short: "Store the files of a directory, or the lines of an export",
		Long: `Store each file under DIR, with its relative path as the key, or each line of
FILE, which is in the format that export prints. - is standard input.

Keys that exist are overwritten. An import is not atomic, and is safe to repeat.
Symbolic links and special files under DIR are named and skipped. A file that is
unreadable or too large stops the import before anything is written.`,
		Example: `  shoal import ./site
  shoal import all.jsonl
  gunzip < carts.jsonl.gz | shoal import - --ttl 24h`,
		Args: takes(1, 1),
	}
	var write writeFlags
	write.addTo(cmd, "expire values that have no expiry of their own after this long")
	skipBad := cmd.Flags().Bool("skip-bad-files", false, "name and skip files under DIR that are unreadable or too large")
	clientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		options, err := write.options(cmd)
		if err != nil {
			return err
		}
		if args[0] == "-" {
			return importLines(ctx, s, "standard input", standardInput(cmd), 0, options)
		}
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		switch {
		case err != nil:
			return err
		case info.IsDir():
			return importDir(ctx, s, args[0], *skipBad, options)
		}
		return importLines(ctx, s, args[0], file, info.Size(), options)
	})
	cmd.ValidArgsFunction = nil // the shell completes file names
	return cmd
}

// An input is what an import reads.
type input struct {
	rows    bulk.Source
	bar     func(bulk.Imported) string
	skipped []bulk.Omission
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
	return runImport(ctx, s, input{dir.Rows(), func(done bulk.Imported) string {
		return bar(done.Bytes+done.Rows*fileBytes, dir.Bytes+int64(len(dir.Keys))*fileBytes)
	}, skipped}, options)
}

func importLines(ctx context.Context, s *session, name string, r io.Reader, length int64, options []client.WriteOption) error {
	var read byteCounter
	text := interruptible(ctx, io.TeeReader(r, &read))
	defer text.Close()
	rows := func(yield func(client.Row, error) bool) {
		for row, err := range bulk.Lines(text) {
			if err != nil {
				// The class is dropped: bad data is not a mistake in usage.
				err = errors.New(name + ": " + err.Error())
			}
			if !yield(row, err) {
				return
			}
		}
	}
	return runImport(ctx, s, input{rows: rows, bar: func(bulk.Imported) string { return bar(read.Load(), length) }}, options)
}

type byteCounter struct{ atomic.Int64 }

func (c *byteCounter) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

func runImport(ctx context.Context, s *session, in input, options []client.WriteOption) error {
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
		}{done.Rows, done.Bytes, done.Expired, done.Rewritten, in.skipped})
	}
	summary := fmt.Sprintf("imported %s in %v", amount(done), time.Since(began).Round(time.Millisecond))
	if done.Expired > 0 {
		summary += "; left out " + counted(done.Expired, "expired key")
	}
	if len(in.skipped) > 0 {
		summary += "; skipped " + counted(len(in.skipped), "path")
	}
	if done.Rewritten > 0 {
		summary += "; repeated " + counted(done.Rewritten, "write") + " in doubt"
	}
	return printf(s.cmd, "%s", summary)
}
