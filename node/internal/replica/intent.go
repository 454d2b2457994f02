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
}

// Apply makes the write on held, under a new dot. It is the last step at which
// a write can be refused with no trace.
func (in *Intent) Apply(held vclock.Record, dot vclock.Dot, now vclock.Epoch) (vclock.Record, *wire.Failure) {
	if time.Until(in.Deadline) <= 0 {
		// The caller has given up, and may have written something newer since.
		return held, wire.Fail(wire.Code_UNREACHABLE, "the write arrived after its deadline")
	}
	seen := in.Seen
	if in.Overwrite {
		seen = held.Clock
	}
	in.Version.Dot = dot
	r := held.Write(seen, in.Version, now)
	const advice = "read the key and write with that version, or overwrite it"
	if len(r.Versions) > wire.MaxSiblings {
		return held, wire.Fail(wire.Code_TOO_LARGE, "the write would leave %d siblings; the limit is %d; %s", len(r.Versions), wire.MaxSiblings, advice)
	}
	if r.Size() > wire.MaxRecordBytes {
		return held, wire.Fail(wire.Code_TOO_LARGE, "the write would leave %d bytes of siblings; the limit is %d (32 MiB); %s", r.Size(), wire.MaxRecordBytes, advice)
	}
	return r, nil
}
