package history_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/shoal/shoal/chaos/history"
)

var errMaybe = errors.New("may have been applied")

func sample() *history.History {
	ctx, rec := context.Background(), history.NewRecorder(errMaybe)
	const odd = "\xff\x00\"\\\n\x1bé"
	rec.Begin(ctx, history.Op{Kind: history.Put, Key: odd, Value: odd, Level: history.Quorum(3)}).End(nil)
	end := rec.Fault(history.Fault{Kind: "wipe", Nodes: []string{"a"}, Destroys: true})
	read := rec.Begin(ctx, history.Op{Kind: history.Read, Key: odd, Level: history.Any(3)})
	read.Degraded(true)
	rec.Begin(ctx, history.Op{Kind: history.Write, Key: odd, Basis: read.End(nil, []byte(odd)), TTL: time.Hour})
	end()
	scan := rec.Begin(ctx, history.Op{Kind: history.Scan, After: "\xfe", Level: history.All(3)})
	scan.Row(odd, []byte(odd), nil)
	scan.Stop()
	return rec.History()
}

func TestOutcomes(t *testing.T) {
	for _, c := range []struct {
		kind               history.Kind
		indeterminate, err error
		want               history.Outcome
	}{
		{history.Put, errMaybe, nil, history.Acknowledged},
		{history.Put, errMaybe, errors.New("busy"), history.Failed},
		{history.Delete, errMaybe, fmt.Errorf("delete: %w", errMaybe), history.Indeterminate},
		{history.Write, nil, errors.New("busy"), history.Indeterminate},
		{history.Read, nil, errors.New("busy"), history.Failed},
	} {
		rec := history.NewRecorder(c.indeterminate)
		call := rec.Begin(t.Context(), history.Op{Kind: c.kind})
		open := rec.History()
		id := call.End(c.err)
		if got := rec.History().Op(id).Outcome; got != c.want || open.Op(id).Outcome != history.Indeterminate {
			t.Errorf("%s with %v: %s while open, then %s; want %s", c.kind, c.err, open.Op(id).Outcome, got, c.want)
		}
	}
}

func TestOrdersEventsWithinAnInstant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rec := history.NewRecorder(errMaybe)
		time.Sleep(time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var clients sync.WaitGroup
		for i := range 8 {
			clients.Go(func() {
				var last history.ID
				for range 100 {
					last = rec.Begin(ctx, history.Op{Client: fmt.Sprint(i), Kind: history.Write, Basis: last}).End(nil)
				}
			})
		}
		clients.Wait()
		h := rec.History()
		if err := h.Validate(); err != nil || len(h.Ops) != 800 {
			t.Fatalf("%d operations, %v", len(h.Ops), err)
		}
		if op := h.Op(800); op.End.Time != time.Second || op.Deadline != 2*time.Second {
			t.Errorf("ended at %v with deadline %v", op.End.Time, op.Deadline)
		}
	})
}

func TestEndingTwicePanics(t *testing.T) {
	call := history.NewRecorder(nil).Begin(t.Context(), history.Op{Kind: history.Put})
	call.End(nil)
	defer func() {
		if recover() == nil {
			t.Error("a second End went unnoticed")
		}
	}()
	call.End(nil)
}

func TestPrintsNoRawBytes(t *testing.T) {
	for _, op := range sample().Ops {
		if text := op.String(); strings.ContainsAny(text, "\x00\n\x1b") {
			t.Errorf("printed %q", text)
		}
	}
}

func TestValidateRefuses(t *testing.T) {
	for want, spoil := range map[string]func(*history.History){
		"IDs count from 1":    func(h *history.History) { h.Ops = h.Ops[1:] },
		"unknown kind":        func(h *history.History) { h.Op(1).Kind = "incr" },
		"unknown outcome":     func(h *history.History) { h.Op(1).Outcome = "" },
		"no end":              func(h *history.History) { h.Op(1).End = history.Moment{} },
		"does not start":      func(h *history.History) { h.Op(2).Start = h.Op(1).Start },
		"fault 1":             func(h *history.History) { h.Faults[0].End = h.Faults[0].Start },
		"between 0 and N":     func(h *history.History) { h.Op(1).Level.W = 4 },
		"TTL is negative":     func(h *history.History) { h.Op(1).TTL = -1 },
		"only a write":        func(h *history.History) { h.Op(2).Basis = 1 },
		"not an earlier":      func(h *history.History) { h.Op(3).Basis = 9 },
		"basis had not ended": func(h *history.History) { h.Op(2).End = h.Op(4).End },
		"no reply":            func(h *history.History) { h.Op(2).Outcome = history.Failed },
		"another key":         func(h *history.History) { h.Op(2).Key = "other" },
	} {
		h := sample()
		spoil(h)
		if err := h.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func roundTrip(t testing.TB, h *history.History) []byte {
	var saved bytes.Buffer
	if err := h.Save(&saved); err != nil {
		t.Fatal(err)
	}
	loaded, err := history.Load(bytes.NewReader(saved.Bytes()))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(h, loaded, cmpopts.EquateEmpty()); diff != "" {
		t.Fatal(diff)
	}
	return saved.Bytes()
}

func TestLoadRefuses(t *testing.T) {
	saved := string(roundTrip(t, sample()))
	for want, text := range map[string]string{
		"unexpected EOF": saved[:len(saved)/2],
		"has format 2":   `{"format": 2}`,
		"bad escape":     strings.Replace(saved, `\\xff`, `\\q`, 1),
		"unknown kind":   strings.Replace(saved, `"put"`, `"putt"`, 1),
	} {
		if _, err := history.Load(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(roundTrip(f, sample()))
	f.Fuzz(func(t *testing.T, saved []byte) {
		if h, err := history.Load(bytes.NewReader(saved)); err == nil {
			roundTrip(t, h)
		}
	})
}
