// Package vclock holds the rules that order the writes to one key: dots,
// clocks, records, and the pure functions that merge, write and prune them.
//
// It keeps three invariants:
//
//   - A record's clock covers the dot of every version in it.
//   - A version that a clock covers, but that is not in the clock's record,
//     was replaced. This rests on the actor rule: a node writes a key under an
//     actor only if it has held that key's record ever since the actor's first
//     write to it.
//   - Clocks and versions are sorted, so equal records have equal bytes.
//
// Values of this package are immutable. No function changes its arguments, and
// results may share memory with them. No wall clock orders writes: times serve
// only expiry and display.
package vclock
