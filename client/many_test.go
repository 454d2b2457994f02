package client_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/internal/solo"
)

func TestPutManyKeepsTheLastValueOfEachKey(t *testing.T) {
	const keys, rounds = 500, 4
	b := solo.Start(t).Bucket("default")
	err := b.PutMany(t.Context(), func(yield func(string, []byte) bool) {
		var value []byte // one buffer for every row
		for i := range keys * rounds {
			if value = fmt.Appendf(value[:0], "%d", i); !yield(fmt.Sprintf("%03d", i/rounds), value) {
				return
			}
		}
	}, client.TTL(time.Hour))
	if err != nil {
		t.Fatal(err)
	}
	seen := 0
	for e, err := range b.Scan(t.Context(), "") {
		seen++
		if got, want := fmt.Sprintf("%s", e.Values), fmt.Sprintf("[%d]", seen*rounds-1); err != nil || got != want || e.Expires.IsZero() {
			t.Fatalf("%s holds %s until %v, want %s for an hour; error %v", e.Key, got, e.Expires, want, err)
		}
	}
	if seen != keys {
		t.Errorf("found %d keys, want %d", seen, keys)
	}
}

func TestPutManyNamesTheKeyThatStoppedIt(t *testing.T) {
	c := solo.Start(t)
	rows := func(yield func(string, []byte) bool) {
		_ = yield("before", nil) && yield("huge", make([]byte, 8<<20+1)) && yield("after", nil)
	}
	b := c.Bucket("default")
	if err := b.PutMany(t.Context(), rows); !errors.Is(err, client.ErrTooLarge) || !strings.Contains(err.Error(), `"huge"`) {
		t.Errorf("got %v, want huge to be too large", err)
	}
	if _, err := b.Get(t.Context(), "before"); err != nil {
		t.Error(err)
	}
	if _, err := b.Get(t.Context(), "after"); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("the row after the failure: got %v, want it absent", err)
	}
	if err := c.Bucket("nope").PutMany(t.Context(), rows); !errors.Is(err, client.ErrNoBucket) || !strings.Contains(err.Error(), `"before"`) {
		t.Errorf("got %v, want no bucket for the first row", err)
	}
}

func BenchmarkPutMany(b *testing.B) {
	bucket, value := solo.Start(b).Bucket("default"), make([]byte, 100)
	b.ResetTimer()
	err := bucket.PutMany(b.Context(), func(yield func(string, []byte) bool) {
		for i := range b.N {
			if !yield(fmt.Sprint(i), value) {
				return
			}
		}
	})
	if err != nil {
		b.Fatal(err)
	}
}
