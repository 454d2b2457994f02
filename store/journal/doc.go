// Package journal is the write-ahead log in front of the store: numbered
// entries, made durable in batches with one sync for all who wait.
//
// It keeps these invariants:
//
//   - A batch is written only when every earlier one is synced, so its header
//     proves that all lower numbers were durable. A crash can break the last
//     batch only; any other break is damage, and is reported.
//   - Each use of a segment has a fresh random salt, which every batch repeats.
//     Neither an earlier use nor a caller's bytes can pass for a batch.
//   - The head file never claims more than is durable, and one of its two
//     copies is whole at all times.
//   - A failed write or sync stops the journal. It is never retried, because
//     the kernel may have dropped the pages that it could not write.
//   - No mutex is held across a call to a File.
package journal
