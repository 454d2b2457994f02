package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/shoal/shoal/client/wire"
)

func hotCommand() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:   "hot",
		Short: "List the keys that are asked for most",
		Long: `List the keys that each member was asked for most, in about the last second.

The figures come from a sample, and include refused requests. A key shows from
about 100 requests a second and 3% of a member's load. One that is set apart
waits in a queue of its own, and is the first to be refused as busy.`,
		Example: `  shoal hot
  shoal hot --json | jq -r '.keys[0].key | @base64d'`,
		Args: takes(0, 0),
	}, func(ctx context.Context, s *session, _ []string) error {
		stop := announce(s.cmd, "waiting for "+s.addr)
		list, err := s.client.HotKeys(ctx)
		if stop(); err != nil {
			return err
		}
		if len(list.Missing) > 0 {
			notef(s.cmd, "No answer from %s.", strings.Join(list.Missing, ", "))
		}
		switch {
		case s.json:
			return printMessage(s.cmd, list)
		case len(list.Keys) == 0:
			notef(s.cmd, "No key stands out.")
			return nil
		}
		return printf(s.cmd, "%s", describeHotKeys(list.Keys))
	})
}

func describeHotKeys(keys []*wire.HotKey) string {
	rows := [][]string{{"MEMBER", "REQUESTS/S", "SHARE", "SET APART", "BUCKET", "KEY"}}
	for _, k := range keys {
		apart := "no"
		if k.SetApart {
			apart = "yes"
		}
		rows = append(rows, []string{k.Member, humanize.Comma(int64(k.Rate)), fmt.Sprintf("%.0f%%", 100*k.Share), apart, k.Bucket, listedKey(string(k.Key))})
	}
	return table(rows)
}
