// Package antientropy makes the owners of a partition equal, at a cost that
// follows the difference between them and not the data.
//
// Each partition has a Merkle tree in memory: a root over 256 leaves, each the
// XOR of the digests of its records. The trees follow every change to the
// store. An exchange walks them down once, with one other member, and moves
// only the records that differ: both ways for repair, in for a fill, and out
// for a handover. The scrub reads every record, to check the disk and the trees
// and to prune.
//
// The invariants:
//
//   - Records change only by the replica's merge. A replica that has lost
//     no data never deletes anything because another lacks it.
//   - An exchange is one pass, and never loops until equal. When it succeeds,
//     each side that it fills has synced everything that the other held when
//     it began.
//   - Trees that are not known to match the store are used in no exchange.
package antientropy
