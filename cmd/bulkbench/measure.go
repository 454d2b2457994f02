package main

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/cmd/internal/load"
	"github.com/shoal/shoal/cmd/internal/procs"
)

const valueBytes = 100

type bench struct {
	binary, dir string
	rows        int
	out         io.Writer
}

func (b bench) run(ctx context.Context) error {
	data, err := load.NewDataset(b.rows, valueBytes)
	if err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp(b.dir, "bulkbench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	table := filepath.Join(b.dir, "rows.csv")
	if err := b.writeTable(table); err != nil {
		return err
	}
	fmt.Fprintf(b.out, "%d new keys with values of %d bytes, on 3 nodes (N=3, quorum, synced)\n", b.rows, valueBytes)

	var driver time.Duration
	err = b.onNewCluster(ctx, func(_ string, keys *client.Bucket) error {
		began := time.Now()
		err := load.Preload(ctx, store{keys}, data)
		driver = time.Since(began)
		return err
	})
	if err != nil {
		return err
	}
	b.report("driver", driver, "256 callers")

	backup := filepath.Join(b.dir, "shoal.bak")
	err = b.onNewCluster(ctx, func(seeds string, _ *client.Bucket) error {
		took, err := b.timeCommand(ctx, seeds, "import", table, "--key", "id")
		if err != nil {
			return err
		}
		fmt.Fprintf(b.out, "import runs at %.0f%% of the driver's rate (target: 80%%, in under 100 MB)\n", 100*driver.Seconds()/took.Seconds())
		_, err = b.timeCommand(ctx, seeds, "backup", backup)
		return err
	})
	if err != nil {
		return err
	}
	info, err := os.Stat(backup)
	if err != nil {
		return err
	}
	fmt.Fprintf(b.out, "the backup has %.1f MB\n", float64(info.Size())/1e6)
	return b.onNewCluster(ctx, func(seeds string, _ *client.Bucket) error {
		_, err := b.timeCommand(ctx, seeds, "restore", backup)
		return err
	})
}

// onNewCluster runs fill, and checks that it left every key.
func (b bench) onNewCluster(ctx context.Context, fill func(seeds string, keys *client.Bucket) error) error {
	dir := filepath.Join(b.dir, "cluster")
	defer os.RemoveAll(dir)
	cluster, err := procs.StartShoal(ctx, procs.ShoalConfig{Binary: b.binary, Dir: dir})
	if err != nil {
		return err
	}
	defer cluster.Nodes.Kill()
	c, err := client.Dial(ctx, cluster.Seeds())
	if err != nil {
		return err
	}
	defer c.Close()
	keys := c.Bucket(wire.DefaultBucket)
	if err := fill(cluster.Seeds(), keys); err != nil {
		return err
	}
	found := 0
	for e, err := range keys.Scan(ctx, "") {
		if err != nil {
			return err
		}
		if len(e.Values[0]) == valueBytes {
			found++
		}
	}
	if found != b.rows {
		return fmt.Errorf("the cluster has %d whole values, not %d", found, b.rows)
	}
	return nil
}

type store struct{ keys *client.Bucket }

func (s store) Put(ctx context.Context, key string, value []byte) error {
	return s.keys.Put(ctx, key, value)
}

func (s store) Get(ctx context.Context, key string) ([]byte, error) { return s.keys.Get(ctx, key) }

// writeTable writes rows with the driver's keys, whose objects have valueBytes.
func (b bench) writeTable(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	const noteBytes = valueBytes - len(`{"id":"key000000000","name":"12345678","price":"12.34","note":""}`)
	w, random, noise := bufio.NewWriter(file), rand.NewChaCha8([32]byte{}), make([]byte, noteBytes+8)
	fmt.Fprintln(w, "id,name,price,note")
	for i := range b.rows {
		_, _ = random.Read(noise) // it cannot fail
		text := base64.StdEncoding.EncodeToString(noise)
		fmt.Fprintf(w, "key%09d,%s,%02d.%02d,%s\n", i, text[:8], i%97, i%100, text[8:][:noteBytes])
	}
	return errors.Join(w.Flush(), file.Close())
}

// timeCommand runs shoal to its end, and reports its time and peak memory.
func (b bench) timeCommand(ctx context.Context, seeds string, args ...string) (time.Duration, error) {
	var output strings.Builder
	cmd := exec.CommandContext(ctx, b.binary, append(args, "--addr", seeds)...)
	cmd.Stdout, cmd.Stderr = &output, &output
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	// The peak that wait4 gives would include this process's, from before the exec.
	for peak := int64(0); ; {
		if bytes, err := procs.PeakBytes(cmd.Process.Pid); err == nil {
			peak = bytes
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case err := <-ended:
			if err != nil {
				return 0, fmt.Errorf("shoal %s printed %q and failed: %w", args[0], &output, err)
			}
			took := time.Since(began)
			b.report(args[0], took, fmt.Sprintf("peak memory %.0f MB, %.1f s of CPU", float64(peak)/1e6, (cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()).Seconds()))
			return took, nil
		}
	}
}

func (b bench) report(name string, took time.Duration, remark string) {
	fmt.Fprintf(b.out, "%-8s %6.1f s %8.0f keys/s  %s\n", name, took.Seconds(), float64(b.rows)/took.Seconds(), remark)
}
