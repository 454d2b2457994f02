package vclock

import "slices"

// Merge returns what a replica that holds r knows after it hears of other, in
// epoch now. A version is kept if both sides have it, or if the other side has
// not seen it. Dropping a version that r held stamps its actor's entry, which
// keeps the entry until every stale copy of that version is gone.
func (r Record) Merge(other Record, now Epoch) Record {
	out := Record{
		Clock:    r.Clock.Join(other.Clock),
		Versions: make([]Version, 0, max(len(r.Versions), len(other.Versions))),
	}
	for _, v := range r.Versions {
		if other.Holds(v.Dot) || !other.Clock.Covers(v.Dot) {
			out.Versions = append(out.Versions, v)
		} else {
			out.Clock = out.Clock.stamp(v.Dot, now)
		}
	}
	for _, v := range other.Versions {
		if !r.Clock.Covers(v.Dot) {
			out.Versions = append(out.Versions, v)
		}
	}
	slices.SortFunc(out.Versions, func(a, b Version) int { return a.Dot.Compare(b.Dot) })
	return out
}

// Write returns r after a write of v, in epoch now, by a caller that had seen
// the writes in seen. Those are replaced; any others stay as siblings. To
// overwrite, pass r.Clock. The dot of v must be new, and obey the actor rule.
func (r Record) Write(seen Clock, v Version, now Epoch) Record {
	out := Record{Clock: r.Clock.Join(seen).stamp(v.Dot, now)}
	for _, old := range r.Versions {
		if seen.Covers(old.Dot) {
			out.Clock = out.Clock.stamp(old.Dot, now)
		} else {
			out.Versions = append(out.Versions, old)
		}
	}
	at, _ := slices.BinarySearchFunc(out.Versions, v.Dot, compareDot)
	out.Versions = slices.Insert(out.Versions, at, v)
	return out
}
