package main

import (
	"context"
	"slices"
)

// These are within what one node takes at once. It refuses more as busy, and only
// the Go client then waits.
const (
	scanCallers  = 24
	queryCallers = 8
)

func (t trial) scans(ctx context.Context, apis []api) error {
	withValues := slices.DeleteFunc(slices.Clone(apis), func(via api) bool {
		_, listsKeysOnly := via.(httpAPI)
		return listsKeysOnly
	})
	err := t.ranges(ctx, "Scan", withValues, scanCallers, func(ctx context.Context, s span, via api) error { return s.scan(ctx, via, false) })
	if err != nil {
		return err
	}
	return t.ranges(ctx, "Keys", apis, scanCallers, func(ctx context.Context, s span, via api) error { return s.scan(ctx, via, true) })
}

func (t trial) queries(ctx context.Context, apis []api) error {
	return t.ranges(ctx, "Query", apis, queryCallers, func(ctx context.Context, s span, via api) error { return s.query(ctx, via) })
}

// ranges times read on ten keys at a time, and then on all of them. callers is a
// limit.
func (t trial) ranges(ctx context.Context, feature string, apis []api, callers int, read func(context.Context, span, api) error) error {
	err := inTurn(apis, func(via api) error {
		return t.repeat(ctx, row{feature: feature + ", 10 keys", via: via.name(), baseline: plainGet}, loop{
			items: 10, callers: callers,
			call: func(ctx context.Context, _ int) error { return read(ctx, t.table.anyTen(), via) },
		})
	})
	if err != nil {
		return err
	}
	return inTurn(apis, func(via api) error {
		r := row{feature: feature + ", whole bucket", via: via.name(), baseline: plainGet}
		return t.once(ctx, r, func(*row) error { return read(ctx, t.table.whole(), via) }, nil)
	})
}
