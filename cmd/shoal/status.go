package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/shoal/shoal/client/wire"
)

func statusCommand() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:   "status",
		Short: "Show each member, and whether anything needs an operator",
		Long: `Show each member, and whether anything needs an operator.

SHARE is the part of all copies that the member is to hold. While members join or
leave, STATE says how much each has filled.

The exit status is 0 if any member answers, whatever it reports.`,
		Example: `  shoal status
  shoal status --json | jq -e '.all_up and .problems == []'`,
		Args: takes(0, 0),
	}, func(ctx context.Context, s *session, _ []string) error {
		stop := announce(s.cmd, "waiting for "+s.addr)
		status, err := s.client.Status(ctx)
		if stop(); err != nil {
			return err
		}
		if s.json {
			return printMessage(s.cmd, status)
		}
		return printf(s.cmd, "%s", describeStatus(status))
	})
}

func describeStatus(status *wire.ClusterStatus) string {
	rows := [][]string{{"MEMBER", "ADDRESS", "ZONE", "STATE", "SHARE", "KEYS", "TOMBSTONES", "DISK", "HINTS", "LAST REPAIR", "EPOCH", "SKEW"}}
	up := 0
	for _, m := range status.Members {
		if rows = append(rows, memberRow(m, downMembers(status))); m.Up {
			up++
		}
	}
	heading := fmt.Sprintf("Cluster %s: %d of %s up; ", status.Cluster, up, counted(len(status.Members), "member"))
	if buckets := status.Buckets; len(buckets) == 1 {
		heading += fmt.Sprintf("bucket %s has N=%d", safeLine(buckets[0].Name), buckets[0].N)
	} else {
		heading += counted(len(buckets), "bucket")
	}
	if status.Changing {
		heading += "\nThe layout is changing: " + changeProgress(status)
	}
	epoch := fmt.Sprintf("Epoch %d.", status.Epoch)
	if len(status.EpochHeldBy) > 0 {
		epoch = fmt.Sprintf("Epoch %d, held back by %s. Deleted and expired keys free their space as it advances.", status.Epoch, strings.Join(status.EpochHeldBy, ", "))
	}
	lines := []string{heading, "", table(rows), "", epoch}
	list := func(title string, items []string) {
		lines = append(lines, title)
		for _, item := range items {
			lines = append(lines, "  - "+safeLine(item))
		}
	}
	if len(status.Notes) > 0 {
		list("Worth knowing:", status.Notes)
	}
	if len(status.Problems) > 0 {
		list("This needs an operator:", status.Problems)
	} else {
		list("Nothing needs an operator.", nil)
	}
	return strings.Join(lines, "\n")
}

// memberState says how a member is, and what it is doing. That it cannot reach
// those that are down is no news.
func memberState(m *wire.MemberStatus, down []string) string {
	cutOff := slices.DeleteFunc(slices.Clone(m.Unreachable), func(name string) bool { return slices.Contains(down, name) })
	words := []string{"up"}
	switch {
	case m.State == wire.MemberStatus_LOST:
		return "lost"
	case !m.Up:
		words[0] = "down"
	}
	if m.State != wire.MemberStatus_ACTIVE {
		words = append(words, strings.ToLower(m.State.String()))
	}
	switch {
	case !m.Up:
	case len(cutOff) > 0:
		words = append(words, "cannot reach "+strings.Join(cutOff, ","))
	case m.UnsurePartitions > 0:
		words = append(words, "recovering")
	case m.FillPartitions > 0:
		words = append(words, fmt.Sprintf("filled %d%%", 100*m.FilledPartitions/m.FillPartitions))
	case m.FormerPartitions > 0 && !m.Counting:
		words = append(words, "handing over")
	}
	return strings.Join(words, ", ")
}

func memberRow(m *wire.MemberStatus, down []string) []string {
	row := []string{m.Name, m.Address, cmp.Or(m.Zone, "-"), memberState(m, down), fmt.Sprintf("%.1f%%", 100*m.Share)}
	if !m.Up {
		return append(row, slices.Repeat([]string{"-"}, 7)...)
	}
	keys, tombstones, hints, repaired := humanize.Comma(m.Keys), humanize.Comma(m.Tombstones), "0", "not yet"
	if m.Counting {
		keys, tombstones = "counting", "counting"
	}
	if m.Hints > 0 {
		hints = fmt.Sprintf("%s (%s)", humanize.Comma(m.Hints), size(m.HintBytes))
	}
	if m.LastRepairAgoMs != nil {
		repaired = milliseconds(*m.LastRepairAgoMs).Round(time.Second).String() + " ago"
	}
	skew := milliseconds(m.SkewMs).String()
	if m.SkewMs > 0 {
		skew = "+" + skew
	}
	return append(row, keys, tombstones, size(m.DiskBytes), hints, repaired, fmt.Sprint(m.Epoch), skew)
}

// downMembers are those that are expected to come up.
func downMembers(status *wire.ClusterStatus) (names []string) {
	for _, m := range status.Members {
		if !m.Up && m.State != wire.MemberStatus_LOST {
			names = append(names, m.Name)
		}
	}
	return names
}

func milliseconds(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }

// table aligns rows in columns, with no line break at the end.
func table(rows [][]string) string {
	var out strings.Builder
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = safeLine(cell)
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	columns.Flush()
	return strings.TrimSuffix(out.String(), "\n")
}
