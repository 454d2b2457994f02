package vclock

import (
	"math"
	"slices"
)

// Lag is how many epochs after its stamp an entry becomes stable. Eight is the
// least that is safe (docs/healing.md has the argument); the rest is margin.
const Lag Epoch = 10

// A Horizon says what may be forgotten.
type Horizon struct {
	// Epoch is the owner's present epoch.
	Epoch Epoch
	// Expired is the time through which expired versions count as gone. Zero
	// keeps them all.
	Expired Time
}

// Never is a horizon that is not reached.
var Never = Horizon{Epoch: math.MaxUint64, Expired: math.MaxInt64}

// Reaches reports whether h is at or past o in both respects. Nothing reaches
// Never, not even Never itself.
func (h Horizon) Reaches(o Horizon) bool {
	return o != Never && h.Epoch >= o.Epoch && h.Expired >= o.Expired
}

// Due returns the first horizon at which the entry e of r can be removed: once
// it is stable, and its versions are all tombstones or expired.
func (r Record) Due(e Entry) Horizon {
	due := Horizon{Epoch: e.Epoch + Lag}
	for _, v := range r.Versions {
		if v.Dot.Actor != e.Actor || v.Kind == Tombstone {
			continue
		}
		if v.Expires == 0 {
			return Never
		}
		due.Expired = max(due.Expired, v.Expires)
	}
	return due
}

// Prune removes every entry that is due at h, and its versions with it. Only
// an owner prunes, and never a hint.
func (r Record) Prune(h Horizon) Record {
	due := func(e Entry) bool { return e.Epoch+Lag <= h.Epoch && h.Reaches(r.Due(e)) }
	return r.without(due)
}

// Recent returns r without the versions that some owner may have found stable
// while this one is in epoch now, and without their entries. Every owner that
// has lost no data either holds those versions, or has replaced them. An entry
// with no versions stays, however old: what it says was replaced, was.
func (r Record) Recent(now Epoch) Record {
	return r.without(func(e Entry) bool {
		return e.Epoch+Lag <= now+1 && slices.ContainsFunc(r.Versions, func(v Version) bool { return v.Dot.Actor == e.Actor })
	})
}

func (r Record) without(gone func(Entry) bool) Record {
	if !slices.ContainsFunc(r.Clock, gone) {
		return r
	}
	clock := slices.DeleteFunc(slices.Clone(r.Clock), gone)
	return Record{
		Clock:    clock,
		Versions: slices.DeleteFunc(slices.Clone(r.Versions), func(v Version) bool { return !clock.Covers(v.Dot) }),
	}
}
