package client

import (
	"fmt"
	"strings"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/ring"
)

// An Option is a ReadOption, a WriteOption or both. The last one given wins.
type Option interface{ apply(settings) settings }

// A ReadOption tunes a read or a scan.
type ReadOption interface {
	Option
	forReads()
}

// A WriteOption tunes a write or a delete.
type WriteOption interface {
	Option
	forWrites()
}

// settings is what options add up to.
type settings struct {
	read, write count
	sloppy      bool
	noSync      bool
	hasTTL      bool
	ttl         time.Duration
	expires     time.Time
	contentType string
	limit       int  // of a scan; zero is none
	keepExpiry  bool // set by Update, never by an option
}

// A count is a level or, if exact, a number.
type count struct {
	level Level
	exact bool
	n     int
}

func applyAll[O Option](s settings, options []O) settings {
	for _, o := range options {
		s = o.apply(s)
	}
	return s
}

// consistency returns nil for the default, which then costs nothing to send.
func (s settings) consistency(c count) (*wire.Consistency, *wire.Failure) {
	switch {
	case c == count{} && !s.sloppy:
		return nil, nil
	case c.exact && (c.n < 1 || c.n > ring.MaxN):
		return nil, wire.Fail(wire.Code_INVALID, "a count of %d is impossible: it must be from 1 to the bucket's N", c.n)
	case int(c.level) >= len(levels):
		return nil, wire.Fail(wire.Code_INVALID, "there is no level %d", c.level)
	}
	return &wire.Consistency{Level: levels[c.level].onWire, Count: uint32(c.n), Sloppy: s.sloppy}, nil
}

// ttlMs returns nil if no TTL was given.
func (s settings) ttlMs() (*int64, *wire.Failure) {
	switch {
	case !s.hasTTL:
		return nil, nil
	case s.ttl < 0 || s.ttl > wire.MaxTTL:
		return nil, wire.Fail(wire.Code_INVALID, "a TTL of %v is impossible: it must be from 0 (none) to 100 years", s.ttl)
	}
	return new(wire.TTLMs(s.ttl)), nil
}

// A Level says how many of a key's owners must answer. As an option it sets
// both R and W, and clears an earlier Sloppy.
type Level uint8

// The levels. Reads are fresh when R + W > N, as they are with the default.
const (
	Quorum Level = iota // a majority of the owners
	One                 // one owner
	All                 // every owner
	Any                 // One and Sloppy: writes work while one member can be reached
)

var levels = [...]struct {
	name   string
	onWire wire.Level
}{
	Quorum: {"quorum", wire.Level_QUORUM},
	One:    {"one", wire.Level_ONE},
	All:    {"all", wire.Level_ALL},
	Any:    {"any", wire.Level_ONE},
}

func (l Level) String() string {
	if int(l) >= len(levels) {
		return fmt.Sprintf("Level(%d)", uint8(l))
	}
	return levels[l].name
}

// ParseLevel reads "any", "one", "quorum" or "all", in any letter case.
func ParseLevel(text string) (Level, error) {
	for l, level := range levels {
		if strings.EqualFold(text, level.name) {
			return Level(l), nil
		}
	}
	return 0, fmt.Errorf("%w: unknown level %q; use any, one, quorum or all", ErrInvalid, text)
}

// MarshalText implements encoding.TextMarshaler.
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *Level) UnmarshalText(text []byte) error {
	parsed, err := ParseLevel(string(text))
	if err == nil {
		*l = parsed
	}
	return err
}

func (l Level) apply(s settings) settings {
	s.read, s.write, s.sloppy = count{level: l}, count{level: l}, l == Any
	return s
}

func (Level) forReads()  {}
func (Level) forWrites() {}

type sloppy struct{}

// Sloppy lets stand-ins count too: members that keep a write for an owner that
// cannot be reached. Reads may then be stale. Scans count owners only.
var Sloppy interface {
	ReadOption
	WriteOption
} = sloppy{}

func (sloppy) apply(s settings) settings {
	s.sloppy = true
	return s
}

func (sloppy) forReads()  {}
func (sloppy) forWrites() {}

type readOption func(settings) settings

func (o readOption) apply(s settings) settings { return o(s) }
func (readOption) forReads()                   {}

type writeOption func(settings) settings

func (o writeOption) apply(s settings) settings { return o(s) }
func (writeOption) forWrites()                  {}

// R makes a read wait for exactly n members, from 1 to the bucket's N.
func R(n int) ReadOption {
	return readOption(func(s settings) settings {
		s.read = count{exact: true, n: n}
		return s
	})
}

// Limit ends a scan after n entries, which spares the members reading ahead.
// Zero or less means no limit. Other reads ignore it.
func Limit(n int) ReadOption {
	return readOption(func(s settings) settings {
		s.limit = max(n, 0)
		return s
	})
}

// W makes a write wait for exactly n members, from 1 to the bucket's N.
func W(n int) WriteOption {
	return writeOption(func(s settings) settings {
		s.write = count{exact: true, n: n}
		return s
	})
}

// NoSync acknowledges a write before the disk sync. A crash of the members
// that have it may then lose it.
var NoSync WriteOption = writeOption(func(s settings) settings {
	s.noSync = true
	return s
})

// TTL makes a value expire after d, rounded up to a millisecond. Zero means
// never; a negative d, or one over 100 years, is an error.
func TTL(d time.Duration) WriteOption {
	return writeOption(func(s settings) settings {
		s.hasTTL, s.ttl, s.expires = true, d, time.Time{}
		return s
	})
}

// ExpiresAt makes a value expire at t. The zero time means never.
func ExpiresAt(t time.Time) WriteOption {
	return writeOption(func(s settings) settings {
		s.hasTTL, s.ttl, s.expires = t.IsZero(), 0, t
		return s
	})
}

// ContentType stores a media type with a value.
func ContentType(mediaType string) WriteOption {
	return writeOption(func(s settings) settings {
		s.contentType = mediaType
		return s
	})
}
