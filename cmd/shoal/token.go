package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

func tokenCommand() *cobra.Command {
	return family(&cobra.Command{
		Use:   "token",
		Short: "Create, list and revoke the tokens that clients present",
		Example: `  shoal token create shop --key-file cluster.key --bucket carts
  shoal token ls --key-file cluster.key`,
	}, tokenCreateCommand(), tokenListCommand(), completing(tokenNames, tokenRevokeCommand()))
}

func tokenNames(ctx context.Context, s *session) ([]string, error) {
	list, err := s.client.Tokens(ctx)
	return namesOf(list.GetTokens()), err
}

func tokenCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a token, and print it",
		Long: `Create a token, and print it. The cluster keeps only its hash, so it cannot be
shown again. It takes --key-file, or a token with the right admin.

The rights:
  read    get, scan, query, export, inspect, backup --degraded
  write   put, del, import; with read, also incr and writes with a version
  status  status, the metrics and the dashboard
  admin   everything or, with --bucket, everything to those buckets`,
		Example: `  shoal token create shop --key-file cluster.key --bucket carts --rate 5000
  shoal token create report --key-file cluster.key --prefix sales/ --allow read --expires 30d`,
		Args: takes(1, 1),
	}
	var config client.TokenConfig
	var rate count
	flags := cmd.Flags()
	// This --bucket has no variable: SHOAL_BUCKET says where a script's keys are.
	flags.StringSliceVar(&config.Buckets, "bucket", nil, "only these buckets, as `NAME`[,...] (default: all)")
	flags.StringVar(&config.Prefix, "prefix", "", "only keys that start with this `text`")
	allow := flags.StringSlice("allow", []string{"read", "write"}, "its `rights`: some of read, write, status and admin")
	flags.Var((*expiry)(&config.Expires), "expires", "when it ends: after a time such as 12h or 30d, or at one such as 2030-01-31T00:00:00Z (default: never)")
	flags.Var(&rate, "rate", "the most requests a second that each member takes from it (default: any number)")
	// A variable that was not set must not widen a token.
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if flags.Changed("bucket") && len(config.Buckets) == 0 || flags.Changed("prefix") && config.Prefix == "" {
			return usagef("--bucket and --prefix cannot be empty; leave one out to allow all")
		}
		return nil
	}
	return clientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		for _, right := range *allow {
			config.Allow = append(config.Allow, client.Right(strings.ToLower(strings.TrimSpace(right))))
		}
		config.Rate = uint32(min(rate, math.MaxInt32))
		made, err := s.client.CreateToken(ctx, args[0], config)
		switch {
		case errors.Is(err, client.ErrIndeterminate):
			return fmt.Errorf(`%w; if "shoal token ls" lists it, revoke it and create it again`, err)
		case err != nil:
			return err
		case s.json:
			return printMessage(cmd, made)
		}
		if _, ok := terminal(cmd.OutOrStdout()); ok {
			notef(cmd, "Keep this token: it cannot be shown again.")
		}
		return printf(cmd, "%s", made.Secret)
	})
}

// An expiry is a flag for a time, which may be given as how long from now.
type expiry time.Time

func (e *expiry) Type() string   { return "time" }
func (e *expiry) String() string { return "" }

func (e *expiry) Set(text string) error {
	at, err := time.Parse(time.RFC3339, text)
	if d, durationErr := time.ParseDuration(text); durationErr == nil {
		at, err = time.Now().Add(d), nil
	} else if days, daysErr := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); daysErr == nil && strings.HasSuffix(text, "d") {
		at, err = time.Now().AddDate(0, 0, int(days)), nil
	}
	switch {
	case err != nil:
		return errors.New("it must be like 12h, 30d or 2030-01-31T00:00:00Z")
	case !at.After(time.Now()):
		return errors.New("it must be in the future")
	}
	*e = expiry(at)
	return nil
}

func tokenListCommand() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the tokens, with their use",
		Long: `List the tokens, with their use.

USE is the requests of the last second on the busiest member, against the rate.
THROTTLED counts those refused for the rate. KEY is the key that the token pins.`,
		Example: `  shoal token ls --key-file cluster.key`,
		Args:    takes(0, 0),
	}, func(ctx context.Context, s *session, _ []string) error {
		list, err := s.client.Tokens(ctx)
		switch {
		case err != nil:
			return err
		case s.json:
			return printMessage(s.cmd, list)
		}
		rows := [][]string{{"TOKEN", "RIGHTS", "BUCKETS", "PREFIX", "EXPIRES", "USE", "THROTTLED", "KEY"}}
		for _, t := range list.Tokens {
			rows = append(rows, tokenRow(t))
		}
		return printf(s.cmd, "%s", table(rows))
	})
}

func tokenRow(t *wire.Token) []string {
	prefix, expires, use := "-", "never", humanize.Comma(int64(t.Used))
	if len(t.Prefix) > 0 {
		prefix = strconv.QuoteToGraphic(string(t.Prefix))
	}
	if t.ExpiresMs != 0 {
		expires = time.UnixMilli(t.ExpiresMs).UTC().Format(time.RFC3339)
	}
	if t.Expired {
		expires += " (expired)"
	}
	if t.Rate > 0 {
		use += " of " + humanize.Comma(int64(t.Rate))
	}
	buckets := cmp.Or(strings.Join(t.Buckets, ","), "*")
	return []string{t.Name, strings.Join(t.Rights, ","), buckets, prefix, expires, use + "/s", humanize.Comma(int64(t.Throttled)), t.KeyId}
}

func tokenRevokeCommand() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:     "revoke NAME",
		Short:   "End a token, also on connections that are open",
		Example: `  shoal token revoke shop --key-file cluster.key`,
		Args:    takes(1, 1),
	}, func(ctx context.Context, s *session, args []string) error {
		done, err := s.client.RevokeToken(ctx, args[0])
		switch {
		case err != nil:
			return err
		case s.json:
			return printMessage(s.cmd, done)
		case len(done.Unconfirmed) > 0:
			notef(s.cmd, "Not confirmed by %s. A member that is cut off takes the token until it is back in touch.", strings.Join(done.Unconfirmed, ", "))
		}
		return printf(s.cmd, "The token %s is revoked.", args[0])
	})
}
