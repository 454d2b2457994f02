package main

import (
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/client"
)

// everyCommand yields cmd and all the commands under it.
func everyCommand(cmd *cobra.Command) iter.Seq[*cobra.Command] {
	return func(yield func(*cobra.Command) bool) {
		for queue := []*cobra.Command{cmd}; len(queue) > 0 && yield(queue[0]); {
			queue = append(queue[1:], queue[0].Commands()...)
		}
	}
}

// arrangeHelp wraps the lists of flags, and puts a command's own flags before
// those that it shares.
func arrangeHelp(root *cobra.Command) {
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", ".FlagUsagesWrapped 100 "))
	for cmd := range everyCommand(root) {
		cmd.Flags().SortFlags = false
	}
}

// keyless leaves the flags for keys out of the help of commands that ignore them.
func keyless(top *cobra.Command) *cobra.Command {
	for cmd := range everyCommand(top) {
		for _, name := range []string{"bucket", "level", "r", "w", "sloppy"} {
			if f := cmd.Flag(name); f != nil && f.Annotations[variableAnnotation] != nil {
				f.Hidden = true
			}
		}
	}
	return top
}

// advice says what a newcomer can do about an error, if the error itself cannot know.
func advice(cmd *cobra.Command, err error) string {
	switch addr := cmd.Flag("addr"); {
	case exitStatus(err) == exitUsage:
		return fmt.Sprintf("See '%s --help'.", cmd.CommandPath())
	case errors.Is(err, client.ErrNoBucket):
		return `"shoal bucket ls" lists the buckets, and "shoal bucket create" makes one.`
	case addr != nil && errors.Is(err, client.ErrUnavailable) && strings.Contains(err.Error(), "no member answered"):
		return fmt.Sprintf(`Is a cluster running at %s? --addr or SHOAL_ADDR names another, and "shoal dev" starts one.`, addr.Value)
	}
	return ""
}
