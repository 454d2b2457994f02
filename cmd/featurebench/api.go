package main

import (
	"context"
	"iter"

	"github.com/shoal/shoal/client"
)

// An api is one of the product's interfaces, on the default bucket and at the
// default level. Many goroutines call it at once.
type api interface {
	name() string
	put(ctx context.Context, key string, value []byte) error
	get(ctx context.Context, key string) ([]byte, error)
	delete(ctx context.Context, key string) error
	// incr adds 1.
	incr(ctx context.Context, key string) error
	scan(ctx context.Context, prefix string, keysOnly bool, each visit) error
	query(ctx context.Context, prefix string) ([]group, error)
}

// A visit is given each key of a listing. An error ends the listing.
type visit func(key string, value []byte) error

// The query counts and adds up the field n, in groups by its last digit.
const (
	queryGroups = 10
	queryGroup  = "int(value.n)%10"
	querySum    = "int(value.n)"
)

// A group is a row of the query's result.
type group struct {
	Digit int64 `json:"int(value.n)%10"`
	Count int64 `json:"count"`
	Sum   int64 `json:"sum(int(value.n))"`
}

func groupOf(row client.QueryRow) (g group, _ error) {
	err := row.Scan(&g.Digit, &g.Count, &g.Sum)
	return g, err
}

// sole is the value of an entry that has exactly one. Otherwise it is nil, which
// passes no check.
func sole(e client.Entry) []byte {
	if len(e.Values) != 1 {
		return nil
	}
	return e.Values[0]
}

type goAPI struct{ keys *client.Bucket }

func (goAPI) name() string { return "Go" }

func (a goAPI) put(ctx context.Context, key string, value []byte) error {
	return a.keys.Put(ctx, key, value)
}

func (a goAPI) get(ctx context.Context, key string) ([]byte, error) { return a.keys.Get(ctx, key) }

func (a goAPI) delete(ctx context.Context, key string) error { return a.keys.Delete(ctx, key) }

func (a goAPI) incr(ctx context.Context, key string) error {
	_, err := a.keys.Incr(ctx, key, 1)
	return err
}

func (a goAPI) scan(ctx context.Context, prefix string, keysOnly bool, each visit) error {
	if !keysOnly {
		return visitAll(a.keys.Scan(ctx, prefix), each)
	}
	for key, err := range a.keys.Keys(ctx, prefix) {
		if err == nil {
			err = each(key, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func visitAll(entries iter.Seq2[client.Entry, error], each visit) error {
	for e, err := range entries {
		if err == nil {
			err = each(e.Key, sole(e))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a goAPI) query(ctx context.Context, prefix string) (groups []group, _ error) {
	for row, err := range a.keys.Query(ctx, client.Query{Prefix: prefix, Group: []string{queryGroup}, Count: true, Sum: []string{querySum}}).Rows {
		if err != nil {
			return nil, err
		}
		g, err := groupOf(row)
		if err != nil {
			return nil, err
		}
		groups = append(groups, g)
	}
	return groups, nil
}
