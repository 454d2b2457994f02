package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/client/wire"
)

func inspectCommand() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:   "inspect KEY",
		Short: "Show each owner's copy of a key, and any hints",
		Long: `Show each owner's copy of a key, tombstones and clock included, and any hints
that wait for an owner. Unlike get, it repairs nothing.`,
		Example: `  shoal inspect cart/ann
  shoal inspect cart/ann --json`,
		Args: takes(1, 1),
	}, func(ctx context.Context, s *session, args []string) error {
		stop := announce(s.cmd, "waiting for "+s.addr)
		inspection, err := s.keys.Inspect(ctx, args[0])
		if stop(); err != nil {
			return err
		}
		if s.json {
			return printMessage(s.cmd, inspection)
		}
		return printf(s.cmd, "%s", describeInspection(args[0], inspection, time.Now()))
	})
}

func describeInspection(key string, inspection *wire.Inspection, now time.Time) string {
	lines := []string{fmt.Sprintf("%q is in partition %d.", key, inspection.Partition)}
	var answers []*wire.Copy
	owners := 0
	for _, c := range inspection.Copies {
		lines = append(append(lines, ""), describeCopy(c, now)...)
		if c.HintFor == "" {
			if owners++; c.Error == "" {
				answers = append(answers, c)
			}
		}
	}
	differ := slices.ContainsFunc(answers, func(c *wire.Copy) bool {
		return !slices.EqualFunc(c.Versions, answers[0].Versions, func(a, b *wire.Copy_Version) bool { return a.Dot == b.Dot })
	})
	verdict := fmt.Sprintf("%d of %s answered", len(answers), counted(owners, "owner"))
	switch {
	case differ:
		verdict += ", and they differ. Repair will make them equal"
	case len(answers) > 1:
		verdict += ", and they agree"
	}
	return strings.Join(append(lines, "", verdict+"."), "\n")
}

func describeCopy(c *wire.Copy, now time.Time) []string {
	title := c.Member + " (owner"
	if c.HintFor != "" {
		title = c.Member + " (hint for " + c.HintFor
	}
	if c.Sealed {
		title += ", sealed"
	}
	if c.Unsure {
		title += ", may have lost data"
	}
	lines := []string{safeLine(title + ")")}
	if len(c.Versions) == 0 {
		lines = append(lines, "  "+safeLine(cmp.Or(c.Error, "holds nothing")))
	}
	for _, v := range c.Versions {
		lines = append(lines, fmt.Sprintf("  %s  %s  %s", v.Dot, timestamp(time.UnixMilli(v.WrittenMs)), describeVersion(v, now)))
	}
	if len(c.Clock) > 0 {
		entries := make([]string, len(c.Clock))
		for i, e := range c.Clock {
			entries[i] = fmt.Sprintf("%s (epoch %d)", e.Dot, e.Epoch)
		}
		lines = append(lines, "  clock: "+strings.Join(entries, ", "))
	}
	return lines
}

func describeVersion(v *wire.Copy_Version, now time.Time) string {
	if v.Tombstone {
		return "tombstone"
	}
	text := preview(v.Value)
	if v.Counter {
		text += ", part of a counter"
	}
	if v.ContentType != "" {
		text += ", " + safeLine(v.ContentType)
	}
	switch expires := time.UnixMilli(v.ExpiresMs); {
	case v.ExpiresMs == 0:
	case expires.After(now):
		text += ", expires " + timestamp(expires)
	default:
		text += ", expired " + timestamp(expires)
	}
	return text
}
