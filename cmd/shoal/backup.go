package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/client/bulk"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save every bucket to one file, while the cluster serves",
		Long: `Save every bucket, with its settings, to FILE. - is standard output.

The backup is compressed and checksummed. It holds every write acknowledged
before it began, with siblings, counters, expiries and content types, and no
tokens. FILE is replaced only when the backup is complete.

It needs every member and admin rights, unless --degraded is given.`,
		Example: `  shoal backup shoal.bak
  shoal backup carts.bak --bucket carts
  shoal backup - | shoal restore - --addr 127.0.0.1:8420`,
		Args: takes(1, 1),
	}
	degraded := cmd.Flags().Bool("degraded", false, "do with a quorum; writes acknowledged below quorum, or by stand-ins, may be missing")
	clientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		return backup(ctx, s, args[0], bulk.BackupOptions{Bucket: s.onlyBucket(), Degraded: *degraded})
	})
	return forWholeCluster(cmd)
}

// forWholeCluster fits the client flags to a command that takes a file, and
// covers every bucket at a level of its own.
func forWholeCluster(cmd *cobra.Command) *cobra.Command {
	cmd.ValidArgsFunction = nil // the shell completes file names
	bucket := keyless(cmd).Flag("bucket")
	bucket.Usage, bucket.DefValue, bucket.Hidden = "only the bucket with this `name`", "", false
	// A variable that was not set must not widen the command to every bucket.
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if bucket.Changed && bucket.Value.String() == "" {
			return usagef("--bucket cannot be empty; leave it out to take every bucket")
		}
		return nil
	}
	return cmd
}

// onlyBucket passes over $SHOAL_BUCKET, which would narrow a backup unseen.
func (s *session) onlyBucket() string {
	if s.cmd.Flags().Changed("bucket") {
		return s.bucket
	}
	return ""
}

func backup(ctx context.Context, s *session, path string, o bulk.BackupOptions) error {
	if _, ok := terminal(s.cmd.OutOrStdout()); ok && path == "-" {
		return usagef("a backup is not text; name a file, or pipe it")
	}
	began := time.Now()
	amount := func(done bulk.BackedUp) string {
		return fmt.Sprintf("%s (%s)", counted(done.Keys, "key"), size(done.Bytes))
	}
	m := startMeter(s.cmd, func(done bulk.BackedUp) string {
		if done.Keys == 0 {
			return "gathering the writes that only some members have"
		}
		return bar(done.Keys, done.Expected) + "backed up " + amount(done)
	})
	o.Progress = m.set
	var done bulk.BackedUp
	write := func(w io.Writer) (err error) {
		if done, err = bulk.Backup(ctx, s.client, w, o); errors.Is(err, bulk.ErrUnsettled) {
			err = fmt.Errorf("%w\nWith --degraded it does with a quorum, and holds the writes acknowledged by one", err)
		}
		return err
	}
	var err error
	if path == "-" {
		err = write(s.cmd.OutOrStdout())
		s.cmd.SetOut(s.cmd.ErrOrStderr()) // the summary must stay out of the backup
	} else {
		err = writeWhole(path, write)
	}
	if m.stop(); err != nil {
		return err
	}
	if s.json {
		return writeJSON(jsonOutput(s.cmd), struct {
			Buckets  int   `json:"buckets"`
			Keys     int64 `json:"keys"`
			Bytes    int64 `json:"bytes"`
			Degraded bool  `json:"degraded"`
		}{done.Buckets, done.Keys, done.Bytes, o.Degraded})
	}
	return printf(s.cmd, "backed up %s of %s in %v", amount(done), counted(done.Buckets, "bucket"), time.Since(began).Round(time.Millisecond))
}
