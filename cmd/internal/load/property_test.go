package load

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestAValuePassesOnlyWholeAndUnderItsKey(t *testing.T) {
	corpus := newValues(Random, 300).corpus
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(MinValueBytes, 300).Draw(t, "size")
		keys := rapid.SliceOfNDistinct(rapid.IntRange(0, 1e9), 2, 2, rapid.ID).Draw(t, "keys")
		value, v := make([]byte, size), values{size, corpus}
		v.fill(value, keys[0], rapid.Uint64().Draw(t, "stamp"))
		if !v.intact(value, keys[0]) || v.intact(value, keys[1]) {
			t.Fatal("the value must pass under its own key, and only there")
		}
		for i := range value {
			value[i] ^= 1 << (i % 8)
			if v.intact(value, keys[0]) {
				t.Fatalf("damage to byte %d passed", i)
			}
			value[i] ^= 1 << (i % 8)
		}
	})
}

func TestQuantilesMatchASortedList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		samples := rapid.SliceOfN(rapid.Int64Range(0, 1<<longestBits-1), 1, 200).Draw(t, "samples")
		var halves [2]Histogram
		for i, ns := range samples {
			halves[i%2].record(time.Duration(ns))
		}
		halves[0].add(&halves[1])
		slices.Sort(samples)
		for _, q := range []float64{0.01, 0.5, 0.99, 1} {
			want := time.Duration(samples[int(math.Ceil(q*float64(len(samples))))-1])
			if got := halves[0].Quantile(q); !near(got, want) {
				t.Fatalf("quantile %v is %v, want %v", q, got, want)
			}
		}
	})
}

func TestHistogramEdges(t *testing.T) {
	var h Histogram
	if got := h.Quantile(0.5); got != 0 {
		t.Errorf("the median of nothing is %v", got)
	}
	h.record(24 * time.Hour)
	if got := h.Quantile(0.5); !near(got, 1<<longestBits) {
		t.Errorf("a day was recorded as %v, want the longest bucket", got)
	}
}
