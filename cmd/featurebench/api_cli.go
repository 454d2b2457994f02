package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/shoal/shoal/cmd/internal/procs"
)

// cliAPI starts the shoal program for each call.
type cliAPI struct{ binary, seeds string }

func (cliAPI) name() string { return "CLI" }

// run runs shoal to its end, while watch reads all of its output.
func (a cliAPI) run(ctx context.Context, input io.Reader, watch func(pid int, output io.Reader) error, args ...string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var notes strings.Builder
	cmd := exec.CommandContext(ctx, a.binary, args...)
	cmd.Env, cmd.Stdin, cmd.Stderr = append(os.Environ(), "SHOAL_ADDR="+a.seeds), input, &notes
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	if err = watch(cmd.Process.Pid, output); err != nil {
		cancel()
	}
	if err = cmp.Or(err, cmd.Wait()); err != nil {
		return fmt.Errorf("shoal %s printed %q and failed: %w", args[0], &notes, err)
	}
	return nil
}

func (a cliAPI) output(ctx context.Context, input io.Reader, args ...string) (all []byte, _ error) {
	err := a.run(ctx, input, func(_ int, output io.Reader) (err error) {
		all, err = io.ReadAll(output)
		return err
	}, args...)
	return all, err
}

func (a cliAPI) lines(ctx context.Context, each func([]byte) error, args ...string) error {
	return a.run(ctx, nil, func(_ int, output io.Reader) error { return eachLine(output, each) }, args...)
}

func eachLine(r io.Reader, each func([]byte) error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, 2*largeBytes)
	for lines.Scan() {
		if err := each(lines.Bytes()); err != nil {
			return err
		}
	}
	return lines.Err()
}

// exported reads lines in the format of an export.
func exported(each visit) func([]byte) error {
	return func(line []byte) error {
		var e struct {
			Key   string `json:"key"`
			Value string `json:"value"`
		}
		if err := json.Unmarshal(line, &e); err != nil {
			return err
		}
		return each(e.Key, []byte(e.Value))
	}
}

// peakBytes runs a command, and samples its memory. The peak that wait4 gives
// would include this process's, from before the exec.
func (a cliAPI) peakBytes(ctx context.Context, args ...string) (peak int64, _ error) {
	err := a.run(ctx, nil, func(pid int, output io.Reader) error {
		ended := make(chan error)
		go func() {
			_, err := io.Copy(io.Discard, output)
			ended <- err
		}()
		for {
			if sample, err := procs.PeakBytes(pid); err == nil {
				peak = sample
			}
			select {
			case <-time.After(20 * time.Millisecond):
			case err := <-ended:
				return err
			}
		}
	}, args...)
	return peak, err
}

func (a cliAPI) put(ctx context.Context, key string, value []byte) error {
	_, err := a.output(ctx, bytes.NewReader(value), "put", key)
	return err
}

func (a cliAPI) get(ctx context.Context, key string) ([]byte, error) {
	return a.output(ctx, nil, "get", key)
}

func (a cliAPI) delete(ctx context.Context, key string) error {
	_, err := a.output(ctx, nil, "del", key)
	return err
}

func (a cliAPI) incr(ctx context.Context, key string) error {
	_, err := a.output(ctx, nil, "incr", key)
	return err
}

func (a cliAPI) scan(ctx context.Context, prefix string, keysOnly bool, each visit) error {
	if keysOnly {
		return a.lines(ctx, func(line []byte) error { return each(string(line), nil) }, "scan", prefix)
	}
	return a.lines(ctx, exported(each), "scan", prefix, "--json")
}

func (a cliAPI) query(ctx context.Context, prefix string) (groups []group, _ error) {
	err := a.lines(ctx, func(line []byte) error {
		groups = append(groups, group{})
		return json.Unmarshal(line, &groups[len(groups)-1])
	}, "query", prefix, "--group", queryGroup, "--count", "--sum", querySum, "--json")
	return groups, err
}
