package vclock

import (
	"bytes"
	"testing"

	"github.com/zeebo/xxh3"
)

// Members on different releases compare digests.
func TestDigestIsPinned(t *testing.T) {
	got := sample().Digest(7, "k")
	input := unhex(t, "00000007 01 6b  0000000000000001 000000000000012c  0102030405060708 0000000000000006")
	if want := Digest(xxh3.Hash128(input)); got != want {
		t.Errorf("got %x, want %x", got, want)
	}
	b := got.Append(nil)
	if !bytes.Equal(b, unhex(t, "d12af3c9fbd32f340cdda6ad4b406fe7")) || DigestFrom([DigestSize]byte(b)) != got {
		t.Errorf("encoded as %x", b)
	}
}

func TestDigestFollowsTheKeyAndLiveDots(t *testing.T) {
	r := sample()
	want := r.Digest(7, "k")
	if got := (Record{r.Clock.Join(Clock{{1, 999, 9}, {5, 1, 1}}), r.Versions}).Digest(7, "k"); got != want {
		t.Error("the clock changed the digest")
	}
	if got := (Record{Clock: r.Clock}).Digest(7, "k"); got != (Digest{}) {
		t.Errorf("no versions have the digest %x", got)
	}
	for name, got := range map[string]Digest{
		"bucket":  r.Digest(8, "k"),
		"key":     r.Digest(7, "l"),
		"sibling": Record{r.Clock, r.Versions[:1]}.Digest(7, "k"),
		"counter": r.Write(r.Clock[:1], Version{Dot: Dot{1, 301}}, 0).Digest(7, "k"),
	} {
		if both := want.Xor(got); both == (Digest{}) || both.Xor(got) != want {
			t.Errorf("another %s: %x and %x combine to %x", name, want, got, both)
		}
	}
}

func TestVisible(t *testing.T) {
	for _, c := range []struct {
		version Version
		want    bool
	}{
		{Version{}, true},
		{Version{Kind: 200}, true},
		{Version{Expires: 51}, true},
		{Version{Expires: 50}, false},
		{Version{Kind: Tombstone}, false},
	} {
		if got := c.version.Visible(50); got != c.want {
			t.Errorf("%+v at time 50: %t", c.version, got)
		}
	}
}

func BenchmarkRecord(b *testing.B) {
	v := Version{Dot: Dot{NewActor(), 1 << 20}, Written: 1 << 40, Value: make([]byte, 100)}
	old := Record{}.Write(Clock{{1 << 60, 1 << 20, 30}, {1 << 61, 1 << 20, 30}}, v, 30)
	v.Dot.Counter++
	r := old.Write(old.Clock, v, 30)
	encoded, signer := r.Append(nil), NewSigner([]byte("secret"))
	context := signer.Context(1, "cart/7", r.Clock, 1)
	for _, c := range []struct {
		name string
		run  func()
	}{
		{"Append", func() { encoded = r.Append(encoded[:0]) }},
		{"Decode", func() { _, _ = Decode(encoded) }},
		{"Write", func() { old.Write(old.Clock, v, 30) }},
		{"Merge", func() { old.Merge(r, 30) }},
		{"Digest", func() { r.Digest(1, "cart/7") }},
		{"Context", func() { signer.Context(1, "cart/7", r.Clock, 1) }},
		{"Clock", func() { _, _, _ = signer.Clock(1, "cart/7", context) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				c.run()
			}
		})
	}
}
