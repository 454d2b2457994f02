package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"sync/atomic"

	"github.com/shoal/shoal/client"
)

const (
	keyPrefix = "key"
	// A value is the JSON object that an import makes of a row of writeCSV, so one
	// set of keys serves every feature. Its note fills it to its size.
	valueHead, valueTail = `{"id":"key000000000","n":"000","round":"0","note":"`, `"}`
	// noiseBytes is far more than any block that the product compresses.
	noiseBytes = 16 << 20
	deleted    = -1
)

// A table is a set of keys, and what each of them must hold.
type table struct {
	keys       []string
	valueBytes int
	noise      []byte
	// rounds has, for each key, the digit that tells its last write from the
	// earlier ones, or deleted.
	rounds []atomic.Int32
}

func newTable(keys, valueBytes int) *table {
	t := &table{keys: make([]string, keys), valueBytes: valueBytes, rounds: make([]atomic.Int32, keys)}
	for i := range t.keys {
		t.keys[i] = fmt.Sprintf("%s%09d", keyPrefix, i)
	}
	random := make([]byte, noiseBytes/4*3)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random) // it cannot fail
	t.noise = base64.StdEncoding.AppendEncode(nil, random)
	return t
}

// numberOf is the field n of a key's value.
func numberOf(i int) int { return i % 1000 }

// appendHead avoids fmt, because it runs for every value that is timed.
func (t *table) appendHead(b []byte, i int) []byte {
	key := t.keys[i]
	b = append(append(b, `{"id":"`...), key...)
	b = append(append(b, `","n":"`...), key[len(key)-3:]...)
	b = append(append(b, `","round":"`...), '0'+byte(t.rounds[i].Load()))
	return append(b, `","note":"`...)
}

func (t *table) note(i int) []byte {
	size := t.valueBytes - len(valueHead) - len(valueTail)
	return t.noise[i*size%(noiseBytes-size):][:size]
}

func (t *table) value(i int) []byte {
	return append(append(t.appendHead(make([]byte, 0, t.valueBytes), i), t.note(i)...), valueTail...)
}

func (t *table) all(yield func(string, []byte) bool) {
	for i, key := range t.keys {
		if !yield(key, t.value(i)) {
			return
		}
	}
}

func (t *table) check(i int, value []byte) error {
	rest, headed := bytes.CutPrefix(value, t.appendHead(make([]byte, 0, len(valueHead)), i))
	rest, noted := bytes.CutPrefix(rest, t.note(i))
	if !headed || !noted || string(rest) != valueTail {
		return fmt.Errorf("%s holds %d bytes, %.80q, and not its %d, %.80q", t.keys[i], len(value), value, t.valueBytes, t.value(i))
	}
	return nil
}

func (t *table) writeCSV(file io.Writer) error {
	w := bufio.NewWriter(file)
	fmt.Fprintln(w, "id,n,round,note")
	for i, key := range t.keys {
		fmt.Fprintf(w, "%s,%03d,%d,%s\n", key, numberOf(i), t.rounds[i].Load(), t.note(i))
	}
	return w.Flush()
}

// A span is the keys of a table that start with a prefix.
type span struct {
	*table
	prefix   string
	from, to int
}

func (t *table) whole() span { return span{t, keyPrefix, 0, len(t.keys)} }

// anyTen needs the table to have a multiple of ten keys.
func (t *table) anyTen() span {
	from := rand.IntN(len(t.keys)/10) * 10
	return span{t, t.keys[from][:len(t.keys[from])-1], from, from + 10}
}

// expect checks that list visits exactly the span's keys, in order.
func (s span) expect(keysOnly bool, list func(visit) error) error {
	next := s.from
	more := func() bool {
		for next < s.to && s.rounds[next].Load() == deleted {
			next++
		}
		return next < s.to
	}
	err := list(func(key string, value []byte) error {
		if !more() || key != s.keys[next] {
			return fmt.Errorf("the listing of %q has %q out of place", s.prefix, key)
		}
		if next++; keysOnly {
			return nil
		}
		return s.check(next-1, value)
	})
	if err == nil && more() {
		err = fmt.Errorf("the listing of %q ends before %q", s.prefix, s.keys[next])
	}
	return err
}

func (s span) scan(ctx context.Context, via api, keysOnly bool) error {
	return s.expect(keysOnly, func(each visit) error { return via.scan(ctx, s.prefix, keysOnly, each) })
}

// verify checks that the bucket holds what the table says.
func (t *table) verify(ctx context.Context, keys *client.Bucket) error {
	return t.whole().scan(ctx, goAPI{keys}, false)
}

// query checks the answer to the one query that every interface is asked.
func (s span) query(ctx context.Context, via api) error {
	var got, want [queryGroups]group
	for i := s.from; i < s.to; i++ {
		n := numberOf(i)
		g := &want[n%queryGroups]
		*g = group{int64(n % queryGroups), g.Count + 1, g.Sum + int64(n)}
	}
	groups, err := via.query(ctx, s.prefix)
	if err != nil {
		return err
	}
	if copy(got[:], groups); len(groups) != queryGroups || got != want {
		return fmt.Errorf("the query of %q gave %v, not %v", s.prefix, groups, want)
	}
	return nil
}
