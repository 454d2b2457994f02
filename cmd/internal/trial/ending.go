package trial

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/shoal/shoal/chaos/check"
	"github.com/shoal/shoal/chaos/history"
	"github.com/shoal/shoal/chaos/nemesis"
	"github.com/shoal/shoal/vclock"
)

// converge waits until the cluster is settled and the owners of every key in h
// are equal. If they stay apart it also returns what they hold, for the checkers
// to name the keys.
func (t *trial) converge(ctx context.Context, h *history.History) (state *check.State, err error) {
	var keys []string
	for _, op := range h.Ops {
		if op.Kind != history.Scan {
			keys = append(keys, op.Key)
		}
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	err = poll(ctx, "the replicas to converge", func(ctx context.Context) (amiss, fatal error) {
		state = nil
		if _, amiss = t.cluster.settled(ctx); amiss != nil {
			return amiss, nil
		}
		if state, amiss = t.cluster.state(ctx, keys); amiss != nil {
			return amiss, nil
		}
		for key, owners := range state.Replicas {
			if differ(owners) {
				return fmt.Errorf("the owners of %q hold %q", key, owners), nil
			}
		}
		return nil, nil
	})
	if err != nil && !errors.Is(err, errOutOfPatience) {
		return nil, err
	}
	return state, err
}

// awaitPurge lets every deadline in h pass, and enough epochs for what is
// deleted by now to be forgotten. A value that a purge brings back is then in
// the final state.
func (t *trial) awaitPurge(ctx context.Context, h *history.History) error {
	// A record may reach an owner a few epochs late, and be stamped again.
	const epochs = uint64(vclock.Lag) + 4
	var goal uint64
	err := poll(ctx, "tombstones to be purged", func(ctx context.Context) (amiss, fatal error) {
		status, amiss := t.cluster.settled(ctx)
		if amiss != nil {
			return amiss, nil
		}
		if goal == 0 {
			goal = status.Epoch + epochs
		}
		if status.Epoch < goal {
			return fmt.Errorf("the epoch is %d, not %d, and is held by %v", status.Epoch, goal, status.EpochHeldBy), nil
		}
		return nil, nil
	})
	if err != nil {
		return err
	}
	var last time.Duration
	for _, op := range h.Ops {
		last = max(last, op.Deadline)
	}
	return sleep(ctx, time.Until(h.Began.Add(last)))
}

// leeway allows for real time. The nodes share one clock, but a process can be
// held up between checking a deadline and acting: by the scheduler, or for the
// whole of a pause.
func leeway(h *history.History) check.Options {
	const scheduling = time.Second
	var longestPause time.Duration
	for _, f := range h.Faults {
		if f.Kind == string(nemesis.Pause) {
			longestPause = max(longestPause, f.End.Time-f.Start.Time)
		}
	}
	return check.Options{Overrun: longestPause + scheduling}
}

func (t *trial) keepEvidence(h *history.History) error {
	if t.Evidence == "" {
		return nil
	}
	err := writeFile(filepath.Join(t.Evidence, "history.json"), h.Save)
	for _, m := range t.cluster.members {
		err = errors.Join(err, writeFile(filepath.Join(t.Evidence, filepath.Base(m.Log())), func(w io.Writer) error {
			log, err := os.Open(m.Log())
			if err != nil {
				return err
			}
			defer log.Close()
			_, err = io.Copy(w, log)
			return err
		}))
	}
	return err
}

func writeFile(path string, write func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
