// Package simdisk is an in-memory disk with faults, for a journal to run on in
// real time or inside a [testing/synctest] bubble.
//
// It keeps these invariants:
//
//   - A write or truncation survives a power cut if a Sync that was called after
//     it returned nil. Any other may be lost in whole or in part, in any order.
//   - A power cut never harms bytes that no unsynced change touched.
//   - Nothing that was opened before a power cut works after it, not even the
//     [journal.Files].
//   - Runs of zeros take no memory, so preallocation is cheap.
//
// Creating and removing a file are durable at once. Paths are only names: there
// are no directories.
package simdisk
