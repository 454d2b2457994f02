// Package history records what the clients of a key-value store saw, so that
// package check can judge it afterwards.
//
// Call [Recorder.Begin] just before each request and [Call.End] just after it.
// The checkers rely on these rules:
//
//   - Every write to a recorded key is recorded, and the key starts out absent.
//   - No two writes give a key the same value, unless all but one failed.
//   - A reply lists every sibling. Counters, buckets that show only the newest
//     value, and a Get that failed with a conflict do not.
//   - Keys of different buckets differ: prefix them with the bucket's name.
//
// The recorder gives every event its own place in one order, even when fake time
// gives many the same instant. If one operation ended before another began in
// that order, it really did.
package history
