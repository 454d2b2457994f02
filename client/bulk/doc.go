// Package bulk moves many keys into and out of a bucket.
//
// A [Source] turns one kind of input into rows: [Read] reads a table, JSON or
// an export, and [Dir.Rows] reads files. [Import] writes any Source, and
// [Export] writes a bucket as JSON Lines. [Backup] and [Restore] do the same
// for a whole cluster, in a format that is checksummed.
//
// Importing an export gives back the same keys, bytes, siblings, counters,
// expiries and content types, and so does restoring a backup.
// No input is dropped or altered in silence: what cannot be
// stored as it stands is an error that says where it is, or is listed or
// counted in the result. Memory does not grow with the input.
package bulk
