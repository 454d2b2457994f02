package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/cmd/internal/procs"
)

const (
	orders      = 1_000_000
	orderPrefix = "order/"
	cities      = 100
	queryRounds = 3
)

// sums is the total of the orders, by city.
type sums map[string]int64

// A cost is what one way of adding up took.
type cost struct {
	time, cpu time.Duration
	bytes     int64
}

// query compares a grouped sum beside the data with one in the client, both at
// Quorum, and then shows what queries do to other requests.
func (b bench) query(ctx context.Context) error {
	return b.with(ctx, nil, func(c *cluster) error {
		want, err := c.fillOrders(ctx, b.count(orders))
		if err := cmp.Or(err, c.client.Wait(ctx), b.settle(ctx)); err != nil {
			return err
		}
		var scans, queries []cost
		for range queryRounds {
			scan, scanErr := c.costOf(ctx, want, c.sumInClient)
			query, queryErr := c.costOf(ctx, want, c.sumByQuery)
			if err := cmp.Or(scanErr, queryErr); err != nil {
				return err
			}
			scans, queries = append(scans, scan), append(queries, query)
		}
		median := func(name string, costs []cost) cost {
			slices.SortFunc(costs, func(a, b cost) int { return cmp.Compare(a.time, b.time) })
			m := costs[len(costs)/2]
			fmt.Fprintf(b.out, "sum of %d JSON rows in %d groups, %s: %.2f s, %.2f s of CPU, %.3f MB moved\n",
				b.count(orders), len(want), name, m.time.Seconds(), m.cpu.Seconds(), float64(m.bytes)/1e6)
			return m
		}
		scan, query := median("in the client", scans), median("by a query", queries)
		fmt.Fprintf(b.out, "the query is %.1fx as fast (target: 3x), and moves %.3f%% of the bytes (target: under 1%%)\n",
			scan.time.Seconds()/query.time.Seconds(), 100*float64(query.bytes)/float64(scan.bytes))

		data, _, err := c.fill(ctx, "", b.count(residentKeys))
		if err != nil {
			return err
		}
		half, err := b.halfLoad(ctx, c, data, time.Minute)
		if err != nil {
			return err
		}
		return half.during(ctx, "that query", func() error {
			_, err := c.costOf(ctx, want, c.sumByQuery)
			return err
		})
	})
}

// fillOrders writes values of about 100 bytes.
func (c *cluster) fillOrders(ctx context.Context, n int) (sums, error) {
	want, random := sums{}, rand.New(rand.NewPCG(1, 1))
	return want, c.client.Bucket(wire.DefaultBucket).PutMany(ctx, func(yield func(string, []byte) bool) {
		for i := range n {
			city, cents := fmt.Sprint("city ", random.IntN(cities)), random.Int64N(100_000)
			want[city] += cents
			value := fmt.Appendf(nil, `{"id":%d,"customer":"%016x","city":%q,"items":%d,"cents":%d,"paid":true}`, i, random.Uint64(), city, 1+i%9, cents)
			if !yield(fmt.Sprintf("%s%09d", orderPrefix, i), value) {
				return
			}
		}
	})
}

func (c *cluster) sumInClient(ctx context.Context, into sums) error {
	for e, err := range c.client.Bucket(wire.DefaultBucket).Scan(ctx, orderPrefix) {
		var order struct {
			City  string `json:"city"`
			Cents int64  `json:"cents"`
		}
		if err == nil {
			err = json.Unmarshal(e.Values[0], &order)
		}
		if err != nil {
			return err
		}
		into[order.City] += order.Cents
	}
	return nil
}

func (c *cluster) sumByQuery(ctx context.Context, into sums) error {
	q := client.Query{Prefix: orderPrefix, Group: []string{"value.city"}, Sum: []string{"value.cents"}}
	for row, err := range c.client.Bucket(wire.DefaultBucket).Query(ctx, q).Rows {
		var city string
		var cents int64
		if err == nil {
			err = row.Scan(&city, &cents)
		}
		if err != nil {
			return err
		}
		into[city] = cents
	}
	return nil
}

// costOf also checks the answer.
func (c *cluster) costOf(ctx context.Context, want sums, add func(context.Context, sums) error) (cost, error) {
	before, err := c.spent()
	got, began := sums{}, time.Now()
	if err := cmp.Or(err, add(ctx, got)); err != nil {
		return cost{}, err
	}
	took := time.Since(began)
	after, err := c.spent()
	if !maps.Equal(got, want) {
		err = errors.New("the sums are wrong")
	}
	return cost{took, after.cpu - before.cpu, after.bytes - before.bytes}, err
}

// spent adds up the nodes and this process. Whatever one of them sends, one reads.
func (c *cluster) spent() (total cost, _ error) {
	pids := []int{os.Getpid()}
	for _, n := range c.Nodes {
		pids = append(pids, n.PID())
	}
	for _, pid := range pids {
		usage, usageErr := procs.UsageOf(pid)
		bytes, err := procs.ReadBytes(pid)
		if err := cmp.Or(usageErr, err); err != nil {
			return total, err
		}
		total.cpu, total.bytes = total.cpu+usage.CPU, total.bytes+bytes
	}
	return total, nil
}
