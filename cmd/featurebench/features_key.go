package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/shoal/shoal/client"
)

// inTurn runs step for each item, until one fails.
func inTurn[T any](items []T, step func(T) error) error {
	for _, item := range items {
		if err := step(item); err != nil {
			return err
		}
	}
	return nil
}

func (t trial) baselines(ctx context.Context, plain api) error {
	if err := t.put(ctx, plain, 1); err != nil {
		return err
	}
	if err := t.get(ctx, plain); err != nil {
		return err
	}
	return t.repeat(ctx, row{feature: "version", via: t.cli().name()}, loop{call: func(ctx context.Context, _ int) error {
		_, err := t.cli().output(ctx, nil, "version")
		return err
	}})
}

// puts and gets leave out the first interface, whose rows are baselines.
func (t trial) puts(ctx context.Context, apis []api) error {
	round := int32(1)
	return inTurn(apis[1:], func(via api) error {
		round++
		return t.put(ctx, via, round)
	})
}

func (t trial) gets(ctx context.Context, apis []api) error {
	return inTurn(apis[1:], func(via api) error { return t.get(ctx, via) })
}

// put overwrites keys with the values of a new round, so a lost write shows.
func (t trial) put(ctx context.Context, via api, round int32) error {
	return t.repeat(ctx, row{feature: "Put", via: via.name(), baseline: plainPut}, loop{
		call: func(ctx context.Context, _ int) error {
			i := rand.IntN(t.size.keys)
			t.table.rounds[i].Store(round)
			return via.put(ctx, t.table.keys[i], t.table.value(i))
		},
		check: func(int) error { return t.verify(ctx) },
	})
}

func (t trial) verify(ctx context.Context) error { return t.table.verify(ctx, t.bucket) }

func (t trial) get(ctx context.Context, via api) error {
	return t.repeat(ctx, row{feature: "Get", via: via.name(), baseline: plainGet}, loop{call: func(ctx context.Context, _ int) error {
		i := rand.IntN(t.size.keys)
		value, err := via.get(ctx, t.table.keys[i])
		if err != nil {
			return err
		}
		return t.table.check(i, value)
	}})
}

// deletes gives each interface its own share of the keys, so that every delete
// finds a value. It leaves the table as it was, though not the cluster.
func (t trial) deletes(ctx context.Context, apis []api) error {
	kept := make([]int32, t.size.keys)
	for i := range kept {
		kept[i] = t.table.rounds[i].Load()
	}
	defer func() {
		for i, round := range kept {
			t.table.rounds[i].Store(round)
		}
	}()
	order, share := rand.Perm(t.size.keys), t.size.keys/len(apis)
	return inTurn(apis, func(via api) error {
		own := order[:share]
		order = order[share:]
		return t.repeat(ctx, row{feature: "Delete", via: via.name(), baseline: plainPut}, loop{
			calls: share,
			call: func(ctx context.Context, before int) error {
				t.table.rounds[own[before]].Store(deleted)
				return via.delete(ctx, t.table.keys[own[before]])
			},
			check: func(int) error { return t.verify(ctx) },
		})
	})
}

// A spread is how many keys share the additions of a row.
type spread struct {
	name string
	keys int
}

func (t trial) spreads() []spread { return []spread{{"one hot key", 1}, {"many keys", t.size.keys}} }

// addUp times calls that each add 1 to a key of their own row, and checks that
// the keys' totals come to the number of calls.
func (t trial) addUp(ctx context.Context, feature, via string, s spread, add func(context.Context, string) error, totalOf func([]byte) (int, error)) error {
	prefix := fmt.Sprintf("%s/%s/%d/", feature, via, s.keys)
	return t.repeat(ctx, row{feature: feature + ", " + s.name, via: via, baseline: plainPut}, loop{
		call: func(ctx context.Context, _ int) error { return add(ctx, prefix+strconv.Itoa(rand.IntN(s.keys))) },
		check: func(calls int) error {
			sum := 0
			err := visitAll(t.bucket.Scan(ctx, prefix), func(_ string, value []byte) error {
				total, err := totalOf(value)
				sum += total
				return err
			})
			if err == nil && sum != calls {
				err = fmt.Errorf("the totals come to %d after %d calls", sum, calls)
			}
			return err
		},
	})
}

// incrs has one input, because a counter has no size.
func (t trial) incrs(ctx context.Context, apis []api) error {
	if t.size.valueBytes != smallBytes {
		return nil
	}
	return inTurn(t.spreads(), func(s spread) error {
		return inTurn(apis, func(via api) error {
			return t.addUp(ctx, "Incr", via.name(), s, via.incr, func(value []byte) (int, error) { return strconv.Atoi(string(value)) })
		})
	})
}

// updates is for the Go client alone, as no other interface has Update.
func (t trial) updates(ctx context.Context, apis []api) error {
	type tally struct {
		Total int
		Note  string
	}
	tallies := client.Typed[tally](t.bucket, nil)
	note := string(t.table.noise[:t.size.valueBytes-len(`{"Total":1,"Note":""}`)])
	update := func(ctx context.Context, key string) error {
		_, err := tallies.Update(ctx, key, func(v *tally) error {
			*v = tally{v.Total + 1, note}
			return nil
		})
		return err
	}
	return inTurn(t.spreads(), func(s spread) error {
		return t.addUp(ctx, "Update", apis[0].name(), s, update, func(value []byte) (int, error) {
			var v tally
			err := json.Unmarshal(value, &v)
			return v.Total, err
		})
	})
}
