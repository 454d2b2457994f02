// Package archive owns the file format of a backup, which docs/backup.md
// describes. It does no I/O but on the stream that it is given.
//
// A [Reader] hands out nothing from a block until the block's checksum has
// passed, and reports the end only after the closing record, with nothing
// behind it. So what it yields is a prefix of what a [Writer] was given, and is
// all of it unless there is an error. It checks every length against a fixed
// limit before it allocates, and its memory does not grow with the file.
package archive
