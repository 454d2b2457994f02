// Package roster keeps a member's config: it stores it, agrees with the others
// on the next one, and finds out about those that it missed.
//
// The invariants:
//
//   - A config is on the disk before anything acts on it.
//   - A config counts as adopted only once every change to a record that an
//     older one admitted is synced. Only then is a fill served under it.
//   - One version of a generation has one config. A member that meets a second
//     one stops, as does one that learns that it was removed.
//   - No read or write of a key waits for agreement.
package roster
