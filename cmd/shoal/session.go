package main

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node"
	"github.com/shoal/shoal/ring"
)

// clientFlags are the flags that every client command takes, so that one set
// of them serves a whole script.
type clientFlags struct {
	addr, bucket   string
	token, keyFile string
	level          client.Level
	r, w           count
	sloppy, json   bool
	timeout        time.Duration // zero if not given
}

// A session is one run of a client command.
type session struct {
	clientFlags
	cmd    *cobra.Command
	client *client.Client
	// keys is the bucket, with the flags' consistency as its default.
	keys *client.Bucket
}

// clientCommand gives cmd the client flags, and has it run with a session.
func clientCommand(cmd *cobra.Command, run func(ctx context.Context, s *session, args []string) error) *cobra.Command {
	var f clientFlags
	flags := pflag.NewFlagSet("client", pflag.ContinueOnError)
	flags.StringVar(&f.addr, "addr", node.DefaultListen, "any members, as `HOST:PORT`[,...]")
	flags.StringVar(&f.bucket, "bucket", wire.DefaultBucket, "the bucket's `name`")
	flags.TextVar(&f.level, "level", client.Quorum, "the `level`: any, one, quorum or all")
	flags.Var(&f.r, "r", "read from exactly this many members")
	flags.Var(&f.w, "w", "write to exactly this many members")
	flags.BoolVar(&f.sloppy, "sloppy", false, "count stand-ins as well as owners")
	flags.Var(period{value: &f.timeout}, "timeout", "the deadline of each request (default 5s), or of a whole wait or query (default none)")
	flags.StringVar(&f.token, "token", "", "the `token` for a cluster with a key; other users can see a flag, and not the variable")
	addKeyFile(flags, &f.keyFile, "in place of a token, with every right")
	flags.BoolVar(&f.json, "json", false, "print results as JSON")
	addWithVariables(cmd, flags)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if max(f.r, f.w) > ring.MaxN {
			return usagef("--r and --w must be from 1 to the bucket's N, which is at most %d", ring.MaxN)
		}
		credential, err := f.credential(flags)
		if err != nil {
			return err
		}
		c, err := client.Dial(cmd.Context(), f.addr, credential, client.Timeout(cmp.Or(f.timeout, wire.DefaultTimeout)))
		if err != nil {
			return err
		}
		defer c.Close()
		return run(cmd.Context(), &session{f, cmd, c, c.Bucket(f.bucket).With(f.consistency(flags)...)}, args)
	}
	return cmd
}

// credential picks between the token and the key. The command line goes before
// the environment, and there the token goes before the key, which can do more.
func (f *clientFlags) credential(flags *pflag.FlagSet) (client.DialOption, error) {
	switch {
	case flags.Changed("token") && flags.Changed("key-file"):
		return nil, usagef("give --token or --key-file, not both")
	case flags.Changed("token"), f.token != "" && !flags.Changed("key-file"):
		return client.Token(f.token), nil
	}
	return client.KeyFile(f.keyFile), nil
}

// consistency refines the level with --r, --w and --sloppy. A level on the
// command line sets aside those that come from the environment.
func (f *clientFlags) consistency(flags *pflag.FlagSet) []client.Option {
	options := []client.Option{f.level}
	refine := func(name string, given bool, option client.Option) {
		if given && (flags.Changed(name) || !flags.Changed("level")) {
			options = append(options, option)
		}
	}
	refine("r", f.r > 0, client.R(int(f.r)))
	refine("w", f.w > 0, client.W(int(f.w)))
	refine("sloppy", f.sloppy, client.Sloppy)
	return options
}

// whole bounds a command that has no deadline unless --timeout gives one.
func (s *session) whole(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, s.timeout)
}

// suggest returns a command line that reaches the same cluster and bucket.
// key is empty for a command that takes none.
func (s *session) suggest(command string, flags []string, key string) string {
	words := []string{"shoal", command}
	for _, name := range []string{"addr", "bucket", "key-file"} {
		if f := s.cmd.Flag(name); f.Changed {
			words = append(words, "--"+name, f.Value.String())
		}
	}
	switch words = append(words, flags...); {
	case strings.HasPrefix(key, "-"):
		words = append(words, "--", key)
	case key != "":
		words = append(words, key)
	}
	return shellLine(words)
}

// writeFlags are the flags of the commands that store values.
type writeFlags struct {
	ttl    time.Duration
	noSync bool
}

func (f *writeFlags) addTo(cmd *cobra.Command, ttlUsage string) {
	cmd.Flags().DurationVar(&f.ttl, "ttl", 0, ttlUsage)
	cmd.Flags().BoolVar(&f.noSync, "no-sync", false, "acknowledge before the disk sync; a crash may lose the write")
}

func (f *writeFlags) options(cmd *cobra.Command) ([]client.WriteOption, error) {
	var options []client.WriteOption
	if err := checkTTL(f.ttl); err != nil {
		return nil, err
	}
	if cmd.Flags().Changed("ttl") {
		options = append(options, client.TTL(f.ttl))
	}
	if f.noSync {
		options = append(options, client.NoSync)
	}
	return options, nil
}

func checkTTL(ttl time.Duration) error {
	if ttl < 0 || ttl > wire.MaxTTL {
		return usagef("--ttl %v is impossible: it must be from 0 (none) to 100 years", ttl)
	}
	return nil
}
