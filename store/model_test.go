package store_test

import (
	"bytes"
	"cmp"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// A model is the map that a store must behave like.
type model struct {
	*rig
	records  map[store.Key]vclock.Record
	observed vclock.Digest
	former   map[store.Key]vclock.Record // before each key's last write
}

var (
	names = rapid.StringOfN(rapid.SampledFrom([]rune{0, 'a', 'b', 'é'}), 0, 3, -1)
	keys  = rapid.Custom(func(t *rapid.T) store.Key {
		return store.Key{
			Space:  rapid.SampledFrom([]store.Space{store.Records, store.Records, store.Hints}).Draw(t, "space"),
			Bucket: rapid.SampledFrom([]uint32{0, 1<<32 - 1}).Draw(t, "bucket"),
			Name:   names.Draw(t, "name"),
		}
	})
	sizes = rapid.SampledFrom([]int{0, 1, 100, 600, 980, 1000, 9000})
)

func TestBehavesLikeAMap(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		must(t, err)
		defer os.RemoveAll(dir)
		rapid.SyncTest(t, func(t *rapid.T) {
			m := &model{rig: newRig(t, dir, 2*store.MinMemoryBytes), records: map[store.Key]vclock.Record{}, former: map[store.Key]vclock.Record{}}
			m.start()
			defer m.shut()
			t.Repeat(map[string]func(*rapid.T){
				"write": m.writeSome, "get": m.get, "digest": m.digest, "scan": m.scan, "leaf": m.leaf, "snapshot": m.snapshot,
				"disturb": m.disturb,
				"":        func(*rapid.T) { m.wantNoDamage() },
			})
		})
	})
}

func (m *model) start() {
	m.open()
	m.Observe(func(k store.Key, old, next vclock.Record) {
		m.observed = m.observed.Xor(old.Digest(k.Bucket, k.Name)).Xor(next.Digest(k.Bucket, k.Name))
	})
}

func (m *model) disturb(t *rapid.T) {
	switch rapid.SampledFrom([]string{"flush", "flush", "flush", "restart", "crash"}).Draw(t, "how") {
	case "flush":
		m.pass(10 * time.Second)
	case "restart":
		must(t, m.Close())
		m.start()
	case "crash":
		must(t, m.Sync())
		m.crash()
		m.start()
	}
}

// anyKey prefers keys that exist.
func (m *model) anyKey(t *rapid.T) store.Key {
	if all := m.sorted(func(store.Key) bool { return true }); len(all) > 0 && rapid.Bool().Draw(t, "old") {
		return all[rapid.IntRange(0, len(all)-1).Draw(t, "which")].Key
	}
	return keys.Draw(t, "key")
}

func (m *model) writeSome(t *rapid.T) {
	for range rapid.IntRange(1, 12).Draw(t, "writes") {
		m.write(t)
	}
}

func (m *model) write(t *rapid.T) {
	k := m.anyKey(t)
	want, next := m.records[k], vclock.Record{}
	value := filled(len(m.records), sizes.Draw(t, "size"))
	switch rapid.SampledFrom([]string{"put", "put", "sibling", "keep", "purge"}).Draw(t, "op") {
	case "put":
		next = overwrite(want, vclock.Bytes, value)
	case "sibling":
		next = want.Write(nil, overwrite(want, vclock.Bytes, value).Versions[0], 0)
	case "keep":
		next = want
	}
	if m.Crowded() {
		synctest.Wait()
	}
	veiled := rapid.Bool().Draw(t, "veiled")
	item, err := m.Update(k, func(old vclock.Record) (store.Change, error) {
		if !bytes.Equal(old.Append(nil), want.Append(nil)) {
			t.Fatalf("update of %v saw %v, want %v", k, old.Clock, want.Clock)
		}
		return store.Change{Record: next, Veiled: veiled}, nil
	})
	must(t, err)
	// The store must not hold on to the caller's value.
	next, err = vclock.Decode(next.Append(nil))
	must(t, err)
	clear(value)
	m.former[k] = want
	if m.records[k] = next; next.Empty() {
		delete(m.records, k)
	}
	checkItem(t, item, store.Item{Key: k, Record: next})
}

func (m *model) digest(t *rapid.T) {
	k := m.anyKey(t)
	want := store.Item{Key: k, Record: m.records[k]}
	for _, r := range []vclock.Record{m.former[k], want.Record, m.former[k], {}} {
		asked := r.Digest(k.Bucket, k.Name)
		item, same, err := m.GetUnless(k, asked)
		if must(t, err); same != (asked == digestOf(want)) {
			t.Fatalf("%v at %v is said to be at %v: %v", k, want.Record.Clock, r.Clock, same)
		} else if !same {
			checkItem(t, item, want)
		}
	}
}

func checkItem(t failer, got, want store.Item) {
	t.Helper()
	encoded := want.Record.Append(nil)
	if got.Key != want.Key || !bytes.Equal(got.Record.Append(nil), encoded) {
		t.Fatalf("got %#v at %v, want %#v at %v", got.Key, got.Record.Clock, want.Key, want.Record.Clock)
	}
	if want.Record.Empty() != (got.Encoded == nil) || got.Encoded != nil && !bytes.Equal(got.Encoded, encoded) {
		t.Fatalf("%#v has the wrong encoding", got.Key)
	}
}

func (m *model) sorted(match func(store.Key) bool) (items []store.Item) {
	for _, k := range slices.SortedFunc(maps.Keys(m.records), func(a, b store.Key) int {
		return cmp.Or(cmp.Compare(a.Space, b.Space), cmp.Compare(a.Bucket, b.Bucket), strings.Compare(a.Name, b.Name))
	}) {
		if match(k) {
			items = append(items, store.Item{Key: k, Record: m.records[k]})
		}
	}
	return items
}

func checkItems(t failer, seq iter.Seq2[store.Item, error], want []store.Item) {
	t.Helper()
	got, err := drain(seq)
	must(t, err)
	if len(got) != len(want) {
		t.Fatalf("got %d items, want %d", len(got), len(want))
	}
	for i := range got {
		checkItem(t, got[i], want[i])
	}
}

func (m *model) get(t *rapid.T) {
	k := m.anyKey(t)
	item, err := m.Get(k)
	must(t, err)
	checkItem(t, item, store.Item{Key: k, Record: m.records[k]})
}

func (m *model) scan(t *rapid.T) {
	in := m.anyKey(t)
	prefix, after := in.Name[:min(len(in.Name), rapid.IntRange(0, 2).Draw(t, "prefix"))], names.Draw(t, "after")
	checkItems(t, m.Scan(in.Space, in.Bucket, prefix, after), m.sorted(func(k store.Key) bool {
		return k.Space == in.Space && k.Bucket == in.Bucket && strings.HasPrefix(k.Name, prefix) && k.Name > after
	}))
	from := ring.Partition(rapid.IntRange(0, ring.Partitions).Draw(t, "from"))
	partitions := ring.Range(from, from+ring.Partitions/2)
	checkItems(t, m.ScanPartitions(in.Bucket, prefix, after, partitions), m.sorted(func(k store.Key) bool {
		p, _ := ring.Locate(k.Name)
		return k.Space == store.Records && k.Bucket == in.Bucket && strings.HasPrefix(k.Name, prefix) && k.Name > after && partitions.Has(p)
	}))
}

func (m *model) leaf(t *rapid.T) {
	partition, leaf := ring.Locate(m.anyKey(t).Name)
	checkItems(t, m.Leaf(partition, leaf), m.sorted(func(k store.Key) bool {
		p, l := ring.Locate(k.Name)
		return k.Space == store.Records && p == partition && l == leaf
	}))
}

// snapshot writes and flushes inside the loop, none of which may show.
func (m *model) snapshot(t *rapid.T) {
	want := m.sorted(func(k store.Key) bool { return k.Space == store.Records })
	var sum, observed vclock.Digest
	checkItems(t, func(yield func(store.Item, error) bool) {
		first := true
		for item, err := range m.Snapshot(func() { observed = m.observed }) {
			if first {
				m.writeSome(t)
				m.pass(rapid.SampledFrom([]time.Duration{0, 10 * time.Second}).Draw(t, "pause"))
			}
			first, sum = false, sum.Xor(item.Record.Digest(item.Key.Bucket, item.Key.Name))
			yield(item, err)
		}
	}, want)
	if sum != observed {
		t.Fatalf("the observed changes do not add up to the snapshot")
	}
}
