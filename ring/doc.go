// Package ring decides where data lives: key to partition, partition to
// owners, and the order of stand-ins. It does no I/O and knows nothing of
// which members are alive.
//
// Every table that Plan returns keeps these invariants:
//
//   - A partition has N distinct owners, or all members if there are fewer.
//   - No zone holds more replicas of a partition than the zone cap: the least
//     that lets a partition have all its owners. It is 1 with N zones or more.
//   - No member holds more than 5% over its fair share, unless rounding to
//     whole partitions forces it. Shares follow weights as far as the first
//     two rules allow.
//   - Each member is the first owner of an equal fraction of the partitions
//     that it holds, to within one partition.
//
// A table depends on the one before it, so it is planned once and then stored
// and sent, never worked out again by each member.
package ring
