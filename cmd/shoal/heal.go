package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

func waitCommand() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:   "wait [NAME...]",
		Short: "Wait until every member is up and has every write",
		Long: `Wait until every member is up, none is joining or leaving, and every write that
was acknowledged before the wait began is on all its owners. There is no deadline
unless --timeout gives one.

It first waits for each NAME to be a member. A node that has just been started
with --join is not one yet, so a wait that does not name it may end too soon.`,
		Example: `  shoal wait
  shoal wait d e                     # until the new nodes d and e have their keys
  shoal wait --timeout 2m && echo "safe to restart the next member"`,
		Args: takes(0, math.MaxInt),
	}, wait)
}

func wait(ctx context.Context, s *session, names []string) error {
	began := time.Now()
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := s.whole(ctx)
	defer cancel()
	m := startMeter(s.cmd, func(reason string) string { return "waiting for " + cmp.Or(reason, s.addr) })
	defer m.stop()
	if err := awaitAdmission(ctx, s, names, m.set); err != nil {
		return timedOut(ctx, s.timeout, err)
	}
	if _, ok := terminal(s.cmd.ErrOrStderr()); ok {
		watching.Go(func() {
			for pause(ctx, progressDelay/2) {
				m.set(awaited(s.client.Status(ctx)))
			}
		})
	}
	err := s.client.Wait(ctx)
	if m.stop(); err != nil || !s.json {
		return timedOut(ctx, s.timeout, err)
	}
	return writeJSON(jsonOutput(s.cmd), struct {
		WaitedMs int64 `json:"waited_ms"`
	}{time.Since(began).Milliseconds()})
}

// awaitAdmission waits until the cluster has had a member by each name.
func awaitAdmission(ctx context.Context, s *session, names []string, progress func(reason string)) error {
	for len(names) > 0 {
		status, err := s.client.Status(ctx)
		if errors.Is(err, client.ErrDenied) {
			return err
		}
		members := namesOf(status.GetMembers())
		if names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(members, name) }); len(names) == 0 {
			break
		}
		reason := strings.Join(names, ", ") + " to join"
		if progress(reason); !pause(ctx, progressTick) {
			return errors.New("still waiting for " + reason)
		}
	}
	return nil
}

// awaited says what keeps a cluster from being whole, if a member answered.
func awaited(status *wire.ClusterStatus, err error) string {
	if err != nil {
		return ""
	}
	switch down := downMembers(status); {
	case len(down) > 0:
		return strings.Join(down, ", ") + " to come up"
	case !status.AllUp:
		return "the members to reach each other: " + strings.Join(slices.Concat(status.Problems, status.Notes), "; ")
	case status.Changing:
		return "the change of layout: " + changeProgress(status)
	}
	return "every write to reach all its owners"
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// timedOut makes the end of --timeout an unavailable cluster, wherever it fell.
func timedOut(ctx context.Context, timeout time.Duration, err error) error {
	if deadline, ok := ctx.Deadline(); err == nil || !ok || time.Now().Before(deadline) {
		return err
	}
	reason, _, _ := strings.Cut(err.Error(), "\n")
	return fmt.Errorf("%w after %v: %s", client.ErrUnavailable, timeout, reason)
}

func repairCommand() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:   "repair",
		Short: "Deliver all hints and make all owners equal, now",
		Long: `Deliver all hints and make all owners equal now, which the cluster otherwise does
in its own time. It needs every member to be up. There is no deadline unless
--timeout gives one.`,
		Example: `  shoal repair
  shoal repair --timeout 10m --json`,
		Args: takes(0, 0),
	}, repair)
}

func repair(ctx context.Context, s *session, _ []string) error {
	ctx, cancel := s.whole(ctx)
	defer cancel()
	m := startMeter(s.cmd, func(p *wire.RepairProgress) string {
		if p == nil {
			return "waiting for " + s.addr + " to start the repair"
		}
		return bar(int64(p.StepsDone), int64(p.Steps)) + repairTotals(p)
	})
	began, last := time.Now(), new(wire.RepairProgress)
	err := s.client.Repair(ctx, func(p *wire.RepairProgress) {
		last = p
		m.set(p)
	})
	if m.stop(); err != nil {
		return timedOut(ctx, s.timeout, err)
	}
	if s.json {
		return printMessage(s.cmd, last)
	}
	return printf(s.cmd, "repaired in %v: %s", time.Since(began).Round(time.Millisecond), repairTotals(last))
}

func repairTotals(p *wire.RepairProgress) string {
	return fmt.Sprintf("%s delivered, %s exchanged (%s)", counted(p.HintsDelivered, "hint"), counted(p.RecordsExchanged, "record"), size(int64(p.ExchangeBytes)))
}
