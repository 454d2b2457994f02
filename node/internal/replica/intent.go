package replica

import (
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/vclock"
)

// An Intent is a client's write, before it has a dot.
type Intent struct {
	Version vclock.Version
	// The write replaces what Seen covers or, with Overwrite, whatever is held.
	Seen      vclock.Clock
	Overwrite bool
	// Config is the version of the config on which the write was planned.
	Config uint64
	// Deadline is on this member's monotonic clock.
	Deadline time.Time

	// Decide is set if the write depends on the key's state, and Read is then what
	// a read at its level found. Decide runs under the key's lock, and may refuse
	// the write, or change Version and Seen.
	Decide func(held vclock.Record, dot vclock.Dot) *wire.Failure
	Read   vclock.Record
	// Quota, if set, may refuse the change from held to next, under the key's lock.
	Quota func(held, next vclock.Record) *wire.Failure
}

// ErrLate refuses a write whose caller has given up, and may have written
// something newer since.
var ErrLate = wire.Fail(wire.Code_UNREACHABLE, "the write arrived after its deadline")

// Apply makes the write on held, under a new dot. It is the last step at which
// a write can be refused with no trace.
func (in *Intent) Apply(held vclock.Record, dot vclock.Dot, now vclock.Epoch) (vclock.Record, *wire.Failure) {
	if time.Until(in.Deadline) <= 0 {
		return held, ErrLate
	}
	if in.Decide != nil {
		if f := in.Decide(held, dot); f != nil {
			return held, f
		}
	}
	seen := in.Seen
	if in.Overwrite {
		seen = held.Clock
	}
	in.Version.Dot = dot
	r := held.Write(seen, in.Version, now)
	const advice = "read the key and write with that version, or overwrite it"
	if len(r.Versions) > wire.MaxSiblings && siblings(r) > wire.MaxSiblings {
		return held, wire.Fail(wire.Code_TOO_LARGE, "the write would leave %d siblings; the limit is %d; %s", siblings(r), wire.MaxSiblings, advice)
	}
	if r.Size() > wire.MaxRecordBytes {
		return held, wire.Fail(wire.Code_TOO_LARGE, "the write would leave %d bytes of siblings; the limit is %d (32 MiB); %s", r.Size(), wire.MaxRecordBytes, advice)
	}
	if in.Quota != nil {
		if f := in.Quota(held, r); f != nil {
			return held, f
		}
	}
	return r, nil
}

// siblings counts the running totals of a counter as one, which is what a client sees.
func siblings(r vclock.Record) int {
	totals := 0
	for _, v := range r.Versions {
		if v.Kind == vclock.Counter {
			totals++
		}
	}
	return len(r.Versions) - totals + min(totals, 1)
}
