package hotkey

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
)

const (
	// One request in stride is sampled.
	stride = 32
	window = time.Second
	// A key is hot if it has hotShare of a window's requests, and hotRate a second.
	hotShare = 0.1
	hotRate  = 500
	// Fewer than leastCount samples of a key may be chance.
	leastCount = 3
	topKeys    = 10
)

// A Watch follows one member's requests. The zero value is ready to use, and it
// is safe for concurrent use.
type Watch struct {
	// hot is nil unless some key is.
	hot atomic.Pointer[[]uint64]

	mu     sync.Mutex
	began  time.Time
	sample sketch
	top    []*wire.HotKey // of the last window
}

// Sort takes note of requests, and parts those for hot keys from the others. It
// reorders the slice. While no key is hot, it looks only at the sample.
func (w *Watch) Sort(requests []link.Request) (others, hot []link.Request) {
	if first := rand.IntN(stride); first < len(requests) {
		w.note(requests[first:])
	}
	ids := w.hot.Load()
	if ids == nil {
		return requests, nil
	}
	split := 0
	for i := range requests {
		if n, ok := nameOf(&requests[i]); !ok || !slices.Contains(*ids, n.id()) {
			requests[split], requests[i] = requests[i], requests[split]
			split++
		}
	}
	return requests[:split], requests[split:]
}

func (w *Watch) note(requests []link.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.roll()
	for i := 0; i < len(requests); i += stride {
		if n, ok := nameOf(&requests[i]); ok {
			w.sample.add(n.id(), n)
		}
	}
}

// roll judges the window, if it is over, and begins the next.
func (w *Watch) roll() {
	length := time.Since(w.began)
	if length < window {
		return
	}
	var hot []uint64
	w.top = nil
	for i, count := range w.sample.counts {
		if count < leastCount || length > 2*window { // or else the requests stopped long ago
			continue
		}
		n := w.sample.names[i]
		k := &wire.HotKey{
			Bucket: strings.ToValidUTF8(string(n.bucket), "?"), Key: slices.Clone(n.key),
			Rate: uint32(float64(count*stride) / length.Seconds()), Share: float64(count) / float64(w.sample.total),
		}
		if k.SetApart = k.Share >= hotShare && k.Rate >= hotRate; k.SetApart {
			hot = append(hot, w.sample.ids[i])
		}
		w.top = append(w.top, k)
	}
	if hot == nil {
		w.hot.Store(nil)
	} else {
		w.hot.Store(&hot)
	}
	w.began = time.Now()
	w.sample.clear()
}

// Top returns the keys that were asked for most in the last window.
func (w *Watch) Top() (top []*wire.HotKey) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.roll()
	Order(w.top)
	for _, k := range w.top[:min(len(w.top), topKeys)] {
		top = append(top, &wire.HotKey{Bucket: k.Bucket, Key: k.Key, Rate: k.Rate, Share: k.Share, SetApart: k.SetApart})
	}
	return top
}

// Hot returns how many keys are hot.
func (w *Watch) Hot() int {
	return len(slices.DeleteFunc(w.Top(), func(k *wire.HotKey) bool { return !k.SetApart }))
}

// Order puts the highest rate first.
func Order(keys []*wire.HotKey) {
	slices.SortStableFunc(keys, func(a, b *wire.HotKey) int { return cmp.Compare(b.Rate, a.Rate) })
}
