package main

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

const (
	smallBytes = 100
	largeBytes = 64 << 10
	// rowsUnit gives both tables a multiple of ten keys.
	rowsUnit = 500
)

// A size is one of the two inputs that features are timed on.
type size struct {
	name                      string
	valueBytes, keys, callers int
}

// A feature has one or both of its steps. Those on a full cluster share one, which
// holds the table. Those on an empty cluster come after, and each gets its own.
type feature struct {
	name    string
	onFull  func(trial, context.Context, []api) error
	onEmpty []func(trial, context.Context) error
}

// features are in the order in which they run. Those that add or delete keys come
// after those that read the whole bucket.
func features() []feature {
	type fills = []func(trial, context.Context) error
	return []feature{
		{"put", trial.puts, nil},
		{"get", trial.gets, nil},
		{"scan", trial.scans, nil},
		{"query", trial.queries, nil},
		{"many", trial.readMany, fills{trial.putMany}},
		{"export", trial.exports, fills{trial.importExportByGo, trial.importExportByCLI}},
		{"csv", nil, fills{trial.importCSVByGo, trial.importCSVByCLI}},
		{"backup", trial.backups, fills{trial.restoreByGo, trial.restoreByCLI}},
		{"update", trial.updates, nil},
		{"incr", trial.incrs, nil},
		{"delete", trial.deletes, nil},
	}
}

func featureNames() (names []string) {
	for _, f := range features() {
		names = append(names, f.name)
	}
	return names
}

func (b bench) timeFeatures(ctx context.Context) error {
	names, err := choose("--features", b.features, featureNames())
	if err != nil {
		return err
	}
	if b.rows < rowsUnit || b.rows%rowsUnit != 0 {
		return fmt.Errorf("--rows is %d: use a positive multiple of %d", b.rows, rowsUnit)
	}
	chosen := slices.DeleteFunc(features(), func(f feature) bool { return !slices.Contains(names, f.name) })
	small, large := size{"100 B", smallBytes, b.rows, 256}, size{"64 KB", largeBytes, b.rows / 50, 32}
	fmt.Fprintf(b.out, "Features on 3 nodes (N=3, quorum, synced), with %d keys of %s and then %d of %s.\n", small.keys, small.name, large.keys, large.name)
	sheet := newSheet(b.out)
	for _, s := range []size{small, large} {
		t := trial{bench: b, size: s, table: newTable(s.keys, s.valueBytes), sheet: sheet}
		if err := t.run(ctx, chosen); err != nil {
			return err
		}
	}
	sheet.finish()
	return nil
}

func (t trial) run(ctx context.Context, chosen []feature) error {
	err := t.onNewCluster(ctx, func(c cluster) error {
		t.cluster = c
		return t.runOnFull(ctx, chosen)
	})
	if err != nil {
		return err
	}
	for _, f := range chosen {
		for _, fill := range f.onEmpty {
			err := t.onNewCluster(ctx, func(c cluster) error {
				t.cluster = c
				return fill(t, ctx)
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (t trial) cli() cliAPI { return cliAPI{t.binary, t.Seeds()} }

func (t trial) runOnFull(ctx context.Context, chosen []feature) error {
	web, err := newHTTP(t.Addrs[0])
	if err != nil {
		return err
	}
	defer web.client.CloseIdleConnections()
	conn, err := grpc.NewClient(t.Addrs[0], grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	apis := []api{goAPI{t.bucket}, newGRPC(conn), web, t.cli()}

	if err := t.bucket.PutMany(ctx, t.table.all); err != nil {
		return err
	}
	if err := t.rest(ctx); err != nil {
		return err
	}
	if err := t.baselines(ctx, apis[0]); err != nil {
		return err
	}
	for _, f := range chosen {
		if f.onFull == nil {
			continue
		}
		if err := f.onFull(t, ctx, apis); err != nil {
			return err
		}
	}
	return nil
}
