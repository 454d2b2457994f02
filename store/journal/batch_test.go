package journal

import (
	"bytes"
	"slices"
	"testing"
)

// FuzzFindBatches puts arbitrary bytes before and inside a batch. The reader
// must survive the first, and return the second as they are.
func FuzzFindBatches(f *testing.F) {
	const salt = 0x1122334455667788
	encode := func(first Seq, entries ...[]byte) []byte {
		var b batch
		for _, e := range entries {
			b.add(e)
		}
		b.seal(salt, first)
		return slices.Concat(slices.Collect(b.pieces(0))...)
	}
	whole := encode(1, []byte("one"), nil)
	f.Add([]byte{})
	f.Add(whole)
	f.Add(whole[:len(whole)-1])
	f.Add(whole[:headerSize-1])
	f.Add(make([]byte, bulkyBytes))
	f.Fuzz(func(t *testing.T, data []byte) {
		for range (found{body: data}).entries {
			continue
		}
		var last []byte
		var lastSeq Seq
		for b := range findBatches(slices.Concat(data, make([]byte, 64), encode(7, []byte("x"), data)), salt) {
			for seq, entry := range b.entries {
				lastSeq, last = seq, entry
			}
		}
		if lastSeq != 8 || !bytes.Equal(last, data) {
			t.Fatalf("the last entry found is %d, %q", lastSeq, last)
		}
	})
}
