package bulk

import (
	"bytes"
	"io"
	"strings"
	"testing"
)

func compressed(t testing.TB, name, text string) string {
	var out strings.Builder
	w, err := Compress(&out, name)
	must(t, err)
	_, err = io.WriteString(w, text)
	must(t, err)
	must(t, w.Close())
	return out.String()
}

func TestCompressedInputIsWholeOrRefused(t *testing.T) {
	for name, magic := range map[string]string{"a.csv.GZ": "\x1f\x8b", "a.zst": "\x28\xb5\x2f\xfd"} {
		joined := compressed(t, name, people[:20]) + compressed(t, name, people[20:])
		rows, err := readText(joined, byID)
		if diff := diffRows(peopleRows, rows); err != nil || diff != "" || !strings.HasPrefix(joined, magic) {
			t.Errorf("%s: error %v, rows %s", name, err, diff)
		}
		for text, o := range map[string]ReadOptions{people: byID, firstObject: byID, `{"key":"k","value":"v"}` + "\n": {}} {
			whole := compressed(t, name, text)
			for cut := len(magic); cut < len(whole); cut++ {
				if _, err := readText(whole[:cut], o); err == nil || !strings.Contains(err.Error(), "cut short") {
					t.Errorf("%s, cut at %d of %d: got %v", name, cut, len(whole), err)
				}
			}
			damaged := []byte(whole)
			damaged[len(damaged)-1] ^= 1
			if _, err := readText(string(damaged), o); err == nil || !strings.Contains(err.Error(), "damaged") {
				t.Errorf("%s, damaged: got %v", name, err)
			}
		}
	}
}

func TestABombIsRefused(t *testing.T) {
	frame := compressed(t, ".zst", strings.Repeat("x", 1<<20))
	r, err := decompress(strings.NewReader(strings.Repeat(frame, 1024)))
	must(t, err)
	if n, err := io.Copy(io.Discard, r); err == nil || !strings.Contains(err.Error(), "bomb") || n < freeBytes || n > 2*freeBytes {
		t.Errorf("got %v after %d bytes", err, n)
	}
	const gibibyteWindow = "\x28\xb5\x2f\xfd\x00\xa0\x01\x00\x00"
	if _, err := readText(gibibyteWindow, byID); err == nil || !strings.Contains(err.Error(), "more than 32 MiB") {
		t.Errorf("a huge window: got %v", err)
	}
}

func FuzzDecompress(f *testing.F) {
	f.Add([]byte(compressed(f, ".gz", people)))
	f.Add([]byte(compressed(f, ".zst", people)))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := decompress(bytes.NewReader(data))
		if err != nil {
			return
		}
		if n, _ := io.Copy(io.Discard, r); n > freeBytes+maxExpansion*int64(len(data)) {
			t.Fatalf("%d bytes became %d", len(data), n)
		}
	})
}
