package store

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/shoal/shoal/store/internal/disk"
	"github.com/shoal/shoal/vclock"
)

// The hashes are few, and crowd both ends of the table, so that searches collide
// and wrap round.
func TestATableBehavesLikeAMap(t *testing.T) {
	const keys = 40
	hashOf := func(key int) uint64 { return uint64(int64(key%7-3) << 59) }
	idOf := func(key int) []byte { return disk.AppendID(nil, false, uint32(key), "") }
	rapid.Check(t, func(t *rapid.T) {
		var got table
		want := map[int]bool{}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				for _, key := range rapid.SliceOf(rapid.IntRange(0, keys-1)).Draw(t, "keys") {
					if !want[key] {
						got.add(slot{entry: disk.AppendEntry(nil, idOf(key), vclock.Record{}), hash: hashOf(key), replaces: int32(key)})
						want[key] = true
					}
				}
			},
			"remove": func(t *rapid.T) {
				for _, key := range rapid.SliceOf(rapid.IntRange(0, keys-1)).Draw(t, "keys") {
					if want[key] {
						got.remove(got.search(hashOf(key), func(s *slot) bool { return int(s.replaces) == key }))
						delete(want, key)
					}
				}
			},
			"fit": func(t *rapid.T) {
				if got.fit(); len(got.slots) > max(4*len(want), minSlots) {
					t.Fatalf("%d slots for %d keys", len(got.slots), len(want))
				}
			},
			"": func(t *rapid.T) {
				for key := range keys {
					if s := got.find(hashOf(key), idOf(key)); (s != nil) != want[key] || s != nil && int(s.replaces) != key {
						t.Fatalf("key %d gives %v, and is present: %v", key, s, want[key])
					}
				}
				if got.count != len(want) {
					t.Fatalf("it counts %d keys of %d", got.count, len(want))
				}
			},
		})
	})
}
