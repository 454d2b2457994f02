package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

func bucketCommand() *cobra.Command {
	return family(&cobra.Command{
		Use:   "bucket",
		Short: "Create, list, change and drop buckets",
		Long: `Create, list, change and drop buckets.

A bucket is a set of keys with its own settings. Only "default" exists at first.
The commands that read and write choose one with --bucket.`,
		Example: `  shoal bucket create sessions --ttl 30m
  shoal put --bucket sessions 42 active
  shoal bucket ls`,
	}, createBucketCommand(), listBucketsCommand(), completing(bucketNames, setBucketCommand()), completing(bucketNames, dropBucketCommand()))
}

// bucketFlags are the settings that can change during a bucket's life.
type bucketFlags struct {
	ttl      time.Duration
	newest   bool
	maxBytes quotaFlag
}

func (f *bucketFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.ttl, "ttl", 0, "expire values after this long, unless their write says otherwise; 0 is never")
	cmd.Flags().BoolVar(&f.newest, "newest", false, "have reads show only the latest of a key's siblings, by their writers' clocks")
	cmd.Flags().Var(&f.maxBytes, "max-bytes", "refuse writes that would take its keys and values past this size, such as 10GiB; 0 is no limit")
}

// A quotaFlag is a byteLimit that can also be 0, for none.
type quotaFlag struct{ byteLimit }

func (q *quotaFlag) Set(text string) error {
	if q.byteLimit = 0; text != "0" && q.byteLimit.Set(text) != nil {
		return errors.New("it must be a size such as 512MiB, or 0 for no limit")
	}
	return nil
}

func (q *quotaFlag) String() string { return strconv.FormatInt(q.bytes(), 10) }
func (q *quotaFlag) bytes() int64   { return max(int64(q.byteLimit), 0) }

func createBucketCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Make an empty bucket",
		Long: `Make an empty bucket. Its N can never change; the other settings can.

The exit status is 4 if the name is taken.`,
		Example: `  shoal bucket create carts
  shoal bucket create cache --n 1 --ttl 10m --newest
  shoal bucket create carts --if-absent`,
		Args: takes(1, 1),
	}
	var n count
	var f bucketFlags
	cmd.Flags().Var(&n, "n", `how many members own each key, from 1 to 7 (default: as in "default")`)
	f.addTo(cmd)
	ifAbsent := cmd.Flags().Bool("if-absent", false, "accept a bucket that is there already, if it has this N, --ttl and --newest")
	return clientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		if err := checkTTL(f.ttl); err != nil {
			return err
		}
		create, outcome := s.client.CreateBucket, "created"
		if *ifAbsent {
			create, outcome = s.client.EnsureBucket, "the cluster has"
		}
		return changeBucket(ctx, s, args[0], outcome, func() error {
			return create(ctx, args[0], client.BucketConfig{N: int(n), TTL: f.ttl, Newest: f.newest, MaxBytes: f.maxBytes.bytes()})
		})
	})
}

func setBucketCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set NAME",
		Short: "Change a bucket's settings",
		Long: `Change the settings that are given, and leave the others.

A new TTL applies to later writes only. N cannot change: to get another, export
the bucket and import it into a new one.`,
		Example: `  shoal bucket set sessions --ttl 1h
  shoal bucket set uploads --max-bytes 50GiB
  shoal bucket set cache --ttl 0 --newest=false`,
		Args: takes(1, 1),
	}
	var f bucketFlags
	f.addTo(cmd)
	return clientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		var to client.BucketChange
		if cmd.Flags().Changed("ttl") {
			to.TTL = &f.ttl
		}
		if cmd.Flags().Changed("newest") {
			to.Newest = &f.newest
		}
		if cmd.Flags().Changed("max-bytes") {
			to.MaxBytes = new(f.maxBytes.bytes())
		}
		if to == (client.BucketChange{}) {
			return usagef("give a setting to change, such as --ttl")
		}
		if err := checkTTL(f.ttl); err != nil {
			return err
		}
		return changeBucket(ctx, s, args[0], "changed", func() error { return s.client.SetBucket(ctx, args[0], to) })
	})
}

// changeBucket makes a change, and prints the bucket as it then is.
func changeBucket(ctx context.Context, s *session, name, outcome string, change func() error) error {
	if name == "" { // which the cluster would take for "default"
		return usagef("the bucket's name is empty")
	}
	stop := announce(s.cmd, "waiting for the members to agree")
	defer stop()
	if err := change(); err != nil {
		return err
	}
	b, err := findBucket(ctx, s, name)
	if stop(); err != nil {
		notef(s.cmd, "The change is made, but the bucket could not be read back: %v", err)
		return nil
	}
	if s.json {
		return printMessage(s.cmd, b)
	}
	return printf(s.cmd, "%s bucket %s: %s", outcome, b.Name, bucketSettings(b))
}

func findBucket(ctx context.Context, s *session, name string) (*wire.Bucket, error) {
	buckets, err := s.client.Buckets(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(buckets, func(b *wire.Bucket) bool { return b.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("%w: %q", client.ErrNoBucket, name)
	}
	return buckets[i], nil
}

func bucketSettings(b *wire.Bucket) string {
	settings := []string{fmt.Sprintf("N=%d", b.N)}
	if b.TtlMs > 0 {
		settings = append(settings, "TTL "+shortDuration(milliseconds(b.TtlMs)))
	}
	if b.Newest {
		settings = append(settings, "newest sibling wins")
	}
	if b.MaxBytes > 0 {
		settings = append(settings, "quota "+size(b.MaxBytes))
	}
	return strings.Join(settings, ", ")
}

func listBucketsCommand() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the buckets, with their settings and sizes",
		Long: `List the buckets, with their settings and sizes.

Each key counts once, however many members own it. Expired keys count until
their space is freed. A ~ marks an estimate, made while some owner cannot report.`,
		Example: `  shoal bucket ls
  shoal bucket ls --json | jq -r .name`,
		Args: takes(0, 0),
	}, func(ctx context.Context, s *session, _ []string) error {
		stop := announce(s.cmd, "waiting for "+s.addr)
		buckets, err := s.client.Buckets(ctx)
		if stop(); err != nil {
			return err
		}
		slices.SortFunc(buckets, func(a, b *wire.Bucket) int { return strings.Compare(a.Name, b.Name) })
		if !s.json {
			return printf(s.cmd, "%s", describeBuckets(buckets))
		}
		for _, b := range buckets {
			if err := printMessage(s.cmd, b); err != nil {
				return err
			}
		}
		return nil
	})
}

func describeBuckets(buckets []*wire.Bucket) string {
	rows := [][]string{{"BUCKET", "N", "TTL", "SIBLINGS", "KEYS", "BYTES", "QUOTA"}}
	for _, b := range buckets {
		ttl, siblings, about, quota := "-", "all", "", "-"
		if b.TtlMs > 0 {
			ttl = shortDuration(milliseconds(b.TtlMs))
		}
		if b.Newest {
			siblings = "newest"
		}
		if b.Estimated {
			about = "~"
		}
		if b.MaxBytes > 0 {
			quota = fmt.Sprintf("%.0f%% of %s", 100*float64(b.Bytes)/float64(b.MaxBytes), size(b.MaxBytes))
		}
		rows = append(rows, []string{b.Name, fmt.Sprint(b.N), ttl, siblings, about + humanize.Comma(b.Keys), about + size(b.Bytes), quota})
	}
	return table(rows)
}

func dropBucketCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drop NAME",
		Short: "Delete a bucket and all its keys",
		Long: `Delete a bucket and all its keys, at once and for good.

On a terminal it says what the bucket holds, and asks for its name again.
Elsewhere it needs --force, and exits with 4 without it. The members free the
space afterwards. The bucket "default" cannot be dropped.`,
		Example: `  shoal bucket drop scratch
  shoal bucket drop scratch --force`,
		Args: takes(1, 1),
	}
	force := cmd.Flags().Bool("force", false, "do not ask")
	return clientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		if args[0] == wire.DefaultBucket {
			return usagef("the bucket %q cannot be dropped", args[0])
		}
		stop := announce(cmd, "waiting for "+s.addr)
		b, err := findBucket(ctx, s, args[0])
		if stop(); err != nil {
			return err
		}
		if !*force {
			if err := confirmDrop(ctx, cmd, b); err != nil {
				return err
			}
		}
		stop = announce(cmd, "waiting for the members to agree")
		err = s.client.DropBucket(ctx, b.Name)
		if stop(); err != nil {
			return err
		}
		if s.json {
			return printMessage(cmd, b)
		}
		return printf(cmd, "dropped bucket %s, with %s", b.Name, contents(b))
	})
}

func contents(b *wire.Bucket) string {
	text := fmt.Sprintf("%s (%s)", counted(b.Keys, "key"), size(b.Bytes))
	if b.Estimated {
		return "about " + text
	}
	return text
}

func confirmDrop(ctx context.Context, cmd *cobra.Command, b *wire.Bucket) error {
	stake := fmt.Sprintf("bucket %s holds %s, and a drop cannot be undone", b.Name, contents(b))
	if _, ok := terminal(cmd.InOrStdin()); !ok {
		return fmt.Errorf("%w: %s; to go ahead, add --force", client.ErrPrecondition, stake)
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "The %s.\nType its name to drop it: ", safeLine(stake))
	input := interruptible(ctx, cmd.InOrStdin())
	defer input.Close()
	answer := bufio.NewScanner(input)
	if !answer.Scan() || strings.TrimSpace(answer.Text()) != b.Name {
		return fmt.Errorf("%w: its name was not typed, so bucket %s stays", client.ErrPrecondition, b.Name)
	}
	return nil
}
