package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/cmd/internal/load"
	"github.com/shoal/shoal/cmd/internal/load/shoalstore"
)

// scratchTimeout bounds making or dropping the scratch bucket, which no interrupt ends.
const scratchTimeout = 30 * time.Second

type benchFlags struct {
	workload, distribution, kind string
	callers, keys                count
	valueBytes                   byteLimit
	rate                         float64
	warmup, duration             time.Duration
}

func benchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure a cluster's throughput and latency",
		Long: `Measure a cluster's throughput and latency, in a scratch bucket.

It makes a bucket with a random name, fills it, runs the load, and drops the
bucket, also when interrupted. It touches no other bucket, but without --rate it
takes all that the cluster can give, and other clients will feel that.

Every value read is checked. The exit status is 1 if any request failed.`,
		Example: `  shoal bench
  shoal bench --workload ycsb-b --keys 1000000 --value-size 1KiB --duration 1m
  shoal bench --workload reads --level one --rate 5000 --json`,
		Args: takes(0, 0),
	}
	f := benchFlags{callers: 64, keys: 10_000, valueBytes: 100}
	flags := cmd.Flags()
	flags.StringVar(&f.workload, "workload", "50/50", "the `mix`: writes, 50/50, reads, inserts, or ycsb-a to ycsb-f")
	flags.StringVar(&f.distribution, "distribution", "", "`how` keys are chosen: uniform, zipfian or latest (default: the workload's own)")
	flags.Var(&f.callers, "callers", "how many requests may be under way at once")
	flags.Var(&f.keys, "keys", "how many keys to write first, and then choose from")
	flags.Var(&f.valueBytes, "value-size", "the size of each value")
	flags.StringVar(&f.kind, "values", string(load.Random), "the `kind` of value: random, or text that compresses")
	flags.Float64Var(&f.rate, "rate", 0, "requests to offer each second, with latency counted from when each was due; 0 is as many as possible")
	flags.DurationVar(&f.warmup, "warmup", time.Second, "how long to run before measuring")
	flags.DurationVar(&f.duration, "duration", 10*time.Second, "how long to measure")
	clientCommand(cmd, f.run)
	cmd.Flag("bucket").Hidden = true
	return cmd
}

func (f *benchFlags) run(ctx context.Context, s *session, _ []string) (err error) {
	if s.cmd.Flags().Changed("bucket") {
		return usagef("bench takes no --bucket: it makes one of its own, and drops it")
	}
	plan, data, err := f.prepare()
	if err != nil {
		return usageError{err}
	}
	// A signal must not come between a bucket's making and the promise to drop it,
	// so the wait for a cluster that is not there comes first.
	if err := s.client.Ping(ctx); err != nil {
		return err
	}
	name := "bench-" + strings.ToLower(rand.Text()[:16])
	err = regardless(ctx, func(ctx context.Context) error { return s.client.CreateBucket(ctx, name, client.BucketConfig{}) })
	if err == nil || errors.Is(err, client.ErrIndeterminate) {
		defer func() { err = errors.Join(err, dropScratch(ctx, s, name)) }()
	}
	if err != nil {
		return err
	}
	notef(s.cmd, "Using the scratch bucket %s.", name)

	bucket := s.client.Bucket(name)
	measured := bucket.With(s.consistency(s.cmd.Flags())...)
	if err := f.fill(ctx, s, bucket, data); err != nil {
		return err
	}
	plan.Timeout = s.timeout
	if plan.MayLag, err = mayLag(ctx, s.client, name, measured); err != nil {
		return err
	}
	began, total := time.Now(), plan.Warmup+plan.Duration
	progress := startMeter(s.cmd, func(struct{}) string {
		return bar(int64(time.Since(began)/time.Millisecond), total.Milliseconds()) + f.workload
	})
	result, err := load.Run(ctx, shoalstore.Store{Bucket: measured}, data, plan)
	if progress.stop(); err != nil {
		return err
	}
	summary := f.summarize(plan, result)
	if s.json {
		err = writeJSON(jsonOutput(s.cmd), summary)
	} else {
		err = printf(s.cmd, "%s", summary)
	}
	if result.Errors > 0 {
		// As text, so that the exit status does not depend on which failure was kept.
		err = errors.Join(err, fmt.Errorf("%s failed, such as: %s", counted(result.Errors, "request"), result.SampleError.Error()))
	}
	return err
}

func (f *benchFlags) prepare() (load.Plan, *load.Dataset, error) {
	workload, err := load.ParseWorkload(f.workload)
	if err != nil {
		return load.Plan{}, nil, err
	}
	if f.distribution != "" {
		workload.Distribution = load.Distribution(f.distribution)
	}
	plan := load.Plan{Workload: workload, Callers: int(f.callers), Rate: f.rate, Warmup: f.warmup, Duration: f.duration}
	if err := plan.Validate(); err != nil {
		return plan, nil, err
	}
	if f.valueBytes < load.MinValueBytes || f.valueBytes > wire.MaxValueBytes {
		return plan, nil, fmt.Errorf("--value-size must be from %s to %s", size(load.MinValueBytes), size(wire.MaxValueBytes))
	}
	data, err := load.NewDatasetOf(load.Kind(f.kind), int(f.keys), int(f.valueBytes))
	return plan, data, err
}

func (f *benchFlags) fill(ctx context.Context, s *session, bucket *client.Bucket, data *load.Dataset) error {
	progress := startMeter(s.cmd, func(sent int64) string { return bar(sent, int64(f.keys)) + "writing " + counted(int(f.keys), "key") })
	defer progress.stop()
	return bucket.With(s.consistency(s.cmd.Flags())...).PutMany(ctx, func(yield func(string, []byte) bool) {
		var sent int64
		for key, value := range data.All() {
			sent++
			if progress.set(sent); !yield(key, value) {
				return
			}
		}
	})
}

// regardless runs step even if ctx has ended.
func regardless(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), scratchTimeout)
	defer cancel()
	return step(ctx)
}

func dropScratch(ctx context.Context, s *session, name string) error {
	defer announce(s.cmd, "dropping "+name)()
	err := regardless(ctx, func(ctx context.Context) error { return s.client.DropBucket(ctx, name) })
	if err == nil || errors.Is(err, client.ErrNoBucket) {
		return nil
	}
	return fmt.Errorf("the scratch bucket may be left; remove it with \"%s\": %w", s.suggest("bucket", []string{"drop", "--force"}, name), err)
}

// mayLag reports whether a read through b may miss an acknowledged write.
func mayLag(ctx context.Context, c *client.Client, name string, b *client.Bucket) (bool, error) {
	buckets, err := c.Buckets(ctx)
	for _, listed := range buckets {
		if owners := int(listed.N); listed.Name == name {
			s := b.Settings(owners)
			return s.Sloppy || s.R+s.W <= owners, nil
		}
	}
	return true, err
}
