// Package check judges a history of client operations, and the final state of
// the replicas, against Shoal's promises. It knows nothing of vector clocks: it
// follows values, so each value written to a key must be unique.
//
// It reports only what no correct cluster can do. For that it keeps two relations
// between writes apart.
//
// A write may replace another, which excuses the other's absence:
//
//   - An overwrite or delete may replace any write that began before it ended, or,
//     if it is indeterminate, before its deadline.
//   - A versioned write may replace what its basis showed, and whatever those
//     writes may have replaced by then.
//
// A write must replace another, which forbids the other's return:
//
//   - An overwrite or delete must replace the writes acknowledged before it began,
//     if both are strict and synced and their W add up to more than N.
//   - A versioned write, at any level, must replace the versioned writes that its
//     basis showed, and every write that its basis was bound to be fresh for.
//     Merely showing an overwrite is not enough: an overwrite can take two rounds,
//     and a reader that saw only the first does not replace the second.
//   - Whatever those must have replaced stays replaced.
//
// Indeterminate and unsynced writes may appear late, vanish, and return. Reads
// that are sloppy, degraded or too small to meet a write's quorum may be stale.
// A value may vanish once its TTL has passed, and need not.
//
// Time and memory are close to linear in the size of the history, where a scan
// counts once for each known key in its range.
package check
