package client

import "time"

// Settings are what a Bucket's options add up to, for code that records or
// logs requests.
type Settings struct {
	R, W           int // how many members a read and a write wait for
	Sloppy, NoSync bool
	TTL            time.Duration // zero if none was given
	Expires        time.Time     // zero if none was given
}

// Settings returns b's options as they apply to a key with the given number of owners.
func (b *Bucket) Settings(owners int) Settings {
	s := b.defaults
	return Settings{s.read.of(owners), s.write.of(owners), s.sloppy, s.noSync, s.ttl, s.expires}
}

func (c count) of(owners int) int {
	if c.exact || int(c.level) >= len(levels) {
		return c.n
	}
	return levels[c.level].onWire.Of(owners)
}
