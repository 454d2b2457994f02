package wire

import "time"

// The limits on what a client may ask.
const (
	MaxKeyBytes         = 1024
	MaxValueBytes       = 8 << 20
	MaxContentTypeBytes = 255
	// A client write may leave at most this much in a record.
	MaxSiblings    = 100
	MaxRecordBytes = 32 << 20
	// MaxTTL is the longest time to live.
	MaxTTL = 100 * 365 * 24 * time.Hour
	// MaxRequestBytes leaves room beside the largest value for the rest.
	MaxRequestBytes = MaxValueBytes + 1<<20
	// MaxPageEntries is the longest page of a scan.
	MaxPageEntries = 1000
	MaxBuckets     = 256
)

// DefaultBucket is the bucket that every cluster has.
const DefaultBucket = "default"

// DefaultTimeout is the deadline of a request that brings none.
const DefaultTimeout = 5 * time.Second

// CheckKey refuses a key that is empty or too long.
func CheckKey(key string) *Failure {
	switch {
	case key == "":
		return Fail(Code_INVALID, "the key is empty; a key has 1 to %d bytes", MaxKeyBytes)
	case len(key) > MaxKeyBytes:
		return Fail(Code_TOO_LARGE, "the key has %d bytes; the limit is %d", len(key), MaxKeyBytes)
	}
	return nil
}

// CheckTTL refuses a TTL, in milliseconds, that is negative or too long.
func CheckTTL(ms int64) *Failure {
	if ms < 0 || ms > MaxTTL.Milliseconds() {
		return Fail(Code_INVALID, "a TTL of %d ms is impossible: it must be from 0 (none) to 100 years", ms)
	}
	return nil
}

// CheckValue refuses a value of the given size if it is too long.
func CheckValue(size int64) *Failure {
	if size > MaxValueBytes {
		return Fail(Code_TOO_LARGE, "the value has %d bytes; the limit is %d (8 MiB)", size, MaxValueBytes)
	}
	return nil
}
