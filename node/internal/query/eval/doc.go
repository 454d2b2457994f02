// Package eval is the pure part of a query: it compiles the expressions, applies
// them to keys, and merges partial results. It is the only importer of CEL.
//
// The invariants:
//
//   - A key is in the result with all its columns, or is left out and counted.
//   - A result does not depend on how the keys were shared out, or on the order in
//     which the parts were merged. Sums are exact, and are rounded once, at the end.
//   - A whole number is never rounded: what does not fit fails its key.
//   - Work is paid for before it is done, so the limit on cost bounds both the
//     time and the memory that one key can take.
package eval
