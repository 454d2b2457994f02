// Package query runs a query on the members that hold its keys. Any member
// coordinates. It gives each partition to one owner, which goes through its
// share in key order, one short step for each call, and sends back only matches
// or partial results. Package eval beneath it has the expressions. A query whose
// keys fit in one short page of a scan takes no steps: its coordinator evaluates it.
//
// The invariants:
//
//   - Every key is counted once. Each partition has one cursor, and a step counts
//     only if all its partitions are still where it began. Of steps that overlap,
//     the first to finish voids the rest.
//   - A step counts only if its member held the partitions, was sure of them, and
//     had the same layout, from its beginning to its end.
//   - Before a member's steps count for a partition under a layout, it has heard
//     from as many owners as a read at that level would.
//   - Owners keep nothing between steps, so a query that is given up stops within one.
//   - A query ends with every partition done, or with an error.
package query
