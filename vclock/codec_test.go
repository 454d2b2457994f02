package vclock

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"
)

func sample() Record {
	return Record{
		Clock: Clock{{1, 300, 2}, {0x0102030405060708, 7, 0}},
		Versions: []Version{
			{Dot: Dot{1, 300}, Written: 1 << 40, Expires: 1 << 41, ContentType: "a/b", Value: []byte("hi")},
			{Dot: Dot{0x0102030405060708, 6}, Kind: Tombstone, Written: 5},
		},
	}
}

const sampleHex = `92
	92 93 01 cd012c 02  93 cf0102030405060708 07 00
	92 97 01 cd012c 00 cf0000010000000000 cf0000020000000000 a3612f62 c4026869
	   97 cf0102030405060708 06 01 05 00 a0 c400`

func unhex(t testing.TB, text string) []byte {
	t.Helper()
	b, err := hex.DecodeString(strings.Join(strings.Fields(text), ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// anyRecord draws valid records over the whole range of every field.
func anyRecord(t *rapid.T) (r Record) {
	actors := rapid.SliceOfNDistinct(rapid.Uint64Min(1), 0, 20, rapid.ID).Draw(t, "actors")
	for _, actor := range slices.Sorted(slices.Values(actors)) {
		e := Entry{Actor(actor), rapid.Uint64Min(1).Draw(t, "counter"), Epoch(rapid.Int64Min(0).Draw(t, "epoch"))}
		r.Clock = append(r.Clock, e)
		counters := rapid.SliceOfN(rapid.Uint64Range(1, e.Counter), 0, 3).Draw(t, "dots")
		for _, counter := range slices.Compact(slices.Sorted(slices.Values(counters))) {
			r.Versions = append(r.Versions, Version{
				Dot:         Dot{e.Actor, counter},
				Kind:        Kind(rapid.Byte().Draw(t, "kind")),
				Written:     Time(rapid.Int64().Draw(t, "written")),
				Expires:     Time(rapid.Int64().Draw(t, "expires")),
				ContentType: rapid.String().Draw(t, "type"),
				Value:       bytes.Repeat([]byte{byte(counter)}, rapid.SampledFrom([]int{0, 1, 255, 256, 1 << 16}).Draw(t, "size")),
			})
		}
	}
	return r
}

func roundTripError(r Record) error {
	b := r.Append([]byte("prefix"))
	b, kept := bytes.CutPrefix(b, []byte("prefix"))
	got, err := Decode(b)
	switch {
	case err != nil:
		return err
	case !kept || len(b) > r.MaxEncodedSize():
		return errors.New("Append overwrote its buffer, or added more than MaxEncodedSize")
	case !cmp.Equal(got, r, cmpopts.EquateEmpty(), cmp.FilterValues(func(a, b []byte) bool { return len(a)+len(b) > 0 }, cmp.Comparer(bytes.Equal))):
		return errors.New("the record came back changed")
	}
	return nil
}

func TestRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := anyRecord(t)
		if err := roundTripError(r); err != nil {
			t.Fatal(err)
		}
		if c, err := DecodeClock(r.Clock.Append(nil)); err != nil || !slices.Equal(c, r.Clock) {
			t.Fatalf("the clock came back as %v: %v", c, err)
		}
	})
}

func TestWidestRecordFitsMaxEncodedSize(t *testing.T) {
	var r Record
	long := strings.Repeat("x", 1<<16)
	for i := range Actor(20) {
		d := Dot{1<<63 + i, math.MaxUint64}
		r.Clock = append(r.Clock, Entry{d.Actor, d.Counter, math.MaxInt64})
		r.Versions = append(r.Versions, Version{d, 255, -1, -1, long, []byte(long)})
	}
	if err := roundTripError(r); err != nil {
		t.Error(err)
	}
	if r.Size() != 20<<16 {
		t.Errorf("Size = %d", r.Size())
	}
}

func TestStoredFormat(t *testing.T) {
	if got := sample().Append(nil); !bytes.Equal(got, unhex(t, sampleHex)) {
		t.Errorf("encoded as %x", got)
	}
	if got := (Record{}).Append(nil); !bytes.Equal(got, unhex(t, "92 90 90")) {
		t.Errorf("the zero record is encoded as %x", got)
	}
}

func TestAppendingToADecodedValueSparesTheInput(t *testing.T) {
	b := unhex(t, sampleHex)
	r, err := Decode(b)
	if err != nil {
		t.Fatal(err)
	}
	_ = append(r.Versions[0].Value, 0)
	if !bytes.Equal(b, unhex(t, sampleHex)) {
		t.Errorf("the input is now %x", b)
	}
}

func TestMalformedRecordsAreRefused(t *testing.T) {
	cases := map[string]string{
		"bytes left over":      "92 90 90 00",
		"a third field":        "93 90 90 90",
		"nil for a clock":      "92 c0 90",
		"text for a number":    "92 91 93 a0 01 00 90",
		"entries out of order": "92 92 93020100 93010100 90",
		"an entry twice":       "92 92 93010100 93010100 90",
		"epoch overflows":      "92 91 93 01 01 cf8000000000000000 90",
		"unknown actor":        "92 91 93010200 91 97 02 01 000000a0c400",
		"dot past the clock":   "92 91 93010200 91 97 01 03 000000a0c400",
		"dot of zero":          "92 91 93010200 91 97 01 00 000000a0c400",
		"kind overflows":       "92 91 93010200 91 97 01 01 cd0100 0000a0c400",
		"dots out of order":    "92 91 93010200 92 970102000000a0c400 970101000000a0c400",
		"a dot twice":          "92 91 93010200 92 970101000000a0c400 970101000000a0c400",
	}
	whole := unhex(t, sampleHex)
	for n := range whole {
		cases["cut to "+hex.EncodeToString(whole[:n])] = hex.EncodeToString(whole[:n])
	}
	for name, text := range cases {
		if r, err := Decode(unhex(t, text)); !errors.Is(err, ErrMalformed) || !r.Empty() {
			t.Errorf("%s: got %v, %v", name, r, err)
		}
		if _, err := Decode(whole); err != nil {
			t.Fatalf("after %s, a good record is refused: %v", name, err)
		}
	}
}

func TestClaimedLengthsAreNotAllocated(t *testing.T) {
	for name, text := range map[string]string{
		"entries":      "92 dd00400000",
		"bare clock":   "dd00400000",
		"versions":     "92 90 dd00400000",
		"content type": "92 91 93010100 91 97 0101000000 db04000000 c400",
		"value":        "92 91 93010100 91 97 0101000000 a0 c604000000",
	} {
		b := unhex(t, text)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, recordErr := Decode(b)
		_, clockErr := DecodeClock(b)
		runtime.ReadMemStats(&after)
		if spent := after.TotalAlloc - before.TotalAlloc; recordErr == nil || clockErr == nil || spent > 1<<18 {
			t.Errorf("%s: allocated %d bytes; errors %v and %v", name, spent, recordErr, clockErr)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(unhex(f, sampleHex))
	f.Add(unhex(f, "92 90 90"))
	f.Fuzz(func(t *testing.T, b []byte) {
		r, err := Decode(b)
		if err != nil {
			if !errors.Is(err, ErrMalformed) {
				t.Fatalf("%v is not ErrMalformed", err)
			}
			return
		}
		if err := roundTripError(r); err != nil {
			t.Fatal(err)
		}
		if !sameBytes(r.Merge(r, 1), r) || !sameBytes(Record{}.Merge(r, 1), r) {
			t.Fatalf("%v was accepted, but does not merge to itself", r)
		}
	})
}
