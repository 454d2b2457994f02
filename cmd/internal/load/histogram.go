package load

import (
	"math"
	"math/bits"
	"time"
)

// Each doubling of latency is cut into 2^precisionBits buckets, so the middle
// of a bucket is within 0.8% of anything in it.
const (
	precisionBits = 6
	longestBits   = 40 // 2^40 ns is 18 minutes
	bucketCount   = (longestBits - precisionBits + 1) << precisionBits
)

// Histogram counts latencies in fixed space. The zero value is empty.
type Histogram struct {
	counts [bucketCount]int64
	total  int64
}

func bucketOf(d time.Duration) int {
	ns := uint64(min(max(d, 0), 1<<longestBits-1))
	shift := max(bits.Len64(ns)-precisionBits-1, 0)
	return shift<<precisionBits + int(ns>>shift)
}

func (h *Histogram) record(d time.Duration) {
	h.counts[bucketOf(d)]++
	h.total++
}

func (h *Histogram) add(other *Histogram) {
	for i := range h.counts {
		h.counts[i] += other.counts[i]
	}
	h.total += other.total
}

// Above counts the operations that took longer than d, to a bucket's precision.
func (h *Histogram) Above(d time.Duration) (count int64) {
	for _, n := range h.counts[bucketOf(d)+1:] {
		count += n
	}
	return count
}

// Count is the number of operations.
func (h *Histogram) Count() int64 { return h.total }

// Quantile returns the latency that the share q of operations did not exceed,
// or zero if there were none.
func (h *Histogram) Quantile(q float64) time.Duration {
	rank := max(int64(math.Ceil(q*float64(h.total))), 1)
	for i := range h.counts {
		if rank -= h.counts[i]; rank <= 0 {
			shift := max(i>>precisionBits-1, 0)
			lowest := (int64(i) - int64(shift)<<precisionBits) << shift
			return time.Duration(lowest + 1<<shift/2)
		}
	}
	return 0
}
