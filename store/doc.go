// Package store keeps one node's records and hints on its disk.
//
// A change is made under its key's lock, goes into the memory table and the
// journal, and is durable after the journal's next sync. Flushes move it to
// Badger later, in bulk. Reads try the memory table, the cache and then Badger.
// docs/storage.md has the format and the limits.
//
// It keeps these invariants:
//
//   - The journal holds a key's changes in the order in which they were made.
//   - Only synced changes are flushed. A change leaves the memory table only
//     when reads of Badger can see it.
//   - A veiled change is shown to no reader until it is synced.
//   - Bytes that fail their checksum are never returned, and nothing is
//     discarded until Options.Damaged has returned without error.
//   - No mutex is held across a call to a journal file, a call to
//     Options.Damaged, the body of a caller's loop, or any wait.
package store
