package main

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// completionTimeout is the longest that a press of Tab waits for a cluster. A
// member takes a little less to give up on one that is silent.
const completionTimeout = 3 * time.Second

// A lister asks a cluster for the names of one kind of thing.
type lister func(ctx context.Context, s *session) ([]string, error)

func memberNames(ctx context.Context, s *session) ([]string, error) {
	status, err := s.client.Status(ctx)
	return namesOf(status.GetMembers()), err
}

func bucketNames(ctx context.Context, s *session) ([]string, error) {
	buckets, err := s.client.Buckets(ctx)
	return namesOf(buckets), err
}

func namesOf[T interface{ GetName() string }](things []T) (names []string) {
	for _, thing := range things {
		names = append(names, safeLine(thing.GetName()))
	}
	return names
}

// ask returns the names in the cluster that cmd would reach, as typed so far.
// There are none if that fails: a shell has nowhere to show an error.
func (list lister) ask(cmd *cobra.Command) (names []string) {
	asker := clientCommand(new(cobra.Command), func(ctx context.Context, s *session, _ []string) (err error) {
		names, err = list(ctx, s)
		return err
	})
	cmd.Flags().Visit(func(f *pflag.Flag) { _ = asker.Flags().Set(f.Name, f.Value.String()) }) // it lacks cmd's own flags
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	asker.SetContext(ctx)
	if readEnvironment(asker.Flags()) != nil || asker.RunE(asker, nil) != nil {
		return nil
	}
	return names
}

// completing has the shell offer names from the cluster as cmd's arguments.
func completing(list lister, cmd *cobra.Command) *cobra.Command {
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if cmd.ValidateArgs(append(slices.Clone(args), typed)) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return slices.DeleteFunc(list.ask(cmd), func(name string) bool { return slices.Contains(args, name) }), cobra.ShellCompDirectiveNoFileComp
	}
	return cmd
}

// completeFlags has the shell offer values for the flags that many commands share.
func completeFlags(root *cobra.Command) {
	offers := map[string]cobra.CompletionFunc{
		"level":     cobra.FixedCompletions([]string{"any", "one", "quorum", "all"}, cobra.ShellCompDirectiveNoFileComp),
		"log-level": cobra.FixedCompletions([]string{"debug", "info", "warn", "error"}, cobra.ShellCompDirectiveNoFileComp),
		"addr":      cobra.NoFileCompletions,
		"bucket": func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
			return lister(bucketNames).ask(cmd), cobra.ShellCompDirectiveNoFileComp
		},
	}
	for cmd := range everyCommand(root) {
		for name, offer := range offers {
			_ = cmd.RegisterFlagCompletionFunc(name, offer) // it fails where there is no such flag
		}
	}
}
