package link

import "time"

// A Health grades a link. Lower is better.
type Health uint8

// The grades.
const (
	Good     Health = iota
	Slow            // it answers, but much later than another; only Rank tells
	Draining        // the other end is about to stop
	Stalled         // it has gone silent
	Down            // it cannot connect
)

// Health grades l by itself.
func (l *Link) Health() Health {
	switch {
	case l.is(down) || l.is(closed):
		return Down
	case l.silentTicks.Load() >= stalledTicks || l.is(up) && l.silentBeats.Load() > stalledBeats:
		return Stalled
	case l.draining.Load():
		return Draining
	}
	return Good
}

// A link is slow when it takes slowFactor times as long as the best, plus
// slowMargin. The margin is wide because moving a key to another coordinator
// can make siblings. A latency is forgotten after latencyLifetime, so a slow
// link is tried again.
const (
	slowFactor      = 4
	slowMargin      = 50 * time.Millisecond
	latencyLifetime = 3 * time.Second
)

// usualLatency is zero if it is not known.
func (l *Link) usualLatency(now time.Duration) time.Duration {
	if now-time.Duration(l.sampled.Load()) > latencyLifetime {
		return 0
	}
	return time.Duration(l.latency.Load())
}

// Quiet reports whether l's calls have met silence for longer than is usual. That
// is too little to move a write, but any other member serves a read as well.
func (l *Link) Quiet() bool {
	ticks := l.silentTicks.Load()
	return ticks >= quietTicks && time.Duration(ticks)*Tick > slowFactor*time.Duration(l.latency.Load())
}

// Rank sorts items by the health of their links, and keeps the order of equals.
// For a read, a link that is quiet counts as slow.
func Rank[T any](items []T, linkOf func(T) *Link, read bool) {
	grades := make([]Health, 0, 8)
	for _, item := range items {
		l := linkOf(item)
		grade := l.Health()
		if grade == Good && (read && l.Quiet() || time.Duration(l.latency.Load()) > slowMargin && isSlow(l, items, linkOf)) {
			grade = Slow
		}
		grades = append(grades, grade)
	}
	for i := 1; i < len(items); i++ {
		for j := i; j > 0 && grades[j] < grades[j-1]; j-- {
			grades[j], grades[j-1] = grades[j-1], grades[j]
			items[j], items[j-1] = items[j-1], items[j]
		}
	}
}

func isSlow[T any](l *Link, among []T, linkOf func(T) *Link) bool {
	own := l.usualLatency(l.now())
	for _, item := range among {
		if other := linkOf(item); other.Health() == Good && own > slowFactor*other.usualLatency(other.now())+slowMargin {
			return true
		}
	}
	return false
}
