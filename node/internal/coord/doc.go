// Package coord coordinates clients' requests: it sends them to a key's
// owners, counts the answers, and replies.
//
// Reads and writes are state machines, moved along by the goroutines that
// bring their events: a worker, a link's receiver, the journal. None has a
// goroutine or a timer of its own. Scans and forwarded requests are tasks.
//
// The invariants:
//
//   - A write that is refused has left no trace. Once it has a dot, every
//     failure is INDETERMINATE.
//   - A read or scan that misses its level fails. It never says "not found",
//     and never ends early.
//   - A version is handed out only with every live value that it covers.
//   - While a key's owners change, a request meets its count in both tables. If
//     a replica has a newer layout, the request is counted afresh under that one.
//   - A conditional write or an increment reads at its level, and is then checked
//     and applied under the key's lock. It has no second round.
//   - Only an owner coordinates an increment, and sends it only once it is synced.
//   - A request is forwarded at most once, and a write that may have been
//     applied is never sent to another coordinator.
package coord
