package archive

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

type fataler interface{ Fatal(...any) }

func must(t fataler, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func encode(t fataler, buckets ...[]client.Row) []byte {
	var h Header
	for i := range buckets {
		h.Buckets = append(h.Buckets, Bucket{Name: fmt.Sprint("b", i), N: 3})
	}
	var file bytes.Buffer
	w, err := NewWriter(&file, h)
	must(t, err)
	for _, rows := range buckets {
		w.NextBucket()
		for _, row := range rows {
			must(t, w.Write(row))
		}
	}
	must(t, w.Finish())
	return file.Bytes()
}

func decode(file []byte) (buckets [][]client.Row, excess int, _ error) {
	r, err := NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, 0, err
	}
	for i := range r.Header.Buckets {
		buckets = append(buckets, nil)
		for row, err := range r.Rows() {
			if err != nil {
				return buckets, excess, err
			}
			buckets[i], excess = append(buckets[i], row.Row), excess+row.Excess
		}
	}
	return buckets, excess, r.Finish()
}

// seal puts each run of records in a block with a good checksum.
func seal(t fataler, blocks ...string) []byte {
	var file bytes.Buffer
	w, err := newBlockWriter(&file)
	must(t, err)
	for _, records := range blocks {
		must(t, w.write([]byte(records)))
	}
	return file.Bytes()
}

var oneBucket = string(appendField([]byte{tagHeader}, `{"buckets":[{"name":"b","n":1}]}`))

func TestAnyRowsComeBack(t *testing.T) {
	value := rapid.Custom(func(t *rapid.T) client.Value {
		v := client.Value{Data: rapid.SliceOf(rapid.Byte()).Draw(t, "data"), ContentType: rapid.StringN(0, -1, 255).Draw(t, "type")}
		if ms := rapid.Int64Range(0, 1<<43).Draw(t, "expires"); ms > 0 {
			v.Expires = time.UnixMilli(ms)
		}
		return v
	})
	row := rapid.Custom(func(t *rapid.T) client.Row {
		row := client.Row{Key: string(rapid.SliceOfN(rapid.Byte(), 1, 1024).Draw(t, "key")), Values: rapid.SliceOfN(value, 1, 3).Draw(t, "values")}
		if rapid.Bool().Draw(t, "counter") {
			row.Values[0] = client.Value{Counter: true, Data: fmt.Append(nil, rapid.Int64().Draw(t, "total"))}
		}
		return row
	})
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.SliceOfNDistinct(row, 0, 5, func(r client.Row) string { return r.Key }), 0, 3).Draw(t, "buckets")
		for _, rows := range want {
			slices.SortFunc(rows, func(a, b client.Row) int { return strings.Compare(a.Key, b.Key) })
		}
		got, _, err := decode(encode(t, want...))
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Fatalf("error %v, rows %s", err, diff)
		}
	})
}

func TestARowOverTheLimitsKeepsItsNewestValues(t *testing.T) {
	many, large := client.Row{Key: "many"}, client.Row{Key: strings.Repeat("z", wire.MaxKeyBytes)}
	for i := range wire.MaxSiblings + 2 {
		many.Values = append(many.Values, client.Value{Data: []byte{byte(i)}})
	}
	// The first value all but fills a block, so that the second makes the largest.
	for i, size := range []int{fullBlockBytes - 2000, wire.MaxValueBytes, wire.MaxValueBytes, wire.MaxValueBytes, wire.MaxValueBytes} {
		large.Values = append(large.Values, client.Value{Data: bytes.Repeat([]byte{byte(i)}, size)})
	}
	got, excess, err := decode(encode(t, []client.Row{many, large}))
	must(t, err)
	same := func(a, b client.Value) bool { return bytes.Equal(a.Data, b.Data) }
	if excess != 3 || !slices.EqualFunc(got[0][0].Values, many.Values[2:], same) || !slices.EqualFunc(got[0][1].Values, large.Values[1:], same) {
		t.Errorf("%d values were left out, want the oldest 3", excess)
	}
}

func TestNoDamagePasses(t *testing.T) {
	blocks := []string{oneBucket, "BK\x01aV\x00\x00\x01x", "V\x00\x00\x01y", "K\x01bC\x07\x00\x0242", "E\x02"}
	file := seal(t, blocks...)
	whole, _, err := decode(file)
	must(t, err)
	check := func(what string, damaged []byte) {
		got, _, err := decode(damaged)
		if err == nil || len(got) > 0 && !cmp.Equal(got[0], whole[0][:len(got[0])], cmpopts.EquateEmpty()) {
			t.Errorf("%s: got %v and error %v", what, got, err)
		}
	}
	for i := range file {
		check(fmt.Sprint("cut at ", i), file[:i])
		for _, bit := range []byte{1, 128} {
			flipped := bytes.Clone(file)
			flipped[i] ^= bit
			check(fmt.Sprint("flipped at ", i), flipped)
		}
	}
	from, to := len(seal(t, blocks[:2]...)), len(seal(t, blocks[:3]...))
	check("a block is missing", slices.Concat(file[:from], file[to:]))
	check("a block is repeated", slices.Concat(file[:to], file[from:]))
	check("two backups", slices.Concat(file, file))
}

var badRecords = map[string]string{
	"E\x00":                    "kind 'E' is where one of kind 'B'",
	"BBE\x00":                  "kind 'B' is where one of kind 'E'",
	"BE\x01":                   "count",
	"BE\x00x":                  "count",
	"BK\x01aE\x01":             "no value",
	"BK\x00V\x00\x00\x00E\x01": "empty",
	"BK\x01aV\x00\x00\x00K\x01aV\x00\x00\x00E": "out of order",
	"BK\x01aC\x00\x00\x01xE\x01":               "whole number",
	"BK\x01aV\x00\x00\x7f":                     "past the end",
	"BK\x01aV\x00\x00\xff\xff\xff\xff\xff\x7f": "out of range",
}

func TestBadRecordsUnderGoodChecksumsAreRefused(t *testing.T) {
	for records, want := range badRecords {
		if _, _, err := decode(seal(t, oneBucket, records)); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", records, err, want)
		}
	}
	if _, _, err := decode([]byte(magic + "\x00\x00\x00\x02")); err == nil || !strings.Contains(err.Error(), "newer release") {
		t.Errorf("a later format: got %v", err)
	}
}

func TestAClaimedLengthAllocatesNothing(t *testing.T) {
	for name, file := range map[string][]byte{
		"block": binary.BigEndian.AppendUint32(seal(t, oneBucket), 1<<31),
		"bomb":  seal(t, oneBucket, strings.Repeat("B", 2*maxBlockBytes)),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := decode(file)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, ErrDamaged) || used > 1<<20 {
			t.Errorf("%s: got %v, after allocating %d bytes", name, err, used)
		}
	}
}

// checkDecoded holds for any file: what passes can be written and read again.
func checkDecoded(t *testing.T, file []byte) {
	want, _, err := decode(file)
	if err != nil {
		return
	}
	got, _, err := decode(encode(t, want...))
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatalf("error %v, rows %s", err, diff)
	}
}

func FuzzFile(f *testing.F) {
	f.Add(seal(f, oneBucket, "BK\x01aV\x00\x00\x01xE\x01"))
	f.Fuzz(checkDecoded)
}

// FuzzRecords gets behind the checksums, which FuzzFile hardly can.
func FuzzRecords(f *testing.F) {
	f.Add(oneBucket, "BK\x01aV\x05\x01t\x01xC\x00\x00\x02-7E\x01")
	for records := range badRecords {
		f.Add(oneBucket, records)
	}
	f.Fuzz(func(t *testing.T, first, second string) { checkDecoded(t, seal(t, first, second)) })
}
