package wire

import (
	"bytes"
	"slices"
	"time"
)

// Differ reports whether siblings are a conflict. Equal ones, as a repeated write leaves, are not.
func Differ(values []*Value) bool {
	return len(values) > 1 && slices.ContainsFunc(values[1:], func(v *Value) bool { return !bytes.Equal(v.Data, values[0].Data) })
}

// TTLMs rounds a TTL that is not negative up to milliseconds, so that none turns into "never".
func TTLMs(ttl time.Duration) int64 { return (ttl + time.Millisecond - 1).Milliseconds() }
