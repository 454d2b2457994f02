package client

import (
	"bytes"
	"strings"
	"time"

	"github.com/shoal/shoal/client/wire"
)

// A Version stands for the values that one read saw. It is opaque text, good
// for that key only. The zero Version saw nothing.
type Version string

// An Entry is what a key holds.
type Entry struct {
	Key string
	// Values is empty if the key is absent. More than one are siblings: writes
	// that did not see each other, oldest first by their writers' clocks.
	Values [][]byte
	// Info describes each of Values.
	Info []Info
	// Version goes to Write, to replace exactly these values.
	Version Version
	// Expires is when the last of Values expires; zero if one never does.
	Expires time.Time
	// Degraded says that a sloppy read heard from fewer owners than its count.
	Degraded bool
}

// Info describes one value.
type Info struct {
	ContentType string
	Written     time.Time
	Expires     time.Time // zero if it never does
	// Counter says that the value is a counter's total, in decimal.
	Counter bool
}

// entryOf copies e, so that a kept value does not pin the frame it came in.
func entryOf(key string, e *wire.Entry) Entry {
	out := Entry{Key: key, Version: Version(strings.Clone(e.Version)), Degraded: e.Degraded, Expires: expiryOf(wire.LastExpiryMs(e.Values))}
	for _, v := range e.Values {
		info := Info{ContentType: strings.Clone(v.ContentType), Written: time.UnixMilli(v.WrittenMs), Expires: expiryOf(v.ExpiresMs), Counter: v.Counter}
		out.Values, out.Info = append(out.Values, valueOf(v)), append(out.Info, info)
	}
	return out
}

func expiryOf(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms)
}

// valueOf never returns nil: an empty value is still a value.
func valueOf(v *wire.Value) []byte {
	if v.Data == nil {
		return []byte{}
	}
	return bytes.Clone(v.Data)
}
