package workload_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/chaos/history"
	"github.com/shoal/shoal/chaos/workload"
	"github.com/shoal/shoal/client"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBucketRecordsEachCall(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		r, ctx := c.Record(), t.Context()
		b := r.Bucket(0)
		if _, err := b.Get(ctx, "a"); !errors.Is(err, client.ErrNotFound) {
			t.Fatal(err)
		}
		must(t, b.With(client.Any).Put(ctx, "a", []byte("1"), client.W(3), client.NoSync, client.TTL(time.Hour)))
		e, err := b.Read(ctx, "a", client.All)
		must(t, err)
		e, err = b.Write(ctx, "a", []byte("2"), e.Version, client.ExpiresAt(time.Now().Add(time.Minute)))
		must(t, err)
		must(t, b.DeleteVersion(ctx, "a", e.Version, client.One))
		_, err = b.Write(ctx, "b", []byte("3"), "")
		must(t, err)
		for e, err := range b.ScanAfter(ctx, "", "a") {
			must(t, err)
			_, err = b.Write(ctx, e.Key, []byte("4"), e.Version)
			must(t, err)
		}
		if v, err := b.Get(ctx, "b"); string(v) != "4" {
			t.Errorf("got %q, %v", v, err)
		}
		must(t, b.With(client.TTL(time.Hour)).Delete(ctx, "b"))

		reads, writes := history.Level{N: 3, R: 2}, history.Level{N: 3, W: 2}
		want := []history.Op{
			{Kind: history.Read, Key: "a", Level: reads},
			{Kind: history.Put, Key: "a", Value: "1", Level: history.Level{N: 3, W: 3, Sloppy: true, NoSync: true}, TTL: time.Hour},
			{Kind: history.Read, Key: "a", Level: history.Level{N: 3, R: 3}, Values: []string{"1"}},
			{Kind: history.Write, Key: "a", Value: "2", Level: writes, Basis: 3, TTL: 59 * time.Second, Values: []string{"2"}},
			{Kind: history.DeleteVersion, Key: "a", Level: history.Level{N: 3, W: 1}, Basis: 4},
			{Kind: history.Write, Key: "b", Value: "3", Level: writes, Values: []string{"3"}},
			{Kind: history.Scan, After: "a", Level: reads, Rows: []history.Row{{Key: "b", Values: []string{"3"}}}, Complete: true},
			{Kind: history.Write, Key: "b", Value: "4", Level: writes, Basis: 7, Values: []string{"4"}},
			{Kind: history.Read, Key: "b", Level: reads, Values: []string{"4"}},
			{Kind: history.Delete, Key: "b", Level: writes},
		}
		ops := r.History().Ops
		if diff := cmp.Diff(want, ops, cmpopts.IgnoreFields(history.Op{}, "Client", "ID", "Start", "End", "Deadline", "Outcome")); diff != "" {
			t.Error(diff)
		}
		for _, op := range ops {
			if op.Outcome != history.Acknowledged || op.Deadline != op.Start.Time+workload.DefaultTimeout {
				t.Errorf("%v has the deadline %v", op, op.Deadline)
			}
		}
		r.Check()
	})
}

func TestBucketRecordsFailures(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		r, ctx := c.Record(), t.Context()
		b := r.Bucket(0)
		must(t, b.Put(ctx, "k", []byte("1")))
		raw, err := c.Client(0).Bucket("default").Read(ctx, "k")
		must(t, err)
		if err := b.DeleteVersion(ctx, "k", raw.Version); !errors.Is(err, client.ErrInvalid) {
			t.Errorf("a version from an unrecorded read gave %v", err)
		}

		_ = b.Put(ctx, "k", []byte("2"), client.W(9))
		c.Partition([]int{0})
		_ = b.Put(ctx, "k", []byte("3"))
		time.Sleep(time.Minute)
		_ = b.Put(ctx, "k", []byte("4"))
		for _, err := range b.Scan(ctx, "") {
			if !errors.Is(err, client.ErrUnavailable) {
				t.Errorf("a scan on the small side gave %v", err)
			}
		}
		var got []history.Outcome
		for _, op := range r.History().Ops {
			got = append(got, op.Outcome)
		}
		if want := []history.Outcome{history.Acknowledged, history.Failed, history.Indeterminate, history.Failed, history.Failed}; !slices.Equal(got, want) {
			t.Errorf("the outcomes are %v, want %v", got, want)
		}
		c.Heal()
		r.Check()
	})
}

// mix returns the history of a minute of the standard workload.
func mix(t *testing.T, config workload.Config) (h *history.History) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		r := c.Record()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		workload.Run(ctx, config, r.Bucket(0))
		r.Check()
		h = r.History()
	})
	return h
}

func TestTheMixHasEverything(t *testing.T) {
	h, seen := mix(t, workload.Config{Seed: 1}), map[string]bool{}
	for _, op := range h.Ops {
		level := workload.LevelName(&op)
		seen[string(op.Kind)], seen[level] = true, true
		if op.TTL > 0 {
			seen["ttl"] = true
		}
		if op.Basis != 0 && op.Start.Time-h.Op(op.Basis).End.Time > 15*time.Second {
			seen["old "+string(op.Kind)] = true
		}
		if op.Outcome != history.Acknowledged ||
			strings.HasPrefix(op.Key, "strict/") && level != "quorum" && level != "all" ||
			strings.HasPrefix(op.Key, "versioned/") && op.Kind.Overwrites() {
			t.Errorf("the mix has %v", op)
		}
	}
	want := []string{"all", "any", "delete", "delete-version", "old delete-version", "old write", "one", "put", "quorum", "quorum nosync", "quorum sloppy", "read", "scan", "ttl", "write"}
	if diff := cmp.Diff(want, slices.Sorted(maps.Keys(seen))); diff != "" {
		t.Error(diff)
	}
	// Two workers draw about 600 times each, and some draws are two requests.
	if n := len(h.Ops); n < 1200 || n > 2000 {
		t.Errorf("a minute at the default pace made %d requests", n)
	}
}

func TestASeedRepeatsAWorkersRequests(t *testing.T) {
	requests := func(seed uint64) (lines []string) {
		for _, op := range mix(t, workload.Config{Seed: seed, Workers: 1, Pause: time.Second}).Ops[:30] {
			lines = append(lines, fmt.Sprint(op.Kind, op.Key, op.Value, op.Level, op.TTL))
		}
		return lines
	}
	first := requests(1)
	if diff := cmp.Diff(first, requests(1)); diff != "" {
		t.Error(diff)
	}
	if slices.Equal(first, requests(2)) {
		t.Error("two seeds give the same requests")
	}
}

func TestResults(t *testing.T) {
	var ops []history.Op
	for ms := range time.Duration(200) {
		ops = append(ops, history.Op{Kind: history.Read, Level: history.Quorum(3), Outcome: history.Acknowledged, End: history.Moment{Time: (199 - ms) * time.Millisecond}})
	}
	ops = append(ops,
		history.Op{Kind: history.Put, Level: history.Quorum(3), Outcome: history.Indeterminate, End: history.Moment{Time: time.Hour}},
		history.Op{Kind: history.Put, Level: history.Any(3), Outcome: history.Failed},
		history.Op{Kind: history.Put, Level: history.Level{N: 5, R: 1, W: 4, NoSync: true}, Outcome: history.Failed},
	)
	want := []workload.Result{
		{Level: "4 of 5 nosync", Failed: 1},
		{Level: "any", Failed: 1},
		{Level: "quorum", Acknowledged: 200, Indeterminate: 1, Median: 100 * time.Millisecond, P99: 198 * time.Millisecond},
	}
	if diff := cmp.Diff(want, workload.Results(ops)); diff != "" {
		t.Error(diff)
	}
}
