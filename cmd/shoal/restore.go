package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/bulk"
)

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Write a backup into a cluster of any size",
		Long: `Write the backup in FILE into the cluster, and make the buckets that it lacks.
- is standard input. Unless FILE is a pipe, it is checked whole before anything
is written.

A bucket that holds records is refused. With --merge it keeps them: a value that
differs becomes a sibling, and a counter that is there stays as it is. So
--merge also finishes a restore that failed, and is safe to repeat.`,
		Example: `  shoal restore shoal.bak
  shoal restore shoal.bak --bucket carts --as carts-monday
  shoal restore shoal.bak --merge
  shoal restore shoal.bak --check`,
		Args: takes(1, 1),
	}
	var o bulk.RestoreOptions
	cmd.Flags().StringVar(&o.As, "as", "", "restore the bucket that --bucket names under this `name`")
	cmd.Flags().BoolVar(&o.Merge, "merge", false, "restore into buckets that hold records, and keep those too")
	checkOnly := cmd.Flags().Bool("check", false, "only check FILE and list what it holds; this needs no cluster")
	clientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		if o.Bucket = s.onlyBucket(); cmd.Flags().Changed("as") && (o.Bucket == "" || o.As == "") {
			return usagef("--as needs a name, and --bucket to say which bucket gets it")
		}
		file, err := openInput(cmd, args[0])
		if err != nil {
			return err
		}
		defer file.close()
		if *checkOnly || file.again != nil {
			contents, err := verifyBackup(ctx, cmd, file)
			if err != nil {
				return fmt.Errorf("%s: %w\nNothing was written", file.name, err)
			}
			if *checkOnly {
				return printContents(s, contents)
			}
		}
		return restore(ctx, s, file, o)
	})
	return forWholeCluster(cmd)
}

func verifyBackup(ctx context.Context, cmd *cobra.Command, file *inputFile) (bulk.Contents, error) {
	defer startMeter(cmd, func(struct{}) string { return file.bar() + "checking " + file.name }).stop()
	r := file.pass(ctx)
	defer r.Close()
	return bulk.Verify(r)
}

func printContents(s *session, c bulk.Contents) error {
	if s.json {
		return writeJSON(jsonOutput(s.cmd), struct {
			Began    time.Time        `json:"began"`
			Degraded bool             `json:"degraded"`
			Keys     map[string]int64 `json:"keys"`
		}{c.Began, c.Degraded, c.Keys})
	}
	text := "the backup is whole; it began at " + c.Began.Format(time.RFC3339)
	if c.Degraded {
		text += ", and is degraded"
	}
	for _, name := range slices.Sorted(maps.Keys(c.Keys)) {
		text += fmt.Sprintf("\n  %s: %s", safeLine(name), counted(c.Keys[name], "key"))
	}
	return printf(s.cmd, "%s", text)
}

func restore(ctx context.Context, s *session, file *inputFile, o bulk.RestoreOptions) error {
	began := time.Now()
	amount := func(done bulk.Restored) string {
		return fmt.Sprintf("%s (%s)", counted(done.Keys, "key"), size(done.Bytes))
	}
	m := startMeter(s.cmd, func(done bulk.Restored) string { return file.bar() + "restored " + amount(done) })
	o.Progress = m.set
	o.Note = func(text string) { notef(s.cmd, "%s", text) }
	// Each is named, because it is in the backup alone. Siblings can be read.
	o.Differs = func(bucket, key string, v client.Value, added bool) {
		if !added {
			notef(s.cmd, "kept %q in the bucket %q as it is; the backup has %s", key, bucket, preview(v.Data))
		}
	}
	r := file.pass(ctx)
	defer r.Close()
	done, err := bulk.Restore(ctx, s.client, r, o)
	switch m.stop(); {
	case errors.Is(err, bulk.ErrExcess), err != nil && done == bulk.Restored{}:
		return fmt.Errorf("%s: %w", file.name, err)
	case err != nil:
		return fmt.Errorf("%s: %w\nThe restore stopped after %s. To finish it, run it again with --merge", file.name, err, amount(done))
	case s.json:
		return writeJSON(jsonOutput(s.cmd), struct {
			Buckets  int   `json:"buckets"`
			Keys     int64 `json:"keys"`
			Bytes    int64 `json:"bytes"`
			Expired  int64 `json:"expired"`
			Siblings int64 `json:"siblings"`
			Declined int64 `json:"declined"`
		}(done))
	}
	summary := fmt.Sprintf("restored %s of %s in %v", amount(done), counted(done.Buckets, "bucket"), time.Since(began).Round(time.Millisecond))
	if done.Expired > 0 {
		summary += "; left out " + counted(done.Expired, "expired key")
	}
	if done.Siblings > 0 {
		summary += "; added " + counted(done.Siblings, "sibling")
	}
	if done.Declined > 0 {
		summary += "; declined " + counted(done.Declined, "value")
	}
	return printf(s.cmd, "%s", summary)
}
