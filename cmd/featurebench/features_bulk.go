package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/shoal/shoal/client/bulk"
	"github.com/shoal/shoal/client/wire"
)

// Each interface imports or restores the file that it wrote, so those rows also
// check the file's every byte.
const (
	goExport, cliExport = "go.jsonl", "cli.jsonl"
	goBackup, cliBackup = "go.bak", "cli.bak"
	csvTable            = "rows.csv"
)

func (t trial) path(file string) string { return filepath.Join(t.dir, file) }

// A job is the work of one row, and the interface that it goes through.
type job struct {
	via  string
	work func(*row) error
}

func byGo(work func() error) job { return job{goAPI{}.name(), func(*row) error { return work() }} }

func (t trial) byCLI(ctx context.Context, args ...string) job {
	return job{t.cli().name(), func(r *row) (err error) {
		r.peakBytes, err = t.cli().peakBytes(ctx, args...)
		return err
	}}
}

// drain times a job that reads the whole table.
func (t trial) drain(ctx context.Context, feature string, j job, check func() error) error {
	return t.once(ctx, row{feature: feature, via: j.via, baseline: plainGet}, j.work, check)
}

// fill times a job that writes the whole table to an empty cluster.
func (t trial) fill(ctx context.Context, feature string, j job) error {
	return t.once(ctx, row{feature: feature, via: j.via, baseline: plainPut}, j.work, func() error { return t.verify(ctx) })
}

// writing syncs the file, as the commands do.
func (t trial) writing(file string, write func(io.Writer) error) error {
	f, err := os.Create(t.path(file))
	if err != nil {
		return err
	}
	return errors.Join(write(f), f.Sync(), f.Close())
}

func (t trial) reading(file string, read func(io.Reader) error) error {
	f, err := os.Open(t.path(file))
	if err != nil {
		return err
	}
	defer f.Close()
	return read(f)
}

func (t trial) readMany(ctx context.Context, _ []api) error {
	return t.drain(ctx, "ReadMany", byGo(func() error {
		return t.table.whole().expect(false, func(each visit) error {
			return visitAll(t.bucket.ReadMany(ctx, slices.Values(t.table.keys)), each)
		})
	}), nil)
}

func (t trial) putMany(ctx context.Context) error {
	return t.fill(ctx, "PutMany", byGo(func() error { return t.bucket.PutMany(ctx, t.table.all) }))
}

func (t trial) exports(ctx context.Context, _ []api) error {
	check := func(file string) func() error {
		return func() error {
			return t.table.whole().expect(false, func(each visit) error {
				return t.reading(file, func(r io.Reader) error { return eachLine(r, exported(each)) })
			})
		}
	}
	err := t.drain(ctx, "Export", byGo(func() error {
		return t.writing(goExport, func(w io.Writer) error {
			_, err := bulk.Export(ctx, t.bucket, "", w, nil)
			return err
		})
	}), check(goExport))
	if err != nil {
		return err
	}
	return t.drain(ctx, "Export", t.byCLI(ctx, "export", "--output", t.path(cliExport)), check(cliExport))
}

func (t trial) importByGo(ctx context.Context, file string, o bulk.ReadOptions) job {
	return byGo(func() error {
		return t.reading(file, func(r io.Reader) error {
			_, err := bulk.Import(ctx, t.bucket, bulk.Read(r, o), nil)
			return err
		})
	})
}

func (t trial) importExportByGo(ctx context.Context) error {
	return t.fill(ctx, "Import of an export", t.importByGo(ctx, goExport, bulk.ReadOptions{}))
}

func (t trial) importExportByCLI(ctx context.Context) error {
	return t.fill(ctx, "Import of an export", t.byCLI(ctx, "import", t.path(cliExport)))
}

func (t trial) importCSV(ctx context.Context, j job) error {
	if err := t.writing(csvTable, t.table.writeCSV); err != nil {
		return err
	}
	return t.fill(ctx, "Import of a CSV", j)
}

func (t trial) importCSVByGo(ctx context.Context) error {
	return t.importCSV(ctx, t.importByGo(ctx, csvTable, bulk.ReadOptions{Key: "id"}))
}

func (t trial) importCSVByCLI(ctx context.Context) error {
	return t.importCSV(ctx, t.byCLI(ctx, "import", t.path(csvTable), "--key", "id"))
}

func (t trial) backups(ctx context.Context, _ []api) error {
	check := func(file string) func() error {
		return func() error {
			return t.reading(file, func(r io.Reader) error {
				contents, err := bulk.Verify(r)
				if keys := contents.Keys[wire.DefaultBucket]; err == nil && keys != int64(t.size.keys) {
					err = fmt.Errorf("the backup has %d keys, not %d", keys, t.size.keys)
				}
				return err
			})
		}
	}
	err := t.drain(ctx, "Backup", byGo(func() error {
		return t.writing(goBackup, func(w io.Writer) error {
			_, err := bulk.Backup(ctx, t.client, w, bulk.BackupOptions{})
			return err
		})
	}), check(goBackup))
	if err != nil {
		return err
	}
	return t.drain(ctx, "Backup", t.byCLI(ctx, "backup", t.path(cliBackup)), check(cliBackup))
}

func (t trial) restoreByGo(ctx context.Context) error {
	return t.fill(ctx, "Restore", byGo(func() error {
		return t.reading(goBackup, func(r io.Reader) error {
			_, err := bulk.Restore(ctx, t.client, r, bulk.RestoreOptions{})
			return err
		})
	}))
}

func (t trial) restoreByCLI(ctx context.Context) error {
	return t.fill(ctx, "Restore", t.byCLI(ctx, "restore", t.path(cliBackup)))
}
