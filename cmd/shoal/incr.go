package main

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

func incrCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "incr KEY [N]",
		Short: "Add to a counter",
		Long: `Add N, or 1, to a counter, and print the total. N may be negative.

An absent key counts from zero. Concurrent increments add up, also across a
partition. get prints the total, and del resets it.`,
		Example: `  shoal incr visits
  shoal incr stock/tea -3
  shoal incr logins/ann --ttl 1h`,
		Args: takes(1, 2),
	}
	var write writeFlags
	cmd.Flags().DurationVar(&write.ttl, "ttl", 0, "expire the counter this long from now; without it, the expiry stays")
	return clientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		options, err := write.options(cmd)
		if err != nil {
			return err
		}
		n := int64(1)
		if len(args) == 2 {
			if n, err = strconv.ParseInt(args[1], 10, 64); err != nil {
				return usagef("N must be a whole number that fits 64 bits, not %q", args[1])
			}
		}
		stop := announce(cmd, "waiting for "+s.addr)
		total, err := s.keys.Incr(ctx, args[0], n, options...)
		if stop(); err != nil {
			return err
		}
		if s.json {
			return writeJSON(jsonOutput(cmd), map[string]int64{"total": total})
		}
		return printf(cmd, "%d", total)
	})
}

// allowNegative moves a negative N of incr behind "--", where it is not taken
// for a flag.
func allowNegative(root *cobra.Command, args []string) []string {
	cmd, _, err := root.Find(args)
	if err != nil || cmd.Name() != "incr" || slices.Contains(args, "--") {
		return args
	}
	i := slices.IndexFunc(args, regexp.MustCompile(`^-[0-9]+$`).MatchString)
	if i < 1 {
		return args
	}
	if name, ok := strings.CutPrefix(args[i-1], "--"); ok && cmd.Flag(name) != nil && cmd.Flag(name).NoOptDefVal == "" {
		return args // it is that flag's value
	}
	return slices.Concat(args[:i], args[i+1:], []string{"--", args[i]})
}
