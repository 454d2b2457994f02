package disk

import (
	"bytes"
	"testing"

	"github.com/shoal/shoal/vclock"
)

func sample(name string, value []byte) Entry {
	r := vclock.Record{}.Write(nil, vclock.Version{Dot: vclock.Dot{Actor: 1, Counter: 1}, Value: value}, 0)
	return AppendEntry(nil, AppendID(nil, false, 7, name), r)
}

func TestEveryFlippedBitIsCaught(t *testing.T) {
	e := sample("key", []byte("value"))
	for bit := 8 * idLengthSize; bit < 8*len(e); bit++ {
		bad := Entry(bytes.Clone(e))
		bad[bit/8] ^= 1 << (bit % 8)
		if unseal(bad.ID(), bad.stored()) != nil {
			t.Errorf("bit %d passes", bit)
		}
		if bit/8 < e.idEnd() && vouches(bad.ID(), bad.stored()) {
			t.Errorf("with bit %d flipped, the wrong key is trusted", bit)
		}
	}
}

func FuzzStoredRecord(f *testing.F) {
	e := sample("key", []byte("value"))
	f.Add(e.ID(), e.stored())
	f.Add([]byte("r"), []byte(e))
	f.Add([]byte{}, []byte{})
	f.Fuzz(func(t *testing.T, id, data []byte) {
		id = id[:min(len(id), 2000)]
		vouches(id, data)
		if e := unseal(id, data); e != nil && (!bytes.Equal(e.ID(), id) || !bytes.Equal(e.stored(), data)) {
			t.Fatalf("unsealed %q", e)
		}
		if e := Entry(data); e.Wellformed() {
			SplitID(string(e.ID()))
			_, _ = vclock.Decode(e.Encoded()) // it need only not panic
		}
		made := sample(string(id), data)
		r, err := vclock.Decode(unseal(made.ID(), made.stored()).Encoded())
		if err != nil || !made.Wellformed() || !bytes.Equal(r.Versions[0].Value, data) {
			t.Fatalf("a record came back as %v, %v", r, err)
		}
	})
}
