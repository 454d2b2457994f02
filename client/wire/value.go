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

// LastExpiryMs returns when the last of values expires, or zero if one never does.
func LastExpiryMs(values []*Value) (last int64) {
	for _, v := range values {
		if v.ExpiresMs == 0 {
			return 0
		}
		last = max(last, v.ExpiresMs)
	}
	return last
}

// TTLMs rounds a TTL that is not negative up to milliseconds, so that none turns into "never".
func TTLMs(ttl time.Duration) int64 { return (ttl + time.Millisecond - 1).Milliseconds() }
