// Package disk is the part of the store that lives in Badger: the layout of
// keys and values, the shared read transaction, flushes, checks and salvage.
//
// It keeps these invariants:
//
//   - A record and its index entry are written and deleted in one transaction.
//   - Reads see whole flushes only, and never wait for a commit.
//   - A record is returned only if it passes its checksum. Anything else that
//     goes wrong in a read, a panic in Badger included, is a *Fault.
//   - The file named FORMAT says which Badger directory is in use, and changes
//     only by a rename.
package disk
