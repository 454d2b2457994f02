package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

func nodeCommand() *cobra.Command {
	return family(&cobra.Command{
		Use:   "node",
		Short: "Remove or replace members, or ask if one can be stopped",
		Long: `Remove or replace members, or ask if one can be stopped.

To add a member, start it with "shoal serve --join". "shoal status" lists them.`,
		Example: `  shoal node remove c
  shoal node replace b
  shoal node ok-to-stop a --wait`,
	}, completing(memberNames, removeCommand()), completing(memberNames, replaceCommand()), completing(memberNames, okToStopCommand()))
}

const removalHelp = `

It waits until the data has moved, with no deadline unless --timeout gives one.
The change goes on if the wait ends early. If data may be lost, the command says
what, changes nothing and exits with 4; --force goes ahead all the same.`

func removeCommand() *cobra.Command {
	return removalCommand(&cobra.Command{
		Use:   "remove NAME...",
		Short: "Take members out of the cluster for good",
		Long: `Take members out of the cluster for good.

One that is running hands over its data, then exits. One that no member can reach
is declared lost: the others copy its keys from each other, and it can never come
back with its data.` + removalHelp,
		Example: `  shoal node remove c
  shoal node remove a b c --no-wait
  shoal node remove b c --force      # two of three are gone for good`,
		Args: takes(1, math.MaxInt),
	}, "removed", func(ctx context.Context, c *client.Client, force bool, names []string) (*wire.Removal, error) {
		return c.Remove(ctx, force, names...)
	})
}

func replaceCommand() *cobra.Command {
	return removalCommand(&cobra.Command{
		Use:   "replace NAME",
		Short: "Give a member's place to a blank node with its name",
		Long: `Give a member's place to a blank node with its name, as after a lost disk.

Start that node first, with --join and an empty data directory. The old member
is removed, as by "shoal node remove".` + removalHelp,
		Example: `  shoal serve --name b --data new/b --listen 127.0.0.1:7430 --join 127.0.0.1:7420 &
  shoal node replace b`,
		Args: takes(1, 1),
	}, "replaced", func(ctx context.Context, c *client.Client, force bool, names []string) (*wire.Removal, error) {
		awaitCandidate(ctx, c, names[0])
		return c.Replace(ctx, force, names[0])
	})
}

// awaitCandidate gives a blank node that has only just been started the time to
// announce itself. If it does not, it is for Replace to say what is wrong.
func awaitCandidate(ctx context.Context, c *client.Client, name string) {
	const patience = 2 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	hasHeard := func(m *wire.MemberStatus) bool { return slices.Contains(namesOf(m.Candidates), name) }
	for {
		status, err := c.Status(ctx)
		if err != nil || !slices.Contains(namesOf(status.Members), name) || slices.ContainsFunc(status.Members, hasHeard) || !pause(ctx, progressTick) {
			return
		}
	}
}

// removalCommand has cmd begin a removal, say what it means, and wait for its
// end. outcome is what the members then are.
func removalCommand(cmd *cobra.Command, outcome string, begin func(ctx context.Context, c *client.Client, force bool, names []string) (*wire.Removal, error)) *cobra.Command {
	force := cmd.Flags().Bool("force", false, "go ahead even if data may be lost")
	noWait := cmd.Flags().Bool("no-wait", false, "return once the change has begun")
	return clientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		ctx, cancel := s.whole(ctx)
		defer cancel()
		began, names := time.Now(), slices.Compact(slices.Sorted(slices.Values(args)))
		stop := announce(cmd, "waiting for the members to agree")
		removal, err := begin(ctx, s.client, *force, names)
		if stop(); err != nil {
			return err
		}
		for _, name := range removal.Lost {
			notef(cmd, "No member can reach %s, so it is declared lost, and can never come back with its data.", name)
		}
		for _, risk := range removal.Risks {
			notef(cmd, "Forced, although %s.", risk)
		}
		if !*noWait {
			if err := awaitRemoval(ctx, s, removal, names); err != nil {
				return err
			}
		}
		switch who := strings.Join(names, ", "); {
		case s.json:
			return printMessage(cmd, removal)
		case *noWait:
			return printf(cmd, "began to %s %s; %s", cmd.Name(), who, howToFollow(s))
		default:
			return printf(cmd, "%s %s in %v", outcome, who, time.Since(began).Round(time.Millisecond))
		}
	})
}

func awaitRemoval(ctx context.Context, s *session, removal *wire.Removal, names []string) error {
	m := startMeter(s.cmd, func(status *wire.ClusterStatus) string {
		if status == nil {
			return "waiting for " + s.addr
		}
		return changeProgress(status)
	})
	// A change can wait for ever on a member that is down, so logs are told too.
	// That one of those named is down is no news: it is going, or an heir that is starting.
	told := slices.Clone(names)
	err := s.client.AwaitRemoval(ctx, removal, func(status *wire.ClusterStatus) {
		m.set(status)
		for _, member := range status.Members {
			if !member.Up && member.State != wire.MemberStatus_LOST && !slices.Contains(told, member.Name) {
				told = append(told, member.Name)
				m.note("%s is down, and the change may have to wait for it.", member.Name)
			}
		}
	})
	if m.stop(); err != nil && ctx.Err() != nil {
		return timedOut(ctx, s.timeout, fmt.Errorf("the wait is over, but the change goes on; %s", howToFollow(s)))
	}
	return err
}

func howToFollow(s *session) string {
	return fmt.Sprintf(`"%s" shows its progress, and "%s" waits for its end`, s.suggest("status", nil, ""), s.suggest("wait", nil, ""))
}

// changeProgress says how far a change of layout has come.
func changeProgress(status *wire.ClusterStatus) string {
	var filled, toFill, former int64
	for _, m := range status.Members {
		filled, toFill, former = filled+int64(m.FilledPartitions), toFill+int64(m.FillPartitions), former+int64(m.FormerPartitions)
	}
	switch {
	case filled < toFill:
		return fmt.Sprintf("%s%d of %d partitions filled", bar(filled, toFill), filled, toFill)
	case toFill == 0 && former > 0:
		return counted(former, "partition") + " left to hand over"
	}
	return "waiting for the members to agree"
}

func okToStopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ok-to-stop NAME",
		Short: "Ask if every key keeps a quorum without a member",
		Long: `Ask if every key keeps a quorum of working owners without a member.

The exit status is 0 if so. If not it is 5, and the reason is given. The answer
reserves nothing, so stop one member at a time.`,
		Example: `  shoal node ok-to-stop b && systemctl restart shoal
  shoal node ok-to-stop b --wait --timeout 5m`,
		Args: takes(1, 1),
	}
	patient := cmd.Flags().Bool("wait", false, "ask until the answer is yes, or --timeout has passed")
	return clientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		ctx, cancel := s.whole(ctx)
		defer cancel()
		m := startMeter(cmd, func(refusal error) string {
			if refusal == nil {
				return "waiting for " + s.addr
			}
			return refusal.Error()
		})
		err := s.client.OkToStop(ctx, args[0])
		for *patient && errors.Is(err, client.ErrUnavailable) {
			if m.set(err); !pause(ctx, progressTick) {
				break
			}
			// A question that the deadline cut short says less than the last answer.
			if again := s.client.OkToStop(ctx, args[0]); !errors.Is(again, context.DeadlineExceeded) {
				err = again
			}
		}
		if m.stop(); err != nil {
			return timedOut(ctx, s.timeout, err)
		}
		if s.json {
			return writeJSON(jsonOutput(cmd), struct {
				Name string `json:"name"`
				OK   bool   `json:"ok_to_stop"`
			}{args[0], true})
		}
		return printf(cmd, "%s can be stopped: every key keeps a quorum without it", args[0])
	})
}
