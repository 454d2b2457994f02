package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

func queryCommand() *cobra.Command {
	var q client.Query
	var csv bool
	cmd := clientCommand(&cobra.Command{
		Use:   "query [PREFIX]",
		Short: "Filter, group and add up JSON values, beside the data",
		Long: `Filter, group and add up the JSON values of the keys that start with PREFIX.
The members do the work, and only matches or partial results cross the network.

Expressions are CEL (cel.dev), over key and value. With no reducer, matching
rows come in key order. Each flag that adds a column may be given many times.

Keys that are not JSON, or on which an expression fails, are left out, and
counted on standard error. A query is not a snapshot.`,
		Example: `  shoal query order/ --where 'value.total > 500' --select key --select value.total
  shoal query order/ --group value.city --count --sum value.total
  shoal query --group 'key.split("/")[0]' --count --csv
  shoal query people/ --avg 'double(value.age)'    # import keeps CSV cells as text`,
		Args: takes(0, 1),
	}, func(ctx context.Context, s *session, args []string) error {
		if csv && s.json && s.cmd.Flags().Changed("json") {
			return usagef("--csv and --json do not go together")
		}
		q.Prefix = strings.Join(args, "")
		return query(ctx, s, q, csv)
	})
	flags := cmd.Flags()
	flags.Func("where", "keep only the keys for which this `expression` is true", func(text string) error {
		if q.Where != "" || text == "" {
			return errors.New("give one expression; && joins conditions")
		}
		q.Where = text
		return nil
	})
	flags.StringArrayVar(&q.Select, "select", nil, "a column of this `expression` (default key and value)")
	flags.StringArrayVar(&q.Group, "group", nil, "a row for each value of this `expression`")
	flags.BoolVar(&q.Count, "count", false, "count the keys")
	flags.StringArrayVar(&q.Sum, "sum", nil, "the sum of this `expression`")
	flags.StringArrayVar(&q.Min, "min", nil, "the least value of this `expression`")
	flags.StringArrayVar(&q.Max, "max", nil, "the greatest value of this `expression`")
	flags.StringArrayVar(&q.Avg, "avg", nil, "the mean of this `expression`")
	flags.BoolVar(&csv, "csv", false, "print CSV that is safe to open in a spreadsheet")
	return cmd
}

func query(ctx context.Context, s *session, q client.Query, csv bool) error {
	ctx, cancel := s.whole(ctx)
	defer cancel()
	m := startMeter(s.cmd, func(sum *wire.QuerySummary) string {
		return fmt.Sprintf("read %s, of which %s matched", counted(sum.GetRead(), "key"), humanize.Comma(int64(sum.GetMatched())))
	})
	defer m.stop()

	_, onTerminal := terminal(s.cmd.OutOrStdout())
	buffered := bufio.NewWriter(s.cmd.OutOrStdout())
	var out rowPrinter = &tablePrinter{out: buffered}
	if csv {
		out = newCSVPrinter(buffered, onTerminal)
	} else if s.json {
		out = jsonPrinter{buffered, onTerminal}
	}
	// Rows that trickle in are shown as they come. A failure to write recurs at the end.
	q.Progress = func(sum *wire.QuerySummary) {
		m.set(sum)
		_ = out.flush(nil)
	}
	result := s.keys.Query(ctx, q)
	for row, err := range result.Rows {
		if err != nil {
			return cmp.Or(err, out.flush(nil))
		}
		if onTerminal {
			m.stop() // the rows are the progress
		}
		if err := out.print(row); err != nil {
			return err
		}
	}
	m.stop()
	if err := out.flush(result.Columns); err != nil {
		return err
	}
	return reportQuery(s.cmd, result.Summary)
}

// reportQuery fails a query that could use none of its keys, whose empty result
// would be taken for an answer.
func reportQuery(cmd *cobra.Command, s *wire.QuerySummary) error {
	number := func(n uint64) string { return humanize.Comma(int64(n)) }
	notef(cmd, "Read %s: %s matched, %s not JSON, %s failed an expression, %s with siblings.",
		counted(s.Read, "key"), number(s.Matched), number(s.NotJson), number(s.Failed), number(s.Siblings))
	if s.Failed > 0 {
		notef(cmd, "The first to fail was %s: %s", preview(s.FailedKey), safeLine(s.Failure))
	}
	if s.Read > 0 && s.NotJson+s.Failed == s.Read {
		return errors.New("the query could not be applied to any key")
	}
	return nil
}
